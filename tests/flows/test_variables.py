"""No update of a variable is lost, or counted twice."""

import asyncio
import threading

import pytest

from surefoot import Conflict, Engine, Flow, PermanentError, RunFailed
from tests.flows.written import ended

ADD = {"total": "{{ vars.total + result }}"}


def summing(count, fn=lambda: 1, **options):
    flow = Flow("sum", variables={"total": 0})
    for n in range(count):
        flow.add(f"s{n}", fn, **options)
    flow.add("end", "value", after=[f"s{n}" for n in range(count)], args="{{ vars.total }}")
    return flow


async def test_parallel_steps_on_two_workers_all_add_to_a_total_and_each_runs_once(db_url):
    calls, together = [], threading.Barrier(20, timeout=60)
    sets = ADD | {"seen": "{{ vars.seen | default([]) + ['x' * 100] }}"}
    flow = summing(20, lambda: [calls.append(1), together.wait(), 1][2], set=sets)
    async with Engine(db_url, flows=[flow], slots=10) as engine, Engine(db_url, flows=[flow], slots=10):
        run = await engine.submit(flow)
        assert await run.result() == {"end": 20}
        assert (len((await run.describe())["variables"]["seen"]), len(calls)) == (20, 20)


async def test_a_template_that_fails_on_the_newer_value_fails_its_step(engine):
    together = threading.Barrier(2, timeout=60)
    flow = summing(2, lambda: together.wait() * 0, set={"total": "{{ 1 // (1 - vars.total) }}"})
    with pytest.raises(RunFailed, match="by zero"):
        await engine.run(flow)


def overtaken(engine, fn, **options):
    """A run in which another step adds to the total while `fn` is in its `pause`."""
    flow, has_read, is_changed = Flow("race", variables={"total": 0, "other": 0}), asyncio.Event(), asyncio.Event()

    async def pause():
        has_read.set()
        await is_changed.wait()

    async def slow(ctx, n=None):
        return await fn(ctx, pause)

    async def quick():
        await has_read.wait()
        return 1

    async def tell(quick):
        is_changed.set()

    flow.add("slow", slow, **options)
    flow.add("quick", quick, set=ADD)
    flow.add("tell", tell)
    return engine.submit(flow)


@pytest.mark.parametrize("read", [lambda own: own["total"], lambda own: own.get("total"), lambda own: {**own}["total"]])
async def test_code_that_sets_a_variable_from_a_value_that_has_changed_fails_and_can_be_retried(engine, read):
    async def add(ctx, pause):
        total = read(ctx.vars)
        await pause()
        ctx.set_var("total", total + 1)

    run = await overtaken(engine, add)
    with pytest.raises(RunFailed, match='read variable "total" and set it, but another step changed it'):
        await run.result()
    await run.retry()
    assert (await ended(run))["variables"]["total"] == 2


async def test_a_variable_that_came_as_an_argument_is_guarded_too(engine):
    async def add(ctx, pause):
        await pause()
        return 1

    run = await overtaken(engine, add, args={"n": "{{ vars.total }}"}, set={"total": "{{ result }}"})
    assert (await ended(run))["error"]["type"] == "VariableConflict"


@pytest.mark.parametrize("kind", ["child", "for_each", "until"])
async def test_a_variable_that_went_through_child_runs_is_guarded_too(engine, kind):
    together, flow, child = threading.Barrier(2, timeout=60), Flow("nested", variables={"total": 0}), Flow("child")

    def add(n):
        together.wait()
        return n + 1

    child.add("add", add)
    fn, result, options = {
        "child": (child, "result.add", {}),
        "for_each": (add, "result[0]", {"for_each": [1]}),
        "until": (add, "result", {"until": "true", "max_rounds": 1}),
    }[kind]
    for name in "ab":
        flow.add(name, fn, args={"n": "{{ vars.total }}"}, set={"total": f"{{{{ {result} }}}}"}, **options)
    assert (await ended(await engine.submit(flow)))["error"]["type"] == "VariableConflict"


