"""No default, catch or collect absorbs a lost update, or a value that cannot be made whole."""

import asyncio
import contextlib
import threading

import pytest

from surefoot import Flow, RunFailed
from tests.cases.bench import Bench, verdicts
from tests.flows.written import ended


def racing(way):
    """Two additions in code, which both read the total before either has set it."""
    together, calls = threading.Barrier(2, timeout=60), []

    def add(ctx):
        total = ctx.vars["total"]
        calls.append(1)
        if len(calls) <= 2:
            together.wait()
        ctx.set_var("total", total + 1)

    flow = Flow("sum", variables={"total": 0})
    if way in ("default", "catch"):
        for name in "ab":
            flow.add(name, add, **{"default": 0} if way == "default" else {})
        flow.add("handle", lambda: "handled", **{"catch" if way == "catch" else "after": ["a", "b"]})
        flow.add("end", "value", after=["a", "b"], args="{{ vars.total }}")
        return flow
    flow.add("each", add, for_each=[1, 2], **{"collect": True} if way == "collect" else {"default": 0})
    flow.add("end", "value", after="each", args="{{ vars.total }}")
    if "child" not in way:
        return flow
    parent = Flow("parent")
    parent.add("child", flow, **{"default": {"end": -1}} if way == "child" else {})
    if way == "caught child":
        parent.add("handle", lambda: "handled", catch="child")
    parent.add("end", lambda child: child["end"])
    return parent


@pytest.mark.parametrize("way", ["default", "catch", "loop", "collect", "child", "caught child"])
async def test_a_conflict_fails_the_run_and_a_retry_gives_the_right_total(engine, way):
    run = await engine.submit(racing(way))
    with pytest.raises(RunFailed, match=r'VariableConflict: .*variable "total"'):
        await run.result()
    await run.retry()
    output = await run.result()
    assert output["end"] == 2 and (way == "default" or "handle" not in output)


async def test_a_fork_does_not_keep_a_conflict_as_a_caught_failure(engine):
    run = await engine.submit(racing("catch"))
    await ended(run)
    assert await (await run.fork("end")).result() == {"end": 2}


def test_a_conflict_ends_its_case_and_not_the_batch(db_url):
    flow = racing("collect")
    with contextlib.closing(Bench(db_url, slots=2)) as bench:
        bench.add(flow, "one")
        bench.add(flow, "two")
        report = bench.run(flow)
    assert report["state"] == "finished" and verdicts(report)[0] == "failed_step"
    assert "VariableConflict" in report["cases"][0]["message"] and report["cases"][1]["runId"]


async def in_a_group(ctx):
    async def read():
        return ctx.results

    async with asyncio.TaskGroup() as group:
        group.create_task(read())


READS = "{{ steps.make | length }}"
TAKERS = {
    "argument": (lambda make: 1, {}),
    "template": ("value", {"args": READS}),
    "condition": (lambda: 1, {"when": READS}),
    "key": (lambda: 1, {"single_flight": READS}),
    "set": (lambda: 1, {"set": {"n": READS}}),
    "items": (lambda: 1, {"for_each": "{{ steps.make }}"}),
    "item": (lambda make: 1, {"for_each": [1], "collect": True}),
    "group": (in_a_group, {}),
}


@pytest.mark.parametrize("way", TAKERS)
async def test_a_default_does_not_stand_in_for_a_secret_that_is_gone(engine, monkeypatch, way):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "a-long-enough-token")
    flow = Flow("gone", variables={"n": 0})
    flow.add("make", lambda ctx: [ctx.secret("TOKEN"), monkeypatch.delenv("SUREFOOT_SECRET_TOKEN")])
    fn, options = TAKERS[way]
    flow.add("take", fn, after="make", default=0, **options)
    run = await engine.submit(flow)
    with pytest.raises(RunFailed, match=r'SecretUnavailable: .*secret "TOKEN"'):
        await run.result()
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "a-long-enough-token")
    await run.retry()
    assert await run.result() != {"take": 0}
