"""Steps: their rows, the queue of those that are ready, and their leases."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from surefoot.model.ids import step_id_range
from surefoot.model.rows import StepRow
from surefoot.model.states import StepState, TaskStatus
from surefoot.store.base import RowTable, Tx

STEPS = RowTable[StepRow]("sf_steps", StepRow)
_SELECT = STEPS.select
_STATES = {state.value: state for state in StepState}
_STATUSES: dict[str | None, TaskStatus | None] = {None: None, **{status.value: status for status in TaskStatus}}


def from_columns(found: Iterable[Sequence[Any]]) -> list[StepRow]:
    steps = STEPS.rows(found)
    for step in steps:
        step.state, step.status = _STATES[step.state], _STATUSES[step.status]
    return steps


def by_ids(tx: Tx, ids: list[str]) -> list[StepRow]:
    return from_columns(tx.often(_SELECT + " WHERE id {among}", ids))


def of_run(tx: Tx, run_id: str) -> list[StepRow]:
    return from_columns(tx.all(_SELECT + " WHERE id > ? AND id < ? ORDER BY id", *step_id_range(run_id)))


def of_runs(tx: Tx, run_ids: list[str]) -> list[StepRow]:
    columns = ", ".join(f"s.{name}" for name in STEPS.table.columns)
    return from_columns(tx.all(f"SELECT {columns} FROM {in_runs('sf_steps', 'id')} ORDER BY s.id", run_ids))


def in_runs(table: str, column: str) -> str:
    """A join that finds the rows `s` of some runs by the range of their step ids, so no other index is needed."""
    bounds = f"s.{column} > r.id || '-' AND s.{column} < r.id || '.'"
    return f"sf_runs r CROSS JOIN {table} s WHERE r.id {{among}} AND {bounds}"


def waiting_for(tx: Tx, kind: str, key: str, limit: int, run_id: str | None = None) -> list[StepRow]:
    """Those who have waited longest first, by priority."""
    where = " WHERE wait_kind IS NOT NULL AND wait_kind = ? AND wait_key = ? AND run_id = COALESCE(?, run_id)"
    return from_columns(tx.all(_SELECT + where + " ORDER BY priority DESC, id LIMIT ?", kind, key, run_id, limit))


def waiting_in_vain_for_budget(tx: Tx, limit: int) -> list[tuple[str, str]]:
    """Step and root ids, where no call is in flight whose end would wake them."""
    sql = (
        "SELECT s.id, s.root_id FROM sf_steps s CROSS JOIN sf_runs r WHERE s.wait_kind = 'budget'"
        " AND r.id = s.root_id AND r.calls_in_flight = 0 AND r.pause IS NULL LIMIT ?"
    )
    return tx.all(sql, limit)


def busy_queue_keys(tx: Tx) -> dict[str, tuple[int, str]]:
    """The queue keys that have ready steps, with the rank of the first. It costs a few index look-ups for each."""
    # No join and no MIN: planned while the table is small, PostgreSQL would scan for those ever after.
    first = (
        "SELECT {} FROM sf_steps WHERE queued_at IS NOT NULL {} ORDER BY queue_key, priority DESC, id LIMIT 1".format
    )
    own, following = "AND queue_key = busy.name", "AND queue_key > busy.name"
    sql = f"""
        WITH RECURSIVE busy(name) AS (
            SELECT ({first("queue_key", "")})
            UNION ALL SELECT ({first("queue_key", following)}) FROM busy WHERE name IS NOT NULL
        )
        SELECT name, ({first("priority", own)}), ({first("id", own)}) FROM busy WHERE name IS NOT NULL"""
    return {queue_key: (-priority, id) for queue_key, priority, id in tx.often(sql)}


def queued(
    tx: Tx, queue_key: str, *, root_id: str | None, lacking: Collection[str], suspects: bool, limit: int
) -> list[tuple[str, str]]:
    """Ids of ready steps and of their roots, which are now locked: by priority, then older runs first.

    `lacking` holds `version:step` for code that the worker has not.
    """
    where, params = ["s.queued_at IS NOT NULL", "s.queue_key = ?"], list[object]([queue_key])
    if root_id is not None:
        where.append("s.root_id = ?")
        params.append(root_id)
    if not suspects:
        where.append("NOT s.suspect")
    if lacking:
        where.append("NOT ((SELECT version FROM sf_runs WHERE id = s.run_id) || ':' || s.name {among})")
        params.append(list(lacking))
    # A busy root is skipped, since waiting for it out of id order could deadlock. Step rows are not
    # locked: one locked here, under a root that was then skipped, would block that root's holder.
    sql = (
        "SELECT s.id, s.root_id FROM sf_steps s CROSS JOIN sf_runs root WHERE root.id = s.root_id"
        f" AND {' AND '.join(where)} ORDER BY s.priority DESC, s.id LIMIT ? {{skip_locked_root}}"
    )
    return tx.all(sql, *params, limit)


def any_leased(tx: Tx, root_id: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sf_steps WHERE lease_until IS NOT NULL AND root_id = ? LIMIT 1", root_id))


def leases_of(tx: Tx, owner: str) -> dict[str, int]:
    """The token of each step that a worker holds."""
    return dict(tx.all("SELECT id, token FROM sf_steps WHERE lease_until IS NOT NULL AND owner = ?", owner))


def renew(tx: Tx, owner: str, ids: list[str], until: float) -> int:
    # A locked row is being finished or taken over, and waiting for it could deadlock with that batch.
    held = "SELECT id FROM sf_steps WHERE id {among} AND owner = ? AND lease_until IS NOT NULL {skip_locked}"
    return tx.run(f"UPDATE sf_steps SET lease_until = ? WHERE id IN ({held})", until, ids, owner)


def earliest_lease_ends(tx: Tx) -> dict[str, float]:
    """For each worker that holds steps."""
    return dict(tx.all("SELECT owner, MIN(lease_until) FROM sf_steps WHERE lease_until IS NOT NULL GROUP BY owner"))


def leased_to(tx: Tx, owner: str, *, ending_before: float, limit: int) -> list[tuple[str, str]]:
    """Step and root ids."""
    sql = "SELECT id, root_id FROM sf_steps WHERE lease_until IS NOT NULL AND owner = ? AND lease_until < ? LIMIT ?"
    return tx.all(sql, owner, ending_before, limit)


def next_timer(tx: Tx) -> float | None:
    earliest: float | None = tx.all("SELECT MIN(wake_at) FROM sf_steps WHERE wake_at IS NOT NULL")[0][0]
    return earliest


def timers_due(tx: Tx, limit: int) -> list[tuple[str, str]]:
    """Step and root ids."""
    sql = "SELECT id, root_id FROM sf_steps WHERE wake_at IS NOT NULL AND wake_at <= ? ORDER BY wake_at LIMIT ?"
    return tx.all(sql, tx.now, limit)
