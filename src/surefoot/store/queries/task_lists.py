"""Tasks as an operator looks for them: newest first, by filter, and counted. Succeeded ones are in the journal."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.model.ids import step_id_range
from surefoot.model.rows import StepRow
from surefoot.model.states import UNSETTLED_STATUSES, Stage, TaskStatus
from surefoot.store.base import Tx
from surefoot.store.queries import steps

# The tally has many rows. With only one, each run's last commit on PostgreSQL would wait for all the others.
TALLY_SHARDS = 256
FAILURES = (TaskStatus.FAILED, TaskStatus.DEAD_LETTER)
NOTHING = "nothing"
# A step that succeeded may have been undone or reopened since, and then it has a later entry.
_SUCCEEDED = """j.name IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM sf_journal later WHERE later.state IS NOT NULL AND later.step_id = j.step_id AND later.seq > j.seq
    LIMIT 1 OFFSET 0)"""
_STARTER = "SUBSTR(r.loop_id, 1, LENGTH(t.id))"
# A failure needs nobody once its run or one above has got past it, or has been terminated. So this goes up through the
# steps that started those runs. The first test is the quick one, and decides nearly all of a long history.
_UNRESOLVED = f"""
CASE WHEN (SELECT r.state FROM sf_runs r WHERE r.id = t.root_id) IN ('finished', 'terminated') THEN FALSE
ELSE NOT EXISTS (
    WITH RECURSIVE line (state, run_id) AS (
        SELECT t.state, SUBSTR(t.id, 1, LENGTH(t.root_id)) UNION ALL
        SELECT COALESCE(
            (SELECT s.state FROM sf_tasks s WHERE s.key IN ({_STARTER}, r.parent_id || '-*') AND s.id = {_STARTER}),
            (SELECT j.state FROM sf_journal j WHERE j.state IS NOT NULL AND j.step_id = {_STARTER} AND {_SUCCEEDED})
        ), r.parent_id FROM line JOIN sf_runs r ON r.id = line.run_id WHERE r.parent_id IS NOT NULL
    )
    SELECT 1 FROM line JOIN sf_runs r ON r.id = line.run_id
    WHERE line.state IN ('success', 'terminated') OR r.state IN ('finished', 'terminated')
        OR (line.state IN ('failed', 'error') AND r.ending IS NULL AND r.state != 'error')
) END"""

_IS_LEASED = ("listed_at IS NOT NULL", "listed_at IS NULL")
# Most of these have no task at all, and one kept query says so more quickly than a search of each.
_KINDS_PRESENT = " UNION ALL ".join(
    f"SELECT * FROM (SELECT status, {is_leased} FROM sf_tasks WHERE status = '{status}' AND {condition}"
    " ORDER BY listed_at LIMIT 1) t"
    for status in sorted(UNSETTLED_STATUSES)
    for is_leased, condition in enumerate(_IS_LEASED)
)

Place = tuple[float, str]  # in a list: a task's time and its id


@dataclass(frozen=True)
class TaskFilter:
    status: TaskStatus | None = None
    stage: str | None = None
    name: str | None = None
    flow: str | None = None
    run_id: str | None = None
    waits_for: str | None = None  # a kind of wait, or NOTHING
    unresolved: bool = False


def newest(tx: Tx, wanted: TaskFilter, before: Place | None, limit: int) -> list[StepRow]:
    """List tasks, newest first. This walks down an index for each status that could match, and merges them."""
    statuses = [each for each in (FAILURES if wanted.unresolved else TaskStatus) if wanted.status in (None, each)]
    found: list[Place] = []
    for status, is_leased in tx.often(_KINDS_PRESENT):
        if status in statuses:
            found += _not_succeeded(tx, status, is_leased, wanted, before, limit)
    if (
        TaskStatus.SUCCEEDED in statuses
        and wanted.stage in (None, Stage.SUCCEEDED)
        and wanted.waits_for in (None, NOTHING)
    ):
        found += _succeeded(tx, wanted, before, limit)
    ids = [id for _, id in heapq.nlargest(limit, found)]
    return sorted(steps.by_ids(tx, ids), key=lambda step: (step.turn_at, step.id), reverse=True) if ids else []


def _not_succeeded(
    tx: Tx, status: str, is_leased: bool, wanted: TaskFilter, before: Place | None, limit: int
) -> list[Place]:
    equal = {"stage": wanted.stage, "name": wanted.name, "flow": wanted.flow}
    equal[f"COALESCE(wait_kind, '{NOTHING}')"] = wanted.waits_for
    where = [f"status = '{status}'", _IS_LEASED[is_leased], *[_UNRESOLVED] * wanted.unresolved]
    source = _Source("sf_tasks", "key", "turn_at" if is_leased else "listed_at", "id")
    return _walk(tx, source, where, equal, wanted.run_id, before, limit)


def _succeeded(tx: Tx, wanted: TaskFilter, before: Place | None, limit: int) -> list[Place]:
    if wanted.flow is None and wanted.name is None and wanted.run_id is None:
        # An index on time alone would cost every step one more write, so the flows with the newest tasks are merged.
        latest = f"SELECT turn_at FROM sf_journal j WHERE j.flow = f.name AND turn_at <= ? AND {_SUCCEEDED}"
        sql = f"SELECT name, ({latest} ORDER BY turn_at DESC LIMIT 1) FROM (SELECT DISTINCT name FROM sf_flows) f"
        heads = [(at, flow) for flow, at in tx.all(sql, before[0] if before else 2.0**62) if at is not None]
        found: list[Place] = []
        for at, flow in sorted(heads, reverse=True):
            if len(found) == limit and found[-1][0] > at:
                break
            found = heapq.nlargest(limit, found + _succeeded(tx, TaskFilter(flow=flow), before, limit))
        return found
    equal = {"name": wanted.name, "flow": wanted.flow}
    return _walk(
        tx, _Source("sf_journal", "step_id", "turn_at", "step_id"), [_SUCCEEDED], equal, wanted.run_id, before, limit
    )


class _Source(NamedTuple):
    """A table that holds tasks, and the names of its key, time and id columns."""

    table: str
    key: str
    time: str
    id: str


def _walk(
    tx: Tx,
    source: _Source,
    where: list[str],
    equal: dict[str, str | None],
    run_id: str | None,
    before: Place | None,
    limit: int,
) -> list[Place]:
    (table, key, time, id), params = source, list[object]()
    alias = "j" if table == "sf_journal" else "t"
    if run_id is not None:
        # Sorting one run's steps is quick, and an index on time would be walked past every other run's.
        table = f"(SELECT * FROM {table} WHERE state IS NOT NULL AND {key} > ? AND {key} < ? ORDER BY {key} LIMIT 1e9)"
        params += step_id_range(run_id)
    where = where + [f"{column} = ?" for column, value in equal.items() if value is not None]
    params += (value for value in equal.values() if value is not None)
    if before is not None:
        where.append(f"{time} <= ? AND ({time}, {id}) < (?, ?)")
        params += (before[0], *before)
    order = f"ORDER BY {time} DESC, {id} DESC LIMIT ?"
    return tx.all(f"SELECT {time}, {id} FROM {table} {alias} WHERE {' AND '.join(where)} {order}", *params, limit)


def tally(tx: Tx, shard: int, succeeded: int) -> None:
    """The tally counts the succeeded steps of the top-level runs that have ended, so most commits leave it alone."""
    upsert = "ON CONFLICT (shard) DO UPDATE SET succeeded = sf_tallies.succeeded + excluded.succeeded"
    tx.later(f"INSERT INTO sf_tallies VALUES (?, ?) {upsert}", shard, succeeded)


def counts(tx: Tx) -> list[tuple[str, str, int]]:
    """Count the tasks by status and stage."""
    found = tx.all("SELECT status, stage, COUNT(*) FROM sf_tasks GROUP BY status, stage")
    unfinished = "SELECT steps_succeeded FROM sf_runs WHERE ended_at IS NULL AND fingerprint >= '' AND id = root_id"
    ((succeeded,),) = tx.all(f"SELECT SUM(succeeded) FROM (SELECT succeeded FROM sf_tallies UNION ALL {unfinished}) n")
    return found + ([(TaskStatus.SUCCEEDED.value, Stage.SUCCEEDED.value, int(succeeded))] if succeeded else [])


def waiting_counts(tx: Tx) -> list[tuple[str, str, int]]:
    """Count the running tasks that are in a wait, by the kind of wait and the stage."""
    where = f"wait_kind IS NOT NULL AND status = '{TaskStatus.RUNNING}'"
    return tx.all(f"SELECT wait_kind, stage, COUNT(*) FROM sf_tasks WHERE {where} GROUP BY wait_kind, stage")


def unresolved(tx: Tx, status: TaskStatus) -> int:
    return int(tx.all(f"SELECT COUNT(*) FROM sf_tasks t WHERE status = '{status}' AND {_UNRESOLVED}")[0][0])


def queues(tx: Tx) -> list[tuple[str, int, float]]:
    """Return each queue key that has ready steps, their number, and when the oldest became ready."""
    sql = "SELECT queue_key, COUNT(*), MIN(queued_at) FROM sf_tasks WHERE queued_at IS NOT NULL GROUP BY queue_key"
    return tx.all(sql)


def held_by_workers(tx: Tx) -> dict[str, int]:
    return dict(tx.all("SELECT owner, COUNT(*) FROM sf_tasks WHERE owner IS NOT NULL GROUP BY owner"))
