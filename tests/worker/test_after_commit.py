"""A failure after a commit neither repeats the commit nor loses what it claimed."""

import asyncio
import threading

import pytest

from surefoot import Engine, Flow
from surefoot.cluster.notify import Notifications
from surefoot.cluster.wakeups import DataVersionPoll
from surefoot.worker.observers import Observer
from tests.flows.written import eventually


async def count_runs(engine):
    return await engine.read(lambda db: db.execute("SELECT COUNT(*) FROM sf_runs").fetchone()[0])


def chain(fn):
    flow = Flow("chain")
    flow.add("first", fn, attempts=1)
    flow.add("second", fn, after="first", attempts=1)
    return flow


@pytest.fixture
def refused(monkeypatch):
    """The names of threads that could not start. They can once `allowed` is set."""

    class Refused(list):
        allowed = False

    names, start = Refused(), threading.Thread.start

    def start_unless_refused(thread):
        if thread.name in ("surefoot-step", "surefoot-loop") and not names.allowed:
            names.append(thread.name)
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_refused)
    return names


async def test_a_step_whose_thread_cannot_start_is_handed_back_and_claimed_again_after_a_pause(engine, refused):
    run = await engine.submit(chain(lambda: 1))
    await eventually(lambda: len(refused) >= 2)
    refused.allowed = True
    assert await run.result() == {"second": 1}
    kinds = [event["kind"] for event in await run.events()]
    assert await count_runs(engine) == 1 and kinds.count("step.handed_back") == len(refused) < 6


async def test_an_async_step_whose_loop_cannot_start_is_handed_back(db_url, refused):
    async def one():
        return 1

    running = asyncio.create_task(asyncio.to_thread(chain(one).run, db=db_url))
    await eventually(lambda: refused)
    refused.allowed = True
    assert await running == {"second": 1}


@pytest.mark.parametrize("hook", ["committed", "ended"])
@pytest.mark.parametrize("error", [ValueError, SystemExit])
async def test_an_observer_that_raises_changes_nothing(engine, hook, error):
    def fail(*_):
        raise error

    engine._runtime._observers.append(type("Broken", (Observer,), {hook: fail})())
    flow = chain(lambda ctx: ctx.wait_for("go") if ctx.step == "second" else ctx.sleep(60))
    run = await engine.submit(flow)
    await engine.advance(61)
    await run.signal("go", 7)
    assert await run.result() == {"second": 7} and await count_runs(engine) == 1


async def test_an_error_from_the_store_after_its_commit_does_not_repeat_the_batch(engine):
    def fail(point):
        if point == "after_commit" and threading.current_thread().name == "surefoot-committer":
            raise OSError("after the commit")

    calls = []
    engine._runtime.core.store.at_fault_point = fail
    await engine.run(chain(lambda: calls.append(1)))
    assert (await count_runs(engine), len(calls)) == (1, 2)


async def test_a_result_comes_without_notifications_while_new_waiters_keep_arriving(db_url, monkeypatch):
    for wakeups in (Notifications, DataVersionPoll):
        monkeypatch.setattr(wakeups, "listen", lambda *_: None)
    flow, unserved = chain(lambda: 1), Flow("unserved")
    unserved.add("only", lambda: 1)
    async with Engine(db_url, slots=0, sweep_seconds=0.5) as client:
        run, other = await client.submit(flow), await client.submit(unserved)
        waiters = [asyncio.create_task(run.result())]

        def answered():
            waiters.append(asyncio.create_task(other.result()))
            return waiters[0].done()

        arriving = asyncio.create_task(eventually(answered))
        await eventually(lambda: len(waiters) > 5)
        async with Engine(db_url, flows=[flow]):
            await arriving
        assert waiters[0].result() == {"second": 1}
        for each in waiters:
            each.cancel()
