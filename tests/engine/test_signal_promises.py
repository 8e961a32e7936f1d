"""A signal that has woken a step, which then ends without consuming it, goes to another wait."""

import asyncio

import pytest

from surefoot import Flow, PermanentError
from tests.flows.written import ended


async def test_a_signal_promised_to_a_terminated_child_reaches_another_wait(engine):
    flow = Flow("asking")
    flow.add("ask", "wait", args={"signal": "go"}, for_each=[1, 2], collect=True)
    run = await engine.submit(flow)
    await engine.settle()
    await run.pause()
    await run.signal("go", "yes")
    await engine.get((await run.children())[0]["id"]).terminate()
    await run.resume()
    await engine.settle()
    assert [each["output"] for each in (await run.describe())["output"]["ask"]] == [None, "yes"]


async def test_a_signal_for_one_child_reaches_no_other(engine):
    flow = Flow("asking")
    flow.add("ask", "wait", args={"signal": "go"}, for_each=[1, 2], collect=True)
    run = await engine.submit(flow)
    await engine.settle()
    first, _ = (each["id"] for each in await run.children())
    await run.pause()
    await engine.get(first).signal("go")
    await engine.get(first).terminate()
    await run.resume()
    await engine.settle()
    assert [each["state"] for each in await run.children()] == ["terminated", "waiting"]


async def fails():
    raise PermanentError("no")


async def hangs():
    await asyncio.Event().wait()


async def returns():
    return "without it"


@pytest.mark.parametrize("instead", [fails, hangs, returns])
async def test_a_signal_that_its_step_never_consumes_reaches_another_wait(engine, instead):
    flow, calls = Flow("asking"), []

    @flow.step(attempts=1, timeout=0.5, default=0)
    async def fickle(ctx):
        calls.append(1)
        return await (ctx.await_for("go") if len(calls) == 1 else instead())

    flow.add("patient", "wait", args={"signal": "go"})
    run = await engine.submit(flow)
    await engine.settle()
    await run.signal("go", "yes")
    await engine.settle()
    assert (await run.describe())["steps"][1]["output"] == "yes"


async def test_a_signal_promised_in_a_halted_loop_reaches_the_wait_that_follows(engine):
    fail, flow = asyncio.Event(), Flow("halting")

    @flow.step(for_each=["ask", "fail"])
    async def items(ctx, item):
        if item == "ask":
            return await ctx.await_for("go")
        await fail.wait()
        raise PermanentError("no")

    flow.add("fallback", "wait", args={"signal": "go"}, catch="items")
    run = await engine.submit(flow)
    while [each["state"] for each in await run.children()] != ["waiting", "running"]:
        await asyncio.sleep(0.01)
    await run.pause()
    await run.signal("go", "yes")
    fail.set()
    await ended(engine.get((await run.children())[0]["id"]))
    await run.resume()
    await engine.settle()
    assert (await run.describe())["steps"][1]["output"] == "yes"
