"""The migration from one wide table of steps to tasks and a journal. Never edit it once it has been released.

Each table is read once, a page at a time. Events keep their numbers. Steps and attempts had no place among the events,
so they become entries with no events, numbered below zero.
"""

import datetime
import itertools
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from surefoot.model.database import Database
from surefoot.store.base import log
from surefoot.store.migrations import tasks_view
from surefoot.store.migrations.dialects import run_script
from surefoot.store.migrations.first import HOT, INERT

_EVERY_SECONDS = 2.0
_TABLES = """
ALTER TABLE sf_seats RENAME TO sf_permits;
ALTER TABLE sf_records RENAME TO sf_checkpoints;
ALTER TABLE sf_checkpoints ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sf_runs ADD COLUMN is_inert BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE sf_runs SET is_inert = TRUE WHERE INERT;
DROP INDEX sf_runs_inert;
CREATE INDEX sf_runs_inert ON sf_runs (id) WHERE is_inert;
DELETE FROM sf_tallies;
INSERT INTO sf_tallies SELECT 0, COALESCE(SUM(steps_succeeded), 0) FROM sf_runs
    WHERE ended_at IS NOT NULL AND id = root_id;
CREATE TABLE sf_tasks (
    key {id} PRIMARY KEY,
    root_id {id} NOT NULL,
    flow TEXT NOT NULL,
    queue_key {id} NOT NULL,
    priority INTEGER NOT NULL,
    state TEXT NOT NULL,
    stage TEXT,
    token BIGINT NOT NULL,
    status TEXT NOT NULL,
    queued_at {time},
    wake_at {time},
    wait_kind TEXT,
    wait_key {id},
    wait_permits INTEGER,
    owner TEXT,
    suspect BOOLEAN NOT NULL,
    listed_at {time},
    id {id} NOT NULL,
    name TEXT NOT NULL,
    updated_at {time} NOT NULL,
    turn_at {time},
    lease_until {time},
    details TEXT NOT NULL
) {clustered};
CREATE TABLE sf_journal (
    seq BIGINT NOT NULL,
    at {time} NOT NULL,
    token BIGINT,
    turn_at {time},
    run_id {id} NOT NULL,
    step_id {id},
    kind TEXT,
    state TEXT,
    flow TEXT,
    name TEXT,
    attempt TEXT,
    details TEXT,
    events TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);
CREATE TABLE sf_joins (step_id {id} PRIMARY KEY, unknown INTEGER NOT NULL, taken INTEGER NOT NULL) {clustered};
CREATE TABLE sf_messages (root_id {id} NOT NULL, hash {id} NOT NULL, parent {id} NOT NULL, body {id} NOT NULL,
    PRIMARY KEY (root_id, hash)) {clustered}
""".replace("INERT", INERT)
_INDEXES = """
DROP TABLE sf_steps;
DROP TABLE sf_attempts;
DROP TABLE sf_events;
CREATE INDEX sf_tasks_queued ON sf_tasks (queue_key, priority DESC, key) WHERE queued_at IS NOT NULL;
CREATE INDEX sf_tasks_waiting ON sf_tasks (wait_kind, wait_key, priority DESC, key) WHERE wait_kind IS NOT NULL;
CREATE INDEX sf_tasks_leased ON sf_tasks (owner) WHERE owner IS NOT NULL;
CREATE INDEX sf_tasks_timed ON sf_tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX sf_tasks_listed ON sf_tasks (status, listed_at, stage);
CREATE INDEX sf_journal_steps ON sf_journal (step_id) WHERE state IS NOT NULL;
CREATE INDEX sf_journal_of_flow ON sf_journal (flow, turn_at) WHERE name IS NOT NULL;
CREATE INDEX sf_journal_of_name ON sf_journal (name, turn_at) WHERE name IS NOT NULL;
CREATE INDEX sf_journal_notes ON sf_journal (step_id) WHERE kind = 'step.note';
CREATE INDEX sf_journal_recoveries ON sf_journal (at) WHERE kind = 'step.recovering'
"""
# Whoever could use the old table can use those that replace it.
_GRANTS = """
SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner))) WHERE pg_class.oid = 'sf_steps'::regclass
"""
# PostgreSQL logs an updated row from its first changed byte to its last, so these go to the end, side by side.
_PROGRESS_COLUMNS = dict.fromkeys(("steps_due", "steps_running", "steps_succeeded", "steps_open"), "INTEGER") | {
    "last_event": "BIGINT",
    "updated_at": "FLOAT8",
    "revision": "BIGINT",
}

_JOURNAL = "run_id seq at events step_id kind state token turn_at details flow name attempt"
_COPIED = (
    "root_id flow priority state stage token status queued_at wake_at wait_kind wait_key owner id name updated_at "
    "turn_at lease_until"
)
_FLAGS = ("begun", "held", "undoing", "undone", "suspect")
_DETAILS = (
    *("attempts", "started_at", "output", "error", "wait_reason", "generation", "reopened", "throttles"),
    *("calls_in_flight", "attempts_forgiven", "crashes"),
)
_PAGE, _MOST_EVENTS, _FIRST_SEQ = 5_000, 100, -(2**40)

