"""Sleeps, signals, throttles and schedules, on a clock that the test moves."""

import asyncio
import datetime

import pytest

from surefoot import Conflict, Flow, Throttled, WaitTimeout
from surefoot.testing import ClockedEngine
from tests.flows.written import ended, reasons, state, states


async def test_a_sleep_holds_no_slot_and_uses_no_attempt(db_url):
    calls, flow = [], Flow("sleepy")

    @flow.step(attempts=1, timeout=30)
    def nap(ctx):
        ctx.once("before", lambda: calls.append(1))
        ctx.sleep(3600)
        ctx.sleep(datetime.timedelta(hours=1))
        return ctx.attempt

    flow.add("other", lambda: 1)
    async with ClockedEngine(db_url, slots=1) as engine:
        run = await engine.submit(flow)
        await engine.advance(7000)
        assert await states(run) == {"nap": "waiting", "other": "success"}
        assert (await state(run), await reasons(run)) == ("waiting", ["timer"])
        await engine.advance(200)
        assert (await run.result(), calls) == ({"nap": 1, "other": 1}, [1])


async def test_each_signal_is_consumed_once_whenever_it_is_sent(engine):
    flow = Flow("votes")
    for name in "abc":
        flow.add(name, "wait", args={"signal": "vote"})
    run = await engine.submit(flow)
    await run.signal("vote", 1)
    await run.signal("vote", 2)
    await engine.settle()
    assert sorted((await states(run)).values()) == ["success", "success", "waiting"]
    assert f"surefoot signal {run.id} vote" in (await run.why())["summary"]
    await run.signal("vote", 3)
    assert sorted((await run.result()).values()) == [1, 2, 3]
    with pytest.raises(Conflict):
        await run.signal("vote")


async def test_no_signal_is_lost_in_a_race_with_its_wait(engine):
    flow = Flow("racing")
    flow.add("three", lambda ctx: [ctx.wait_for("n") for _ in range(3)])

    async def race():
        run = await engine.submit(flow)
        for n in range(3):
            await run.signal("n", n)
        return await run.result()

    assert await asyncio.gather(*(race() for _ in range(20))) == [{"three": [0, 1, 2]}] * 20


async def test_a_timeout_fails_the_wait_and_a_retry_waits_anew(engine):
    flow = Flow("approval")
    flow.add("approved", "wait", args={"timeout": 60})
    run = await engine.submit(flow)
    await engine.advance(61)
    assert (await ended(run))["error"]["type"] == "WaitTimeout"
    await run.retry()
    await engine.advance(30)
    await run.signal("approved", "yes")
    assert await run.result() == {"approved": "yes"}


async def test_a_timeout_that_was_caught_stays_a_timeout_when_the_step_starts_again(engine):
    flow = Flow("late")

    @flow.step
    def ask(ctx):
        try:
            return ctx.wait_for("answer", timeout=10)
        except WaitTimeout:
            return f"then {ctx.wait_for('escalated')}"

    run = await engine.submit(flow)
    await engine.advance(11)
    await run.signal("answer", "too late")
    await run.signal("escalated", "the boss")
    assert await run.result() == {"ask": "then the boss"}


async def test_a_wait_that_the_step_swallows_still_holds_and_its_neighbours_answer_is_kept(engine):
    calls, flow = [], Flow("gathering")

    async def slow():
        calls.append(1)
        await asyncio.sleep(0.2)
        return "paid"

    @flow.step
    async def both(ctx):
        return await asyncio.gather(
            ctx.aonce("slow", slow), ctx.await_for("go"), return_exceptions=ctx.input["swallow"]
        )

    for swallow in (False, True):
        run = await engine.submit(flow, {"swallow": swallow})
        await engine.settle()
        await run.signal("go", "went")
        assert await run.result() == {"both": ["paid", "went"]}
    assert calls == [1, 1]


async def test_throttles_use_no_attempt_until_their_bound(engine):
    calls, flow = [], Flow("throttled")

    @flow.step(attempts=1)
    def call():
        calls.append(1)
        raise Throttled(120, "Slow down.")

    run = await engine.submit(flow)
    await engine.advance(100)
    assert (len(calls), await reasons(run), (await run.describe())["steps"][0]["attempts"]) == (1, ["throttle"], 0)
    await engine.advance(4000)
    assert "30 times in a row" in (await ended(run))["error"]["message"] and len(calls) == 31


async def test_a_schedule_makes_one_run_a_tick_in_its_zone_however_many_workers(db_url):
    ticks, start = [], datetime.datetime(2025, 3, 8, tzinfo=datetime.UTC)
    flow = Flow("daily", schedule={"cron": "0 9 * * *", "timezone": "America/New_York", "input": {"n": 1}})
    flow.add("note", lambda ctx, n: ticks.append(ctx.scheduled_for.strftime("%d %H:%M")))
    # Each has a clock of its own, and the one that is ahead must not find the other's lease ended.
    options = {"flows": [flow], "now": start, "lease_seconds": 7 * 86_400}
    async with ClockedEngine(db_url, **options) as a, ClockedEngine(db_url, **options) as b:
        for _ in range(2):
            await asyncio.gather(a.advance(86_400), b.advance(86_400))
    assert ticks == ["08 14:00", "09 13:00"]  # the clocks went forward in between
    async with ClockedEngine(db_url, flows=[flow], now=start + datetime.timedelta(days=30)) as later:
        await later.settle()
    assert ticks[2:] == ["10 13:00"]
    unscheduled = Flow("daily")
    unscheduled.add("note", lambda: ticks.append("unwanted"))
    async with ClockedEngine(db_url, flows=[unscheduled], now=start + datetime.timedelta(days=60)) as last:
        await last.advance(86_400)
    assert len(ticks) == 3
