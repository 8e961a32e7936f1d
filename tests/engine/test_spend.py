"""The ledger, budgets and the cache, with a counter in place of a provider."""

import asyncio
import functools

from surefoot import Flow, PermanentError, Usage
from surefoot.engine.views import deployment_views
from tests.flows.written import ended, eventually, reasons, state

WORST, BILLED = Usage("m", 10, 90, 0.10), Usage("m", 10, 10, 0.02)


async def ask(ctx, paid, prompt="hi", billed=BILLED, worst=WORST, gate=None):
    async def call(bill):
        paid.append(prompt)
        await (gate.wait() if gate else asyncio.sleep(0.01))
        if billed:
            bill(billed)
        return f"{prompt}!"

    return await ctx.acall("model", {"prompt": prompt}, call, worst=worst)


def asking(paid, **given):
    flow = Flow("asking")
    flow.add("ask", lambda ctx, item: ask(ctx, paid, item, **given), for_each=lambda n: range(n))
    return flow


def total(engine):
    spend = engine._runtime.core.store.read(lambda tx: deployment_views.spending(tx, ["flow", "model", "day"], 0, None))
    return spend["total"]


async def test_usage_rolls_up_over_children_and_failed_attempts_and_replies_are_reused(engine):
    paid, flow = [], Flow("summing")

    @flow.step(for_each=[1, 2], backoff=0)
    async def twice(ctx):
        await ask(ctx, paid)
        await ask(ctx, paid)
        return await ask(ctx, paid, f"attempt {ctx.attempt}") * (1 // (ctx.attempt - 1))

    run = await engine.submit(flow)
    usage = (await ended(run))["usage"]
    assert (len(paid), usage["inputTokens"], usage["outputTokens"], usage["costUsd"]) == (8, 80, 80, 0.16)
    assert [total(engine)[name] for name in ("calls", "costUsd", "savedCalls", "savedUsd")] == [8, 0.16, 4, 0.08]


async def test_parallel_calls_wait_for_room_and_then_the_run_pauses_short_of_its_budget(engine):
    paid = []
    run = await engine.submit(asking(paid), {"n": 50}, budget_tokens=500)

    async def paused():
        return await state(run) == "paused"

    await eventually(paused)
    await engine.settle()
    # 20 are billed for each, and the next needs room for 100.
    assert len(paid) == 21 and "--budget-tokens" in (await run.why())["summary"] and "budget" in await reasons(run)
    assert "for its reply (max_tokens)" in (await run.why())["summary"]
    await run.resume(budget_tokens=1100)
    assert len((await run.result())["ask"]) == len(paid) == 50


async def test_a_money_budget_refuses_a_model_with_no_price(engine):
    paid = []
    run = await engine.submit(asking(paid, worst=Usage("own", 1, 1, None)), {"n": 1}, budget_usd=5)
    assert "no known price" in (await ended(run))["error"]["message"] and paid == []


async def test_a_call_that_never_reports_is_unknown_and_counts_at_its_worst(engine):
    paid = []
    run = await engine.submit(asking(paid, billed=None), {"n": 3}, budget_usd=0.25)
    await engine.settle()
    described = await run.describe()
    assert (described["state"], len(paid)) == ("paused", 2)
    assert described["usage"].items() >= {"inputTokens": None, "costUsd": None, "unknownCalls": 2}.items()


async def test_a_bill_that_comes_after_its_step_was_stopped_replaces_the_unknown(engine):
    flow, calling = Flow("late"), asyncio.Event()

    async def call(bill):
        calling.set()
        try:
            await asyncio.Event().wait()
        finally:
            bill(BILLED)

    flow.add("ask", lambda ctx: ctx.acall("model", "hi", call, worst=WORST))
    run = await engine.submit(flow)
    await calling.wait()
    await run.terminate()
    await eventually(lambda: total(engine)["costUsd"])
    assert (await run.describe())["usage"].items() >= {"outputTokens": 10, "unknownCalls": 0}.items()
    assert (total(engine)["calls"], total(engine)["unknownCalls"]) == (1, 0)


async def test_a_fork_keeps_the_replies_of_the_step_that_failed(engine):
    paid, flow = [], Flow("forked")
    flow.add("early", lambda ctx: ask(ctx, paid, "early"))

    @flow.step
    async def late(ctx, early, strict):
        reply = await ask(ctx, paid)
        if strict:
            raise PermanentError("no")
        return reply

    run = await engine.submit(flow, {"strict": True})
    await ended(run)
    assert await (await run.fork("late", input={"strict": False})).result() == {"late": "hi!"}
    await engine.settle()
    assert (paid, total(engine)["savedCalls"]) == (["early", "hi"], 2)


async def test_twenty_runs_at_once_compute_a_cached_step_once(engine):
    paid, flow = [], Flow("cached")
    flow.add("ask", lambda ctx, topic: ask(ctx, paid, topic), cache={"ttl": 600}, set={"who": "{{ input.n }}"})
    runs = [await engine.submit(flow, {"topic": "goats", "n": n}) for n in range(20)]
    assert [await run.result() for run in runs] == [{"ask": "goats!"}] * 20
    assert [(await run.describe())["variables"]["who"] for run in runs] == list(range(20))
    assert (paid, total(engine)["savedCalls"]) == (["goats"], 19)
    await engine.run(flow, {"topic": "sheep", "n": 0})
    await engine.advance(601)
    await engine.run(flow, {"topic": "goats", "n": 0})
    assert paid == ["goats", "sheep", "goats"]


async def test_the_cache_key_covers_the_source_the_version_and_what_the_context_showed(engine):
    calls = []

    def plus(ctx, by=1):
        calls.append(by)
        return ctx.input["n"] + by

    def minus(ctx):
        calls.append(-1)
        return ctx.input["n"] - 1

    outputs = []
    for fn, version, n in [
        (plus, 1, 1),
        (plus, 1, 1),
        (plus, 1, 2),
        (plus, 1, 2),
        (plus, 2, 2),
        (minus, 2, 2),
        (functools.partial(plus, by=5), 2, 2),
    ]:
        flow = Flow("keyed")
        flow.add("sum", fn, cache={"version": version})
        outputs.append((await engine.run(flow, {"n": n}))["sum"])
    assert (outputs, calls) == ([2, 2, 3, 3, 3, 1, 7], [1, 1, 1, -1, 5])


async def test_a_fork_does_not_pay_again_for_the_replies_inside_an_unfinished_loop(engine):
    paid, broken, inner, flow = [], {"b2"}, Flow("inner"), Flow("outer")

    @inner.step(for_each=[1, 2], concurrency=1, attempts=1)
    async def each(ctx, item, letter):
        reply = await ask(ctx, paid, f"{letter}{item}")
        return 1 / 0 if f"{letter}{item}" in broken else reply * 300

    flow.add("letters", inner, for_each=[{"letter": letter} for letter in "abc"], concurrency=1)
    run = await engine.submit(flow)
    await ended(run)
    await (again := await run.fork()).terminate()
    await again.attempts("letters")
    broken.clear()
    fork = await again.fork()
    assert (await fork.result())["letters"][1] == {"each": ["b1!" * 300, "b2!" * 300]}
    assert paid == ["a1", "a2", "b1", "b2", "c1", "c2"] and total(engine)["savedCalls"] >= 4
    await (await fork.fork("letters")).result()
    assert len(paid) == 12


async def test_a_call_that_does_not_fit_does_not_pause_a_run_that_has_failed(engine):
    flow, failed = Flow("failing"), asyncio.Event()
    flow.add("booked", lambda: 1, undo=lambda: None)
    flow.add("bad", lambda booked: 1 / 0, attempts=1)

    @flow.step
    async def late(ctx):
        await failed.wait()
        await ask(ctx, [])

    run = await engine.submit(flow, budget_tokens=50)

    async def has_failed():
        return (await run.describe())["errorCount"]

    await eventually(has_failed)
    failed.set()
    await engine.settle()
    assert await state(run) == "error"