async def test_a_record_does_not_carry_an_old_value_past_the_check(engine):
    async def add(ctx, pause):
        total = await ctx.aonce("add", lambda: ctx.vars["total"] + 1)
        await pause()
        ctx.set_var("total", total)

    run = await overtaken(engine, add)
    await ended(run)
    await run.retry()
    with pytest.raises(RunFailed, match="fork the run"):
        await run.result()
    assert (await ended(await run.fork("slow")))["variables"]["total"] == 2


async def test_a_change_to_a_variable_that_a_step_only_reads_or_only_sets_is_no_conflict(engine):
    async def only_reads(ctx, pause):
        ctx.set_var("other", ctx.vars["total"] + 5)
        await pause()

    async def only_sets(ctx, pause):
        ctx.set_var("total", ctx.vars["other"] + 5)
        await pause()

    assert (await ended(await overtaken(engine, only_reads)))["variables"] == {"total": 1, "other": 5}
    assert (await ended(await overtaken(engine, only_sets)))["variables"] == {"total": 5, "other": 0}


async def test_a_single_flight_key_lets_code_add_to_a_total(engine):
    flow = summing(
        8, lambda ctx: ctx.set_var("total", ctx.vars["total"] + 1), single_flight="t", when="vars.total < 99"
    )
    assert await engine.run(flow) == {"end": 8}


def in_turn(calls, fails=lambda: False, **first):
    """Three steps that do not depend on each other, and add to the total in their order."""
    flow = Flow("turns", variables={"total": 0})
    for n in range(3):
        flow.add(f"s{n}", lambda n=n: calls.append(n) or 10**n, set=ADD, priority=-n, **first if n == 0 else {})

    @flow.step(after=["s0", "s1", "s2"])
    def end(ctx):
        if fails():
            raise PermanentError("not yet")
        return ctx.vars["total"]

    return flow


async def test_a_step_that_is_undone_and_redone_is_counted_once(db_url):
    calls = []
    flow = in_turn(calls, lambda: len(calls) == 3, undo=lambda: None)
    async with Engine(db_url, slots=1) as engine:
        run = await engine.submit(flow)
        await ended(run)
        await run.retry()
        assert (await run.result(), calls) == ({"end": 111}, [0, 1, 2, 0])


async def test_a_fork_counts_each_step_once(db_url):
    calls = []
    async with Engine(db_url, slots=1) as engine:
        run = await engine.submit(in_turn(calls))
        await run.result()
        assert await (await run.fork("s0")).result() == {"end": 111}
        assert await (await run.fork(outputs={"s1": 50})).result() == {"end": 151}
        assert calls == [0, 1, 2, 0]


async def test_a_fork_of_a_run_that_the_first_release_stored_counts_each_step_once(db_url):
    async with Engine(db_url, slots=1) as engine:
        run = await engine.submit(in_turn([]))
        await run.result()
        for old in ("1", "11", "111"):
            bare = {"old": old, "new": f"{old}\x1e%"}
            sql = "UPDATE sf_variables SET value = :old WHERE value LIKE :new"
            assert await engine.write(lambda db, sql=sql, bare=bare: db.execute(sql, bare).rowcount) == 1
        assert await (await run.fork("s0")).result() == {"end": 111}


async def test_a_fork_refuses_to_keep_a_total_that_code_computed_from_a_step_it_redoes(db_url):
    flow = summing(2, lambda ctx: ctx.set_var("total", ctx.vars["total"] + 1))
    async with Engine(db_url, slots=1) as engine:
        run = await engine.submit(flow)
        await run.result()
        with pytest.raises(Conflict, match='Step "s1" computed variable "total"'):
            await run.fork("s0")
        assert await (await run.fork(["s0", "s1"])).result() == {"end": 2}