Row = dict[str, Any]


class Progress:
    """Reports a long migration's progress. It logs warnings, since only those are shown by default."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done = what, total, 0
        self._next_at, self._has_spoken = time.monotonic() + _EVERY_SECONDS, False

    def add(self, count: int) -> None:
        self._done += count
        if time.monotonic() >= self._next_at:
            self._next_at, self._has_spoken = time.monotonic() + _EVERY_SECONDS, True
            percent = min(99, 100 * self._done // max(self._total, 1))
            log.warning("store.migrating: %s: %d%%. If it is stopped, nothing is changed.", self._what, percent)

    def finish(self) -> None:
        if self._has_spoken:
            log.warning("store.migrating: %s: 100%%. Committing.", self._what)


def add_journal(db: Database) -> None:
    if db.dialect == "postgresql":
        db.execute("LOCK TABLE sf_runs, sf_steps, sf_attempts, sf_events, sf_records")
    run_script(db, _TABLES)
    if db.dialect == "postgresql":
        _move_progress_columns(db)
        for privilege, role in db.execute(_GRANTS).fetchall():
            db.execute(f"GRANT {privilege} ON sf_tasks, sf_journal, sf_joins, sf_messages TO {role}")
    ((total,),) = db.execute("SELECT COALESCE(SUM(step_count + last_event), 0) FROM sf_runs")
    progress, graphs = Progress("Upgrading the database", int(total)), _Graphs(db)
    _copy_events(db, graphs, progress)
    _copy_steps(db, graphs, progress)
    _note_ticks(db)
    tasks_view.replace(db)
    run_script(db, _INDEXES)
    if db.dialect == "postgresql":
        for table in ("sf_tasks", "sf_joins"):
            db.execute(f"ALTER TABLE {table} SET ({HOT})")
        if total:
            db.execute("ANALYZE sf_runs, sf_tasks, sf_journal")
    progress.finish()


def _move_progress_columns(db: Database) -> None:
    # PostgreSQL parses a check anew at every write, and the engine checks each move itself.
    db.execute("ALTER TABLE sf_runs DROP CONSTRAINT IF EXISTS sf_runs_state_check")
    columns = _PROGRESS_COLUMNS.items()
    db.execute("ALTER TABLE sf_runs " + ", ".join(f"ADD COLUMN new_{name} {kind}" for name, kind in columns))
    # Unlike UPDATE, this writes the table anew, and leaves no dead rows.
    filled = (f"ALTER new_{name} TYPE {kind} USING {name}, ALTER new_{name} SET NOT NULL" for name, kind in columns)
    db.execute("ALTER TABLE sf_runs " + ", ".join(filled))
    for name in _PROGRESS_COLUMNS:
        db.execute(f"ALTER TABLE sf_runs DROP COLUMN {name}")
        db.execute(f"ALTER TABLE sf_runs RENAME COLUMN new_{name} TO {name}")


class _Graphs:
    """Looks up, by a run's id, the position and the number of predecessors of each of its steps."""

    def __init__(self, db: Database) -> None:
        @lru_cache(maxsize=256)
        def of_version(version: str) -> dict[str, tuple[int, int]]:
            ((text,),) = db.execute("SELECT graph FROM sf_flows WHERE version = :it", {"it": version})
            return {step["name"]: (at, len(step.get("after", ()))) for at, step in enumerate(json.loads(text)["steps"])}

        @lru_cache(maxsize=1)
        def of_run(id: str) -> dict[str, tuple[int, int]]:
            return of_version(db.execute("SELECT version FROM sf_runs WHERE id = :it", {"it": id}).fetchall()[0][0])

        self.of_run = of_run


def _pages(db: Database, table: str, first: Row) -> Iterator[list[Any]]:
    """Read a table page by page. `first` maps each column of the primary key to a value below all others."""
    key, marks = ", ".join(first), ", ".join(f":{name}" for name in first)
    sql = f"SELECT * FROM {table} WHERE ({key}) > ({marks}) ORDER BY {key} LIMIT {_PAGE}"
    while page := db.execute(sql, first).fetchall():
        yield page
        first = {name: page[-1][name] for name in first}


