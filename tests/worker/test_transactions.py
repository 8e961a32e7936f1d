"""Transactions that meet each other give the results that they would give one at a time."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from surefoot import Engine, Flow, RunFailed, Schema
from tests.servers import PgBouncer


def create(db):
    db.execute("CREATE TABLE tally (id INTEGER PRIMARY KEY, n INTEGER)")
    db.executemany("INSERT INTO tally VALUES (:id, 0)", [{"id": id} for id in range(4)])
    db.execute("CREATE TABLE names (name TEXT)")


TABLES = Schema("tally", [create])


def add_one(db, id=0, pause=0.01):
    (n,) = db.execute("SELECT n FROM tally WHERE id = :id", {"id": id}).fetchone()
    time.sleep(pause)
    db.execute("UPDATE tally SET n = :n WHERE id = :id", {"n": n + 1, "id": id})


def total(db):
    return db.execute("SELECT SUM(n) FROM tally").fetchone()[0]


def each_in_a_step(*functions):
    """With one attempt each, so that a run fails if a repeat uses one."""
    flow = Flow("together", schemas=[TABLES])

    def step(fn):
        return lambda ctx: ctx.transact("write", fn)

    for number, fn in enumerate(functions):
        flow.add(f"s{number}", step(fn), attempts=1)
    return flow


async def after(url, flow, read=total, **settings):
    async with Engine(url, **settings) as engine:
        await engine.run(flow)
        return await engine.read(read)


async def test_reading_and_writing_back_loses_no_update_in_a_crowd(db_url, caplog):
    calls = []
    flow = each_in_a_step(*[lambda db: calls.append(add_one(db, pause=0.002))] * 200)
    assert await after(db_url, flow, slots=200) == 200
    # asyncio logs an earlier test's abandoned tasks whenever they happen to be collected.
    assert len(calls) <= 3 * 200 and not [each for each in caplog.records if each.name != "asyncio"]


async def test_a_function_that_reads_an_iterator_loses_no_rows_in_a_crowd(db_url):
    def importing():
        rows = ({"name": name} for name in "abc")
        return lambda db: [db.executemany("INSERT INTO names VALUES (:name)", rows), add_one(db)][1]

    flow = each_in_a_step(*(importing() for _ in range(20)))
    assert await after(db_url, flow, lambda db: db.execute("SELECT COUNT(*) FROM names").fetchone()[0]) == 60


@pytest.mark.parametrize("source", [iter, list])
async def test_a_function_that_has_used_up_its_rows_is_not_repeated_without_them(postgres_url, source):
    flow, attempts = Flow("importing", schemas=[TABLES]), []

    @flow.step(backoff=0)
    def save(ctx):
        attempts.append(ctx.attempt)
        rows = source("abc")

        def write(db):
            names = list(rows) if source is iter else [rows.pop() for _ in range(len(rows))]
            db.executemany("INSERT INTO names VALUES (:name)", [{"name": name} for name in names])
            if ctx.attempt == 1 and names:
                db.execute("DO $$ BEGIN RAISE serialization_failure; END $$")

        ctx.transact("write", write)

    count = await after(postgres_url, flow, lambda db: db.execute("SELECT COUNT(*) FROM names").fetchone()[0])
    assert (count, attempts) == (3, [1, 2])


async def test_no_update_is_lost_behind_a_pooler(postgres_url):
    with PgBouncer(postgres_url) as pooler:
        assert await after(pooler.url, each_in_a_step(*[add_one] * 20)) == 20


def insert_if_absent(db):
    if not db.execute("SELECT 1 FROM names").fetchone():
        time.sleep(0.05)
        db.execute("INSERT INTO names VALUES ('only')")


def insert_next(db):
    db.execute("INSERT INTO tally SELECT MAX(id) + 1, 1 FROM tally")
    time.sleep(0.02)


def take_the_last_place(id):
    def take(db):
        if total(db) == 0:
            time.sleep(0.05)
            add_one(db, id)

    return take


def both_rows(first, second):
    def update(db):
        for id in (first, second):
            db.execute("UPDATE tally SET n = n + 1 WHERE id = :id", {"id": id})
            time.sleep(0.05)

    return update


def swallowing(db):
    with contextlib.suppress(Exception):
        add_one(db)


def wrapping(db):
    try:
        add_one(db)
    except Exception as error:
        raise ValueError("could not add") from error


def rolling_back(db):
    db.execute("SAVEPOINT trying")
    try:
        add_one(db)
    except Exception:
        db.execute("ROLLBACK TO trying")


@pytest.mark.parametrize(
    ("functions", "expected"),
    [
        pytest.param([insert_if_absent] * 6, 1, id="read then insert"),
        pytest.param([insert_next] * 6, 6, id="the next key"),
        pytest.param([take_the_last_place(id) for id in range(4)], 1, id="write skew"),
        pytest.param([both_rows(0, 1), both_rows(1, 0)], 4, id="deadlock"),
        pytest.param([swallowing, wrapping, rolling_back] * 4, 12, id="conflicts that are caught"),
    ],
)
async def test_transactions_give_the_result_of_running_one_at_a_time(db_url, functions, expected):
    def counted(db):
        return total(db) + db.execute("SELECT COUNT(*) FROM names").fetchone()[0]

    assert await after(db_url, each_in_a_step(*functions), counted) == expected


async def test_writes_of_two_engines_lose_no_update(db_url):
    async with Engine(db_url) as one, Engine(db_url) as two:
        await asyncio.gather(*(engine.write(wrapping, schemas=[TABLES]) for engine in [one, two] * 10))
        assert await one.read(total) == 20


async def test_a_real_duplicate_is_the_steps_own_failure(db_url):
    with pytest.raises(RunFailed, match=r"(?i)unique"):
        await after(db_url, each_in_a_step(lambda db: db.execute("INSERT INTO tally VALUES (0, 0)").rowcount))


async def test_one_name_used_twice_at_once_writes_once(db_url):
    flow = Flow("twice", schemas=[TABLES])

    def insert(db):
        db.execute("INSERT INTO names VALUES ('only')")
        time.sleep(0.05)

    @flow.step(attempts=1)
    async def both(ctx):
        await asyncio.gather(ctx.atransact("same", insert), ctx.atransact("same", insert))

    assert await after(db_url, flow, lambda db: db.execute("SELECT name FROM names").fetchall()) == [("only",)]


async def test_transactions_on_different_rows_overlap_and_are_not_repeated(postgres_url):
    together, calls = threading.Barrier(4, timeout=30), []

    def on_row(id):
        return lambda db: [calls.append(id), add_one(db, id), together.wait()]

    assert await after(postgres_url, each_in_a_step(*map(on_row, range(4))), lease_seconds=600) == 4
    assert len(calls) == 4


async def test_a_transaction_ends_although_its_step_changes_during_every_try(db_url):
    flow = Flow("staged", schemas=[TABLES])
    flow.add("only", lambda ctx: ctx.transact("t", lambda db: [total(db), ctx.stage("busy"), add_one(db, 0, 0.1)]))
    assert await after(db_url, flow) == 1


async def test_another_programs_updates_are_kept_and_do_not_starve_a_transaction(postgres_url):
    stop = threading.Event()

    def keep_adding():
        with psycopg.connect(postgres_url, autocommit=True) as outsider:
            added = 0
            while not stop.wait(0.005):
                added += outsider.execute("UPDATE tally SET n = n + 1 WHERE id = 0").rowcount
            return added

    async with Engine(postgres_url) as engine:
        await engine.write(total, schemas=[TABLES])
        with ThreadPoolExecutor() as threads:
            added = threads.submit(keep_adding)
            try:
                await engine.run(each_in_a_step(*[lambda db: add_one(db, pause=0.1)] * 2))
            finally:
                stop.set()
        assert await engine.read(total) == added.result() + 2


async def test_waiting_for_a_turn_is_not_a_lack_of_progress(db_url):
    flow = each_in_a_step(*[lambda db: add_one(db, pause=0.25)] * 8)
    assert await after(db_url, flow, running_timeout_seconds=1) == 8


async def test_waiting_for_a_lock_uses_no_attempt_and_holds_up_no_other_row(postgres_url, caplog):
    async with Engine(postgres_url, lease_seconds=2, running_timeout_seconds=1) as engine:
        await engine.write(total, schemas=[TABLES])
        with psycopg.connect(postgres_url) as outsider:
            outsider.execute("UPDATE tally SET n = 10 WHERE id = 0")
            run = await engine.submit(each_in_a_step(add_one))
            await asyncio.sleep(2.5)
            await engine.write(lambda db: add_one(db, 1))
        await run.result()
        assert await engine.read(total) == 12
    assert {record.getMessage().partition(":")[0] for record in caplog.records} == {"store.lock_wait"}


async def test_short_waits_for_locks_do_not_add_up_to_the_time_limit(postgres_url):
    def lock_each(db):
        for key in range(5):
            db.execute("SELECT pg_advisory_xact_lock(:key)", {"key": key})
        add_one(db)

    async with Engine(postgres_url, lease_seconds=2) as engine:
        with psycopg.connect(postgres_url, autocommit=True) as outsider:
            outsider.execute("SELECT pg_advisory_lock(key) FROM generate_series(0, 4) key")
            run = await engine.submit(each_in_a_step(lock_each))
            for key in range(5):
                await asyncio.sleep(0.3)
                outsider.execute("SELECT pg_advisory_unlock(%s)", [key])
        await run.result()
        assert await engine.read(total) == 1


async def test_a_function_that_asks_not_to_wait_is_told_that_the_row_is_locked(postgres_url):
    flow = each_in_a_step(lambda db: db.execute("SELECT 1 FROM tally FOR UPDATE NOWAIT").rowcount)
    async with Engine(postgres_url) as engine:
        await engine.write(total, schemas=[TABLES])
        with psycopg.connect(postgres_url) as outsider, pytest.raises(RunFailed, match="could not obtain lock"):
            outsider.execute("UPDATE tally SET n = 1")
            await engine.run(flow)


def test_a_record_gets_one_event_although_its_worker_dies_right_after_the_commit(cli):
    cli.flow("""
    from threading import get_ident

    @flow.step
    def dying(ctx: Context):
        store, mine = ctx._attempt.services.core.store, get_ident()
        if ctx.attempt == 1:
            store.at_fault_point = lambda at: at == "after_commit" and get_ident() == mine and os._exit(1)
        book(ctx)
    """)
    run = cli.json("submit", "flow.py")
    cli.worker().wait()
    cli.worker()
    assert cli.ended(run["id"])["state"] == "finished"
    events = "SELECT COUNT(*) FROM sf_journal WHERE events LIKE '%step.recorded%'"
    assert cli.sql(f"SELECT attempt, ({events}), (SELECT COUNT(*) FROM ledger) FROM sf_checkpoints") == [(1, 1, 1)]
