"""Two connections in forced orders, and connections that fail."""

import asyncio
import contextlib
import contextvars
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from surefoot import Conflict, Engine, Flow, Schema, SurefootError
from surefoot.engine.core import Core
from surefoot.engine.runs.retry import retry
from surefoot.engine.tasks.finish import finish
from surefoot.model.errors import StoreError
from surefoot.model.work import Succeeded
from surefoot.store.base import give_up_at
from surefoot.store.connect import open_store
from surefoot.store.postgres.link import Link
from tests.commands import BROKEN, claiming, do, states, submitting
from tests.processes import until
from tests.proxy import CommitCutter


@pytest.fixture
def core(postgres_url):
    with contextlib.closing(open_store(postgres_url)) as store:
        yield Core(store)


def interleaved(core, first, second, *, second_waits=True):
    """`second` starts while `first` holds its locks and has not committed. Gives their results or exceptions."""
    held, go = threading.Event(), threading.Event()

    def hold_the_first(point):
        if point == "before_commit" and not held.is_set():
            held.set()
            go.wait(30)

    blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    core.store.at_fault_point = hold_the_first
    with ThreadPoolExecutor() as threads:
        try:
            one = threads.submit(do, core, first)
            assert held.wait(30)
            two = threads.submit(do, core, second)
            until(lambda: two.done() or core.store.read(lambda tx: tx.all(blocked)))
            assert two.done() != second_waits
        finally:
            go.set()
    return [each.exception() or each.result() for each in (one, two)]


def test_two_parents_finishing_together_ready_their_join_once(core):
    run_id = do(core, submitting())
    left, right = do(core, claiming())
    interleaved(core, lambda txn: finish(txn, left, Succeeded("1")), lambda txn: finish(txn, right, Succeeded("2")))
    assert states(core, run_id) == ["running", "SUCCEEDED", "SUCCEEDED", "CREATED"]
    assert [each.results for each in do(core, claiming())] == [{"left": "1", "right": "2"}]


def test_a_retry_behind_the_last_finish_reopens_the_run(core):
    run_id = do(core, submitting())
    left, right = do(core, claiming())
    do(core, lambda txn: finish(txn, left, BROKEN))
    with pytest.raises(Conflict):
        do(core, lambda txn: retry(txn, run_id))
    interleaved(core, lambda txn: finish(txn, right, Succeeded("2")), lambda txn: retry(txn, run_id))
    assert states(core, run_id) == ["running", "RETRYING", "SUCCEEDED", None]


def test_a_stale_finish_behind_a_retry_is_refused(core):
    run_id = do(core, submitting())
    (left,) = do(core, claiming(slots=1))
    do(core, lambda txn: finish(txn, left, BROKEN))
    results = interleaved(core, lambda txn: retry(txn, run_id), lambda txn: finish(txn, left, Succeeded("1")))
    assert (results, states(core, run_id)) == ([None, False], ["running", "RETRYING", "CREATED", None])


def test_two_submitters_of_one_key_get_one_run(core):
    do(core, submitting())
    first, second = interleaved(core, submitting('"k"'), submitting('"k"'), second_waits=False)
    assert first == second


def test_a_claim_passes_over_a_busy_run_without_waiting(core):
    busy, free = do(core, submitting()), do(core, submitting())
    first, second = interleaved(core, claiming("a", slots=1), claiming("b"), second_waits=False)
    assert ([each.run_id for each in first], [each.run_id for each in second]) == ([busy], [free, free])


def test_a_claim_reads_no_more_of_a_long_queue_than_it_takes(core):
    do(core, lambda txn: [submitting()(txn) for _ in range(3000)])
    core.store.write(lambda tx: tx.run("ANALYZE"))

    def rows_read(txn):
        counted = "SELECT SUM(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
        before = txn.sql.all(counted)[0][0]
        assert len(claiming()(txn)) == 10
        return txn.sql.all(counted)[0][0] - before

    assert 10 <= do(core, rows_read) < 100


