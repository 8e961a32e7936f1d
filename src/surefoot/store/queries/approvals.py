"""Approvals: the questions that steps have put to people, and the answers."""

from surefoot.model.rows import ApprovalRow
from surefoot.model.states import ApprovalState
from surefoot.store.base import Table, Tx
from surefoot.store.queries.tasks import in_runs

APPROVALS = Table("sf_approvals", ApprovalRow._fields)
_OPEN = f"state = '{ApprovalState.OPEN}'"


def _where(tx: Tx, condition: str, *params: object) -> list[ApprovalRow]:
    return list(
        map(ApprovalRow._make, tx.all(f"SELECT {APPROVALS.listed} FROM sf_approvals WHERE {condition}", *params))
    )


def add(tx: Tx, row: ApprovalRow) -> None:
    tx.insert(APPROVALS, [row])


def replace(tx: Tx, before: ApprovalRow, now: ApprovalRow) -> None:
    APPROVALS.write_changes(tx, [(before, now)])


def by_ids(tx: Tx, ids: list[str]) -> list[ApprovalRow]:
    return _where(tx, "id {among}", ids)


def runs_that_asked(tx: Tx, run_ids: list[str]) -> set[str]:
    sql = f"SELECT DISTINCT s.run_id FROM {in_runs('sf_approvals', 'step_id')}"
    return {id for (id,) in tx.all(sql, run_ids)} if run_ids else set()


def of_step(tx: Tx, step_id: str) -> list[ApprovalRow]:
    return _where(tx, "step_id = ? ORDER BY id", step_id)


def open_of_step(tx: Tx, step_id: str) -> list[ApprovalRow]:
    return _where(tx, f"step_id = ? AND {_OPEN} ORDER BY id", step_id)
