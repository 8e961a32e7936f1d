"""What the tests of agents share: a model that counts its calls, and deploys of new code onto one database."""

import asyncio
import contextlib
import itertools

from surefoot import Flow, Usage
from surefoot.engine.history import approvals
from surefoot.engine.runs import control
from surefoot.testing import ClockedEngine


class Model:
    """No two of its replies are alike, so a call that is made again shows."""

    def __init__(self):
        self.asked, self._numbers = [], itertools.count(1)

    async def __call__(self, ctx, *said, system="Be careful.", before=None, **options):
        request = {"messages": [{"role": "system", "content": system}, *({"role": "user", "content": s} for s in said)]}

        async def reply(bill):
            if before:
                await before()
            self.asked.append((system, *said))
            bill(Usage("fake", 1, 1, 0.01))
            return f"{said[-1]} #{next(self._numbers)}"

        return await ctx.acall("model", request | options, reply, worst=Usage("fake", 1, 1, 0.01))


def flow_of(step, **options):
    flow = Flow("agent")
    flow.add("act", step, backoff=0, **options)
    return flow


class Deploys:
    """`async with deploys(step) as run` works on one run with this code, until nothing more can happen."""

    def __init__(self, db_url, **settings):
        self._db_url, self._settings, self._id, self.engine = db_url, settings, None, None

    @contextlib.asynccontextmanager
    async def __call__(self, step, **options):
        flow = flow_of(step, **options)
        async with ClockedEngine(self._db_url, flows=[flow], sweep_seconds=0.05, **self._settings) as self.engine:
            self._id = self._id or (await self.engine.submit(flow)).id
            await self.engine.settle()
            yield self.engine.get(self._id)
            await self.engine.settle()


async def open_approvals(engine):
    rows = await engine.read(
        lambda db: db.execute("SELECT id, request FROM sf_approvals WHERE state = 'open'").fetchall()
    )
    return {request: id for id, request in rows}


async def decide(engine, id, approved=True, reason=None):
    engine._runtime.apply(lambda txn: approvals.decide(txn, id, approved, reason))
    await engine.settle()


async def restart_step(engine, run):
    repeats = engine._runtime.apply(lambda txn: control.resume(txn, run.id, restart_step=True))
    await engine.settle()
    return repeats


async def state_of(engine, run):
    await engine.settle()
    return (await run.describe())["state"]


async def output_of(engine, run):
    assert await state_of(engine, run) == "finished", (await run.why())["summary"]
    return (await run.result())["act"]


async def first_of(**waits):
    tasks = {asyncio.ensure_future(wait): name for name, wait in waits.items()}
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    return [(tasks[task], task.result()) for task in done]
