"""`ctx.run`: child flows that a step's code starts."""

import asyncio

import pytest

from surefoot import Flow, PermanentError, RunFailed
from surefoot.model.errors import ChildFailed
from tests.agents import Deploys, Model, flow_of, output_of, state_of


def doubling(calls, broken=(), **options):
    flow = Flow("double")

    @flow.step(**options)
    def twice(ctx, n: int):
        if n in broken:
            raise PermanentError(f"{n} is odd.")
        ctx.sleep(n)
        ctx.once("note", lambda: calls.append(n))
        return 2 * n

    return flow


async def test_gathered_children_start_once_and_run_side_by_side(engine):
    child = doubling(calls := [])

    async def act(ctx):
        first = await asyncio.gather(*(ctx.arun(child, {"n": n}) for n in (30, 10, 10)))
        return [first, await ctx.arun("double", {"n": first[0]["twice"]})]

    run = await engine.submit(flow_of(act))
    await engine.advance(30 + 60)
    assert await output_of(engine, run) == [[{"twice": 60}, {"twice": 20}, {"twice": 20}], {"twice": 120}]
    assert calls == [10, 10, 30, 60] and len(await run.children()) == 4


async def test_a_new_worker_has_the_children_that_the_code_names(sqlite_url):
    table, deploys = {"double": doubling([])}, Deploys(sqlite_url)

    def helper(ctx):
        return ctx.run(table["double"], {"n": 1})

    async with deploys(lambda ctx: helper(ctx)):
        pass
    async with deploys(lambda ctx: helper(ctx)) as run:
        await deploys.engine.advance(1)
        assert await output_of(deploys.engine, run) == {"twice": 2}


@pytest.mark.parametrize(
    ("flow", "input", "said"),
    [("doubel", {}, 'Did you mean "double"'), ("double", {"n": "x"}, "was not started"), (7, {}, "takes a Flow")],
)
async def test_a_child_that_cannot_run_is_refused(engine, flow, input, said):
    await engine.run(doubling([]), {"n": 0})
    with pytest.raises(RunFailed, match=said):
        await engine.run(flow_of(lambda ctx: ctx.run(flow, input)))


async def test_a_retry_reopens_the_child_that_failed_and_keeps_the_others(engine):
    child = doubling(calls := [], broken := {1})
    run = await engine.submit(flow_of(lambda ctx: [ctx.run(child, {"n": n})["twice"] for n in (0, 1)]))
    with pytest.raises(RunFailed, match=r'failed at step "twice": PermanentError: 1 is odd'):
        await run.result()
    broken.clear()
    await run.retry()
    await engine.advance(1)
    assert await output_of(engine, run) == [0, 2] and calls == [0, 1] and len(await run.children()) == 2


async def test_a_failure_can_be_caught_and_the_loser_of_a_race_is_stopped(engine):
    child = doubling(calls := [], {1})

    async def act(ctx):
        with pytest.raises(ChildFailed):
            await ctx.arun(child, {"n": 1})
        both = [asyncio.ensure_future(ctx.arun(child, {"n": n})) for n in (500, 5)]
        return await next(asyncio.as_completed(both))

    run = await engine.submit(flow_of(act))
    await engine.advance(5)
    assert await output_of(engine, run) == {"twice": 10} and calls == [5]


async def test_a_child_that_was_undone_runs_again_in_a_retry(engine):
    child, broken = doubling(calls := [], undo=lambda n: calls.append("undone")), [True]

    def act(ctx):
        ctx.run(child, {"n": 0})
        assert not broken

    run = await engine.submit(flow_of(act, attempts=1))
    assert await state_of(engine, run) == "error"
    broken.clear()
    await run.retry()
    await output_of(engine, run)
    assert calls == [0, "undone", 0]


async def test_a_changed_input_does_not_start_a_second_child(sqlite_url):
    child, deploys = doubling(calls := []), Deploys(sqlite_url)
    async with deploys(lambda ctx: [ctx.run(child, {"n": 0}), ctx.wait_for("go")]):
        pass
    async with deploys(lambda ctx: [ctx.run(child, {"n": 2}), ctx.wait_for("go")]) as run:
        await run.signal("go")
        assert await state_of(deploys.engine, run) == "paused" and calls == [0]


async def test_children_spend_the_budget_of_the_run(engine):
    model, child = Model(), Flow("asking")
    child.add("ask", lambda ctx, n: model(ctx, str(n)))

    async def act(ctx):
        return await asyncio.gather(*(ctx.arun(child, {"n": n}) for n in range(3)))

    run = await engine.submit(flow_of(act), budget_usd=0.02)
    assert await state_of(engine, run) == "paused" and len(model.asked) == 2
    await run.resume(budget_usd=1)
    assert len(await output_of(engine, run)) == len(model.asked) == 3
