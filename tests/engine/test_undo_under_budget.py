"""A budget's pause holds back new work, and never the cleaning up after a failure."""

import asyncio

import pytest

from surefoot import Flow, PermanentError
from tests.engine.test_spend import ask
from tests.flows.written import eventually, reasons, state


async def paused_and_about_to_fail(engine, undo, *, in_child=False):
    """Gives the run, and the event that makes it fail."""
    started, fail, flow, failing = asyncio.Event(), asyncio.Event(), Flow("booking"), Flow("failing")

    async def begin():
        started.set()
        await fail.wait()
        raise PermanentError("no")

    async def pays(ctx):
        await started.wait()
        await ask(ctx, [])

    flow.add("book", lambda: 1, undo=undo)
    failing.add("reserve", lambda: 1, undo=undo)
    failing.add("breaks", begin, after="reserve")
    flow.add("breaks", failing if in_child else begin, after="book")
    flow.add("pays", pays, after="book")
    run = await engine.submit(flow, budget_tokens=50)

    async def waits_for_budget():
        return [step["state"] for step in (await run.describe())["steps"]][2] == "waiting"

    await eventually(waits_for_budget)
    assert await state(run) == "paused"
    return run, fail


async def come_to_rest(engine, fail):
    fail.set()
    await engine.settle()


@pytest.mark.parametrize(("in_child", "steps"), [(False, ["book"]), (True, ["reserve", "book"])])
async def test_a_run_that_its_budget_has_paused_is_undone_when_it_fails(engine, in_child, steps):
    undone = []
    run, fail = await paused_and_about_to_fail(engine, lambda ctx: undone.append(ctx.step), in_child=in_child)
    await come_to_rest(engine, fail)
    assert (await state(run), undone) == ("error", steps)


async def test_an_undo_that_needs_more_than_the_budget_waits_for_it(engine):
    paid = []
    run, fail = await paused_and_about_to_fail(engine, lambda ctx: ask(ctx, paid))
    await come_to_rest(engine, fail)
    assert (await state(run), await reasons(run), paid) == ("paused", ["budget"], [])
    await run.resume(budget_tokens=500)
    await engine.settle()
    assert (await state(run), paid) == ("error", ["hi"])


async def test_an_operators_pause_on_top_of_the_budgets_holds_the_undos(engine):
    undone = []
    run, fail = await paused_and_about_to_fail(engine, lambda ctx: undone.append(ctx.step))
    await run.pause()
    await come_to_rest(engine, fail)
    assert (await reasons(run), undone) == (["paused"], [])
    await run.resume()
    await engine.settle()
    assert (await state(run), undone) == ("error", ["book"])
