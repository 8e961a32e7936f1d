"""Approvals across runs, for the people who answer them."""

from typing import NamedTuple

from surefoot.model.rows import ApprovalRow
from surefoot.model.states import ApprovalState
from surefoot.store.base import Tx
from surefoot.store.queries.approvals import APPROVALS

_SELECT = f"SELECT {APPROVALS.listed} FROM sf_approvals"
# An approval expires at its deadline, though that is stored only when a worker next runs its step.
_BY_THE_CLOCK = {
    ApprovalState.OPEN: "state = 'open' AND (deadline IS NULL OR deadline > ?)",
    ApprovalState.EXPIRED: "(state = 'expired' OR state = 'open' AND deadline <= ?)",
}
_IN_TREE = """id IN (
    SELECT a.id FROM (
        SELECT id FROM sf_runs WHERE id = ? UNION ALL SELECT id FROM sf_runs WHERE parent_id IS NOT NULL AND root_id = ?
    ) r CROSS JOIN sf_approvals a WHERE a.step_id > r.id || '-' AND a.step_id < r.id || '.'
)"""


class ApprovalFilter(NamedTuple):
    state: ApprovalState | None = None
    flow: str | None = None
    run_id: str | None = None  # a top-level run's approvals include its children's
    step: str | None = None


def _conditions(tx: Tx, wanted: ApprovalFilter) -> list[tuple[str, list[object]]]:
    found: list[tuple[str, list[object]]] = [("TRUE", [])]
    if wanted.state in _BY_THE_CLOCK:
        found.append((_BY_THE_CLOCK[wanted.state], [tx.now]))
    elif wanted.state:
        found.append(("state = ?", [wanted.state.value]))
    if wanted.flow:
        found.append(("flow = ?", [wanted.flow]))
    if wanted.step:
        found.append(("step = ?", [wanted.step]))
    if wanted.run_id:
        # The open ones are few, and have an index. The closed ones grow with the history, so go by the run's steps.
        is_open = wanted.state is ApprovalState.OPEN
        found.append(("(run_id = ? OR root_id = ?)" if is_open else _IN_TREE, [wanted.run_id] * 2))
    return found


def _where(conditions: list[tuple[str, list[object]]]) -> tuple[str, list[object]]:
    return " AND ".join(sql for sql, _ in conditions), [each for _, params in conditions for each in params]


def listed(tx: Tx, wanted: ApprovalFilter, after: str | None, limit: int, *, newest_first: bool) -> list[ApprovalRow]:
    conditions = _conditions(tx, wanted)
    if after:
        conditions.append(("id < ?" if newest_first else "id > ?", [after]))
    where, params = _where(conditions)
    sql = f"{_SELECT} WHERE {where} ORDER BY id {'DESC' if newest_first else 'ASC'} LIMIT ?"
    return list(map(ApprovalRow._make, tx.all(sql, *params, limit)))


def count(tx: Tx, wanted: ApprovalFilter) -> int:
    where, params = _where(_conditions(tx, wanted))
    return int(tx.all(f"SELECT COUNT(*) FROM sf_approvals WHERE {where}", *params)[0][0])


def by_prefix(tx: Tx, prefix: str, limit: int) -> list[ApprovalRow]:
    sql = f"{_SELECT} WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
    return list(map(ApprovalRow._make, tx.all(sql, prefix, prefix + "~", limit)))
