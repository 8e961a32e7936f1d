import asyncio
import contextlib
import datetime
import types
from functools import partial

import pytest

from surefoot import Flow, RunFailed


def by_default(ctx):
    return [ctx.once("page", lambda n=n: n) for n in range(3)]


def by_closure(ctx):
    return [ctx.once("page", lambda: n) for n in range(3)]  # noqa: B023


def by_partial(ctx):
    return [ctx.once("page", partial(str, datetime.date(2025, 1, n))) for n in (1, 2)]


def by_method(ctx):
    return [ctx.once("page", each.upper) for each in ("a" * 500, "b" * 500)]


def by_changing_a_dict(ctx):
    state = {"seen": list(range(10_000)), "cursor": 0}
    while state["cursor"] < 3:
        state["cursor"] += ctx.once("page", lambda: state["cursor"] + 1)


def by_changing_an_object(ctx):
    pager = types.SimpleNamespace(page=0)
    for pager.page in range(3):
        ctx.once("page", lambda: pager.page)


def by_a_cursor_that_the_call_moves(ctx):
    state = {"cursor": 0}
    return [ctx.once("page", lambda: state.update(cursor=state["cursor"] + 1)) for _ in range(3)]


def by_a_queue(ctx):
    pages = [1, 2, 3]
    return [ctx.once("page", pages.pop) for _ in range(3)]


def by_a_variable(ctx):
    return [[ctx.set_var("n", n), ctx.once("page", lambda: ctx.vars["n"])] for n in range(3)]


def by_an_iterator(ctx):
    pages = iter(range(3))
    return [ctx.once("page", lambda: next(pages)) for _ in range(3)]


def by_other_functions(ctx):
    return [ctx.once("page", each) for each in (lambda: 1, lambda: 2)]


def in_a_transaction(ctx):
    return [ctx.transact("page", lambda db, n=n: n) for n in range(3)]


async def at_once(ctx):
    return await asyncio.gather(*(ctx.aonce("page", partial(asyncio.sleep, 0, n)) for n in range(3)))


async def in_an_async_transaction(ctx):
    return [await ctx.atransact("page", lambda db, n=n: n) for n in range(3)]


LOOPS = [by_default, by_closure, by_partial, by_method, by_changing_a_dict, by_changing_an_object, by_an_iterator]
LOOPS += [by_a_cursor_that_the_call_moves, by_a_queue, by_a_variable]
LOOPS += [by_other_functions, in_a_transaction, at_once, in_an_async_transaction]


async def test_a_name_that_a_loop_uses_again_with_other_values_is_refused(engine):
    for loop in LOOPS:
        flow = Flow(loop.__name__)
        flow.add("read", loop)
        run = await engine.submit(flow)
        with pytest.raises(RunFailed, match="'page' is asked for again"):
            await run.result()
        assert len(await run.attempts("read")) == 1


async def test_the_same_call_may_be_asked_for_again_and_another_line_may_read_a_record(engine):
    calls, flow = [], Flow("memo")

    @flow.step(backoff=0)
    def read(ctx):
        def token(day):
            return ctx.once("token", lambda: calls.append([day, ctx.attempt]) or len(calls))

        seen = [token(datetime.date(2025, 1, 1)) for _ in range(50)]
        assert ctx.attempt == 2
        return {*seen, ctx.once("token", lambda: 2), ctx.once("token", lambda: 3)}

    assert (await engine.run(flow), len(calls)) == ({"read": [1]}, 1)


async def test_a_name_whose_call_raised_is_free_for_a_fallback(engine, tmp_path):
    flow = Flow("fallback")

    @flow.step
    def ask(ctx):
        with (tmp_path / "log").open("w") as log:
            for divisor in (0, 2, 2):
                with contextlib.suppress(ZeroDivisionError):
                    answer = ctx.once("answer", lambda divisor=divisor: log.write("x") / divisor)
        return answer

    assert await engine.run(flow) == {"ask": 0.5}