@pytest.mark.parametrize("loss", ["reply", "request"])
async def test_a_lost_commit_loses_and_doubles_nothing(postgres_url, loss):
    calls, flow = [], Flow("cut", schemas=[Schema("t", [lambda db: db.execute("CREATE TABLE t (step TEXT)")])])

    def work(ctx):
        calls.append(ctx.step)
        ctx.transact("row", lambda db: db.execute("INSERT INTO t VALUES (:step)", {"step": ctx.step}).rowcount)

    for i in range(3):
        flow.add(f"s{i}", work, after=[f"s{i - 1}"] if i else [])
    with CommitCutter(postgres_url) as proxy:
        proxy.lose = itertools.cycle([loss, None, None]).__next__  # one to ask, one to repeat
        async with Engine(proxy.url, lease_seconds=600) as engine:
            await engine.run(flow)
            counts = "SELECT (SELECT COUNT(*) FROM t), COUNT(*), MAX(fencing_token) FROM workflow_tasks"
            assert await engine.read(lambda db: db.execute(counts).fetchall()) == [(3, 3, 1)]
    assert calls == ["s0", "s1", "s2"] and proxy.cuts >= 4


@pytest.mark.parametrize("loss", ["reply", "request"])
async def test_a_chain_whose_commits_have_no_receipt_loses_and_doubles_nothing(postgres_url, loss):
    calls = []
    flow = chain_of(12, lambda ctx: calls.append(ctx.step))
    with CommitCutter(postgres_url) as proxy:
        proxy.lose = itertools.cycle([loss, None, None]).__next__
        async with Engine(proxy.url, lease_seconds=600) as engine:
            run = await engine.submit(flow)
            await run.result()
            kinds = [event["kind"] for event in await run.events()]
    assert calls == [f"s{i}" for i in range(12)] and proxy.cuts >= 6
    assert kinds.count("step.started") == kinds.count("step.succeeded") == 12


async def test_a_chains_commit_that_arrives_after_it_was_given_up_for_lost_is_refused(postgres_url):
    def work(ctx):
        if ctx.step == "s1":
            proxy.lose = itertools.chain(["late"], itertools.repeat(None)).__next__
        if ctx.step == "s2":
            proxy.deliver.set()
            assert proxy.delivered.wait(60)

    with CommitCutter(postgres_url) as proxy:
        async with Engine(proxy.url, lease_seconds=600) as engine:
            run = await engine.submit(chain_of(4, work))
            await run.result()
            assert [step["fencingToken"] for step in (await run.describe())["steps"]] == [1] * 4
            assert [event["kind"] for event in await run.events()].count("step.succeeded") == 4


async def test_a_step_of_a_chain_is_one_round_trip_and_rewrites_its_rows_in_place(postgres_url, monkeypatch):
    sent, send = [], Link.send

    def noted(link, statements):
        if threading.current_thread().name == "surefoot-committer" and b"EXECUTE" in statements:
            sent.append(statements)
        return send(link, statements)

    monkeypatch.setattr(Link, "send", noted)
    async with Engine(postgres_url, lease_seconds=600) as engine:
        await engine.run(chain_of(100, lambda: 1))
    assert 100 < len(sent) < 125 and sum(each.endswith(b"COMMIT") for each in sent) >= 100
    moved = "SELECT n_tup_hot_upd, n_tup_ins FROM pg_stat_user_tables WHERE relname = 'sf_tasks'"
    with psycopg.connect(postgres_url, autocommit=True) as db:
        until(lambda: db.execute(moved).fetchone()[0] >= 90)
        assert db.execute(moved).fetchone()[1] == 1


async def test_a_change_from_elsewhere_is_not_overwritten_by_a_worker_that_assumes_none(postgres_url):
    async def work(ctx):
        if ctx.step == "s2":
            await operator.get(ctx.run_id).pause()

    async with Engine(postgres_url) as engine, Engine(postgres_url, slots=0) as operator:
        run = await engine.submit(chain_of(5, work))
        while (await run.describe())["steps"][2]["state"] != "success":
            await asyncio.sleep(0.01)
        shown = await run.describe()
    assert (shown["state"], [step["attempts"] for step in shown["steps"]]) == ("paused", [1, 1, 1, 0, 0])


def chain_of(length, work):
    flow = Flow("chain")
    for i in range(length):
        flow.add(f"s{i}", work, after=[f"s{i - 1}"] if i else [])
    return flow


