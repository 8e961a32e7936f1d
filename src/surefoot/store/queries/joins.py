"""The edge counts of steps that have several predecessors. A join has a row only while some of them are resolved."""

from surefoot.store.base import Table, Tx
from surefoot.store.queries.tasks import in_runs

Counts = tuple[int, int]  # its incoming edges that are still unknown, and those that were taken

JOINS = Table("sf_joins", ("step_id", "unknown", "taken"))


def by_ids(tx: Tx, step_ids: list[str]) -> dict[str, Counts]:
    found = tx.often(f"SELECT {JOINS.listed} FROM sf_joins WHERE step_id {{among}}", step_ids)
    return {id: (unknown, taken) for id, unknown, taken in found}


def of_runs(tx: Tx, run_ids: list[str]) -> dict[str, Counts]:
    found = tx.often(f"SELECT {JOINS.listed} FROM {in_runs('sf_joins', 'step_id')}", run_ids)
    return {id: (unknown, taken) for id, unknown, taken in found}


def write(tx: Tx, changes: dict[str, tuple[Counts | None, Counts | None]]) -> None:
    """Write the counts that changed. `changes` maps each step to its stored counts and its current ones."""
    JOINS.write_changes(tx, [((id, *old) if old else (), (id, *new)) for id, (old, new) in changes.items() if new])
    if decided := [id for id, (old, new) in changes.items() if old and not new]:
        tx.later("DELETE FROM sf_joins WHERE step_id {among}", decided)
