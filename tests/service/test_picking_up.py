"""Which unfinished runs `run` goes on with, and which it leaves to their owners."""

import asyncio

import pytest

from surefoot import Engine, Flow, RunFailed
from surefoot.engine.runs.control import pause
from surefoot.engine.runs.retry import retry
from tests.flows.written import eventually


@pytest.fixture
def charged():
    return []


@pytest.fixture
def charge(charged):
    flow = Flow("charge")
    flow.add("pay", lambda ctx, amount: charged.append(ctx.run_id))
    return flow


async def abandoned(engine, flow, **options):
    """A run that `run` began, and whose caller has stopped waiting."""
    waiting = asyncio.create_task(engine.run(flow, {"amount": 10}, **options))
    (id,) = await eventually(lambda: engine.read(lambda db: db.execute("SELECT id FROM sf_runs").fetchone()))
    waiting.cancel()
    return engine.get(id)


async def submitted(engine, flow):
    return await engine.submit(flow, {"amount": 10})


async def submitted_with_a_key(engine, flow):
    return await engine.submit(flow, {"amount": 10}, key="order-1")


async def run_with_a_key(engine, flow):
    return await abandoned(engine, flow, key="order-1")


async def forked(engine, flow):
    original = await abandoned(engine, flow)
    await original.terminate()
    return await original.fork()


@pytest.mark.parametrize("begin", [submitted, submitted_with_a_key, run_with_a_key, forked])
async def test_run_leaves_alone_a_run_that_it_did_not_begin_without_a_key(db_url, charge, charged, begin):
    async with Engine(db_url, slots=0) as web:
        first = await begin(web, charge)
    await asyncio.to_thread(charge.run, {"amount": 10}, db=db_url)
    async with Engine(db_url, flows=[charge]) as engine:
        await engine.get(first.id).result()
    assert len(set(charged)) == len(charged) == 2


async def test_run_starts_anew_if_the_interrupted_run_has_been_deleted(db_url, charge, charged):
    async with Engine(db_url, slots=0) as before:
        first = await abandoned(before, charge)
    async with Engine(db_url, flows=[charge]) as engine:
        await engine.get(first.id).result()
        await engine.get(first.id).delete()
        await engine.run(charge, {"amount": 10})
    assert len(set(charged)) == 2


async def test_a_retried_run_stays_with_the_program_that_began_it(db_url):
    calls, flow = [], Flow("charge")
    flow.add("pay", lambda ctx, amount: calls.append(ctx.run_id) or 1 / (len(calls) - 1), attempts=1)
    async with Engine(db_url) as engine:
        with pytest.raises(RunFailed) as failure:
            await engine.run(flow, {"amount": 10})
        first = engine.get(failure.value.run_id)
        await asyncio.to_thread(engine._runtime.apply, lambda txn: (retry(txn, first.id), pause(txn, first.id)))
        async with asyncio.timeout(30):
            await engine.run(flow, {"amount": 10})
    assert len(set(calls)) == 2
