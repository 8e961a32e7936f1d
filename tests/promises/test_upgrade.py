"""The migration to the journal, on what earlier releases stored."""

import contextlib
import json
import logging
import multiprocessing
import os
import signal
import threading

import pytest

from surefoot import Schema, SurefootError
from surefoot.model.rows import StepRow
from surefoot.store.connect import connect, open_store
from surefoot.store.migrations import journal as migration
from surefoot.store.migrations.runner import migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.queries import checkpoints, journal, runs, steps, task_lists
from tests.promises.test_stored_databases import restore
from tests.servers import Postgres

BEFORE_THE_JOURNAL = Schema("surefoot", ENGINE_SCHEMA.migrations[:6])
RENAMED = {"queue_key": "lane", "wait_permits": "wait_seats", "has_permit": "seated"}
ADDED_SINCE = ("task_row", "waits", "has_approvals", "reach", "attempts_regained", "times_regained")
FIELDS = [name for name in StepRow.__struct_fields__ if name not in ADDED_SINCE]
TASKS = "SELECT id, status, stage, fencing_token, updated_at FROM workflow_tasks ORDER BY id"


@contextlib.contextmanager
def older(db_url, release="first"):
    restore(release, db_url)
    with contextlib.closing(connect(db_url, 15)) as store:
        migrate(store, [BEFORE_THE_JOURNAL])
        yield store


def read_before(tx):
    columns = ", ".join(RENAMED.get(name, name) for name in FIELDS)
    return {
        "steps": tx.all(f"SELECT {columns} FROM sf_steps ORDER BY id"),
        "attempts": tx.all("SELECT * FROM sf_attempts ORDER BY step_id, number"),
        "events": tx.all("SELECT * FROM sf_events ORDER BY run_id, seq"),
        "checkpoints": sorted(tx.all("SELECT * FROM sf_records")),
        "tasks": tx.all(TASKS),
        "counts": sorted(tx.all("SELECT status, stage, COUNT(*) FROM sf_steps WHERE status > '' GROUP BY 1, 2")),
    }


def read_after(tx):
    ids = sorted(id for (id,) in tx.all("SELECT id FROM sf_runs"))
    every_step = steps.of_runs(tx, ids)
    return {
        "steps": [tuple(getattr(step, name) for name in FIELDS) for step in every_step],
        "attempts": [row for step in every_step for row in journal.attempts_of(tx, step.id)],
        "events": [event for id in ids for event in journal.events_of(tx, id, after=0, limit=10_000)],
        "checkpoints": sorted(each[:5] for step in every_step for each in checkpoints.of_step(tx, step.id)),
        "tasks": tx.all(TASKS),
        "counts": sorted(task_lists.counts(tx)),
    }


@pytest.mark.parametrize("release", ["first", "third"])
def test_every_step_attempt_event_and_checkpoint_reads_as_before(db_url, release, monkeypatch, caplog):
    monkeypatch.setattr(migration, "_PAGE", 7)
    monkeypatch.setattr(migration, "_EVERY_SECONDS", 0)
    with older(db_url, release) as store, caplog.at_level(logging.WARNING):
        before = store.read(read_before)
        migrate(store, [ENGINE_SCHEMA])
        assert store.read(read_after) == before and all(before.values())
    shown = [record.args[1] for record in caplog.records if len(record.args) == 2]
    assert shown == sorted(shown) and shown[0] < 10 and shown[-1] == 99 and "100%" in caplog.text


def die_while_copying(db_url):
    migration._note_ticks = lambda db: os.kill(os.getpid(), signal.SIGKILL)
    open_store(db_url)


def test_a_kill_leaves_the_old_tables_and_the_next_start_finishes(db_url):
    with older(db_url) as store:
        before = store.read(read_before)
    (process := multiprocessing.get_context("fork").Process(target=die_while_copying, args=[db_url])).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    with contextlib.closing(connect(db_url, 15)) as store:
        assert store.read(read_before) == before
        migrate(store, [ENGINE_SCHEMA])
        assert store.read(read_after) == before


def test_a_run_that_a_schedule_started_keeps_its_tick(db_url):
    with older(db_url) as store:
        for old, new in (("waiting", "schedule daily 2030-01-31T09:00:00+00:00"), ("paused", "schedule a meeting")):
            keys = json.dumps(new), json.dumps(old)
            store.write(lambda tx, keys=keys: tx.run("UPDATE sf_runs SET key = ? WHERE key = ?", *keys))
        migrate(store, [ENGINE_SCHEMA])
        found = store.read(lambda tx: runs.newest(tx, flow="stored", state=None, limit=99))
    assert {run.state: run.scheduled_for for run in found if run.scheduled_for} == {"waiting": 1896080400}


def test_it_is_refused_while_an_older_worker_is_alive(db_url):
    def beat(tx):
        tx.run("DELETE FROM sf_workers")
        tx.run("INSERT INTO sf_workers VALUES ('elsewhere:1:abc', '[]', 4, ?, ?)", tx.now, tx.now + 2)

    def keep_beating():
        while not stopped.wait(0.1):
            store.write(beat)

    with older(db_url) as store:
        store.write(beat)
        before, stopped = store.read(read_before), threading.Event()
        (worker := threading.Thread(target=keep_beating)).start()
        try:
            with pytest.raises(SurefootError, match=r"earlier release still use it: elsewhere:1:abc\. Stop them"):
                open_store(db_url)
        finally:
            stopped.set()
            worker.join()
        assert store.read(read_before) == before
        open_store(db_url).close()
        assert store.read(read_after) == before


def test_a_role_that_was_granted_the_old_tables_can_use_the_new_ones():
    with Postgres() as server, older(server.url) as store:
        store.write(lambda tx: tx.run('CREATE ROLE "a clerk"; GRANT SELECT, INSERT ON sf_steps TO "a clerk"'))
        migrate(store, [ENGINE_SCHEMA])
        sql = "SELECT table_name, privilege_type FROM information_schema.table_privileges WHERE grantee = 'a clerk'"
        tables = ("sf_tasks", "sf_journal", "sf_joins", "sf_messages")
        assert set(store.read(lambda tx: tx.all(sql))) == {
            (name, may) for name in tables for may in ("SELECT", "INSERT")
        }
