"""The record of a `transact` on PostgreSQL, which is committed before its event.

Until the event is written, the record's attempt number is negative.
"""

from surefoot.model.rows import StepRow
from surefoot.store.base import Tx
from surefoot.store.queries import history, large_values, steps


def lock_step(tx: Tx, step_id: str) -> StepRow | None:
    found = steps.from_columns(tx.all(f"{steps.STEPS.select} WHERE id = ? {{lock}}", step_id))
    return found[0] if found else None


def add(tx: Tx, step: StepRow, name: str, attempt: int, value: str) -> None:
    history.add_record(tx, step.id, name, -attempt, large_values.put(tx, step.root_id, value))


def lacks_event(tx: Tx, step_id: str, name: str) -> bool:
    return (history.record_attempt(tx, step_id, name) or 0) < 0


def note_event(tx: Tx, step_id: str, name: str) -> bool:
    """False if it has its event already."""
    sql = "UPDATE sf_records SET attempt = -attempt WHERE step_id = ? AND name = ? AND attempt < 0"
    return bool(tx.run(sql, step_id, name))
