"""At equal priority, flows share a worker's slots."""

import asyncio
from collections import Counter

import pytest

from surefoot import Engine, Flow
from surefoot.store.queries import tasks
from tests.flows.written import eventually


def noting(name, order, *, length=1, gate=None, **options):
    async def note(ctx):
        order.append((name, ctx.input.get("n")))
        if gate:
            await gate.wait()

    flow = Flow(name)
    for number in range(length):
        flow.add(f"s{number}", note, after=[f"s{number - 1}"] if number else [], **options)
    return flow


async def worked_off(db_url, orders, slots):
    """All are stored before any worker starts. Each order is a flow, how many runs, and their priority."""
    async with Engine(db_url, slots=0) as client:
        # One after another, since submissions that overlap may be stored in any order.
        runs = [
            await client.submit(flow, {"n": n}, priority=priority)
            for flow, count, priority in orders
            for n in range(count)
        ]
        async with Engine(db_url, flows={flow for flow, *_ in orders}, slots=slots):
            await asyncio.gather(*(run.result() for run in runs))


async def test_with_one_slot_flows_take_turns_and_each_keeps_its_own_order(db_url):
    order, names = [], [f"flow{number}" for number in range(7)]
    await worked_off(db_url, [(noting(name, order), 5, 0) for name in names], slots=1)
    assert order == [(name, n) for n in range(5) for name in names]


async def test_two_flows_that_call_one_child_flow_share_the_slots_for_it(db_url):
    order, batch, chat = [], Flow("batch"), Flow("chat")
    shared = noting("shared", order, queue="gpu", limit=100)
    batch.add("all", shared, for_each=range(30), args={"n": "batch"})
    chat.add("one", shared, args={"n": "chat"})
    await worked_off(db_url, [(batch, 1, 0), (chat, 1, 0)], slots=1)
    assert order.index(("shared", "chat")) < 5


async def test_a_worker_of_one_queue_offers_a_permit_to_a_child_flows_step(db_url):
    order, parent = [], Flow("parent")
    parent.add("all", noting("child", order, queue="gpu", single_flight="one"), for_each=range(5))
    async with Engine(db_url, queues="default,gpu", sweep_seconds=0.05) as engine:
        run = await engine.submit(parent)
        await run.result()
        child = engine.get((await run.children())[0]["id"])
        assert (len(order), (await child.describe())["steps"][0]["queue"]) == (5, "gpu")


async def test_a_higher_priority_takes_every_slot(db_url):
    order = []
    await worked_off(db_url, [(noting("low", order), 10, 0), (noting("high", order), 20, 1)], slots=4)
    assert [name for name, _ in order] == ["high"] * 20 + ["low"] * 10


async def test_a_flow_gets_no_more_turns_for_having_more_queues(db_url):
    order, wide = [], Flow("wide")
    for queue in "abcd":
        wide.add(queue, lambda: order.append(("wide", None)), queue=queue)
    await worked_off(db_url, [(wide, 2, 0), (noting("narrow", order), 8, 0)], slots=1)
    assert [name for name, _ in order] == ["wide", "narrow"] * 8


@pytest.mark.parametrize("shape", [{"length": 100}, {"for_each": list(range(100))}], ids=["chain", "loop"])
async def test_one_long_run_does_not_hold_back_another_flow(db_url, shape):
    order, chat_is_in = [], asyncio.Event()
    async with Engine(db_url, slots=1, grace_seconds=0) as engine:
        await engine.submit(noting("long", order, gate=chat_is_in, **shape))
        await eventually(lambda: order)
        chat = await engine.submit(noting("chat", order, length=3))
        chat_is_in.set()
        await chat.result()
    assert [name for name, _ in order[:7]].count("chat") == 3


async def test_a_batch_that_comes_second_gets_half_the_slots_however_long_the_steps(db_url):
    inside = []

    def holding(name):
        async def hold():
            inside.append(entry := (name, asyncio.Event()))
            await entry[1].wait()

        flow = Flow(name)
        flow.add("hold", hold)
        return flow

    async with Engine(db_url, slots=6, grace_seconds=0) as engine:
        for flow in (holding("first"), holding("second")):
            await asyncio.gather(*(engine.submit(flow) for _ in range(30)))
            await eventually(lambda: len(inside) == 6)
        for number in range(12):
            # After the first three, only the second flow's steps end. It still keeps its half.
            ending = next(each for each in inside if each[0] == ("first" if number < 3 else "second"))
            inside.remove(ending)
            ending[1].set()
            await eventually(lambda: len(inside) == 6)
        assert Counter(name for name, _ in inside) == {"first": 3, "second": 3}


async def test_claims_read_about_as_many_steps_as_they_start(db_url, monkeypatch):
    read, queued = [], tasks.queued

    def counted(*args, **options):
        read.extend(found := queued(*args, **options))
        return found

    monkeypatch.setattr(tasks, "queued", counted)
    await worked_off(db_url, [(noting(f"flow{number}", []), 20, 0) for number in range(10)], slots=8)
    assert 200 <= len(read) <= 400
