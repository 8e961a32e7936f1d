"""Code that outlives its attempt keeps its single-flight key, or its place under a limit."""

import asyncio
import contextlib
import multiprocessing.pool
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest

from surefoot import Conflict, Engine, Flow
from tests.flows.written import ended, eventually, state
from tests.processes import until


class Account:
    """The first who comes in stays until it is let go."""

    def __init__(self):
        self.let_go, self.inside, self.seen = threading.Event(), [], []

    def use(self):
        self.inside.append(1)
        self.seen.append(len(self.inside))
        if len(self.seen) == 1:
            self.let_go.wait(60)
        self.inside.pop()

    async def in_a_thread(self):
        await asyncio.to_thread(self.use)

    async def in_an_anyio_thread(self):
        await anyio.to_thread.run_sync(self.use)

    async def in_a_pool(self):
        await asyncio.wrap_future(ThreadPoolExecutor().submit(self.use))

    async def in_a_thread_of_its_own(self):
        (thread := threading.Thread(target=self.use, daemon=True)).start()
        await eventually(lambda: not thread.is_alive())

    async def refusing_cancellation(self):
        self.inside.append(1)
        self.seen.append(len(self.inside))
        while len(self.seen) == 1 and not self.let_go.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)
        self.inside.pop()

    def flow(self, way="use", **options):
        flow = Flow("guarded")
        flow.add("slow", getattr(self, way), **{"timeout": 0.5, "single_flight": "account"} | options)
        return flow


@pytest.fixture
def account():
    made = Account()
    yield made
    made.let_go.set()


async def held_up(run):
    """The reason that `why` gives, once the run waits for code that has outlived its attempt."""

    async def reason():
        return next((each for each in (await run.why())["reasons"] if "still running" in each["cause"]), None)

    return await eventually(reason)


@pytest.mark.parametrize(
    ("way", "options"),
    [
        ("use", {}),
        ("use", {"single_flight": None, "limit": 1}),
        ("in_a_thread", {}),
        ("in_an_anyio_thread", {}),
        ("in_a_pool", {}),
        ("in_a_thread_of_its_own", {}),
        ("refusing_cancellation", {}),
    ],
)
async def test_the_next_attempt_waits_until_the_one_that_timed_out_has_really_ended(engine, account, way, options):
    run = await engine.submit(account.flow(way, **options))
    reason = await held_up(run)
    assert reason["code"] == "limit" and "timed out" in reason["cause"] and f"terminate {run.id}" in reason["remedy"]
    await engine.advance(3600)
    await asyncio.sleep(0.25)  # enough sweeps for the deadlock check
    assert await state(run) == "waiting"
    account.let_go.set()
    await run.result()
    assert account.seen == [1, 1]
    assert await engine.read(lambda db: db.execute("SELECT * FROM sf_permits").fetchall()) == []


@pytest.mark.parametrize("way_out", ["return", "terminate", "delete"])
async def test_a_step_that_failed_for_good_holds_up_other_runs_until_it_is_freed(engine, account, way_out):
    flow = account.flow(attempts=1)
    first = await engine.submit(flow)
    assert (await ended(first))["state"] == "error"
    second = await engine.submit(flow)
    assert first.id in (await held_up(second))["remedy"] and await held_up(first)
    account.let_go.set() if way_out == "return" else await getattr(first, way_out)()
    await second.result()
    assert account.seen == [1, 1 if way_out == "return" else 2]
    if way_out == "terminate":
        assert await state(first) == "error"
        with pytest.raises(Conflict):
            await first.terminate()


async def test_terminating_a_run_frees_what_its_children_hold(engine, account):
    flow = account.flow(for_each=[1])
    first = await engine.submit(flow)
    await held_up(first)
    await first.terminate()
    await engine.run(flow)


async def test_the_key_is_kept_from_another_worker_with_redis(db_url, redis_url, account):
    flow = account.flow(attempts=1)
    settings = {"redis_url": redis_url, "sweep_seconds": 0.05}
    async with Engine(db_url, **settings) as one, Engine(db_url, **settings) as two:
        await ended(await one.submit(flow))
        second = await two.submit(flow)
        await held_up(second)
        account.let_go.set()
        await second.result()
    assert account.seen == [1, 1]


@pytest.mark.parametrize("timeout", [0.5, None], ids=["timed out", "handed back"])
async def test_the_key_is_kept_while_the_thread_outlives_its_engine(db_url, account, timeout):
    flow = account.flow(attempts=1, timeout=timeout)
    async with Engine(db_url, grace_seconds=0) as engine:
        first = await engine.submit(flow)
        await (ended(first) if timeout else eventually(lambda: account.seen))
    async with Engine(db_url, flows=[flow], sweep_seconds=0.05) as engine:
        run = await engine.submit(flow)
        await held_up(run)
        await asyncio.sleep(0.25)
        account.let_go.set()
        await run.result()
    assert set(account.seen) == {1}