def test_a_commit_that_arrives_after_it_was_given_up_for_lost_doubles_nothing(postgres_url):
    with CommitCutter(postgres_url) as proxy, contextlib.closing(open_store(proxy.url, 600)) as store:
        store.write(lambda tx: tx.run("CREATE TABLE t (n INT)"))
        proxy.lose = itertools.chain(["late"], itertools.repeat(None)).__next__
        store.write(lambda tx: tx.run("INSERT INTO t VALUES (1)"))
        proxy.deliver.set()
        assert proxy.delivered.wait(60)
        store.write(lambda tx: tx.run("INSERT INTO t VALUES (2)"))
        assert store.read(lambda tx: tx.all("SELECT n FROM t ORDER BY n")) == [(1,), (2,)]


def test_a_worker_frozen_inside_a_transaction_does_not_block_its_own_takeover(postgres_cli):
    cli = postgres_cli
    cli.env |= {"SUREFOOT_LEASE_SECONDS": "1"}
    cli.flow("""
    @flow.step
    def frozen(ctx: Context):
        if ctx.attempt == 1:
            store = ctx._attempt.services.core.store
            store.at_fault_point = lambda at: signal.raise_signal(signal.SIGSTOP)
            mark("freezing")
        book(ctx)
    """)
    run = cli.json("submit", "flow.py")
    cli.worker()
    until(lambda: cli.marks("freezing"))
    heir = cli.worker()
    assert (cli.ended(run["id"])["state"], cli.sql("SELECT pid FROM ledger")) == ("finished", [(heir.pid,)])


async def test_a_steps_own_database_error_is_the_steps_failure(postgres_url):
    def elsewhere(db):
        raise psycopg.OperationalError("another server is away")

    flow = Flow("own")
    flow.add("only", lambda ctx: ctx.transact("t", elsewhere), attempts=1)
    async with Engine(postgres_url) as engine:
        (failure,) = await asyncio.gather(engine.run(flow), return_exceptions=True)
    assert "another server is away" in json.dumps(failure.error)


async def test_a_servers_lock_timeout_fails_no_step(postgres_url):
    finishing, flow = asyncio.Event(), Flow("patient")
    flow.add("only", lambda: finishing.wait(), attempts=1)
    async with Engine(f"{postgres_url}?options=-clock_timeout%3D20") as engine:
        run = await engine.submit(flow)
        with psycopg.connect(postgres_url) as rival:
            rival.execute("SELECT 1 FROM sf_runs FOR UPDATE")
            finishing.set()
            await asyncio.sleep(0.3)
        assert await run.result() == {"only": True}


async def test_a_step_rides_out_a_spell_on_a_read_only_server(postgres_url):
    flow = Flow("failing over")
    with psycopg.connect(postgres_url, autocommit=True) as admin:

        def set_read_only(value):
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {value}")

        @flow.step(attempts=1)
        def write(ctx):
            set_read_only("on")
            others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            admin.execute(f"SELECT pg_terminate_backend(pid) {others}")
            threading.Timer(1, set_read_only, ["off"]).start()
            return ctx.transact("t", lambda db: db.execute("CREATE TABLE made (n INTEGER)") and "written")

        async with Engine(postgres_url) as engine:
            assert await engine.run(flow) == {"write": "written"}


def raising(store, table, state, message):
    """Every write to the table now fails as the server does when its disk is at fault."""
    failing = f"BEGIN RAISE '{message}' USING ERRCODE = '{state}'; END"
    store.write(lambda tx: tx.run(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ {failing} $$"))
    with store.connect() as admin:
        admin.execute(f"CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION fail()")


@pytest.mark.parametrize("state", ["XX001", "XX002"])
def test_corruption_is_named_as_the_cause(core, state):
    raising(core.store, "sf_runs", state, "invalid page in block 0")
    with pytest.raises(StoreError, match="corrupt: invalid page in block 0"):
        do(core, submitting())


@pytest.mark.parametrize("table", ["sf_runs", "sf_receipts"])
def test_whoever_gives_up_on_a_full_disk_is_told_of_it(core, table):
    def impatiently():
        give_up_at.set(time.monotonic() + 0.1)
        do(core, submitting())

    raising(core.store, table, "53100", "No space left on device")
    with pytest.raises(StoreError, match="No space left on device"):
        contextvars.copy_context().run(impatiently)


async def test_a_write_that_always_idles_past_the_lease_ends_with_an_error(postgres_url):
    async with Engine(postgres_url, lease_seconds=1, slots=0) as engine:
        with pytest.raises(SurefootError, match="took more than 1 s"):
            await engine.write(lambda db: [db.execute("SELECT 1"), time.sleep(3.3)])
