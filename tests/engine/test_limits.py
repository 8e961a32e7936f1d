"""Limits and rates by key, and the deadlocks that they make possible."""

import asyncio

from surefoot import Engine, Flow
from tests.flows.written import ended, eventually, reasons, state


async def test_a_limit_holds_for_each_key_across_workers(db_url):
    inside, most, flow = [], [], Flow("limited")

    @flow.step(limit={"key": "tenant {{ input.tenant }}", "max": 3}, attempts=1)
    async def work(tenant):
        inside.append(tenant)
        await eventually(lambda: 3 in most or inside.count(tenant) >= 3)
        await asyncio.sleep(0.05)
        most.append(inside.count(tenant))
        inside.remove(tenant)

    async with Engine(db_url, flows=[flow]) as one, Engine(db_url, flows=[flow]) as two:
        await asyncio.gather(*(each.run(flow, {"tenant": t}) for each in (one, two) for t in "ab" * 6))
    assert (len(most), max(most)) == (24, 3)


async def test_a_rate_counts_starts_in_its_window(engine):
    started, flow = [], Flow("rated")
    flow.add("call", lambda item: started.append(item), for_each=range(7), rate={"max": 3, "per": 600})
    run, counts = await engine.submit(flow), []
    for _ in range(4):
        await engine.advance(350)
        counts.append(len(started))
    assert counts == [3, 6, 6, 7] and await state(run) == "finished"


async def test_waiters_get_the_permit_by_priority_and_age_and_why_names_the_holder(engine):
    order, flow = [], Flow("line")
    flow.add("work", lambda ctx, name: order.append(name if name != "first" else ctx.wait_for("go")), single_flight="k")
    runs = {}
    for name, priority in (("first", 0), ("old", 0), ("young", 0), ("vip", 5)):
        runs[name] = await engine.submit(flow, {"name": name}, priority=priority)
        await engine.settle()
    assert runs["first"].id in (await runs["old"].why())["summary"]
    await runs["first"].signal("go", "first")
    await asyncio.gather(*(run.result() for run in runs.values()))
    assert order == ["first", "vip", "old", "young"]


async def test_a_waiter_that_nobody_serves_does_not_block_the_key(db_url):
    holder, abandoned = Flow("holder"), Flow("abandoned")
    holder.add("work", lambda ctx: ctx.wait_for("go"), single_flight="k")
    abandoned.add("work", lambda: 1, single_flight="k")
    async with Engine(db_url, flows=[holder]) as engine:
        first = await engine.submit(holder)
        await eventually(lambda: waits(first))
        async with Engine(db_url) as gone:
            left = await gone.submit(abandoned)
            await eventually(lambda: waits(left))
        second = await engine.submit(holder)
        for run in (second, first):
            await run.signal("go")
        assert await second.result() == {"work": {}}


async def waits(run):
    return await state(run) == "waiting"


def nested(child_step):
    child, parent = Flow("child"), Flow("parent")
    child.add("inner", child_step, limit={"key": "gpu", "max": 1} if child_step == "value" else None)
    parent.add("first", lambda: 1)
    parent.add("outer", child, after="first", limit={"key": "gpu", "max": 1})
    return parent


async def test_a_child_that_needs_its_parents_permit_is_a_deadlock_with_a_snapshot(engine):
    run = await engine.submit(nested("value"))
    error = (await ended(run))["error"]
    assert error["type"] == "Deadlock" and all(word in error["message"] for word in ("inner", "outer", "gpu"))
    (entry,) = [event["data"] for event in await run.events() if event["kind"] == "deadlock"]
    assert [(step["name"], step["state"], step["after"]) for step in entry["steps"]] == [
        ("first", "success", {}),
        ("outer", "waiting", {"first": "success"}),
    ]
    assert await engine.read(lambda db: db.execute("SELECT * FROM sf_permits").fetchall()) == []


async def test_a_permit_held_over_an_approval_is_not_a_deadlock(engine):
    flow = nested("wait")
    holder = await engine.submit(flow)
    await engine.settle()
    waiter = await engine.submit(flow)
    await asyncio.sleep(0.6)  # a dozen sweeps
    assert (await reasons(holder), await reasons(waiter)) == (["signal", "children"], ["limit"])
    for run in (holder, waiter):
        await run.signal("inner", 1)
        assert await run.result() == {"outer": {"inner": 1}}
