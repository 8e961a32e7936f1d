"""Tasks as an operator looks for them: newest first, by filter, and counted."""

import heapq
from dataclasses import dataclass
from typing import Any

from surefoot.model.ids import step_id_range
from surefoot.model.rows import StepRow
from surefoot.model.states import Stage, TaskStatus
from surefoot.store.base import Tx
from surefoot.store.migrations.schema import SUCCEEDED, UNSETTLED
from surefoot.store.queries import steps

# On PostgreSQL, one row would make every commit wait for every other.
TALLY_SHARDS = 256
FAILURES = (TaskStatus.FAILED, TaskStatus.DEAD_LETTER)
NOTHING = "nothing"
# A failure needs nobody once its run or one above has got past it, or has been terminated. So this goes up through the
# steps that started those runs. The first test is the quick one, and settles nearly all of a long history.
_UNRESOLVED = """
CASE WHEN (SELECT r.state FROM sf_runs r WHERE r.id = t.root_id) IN ('finished', 'terminated') THEN FALSE
ELSE NOT EXISTS (
    WITH RECURSIVE line (state, run_id) AS (
        SELECT t.state, t.run_id UNION ALL
        SELECT s.state, s.run_id FROM line JOIN sf_runs r ON r.id = line.run_id
        JOIN sf_steps s ON s.id = SUBSTR(r.loop_id, 1, LENGTH(t.id))
    )
    SELECT 1 FROM line JOIN sf_runs r ON r.id = line.run_id
    WHERE line.state IN ('success', 'terminated') OR r.state IN ('finished', 'terminated')
        OR (line.state IN ('failed', 'error') AND r.ending IS NULL AND r.state != 'error')
) END"""


@dataclass(frozen=True)
class TaskFilter:
    status: TaskStatus | None = None
    stage: str | None = None
    name: str | None = None
    flow: str | None = None
    run_id: str | None = None
    waits_for: str | None = None  # a kind of wait, or NOTHING
    unresolved: bool = False


def newest(tx: Tx, wanted: TaskFilter, before: tuple[float, str] | None, limit: int) -> list[StepRow]:
    """One walk down an index for each status that could match, merged."""
    equal = {"stage": wanted.stage, "name": wanted.name, "flow": wanted.flow}
    where = [f"{column} = ?" for column, value in equal.items() if value is not None]
    params: list[Any] = [value for value in equal.values() if value is not None]
    if wanted.waits_for is not None:
        where.append(f"COALESCE(wait_kind, '{NOTHING}') = ?")
        params.append(wanted.waits_for)
    if wanted.unresolved:
        where.append(_UNRESOLVED)
    if before is not None:
        where.append("(turn_at, id) < (?, ?)")
        params += before
    statuses = [status for status in TaskStatus if wanted.status in (None, status)]
    if wanted.unresolved:
        statuses = [status for status in statuses if status in FAILURES]
    if wanted.waits_for not in (None, NOTHING):
        statuses = [status for status in statuses if status is not TaskStatus.SUCCEEDED]
    if wanted.run_id is not None:
        # Sorting one run's steps is quick, and an index on time would be walked past every other run's.
        inner = "SELECT * FROM sf_steps WHERE id > ? AND id < ? ORDER BY id LIMIT 1000000"
        sql = f"SELECT turn_at, id FROM ({inner}) t WHERE {' AND '.join([*where, 'status {among}'])}"
        walks = [(sql, [*step_id_range(wanted.run_id), *params, [status.value for status in statuses]])]
    else:
        walks = [
            (f"SELECT turn_at, id FROM sf_steps t WHERE {' AND '.join([*where, _having(status)])}", params)
            for status in statuses
            if wanted.stage is None or (status is TaskStatus.SUCCEEDED) == (wanted.stage == Stage.SUCCEEDED)
        ]
    found = [
        row for sql, given in walks for row in tx.all(f"{sql} ORDER BY turn_at DESC, id DESC LIMIT ?", *given, limit)
    ]
    ids = [id for _, id in heapq.nlargest(limit, found)]
    return sorted(steps.by_ids(tx, ids), key=lambda step: (step.turn_at, step.id), reverse=True) if ids else []


def _having(status: TaskStatus) -> str:
    return SUCCEEDED if status is TaskStatus.SUCCEEDED else f"{UNSETTLED} AND status = '{status}'"


def tally(tx: Tx, shard: int, succeeded: int) -> None:
    upsert = "ON CONFLICT (shard) DO UPDATE SET succeeded = sf_tallies.succeeded + excluded.succeeded"
    tx.later(f"INSERT INTO sf_tallies VALUES (?, ?) {upsert}", shard, succeeded)


def counts(tx: Tx) -> list[tuple[str, str, int]]:
    """By status and stage."""
    found = tx.all(f"SELECT status, stage, COUNT(*) FROM sf_steps WHERE {UNSETTLED} GROUP BY status, stage")
    succeeded = int(tx.all("SELECT SUM(succeeded) FROM sf_tallies")[0][0] or 0)
    return found + ([(TaskStatus.SUCCEEDED.value, Stage.SUCCEEDED.value, succeeded)] if succeeded else [])


def waiting_counts(tx: Tx) -> list[tuple[str, str, int]]:
    """Of running tasks, by the kind of wait and the stage."""
    where = f"wait_kind IS NOT NULL AND status = '{TaskStatus.RUNNING}'"
    return tx.all(f"SELECT wait_kind, stage, COUNT(*) FROM sf_steps WHERE {where} GROUP BY wait_kind, stage")


def unresolved(tx: Tx, status: TaskStatus) -> int:
    return int(tx.all(f"SELECT COUNT(*) FROM sf_steps t WHERE {_having(status)} AND {_UNRESOLVED}")[0][0])


def queues(tx: Tx) -> list[tuple[str, int, float]]:
    """Each queue key with ready steps, how many, and since when the oldest has been ready."""
    return tx.all(
        "SELECT queue_key, COUNT(*), MIN(queued_at) FROM sf_steps WHERE queued_at IS NOT NULL GROUP BY queue_key"
    )


def held_by_workers(tx: Tx) -> dict[str, int]:
    return dict(tx.all("SELECT owner, COUNT(*) FROM sf_steps WHERE lease_until IS NOT NULL GROUP BY owner"))