async def test_a_step_that_blocks_its_loop_keeps_its_key(db_url, account):
    async def blocking():
        account.use()

    flow = Flow("blocking")
    flow.add("slow", blocking, timeout=0.5, single_flight="account")
    running = asyncio.create_task(asyncio.to_thread(flow.run, db=db_url, key="k"))
    await eventually(lambda: account.seen)
    async with Engine(db_url, slots=0) as client:
        await held_up(await client.submit(flow, key="k"))
    account.let_go.set()
    await running
    assert account.seen == [1, 1]


async def test_a_cached_step_that_hangs_is_tried_again_at_once(engine, account):
    await engine.run(account.flow(single_flight=None, limit=2, cache=True))


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_the_key_is_freed_when_the_worker_that_kept_it_is_lost(cli, fate):
    cli.env |= {"SUREFOOT_SWEEP_SECONDS": "0.05", "SUREFOOT_LEASE_SECONDS": "2"}
    cli.flow("flow.add('slow', lambda ctx: ctx.attempt > 1 or gate('never'), timeout=0.3, single_flight='account')")
    worker, run = cli.worker(), cli.json("submit", "flow.py")
    until(lambda: "still running" in (cli.show(run["id"])["steps"][0]["waitingFor"] or ""))
    worker.kill() if fate == "killed" else cli.freeze(worker)
    cli.worker()
    assert cli.ended(run["id"])["output"] == {"slow": True}


async def test_a_background_task_that_a_step_started_does_not_keep_its_key(engine, account):
    flow, tasks = Flow("pushing"), []

    @flow.step(single_flight="account", backoff=0)
    async def push(ctx):
        if ctx.attempt == 1:
            tasks.append(asyncio.create_task(account.in_a_thread()))
            await eventually(lambda: account.inside)
            raise ConnectionError
        return len(account.inside)

    assert await engine.run(flow) == {"push": 1}


STAY = "echo in >> log; until [ -e go ]; do sleep 0.02; done; echo out >> log"
SPAWN = multiprocessing.get_context("spawn")


async def awaiting_a_process():
    await asyncio.wait_for((await asyncio.create_subprocess_shell(STAY)).wait(), patience())


def waiting_for_a_process():
    subprocess.Popen(STAY, shell=True).wait(patience())


def joining_a_process():
    (process := SPAWN.Process(target=subprocess.run, args=[STAY], kwargs={"shell": True})).start()
    process.join(patience())
    if process.is_alive():
        raise TimeoutError
    process.close()


def using_a_process_pool():
    ProcessPoolExecutor(1, SPAWN).submit(subprocess.run, STAY, shell=True).result(patience())


def using_a_thread_pool():
    job = (pool := multiprocessing.pool.ThreadPool(1)).apply_async(subprocess.run, [STAY], {"shell": True})
    pool.close()
    job.get(patience())


def patience():
    return 60 if Path("go").exists() else 0.2


@pytest.mark.parametrize(
    "step",
    [
        awaiting_a_process,
        waiting_for_a_process,
        joining_a_process,
        using_a_process_pool,
        using_a_thread_pool,
    ],
)
async def test_work_that_a_step_gave_up_waiting_for_keeps_its_key(engine, step):
    flow = Flow("giving up")
    flow.add("slow", step, single_flight="account", backoff=0)
    run = await engine.submit(flow)
    try:
        await held_up(run)
        await eventually(Path("log").exists)
        assert await state(run) == "waiting"
    finally:
        Path("go").touch()
    await run.result()
    assert Path("log").read_text().split() == ["in", "out", "in", "out"]


async def test_a_server_that_a_step_started_does_not_keep_its_key_after_an_error(engine, account):
    flow = Flow("serving")

    @flow.step(single_flight="account", backoff=0)
    def ask(ctx):
        if ctx.attempt == 1:
            threading.Thread(target=account.use).start()
            until(lambda: account.inside)
            raise ConnectionRefusedError
        return len(account.inside)

    assert await engine.run(flow) == {"ask": 1}


async def test_the_idle_threads_of_a_pool_do_not_keep_a_key(engine):
    flow, pool = Flow("pooled"), ThreadPoolExecutor()

    @flow.step(single_flight="account", backoff=0)
    async def ask(ctx):
        total = sum(pool.map(abs, range(300))) + await anyio.to_thread.run_sync(abs, -1)
        if ctx.attempt == 1:
            raise TimeoutError
        return total

    with pool:
        assert await engine.run(flow) == {"ask": 44851}
