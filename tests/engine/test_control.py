"""What an operator does to runs."""

import asyncio
import functools

import pytest

from surefoot import Conflict, Engine, Flow, InputError, NotFound
from surefoot.testing import ClockedEngine
from tests.flows.written import ended, eventually, reasons, state, states, yaml_flow

TABLES = [
    *("runs", "tasks", "checkpoints", "journal", "values"),
    *("permits", "loops", "items", "undos", "variables", "signals"),
]


def chain(calls, name="chain", names="abc"):
    def act(ctx, calls):
        calls.append(ctx.step)
        ctx.set_var("last", ctx.step)
        return "".join(ctx.results.values()) + ctx.step

    flow = Flow(name)
    for before, step in zip([(), *names], names, strict=False):
        flow.add(step, functools.partial(act, calls=calls), after=before)
    return flow


async def rows_left(engine):
    counts = await engine.read(
        lambda db: {table: db.execute(f"SELECT COUNT(*) FROM sf_{table}").fetchone()[0] for table in TABLES}
    )
    return {table: count for table, count in counts.items() if count}


async def test_a_pause_lets_steps_in_progress_end_and_starts_nothing_in_the_tree(engine):
    started, release, flow = [], asyncio.Event(), Flow("pausing")
    flow.add("each", lambda item: started.append(item) or release.wait(), for_each=range(4), concurrency=2)
    run = await engine.submit(flow)
    await eventually(lambda: len(started) == 2)
    await run.pause()
    release.set()
    await engine.settle()
    assert (await state(run), await reasons(run), len(started)) == ("paused", ["paused", "children"], 2)
    await run.resume()
    assert await run.result() == {"each": [True] * 4}
    for action in (run.pause, run.resume, run.terminate, run.step):
        with pytest.raises(Conflict, match="finished"):
            await action()


async def test_terminate_stops_steps_and_children_and_fences_what_cannot_be_interrupted(engine):
    seen, child, flow = [], Flow("child"), Flow("parent")
    loop, release = asyncio.get_running_loop(), asyncio.Event()

    @child.step
    async def streaming():
        try:
            seen.append("streaming")
            await asyncio.Event().wait()
        finally:
            seen.append("closed")

    @flow.step
    def stubborn(ctx):
        seen.append("stubborn")
        asyncio.run_coroutine_threadsafe(release.wait(), loop).result()
        try:
            ctx.transact("late", lambda db: seen.append("wrote"))
        finally:
            seen.append("fenced")

    child.add("later", lambda streaming: 1)
    flow.add("children", child, for_each=[{}, {}], concurrency=1)
    flow.add("never", lambda stubborn: 1)
    run = await engine.submit(flow)
    await eventually(lambda: len(seen) == 2)
    await run.terminate()
    assert await state(run) == "terminated"
    assert await states(run) == {"stubborn": "terminated", "children": "terminated", "never": "canceled"}
    (only,) = await run.children()
    assert await states(engine.get(only["id"])) == {"streaming": "terminated", "later": "canceled"}
    release.set()
    await eventually(lambda: {"closed", "fenced"} <= set(seen))
    assert "wrote" not in seen


async def test_breakpoints_and_single_steps(engine):
    calls = []
    run = await engine.submit(chain(calls, names="abcde"), breakpoints=["b", "e"])
    seen = []
    for action in (run.step, run.resume, run.resume):
        await engine.settle()
        seen.append((await state(run), await reasons(run), "".join(calls)))
        await action()
    assert seen == [("debugging", ["breakpoint"], done) for done in ("a", "ab", "abcd")]
    assert await run.result() == {"e": "abcde"}
    with pytest.raises(InputError, match='no step "z"'):
        await engine.submit(chain([], "other"), breakpoints=["z"])


async def test_a_fork_reuses_what_comes_before_and_leaves_the_original_alone(engine):
    calls = []
    original = await engine.submit(chain(calls))
    await original.result()
    before = await original.describe(), await original.events()
    assert await (await original.fork("c")).result() == {"c": "abc"} and calls[3:] == ["c"]
    edited = await original.fork(outputs={"b": "B" * 1000})
    assert await edited.result() == {"c": "B" * 1000 + "c"} and calls[4:] == ["c"]
    longer = await original.fork(onto=chain(calls, names="abxc"))
    assert await longer.result() == {"c": "abxc"} and calls[5:] == ["x", "c"]
    assert (await original.describe(), await original.events()) == before
    kept = await edited.fork()
    for run in (original, edited):
        await run.delete()
    assert (await kept.describe())["variables"] == {"last": "c"} and await kept.result() == {"c": "B" * 1000 + "c"}


