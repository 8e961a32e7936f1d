"""Waiting for the first of several things, or for all of them."""

import asyncio
import threading

import pytest

from surefoot import WaitTimeout
from surefoot.store.base import Store
from surefoot.worker.history.order import PATIENCE_SECONDS
from tests.agents import first_of, flow_of, output_of, state_of


async def test_each_race_keeps_its_winner_long_after_the_loser_is_due(engine):
    passes = []

    async def act(ctx):
        passes.append(won := [])
        for _ in range(4):
            won += await first_of(idle=ctx.asleep(3600), message=ctx.await_for("message"), stop=ctx.await_for("stop"))
        return won

    run = await engine.submit(flow_of(act))
    await engine.settle()
    assert '"message" or "stop"' in (await run.why())["summary"]
    await run.signal("message", 1)
    await engine.advance(3601)
    await run.signal("stop", 2, step="act")
    await engine.advance(60)
    await run.signal("message", 3)
    whole = [("message", 1), ("idle", None), ("stop", 2), ("message", 3)]
    assert await output_of(engine, run) == [list(each) for each in whole]
    assert all(won == whole[: len(won)] for won in passes)


async def test_of_two_signals_that_have_both_come_the_earlier_wins_and_the_other_is_kept(engine):
    async def act(ctx):
        await ctx.asleep(60)
        return [await first_of(a=ctx.await_for("a"), b=ctx.await_for("b")), await ctx.await_for("a")]

    run = await engine.submit(flow_of(act))
    await run.signal("b", "first")
    await engine.advance(1)
    await run.signal("a", "second")
    await engine.advance(60)
    assert await output_of(engine, run) == [[["b", "first"]], "second"]


async def test_gathered_waits_all_end_and_the_step_holds_no_slot_meanwhile(engine):
    async def act(ctx):
        return await asyncio.gather(ctx.await_for("a"), ctx.await_for("b"), ctx.asleep(60), return_exceptions=True)

    run = await engine.submit(flow_of(act))
    for name in "ba":
        assert await state_of(engine, run) == "waiting"
        await run.signal(name, name)
    await engine.advance(60)
    assert await output_of(engine, run) == ["a", "b", None]


async def test_work_goes_on_beside_a_wait_and_a_canceled_effect_is_not_begun_again(engine):
    begun, is_in_flight = [], threading.Event()

    async def endless():
        begun.append("endless")
        is_in_flight.set()
        await asyncio.sleep(200)

    async def work(ctx):
        for number in range(2):
            await asyncio.sleep(0.2)
            await ctx.aonce(f"part {number}", lambda: begun.append("part"))
        await ctx.aonce("endless", endless)

    async def act(ctx):
        won = await first_of(work=work(ctx), cancel=ctx.await_for("cancel"))
        await ctx.asleep(60)
        return won

    run = await engine.submit(flow_of(act))
    await asyncio.to_thread(is_in_flight.wait, 60)
    await run.signal("cancel", "now")
    await engine.advance(60)
    assert await output_of(engine, run) == [["cancel", "now"]] and begun == ["part", "part", "endless"]


@pytest.mark.parametrize("catches", [Exception, BaseException])
async def test_no_except_clause_turns_a_wait_into_a_result(engine, catches):
    done = []

    async def swallowing(ctx):
        try:
            return await ctx.await_for("go")
        except catches:
            return "swallowed"

    async def act(ctx):
        (got,) = await asyncio.gather(swallowing(ctx))
        await ctx.aonce("after", lambda: done.append(got))

    run = await engine.submit(flow_of(act))
    assert await state_of(engine, run) == "waiting" and done == []
    await run.signal("go", "real")
    await output_of(engine, run)
    assert done == ["real"]


async def test_slow_work_that_beat_a_timer_beats_it_again(engine):
    async def work(ctx):
        await asyncio.sleep(PATIENCE_SECONDS + 0.5)
        return await ctx.aonce("done", lambda: 1)

    async def act(ctx):
        won = await first_of(work=work(ctx), late=ctx.asleep(60))
        await ctx.asleep(3600)
        return won

    run = await engine.submit(flow_of(act))
    await engine.advance(3600)
    assert await output_of(engine, run) == [["work", 1]]


async def test_a_sync_step_can_race_on_a_loop_of_its_own(engine):
    def act(ctx):
        async def race():
            return await first_of(late=ctx.asleep(120), soon=ctx.asleep(60))

        return asyncio.run(race())

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await output_of(engine, run) == [["soon", None]]


async def test_a_timeout_that_was_handled_stays_one_after_a_manual_retry(engine):
    broken, got = [True], []

    def act(ctx):
        try:
            got.append(ctx.wait_for("message", timeout=60))
        except WaitTimeout:
            ctx.once("remind", lambda: None)
        got.append(ctx.wait_for("message"))
        assert not broken

    run = await engine.submit(flow_of(act, attempts=1))
    await engine.advance(61)
    await run.signal("message", "one")
    assert await state_of(engine, run) == "error"
    broken.clear()
    await run.retry()
    await output_of(engine, run)
    assert got == ["one", "one"]


async def test_replaying_the_past_costs_no_commit_and_one_read(engine, monkeypatch):
    counts, own = [], threading.local()
    read = Store.read

    def counted(store, work, **options):
        own.count = getattr(own, "count", 0) + 1
        return read(store, work, **options)

    monkeypatch.setattr(Store, "read", counted)

    def act(ctx):
        own.count, writes = 0, []
        real, ctx._attempt.write = ctx._attempt.write, lambda command: writes.append(None) or real(command)
        for number in range(20):
            ctx.sleep(0)
            ctx.wait_for("tick")
            ctx.once(f"tock {number}", lambda: None)
        counts.append((own.count, len(writes)))
        ctx.sleep(60)

    run = await engine.submit(flow_of(act))
    for _ in range(20):
        await run.signal("tick")
    await engine.advance(60)
    await output_of(engine, run)
    assert counts[-1] == (1, 0)


async def test_a_loser_that_a_replay_never_reaches_does_not_shift_the_later_waits(engine):
    async def late(wait):
        await asyncio.sleep(0.2)
        return await wait()

    async def act(ctx):
        first = await first_of(
            go=ctx.await_for("go"),
            message=late(lambda: ctx.await_for("message")),
            idle=late(lambda: ctx.asleep(3600)),
        )
        message = await ctx.await_for("message")
        await ctx.asleep(60)
        return [first, message]

    run = await engine.submit(flow_of(act))
    await engine.settle()
    await run.signal("go")
    await engine.settle()
    await run.signal("message", "hi")
    await engine.advance(61)
    assert await output_of(engine, run) == [[["go", {}]], "hi"]


async def test_a_loser_that_only_a_replay_reaches_does_not_take_a_later_waits_result(engine):
    delays = iter([60, 60])

    async def message(ctx):
        await asyncio.sleep(next(delays, 0))
        return await ctx.await_for("message")

    async def go(ctx):
        await asyncio.sleep(0.05)
        return await ctx.await_for("go")

    async def act(ctx):
        won = await first_of(message=message(ctx), go=go(ctx))
        won.append(await ctx.await_for("message"))
        await ctx.asleep(60)
        return won

    run = await engine.submit(flow_of(act))
    await run.signal("go")
    await engine.settle()
    await run.signal("message", "hi")
    await engine.advance(61)
    assert await output_of(engine, run) == [["go", {}], "hi"]