def _insert(db: Database, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
    listed = ", ".join(columns)
    if db.dialect == "postgresql":
        given = f"SELECT {listed} FROM json_populate_recordset(NULL::{table}, :rows)"
        db.execute(f"INSERT INTO {table} ({listed}) {given}", {"rows": _json(list(rows))})
    else:
        unset, marks = dict.fromkeys(columns), ", ".join(f":{name}" for name in columns)
        db.executemany(f"INSERT INTO {table} ({listed}) VALUES ({marks})", (unset | row for row in rows))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _copy_events(db: Database, graphs: _Graphs, progress: Progress) -> None:
    for page in _pages(db, "sf_events", {"run_id": "", "seq": -1}):
        entries: list[Row] = []
        for run_id, seq, at, kind, step, data in page:
            entry, is_indexed = entries[-1] if entries else None, kind in ("step.note", "step.recovering")
            follows = entry is not None and (entry["run_id"], entry["seq"], entry["at"]) == (run_id, seq - 1, at)
            if entry is None or not follows or len(entry["events"]) == _MOST_EVENTS or (is_indexed and "kind" in entry):
                entries.append(entry := {"run_id": run_id, "at": at, "events": []})
            entry["seq"] = seq
            entry["events"].append((kind, step, data))
            if is_indexed:
                entry |= {"kind": kind, "step_id": f"{run_id}-{graphs.of_run(run_id)[step][0]:05d}"}
        _insert(db, "sf_journal", _JOURNAL.split(), (entry | {"events": _json(entry["events"])} for entry in entries))
        progress.add(len(page))


def _copy_steps(db: Database, graphs: _Graphs, progress: Progress) -> None:
    numbers = itertools.count(_FIRST_SEQ)
    for page in _pages(db, "sf_steps", {"id": ""}):
        names = page[0].keys()
        steps = [dict(zip(names, row, strict=True)) for row in page]
        sql = "SELECT * FROM sf_attempts WHERE step_id BETWEEN :first AND :last ORDER BY step_id, number"
        found = db.execute(sql, {"first": steps[0]["id"], "last": steps[-1]["id"]})
        attempts = {id: list(own) for id, own in itertools.groupby(found, key=lambda attempt: attempt[0])}
        entries = (
            entry | {"run_id": step["run_id"], "seq": next(numbers), "step_id": step["id"], "events": "[]"}
            for step in steps
            for entry in _entries(step, attempts.get(step["id"], []))
        )
        _insert(db, "sf_journal", _JOURNAL.split(), entries)
        if tasks := [_task(step) for step in steps if step["status"] not in (None, "SUCCEEDED")]:
            _insert(db, "sf_tasks", list(tasks[0]), tasks)
        joins = [
            {"step_id": step["id"], "unknown": step["unknown_edges"], "taken": step["taken_edges"]}
            for step in steps
            if step["unknown_edges"] and step["unknown_edges"] < graphs.of_run(step["run_id"])[step["name"]][1]
        ]
        _insert(db, "sf_joins", ("step_id", "unknown", "taken"), joins)
        progress.add(len(page))


def _details(step: Row) -> Row:
    flags = {name: True for name in _FLAGS if step[name]} | ({"has_permit": True} if step["seated"] else {})
    return {name: step[name] for name in _DETAILS if step[name]} | flags


def _task(step: Row) -> Row:
    return {name: step[name] for name in _COPIED.split()} | {
        "key": step["id"],
        "queue_key": step["lane"],
        "wait_permits": step["wait_seats"],
        "suspect": bool(step["suspect"]),
        "listed_at": None if step["owner"] else step["turn_at"],
        "details": _json(_details(step)),
    }


def _entries(step: Row, attempts: list[Any]) -> list[Row]:
    """Build an entry for each attempt, and one for the step if it is at rest. The last two are usually merged."""
    entries, details = [], _details(step)
    for _, number, worker, token, outcome, stage, output, error, started_at, ended_at in attempts:
        own = {"attempts": number, "started_at": started_at, "output": output, "error": error}
        ended = {"state": "running", "token": token, "at": ended_at, "attempt": _json([outcome, worker, stage])}
        entries.append(ended | {"details": _json({name: value for name, value in own.items() if value})})
    is_untouched = step["state"] == "pending" and not (details or step["token"] or entries)
    if step["status"] in (None, "SUCCEEDED") and not is_untouched:
        rest = {name: step[name] for name in ("state", "token", "turn_at")}
        rest |= {"at": step["updated_at"], "details": _json(details)}
        rest |= {"flow": step["flow"], "name": step["name"]} if step["status"] else {}
        if entries and all(entries[-1][name] == rest[name] for name in ("token", "at", "details")):
            rest["attempt"] = entries.pop()["attempt"]
        entries.append(rest)
    return entries


def _note_ticks(db: Database) -> None:
    """Fill in `scheduled_for`. The first release kept the tick that started a run only in the run's key."""
    sql = "SELECT id, key FROM sf_runs WHERE key IS NOT NULL AND key LIKE :scheduled AND scheduled_for IS NULL"
    ticks = []
    for id, key in db.execute(sql, {"scheduled": '"schedule %'}):
        try:
            tick = datetime.datetime.fromisoformat(json.loads(key).rpartition(" ")[2])
        except ValueError:
            continue  # A user's own key may begin the same way.
        ticks.append({"id": id, "tick": tick.timestamp()})
    db.executemany("UPDATE sf_runs SET scheduled_for = :tick WHERE id = :id", ticks)