async def test_a_retry_runs_only_the_failed_step_and_what_follows(engine):
    calls, flow = [], Flow("mended")
    flow.add("paid", lambda: calls.append("paid"))
    flow.add("late", lambda ctx, paid: calls.append("late") or 1 / (ctx.attempt - 1), attempts=1)
    flow.add("last", lambda late: calls.append("last"))
    run = await engine.submit(flow)
    await ended(run)
    assert await reasons(run) == ["error"]
    await run.retry()
    await run.result()
    assert calls == ["paid", "late", "late", "last"]


def untidy(name="untidy"):
    """Leaves a row in every table."""
    flow = Flow(name)
    flow.add("each", lambda ctx, item: ctx.once("n", lambda: "x" * 999), for_each=[1, 2], undo=lambda: 1, set={"v": 1})
    flow.add("rest", "wait", after="each", for_each=[1, 2], concurrency=1, limit=1, args={"signal": "go"})
    return flow


async def test_delete_takes_only_a_final_run_and_leaves_nothing_of_it(engine):
    run = await engine.submit(untidy())
    await run.signal("unheard")
    await engine.settle()
    assert set(await rows_left(engine)) == set(TABLES)
    with pytest.raises(Conflict, match="terminate"):
        await run.delete()
    await run.terminate()
    await ended(run)
    await run.delete()
    assert await rows_left(engine) == {}
    with pytest.raises(NotFound):
        await run.describe()


async def test_purge_removes_one_flow_whatever_its_state_once_it_is_named_again(engine):
    other = await engine.submit(chain([]))
    await other.result()
    before, run = await rows_left(engine), await engine.submit(untidy())
    await engine.settle()
    with pytest.raises(InputError, match="Nothing was purged"):
        await engine.purge("untidy", confirm="yes")
    assert (await engine.purge("untidy", confirm="untidy"))["runs"] == 4
    assert await rows_left(engine) == before
    for gone in (run.result(), engine.purge("untidy", confirm="untidy")):
        with pytest.raises(NotFound):
            await gone


async def test_retention_prunes_old_final_runs_only(db_url):
    async with ClockedEngine(db_url, retention_days=1, sweep_seconds=0.05) as engine:
        flow, waiting = chain([], names="a"), await engine.submit(untidy())
        await asyncio.gather(*(engine.run(flow, {"n": n}) for n in range(250)))
        await engine.advance(86_000)
        young = await engine.submit(flow)
        await engine.advance(1_000)

        async def only_two_are_left():
            sql = "SELECT id FROM sf_runs WHERE parent_id IS NULL ORDER BY id"
            return await engine.read(lambda db: db.execute(sql).fetchall()) == [(waiting.id,), (young.id,)]

        assert await eventually(only_two_are_left)


async def test_why_gives_the_cause_of_every_hold_up(db_url):
    flow, release = Flow("slow"), asyncio.Event()
    flow.add("flaky", lambda: 1 / 0, backoff=500)
    flow.add("busy", lambda: release.wait())
    flow.add("queued", lambda: 1)
    flow.add("gpu", lambda: 1, queue="gpu")
    async with Engine(db_url, slots=0) as client:
        run = await client.submit(flow)
        assert set(await reasons(run)) == {"no_worker"}
        async with Engine(db_url, flows=[flow], slots=1, queues="default", grace_seconds=0):

            async def explained():
                return await reasons(run) == ["backoff", "no_worker", "running", "queued"]

            await eventually(explained)
            client._runtime.core.store.skew = 100
            assert "expired_lease" in await reasons(run)
            client._runtime.core.store.skew = 0


async def test_terminating_a_child_fails_its_parent(engine):
    child, flow = Flow("child"), Flow("parent")
    child.add("approval", "wait")
    flow.add("only", child)
    run = await engine.submit(flow)
    await engine.settle()
    await engine.get((await run.children())[0]["id"]).terminate()
    assert "Terminated" in (await ended(run))["error"]["message"]
    await run.retry()
    await run.signal("approval", 1)
    assert await run.result() == {"only": {"approval": 1}}


@pytest.mark.parametrize("wanted", [True, False])
async def test_what_follows_an_edited_step_waits_for_all_that_comes_before_it(engine, wanted):
    flow = yaml_flow("""
    steps:
      first: {use: wait}
      maybe: {use: value, after: first, when: steps.first}
      edited: {use: value, after: maybe}
      slow: {use: wait}
      alone: {use: value, after: edited, with: "{{ [steps.first, steps.edited] }}"}
      both: {use: value, after: [edited, slow], with: "{{ steps.slow }}"}
    """)
    fork = await (await engine.submit(flow)).fork(outputs={"edited": "given"})
    for name, data in (("first", wanted), ("slow", "late")):
        await engine.settle()
        await fork.signal(name, data)
    assert await fork.result() == {"alone": [wanted, "given"], "both": "late"}
