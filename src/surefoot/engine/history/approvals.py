"""Approvals. Each has its own id, request, deadline and decision, and is answered once."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.lifecycle.creation import note_credentials
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.decision import Decision
from surefoot.model.errors import Conflict, NotFound
from surefoot.model.rows import ApprovalRow, StepRow
from surefoot.model.states import ApprovalState, WaitKind
from surefoot.model.times import span
from surefoot.model.work import Claim, Wait
from surefoot.store.queries import approvals

_CLOSED = {
    ApprovalState.APPROVED: "has been approved already",
    ApprovalState.REJECTED: "has been rejected already",
    ApprovalState.EXPIRED: "has expired",
    ApprovalState.WITHDRAWN: "has been withdrawn, since its step no longer asks it",
}


@dataclass(frozen=True, slots=True)
class Approval:
    """It is known by its request, so an answer reaches only the question that the person saw."""

    request: str  # JSON, with secrets masked
    fingerprint: str
    number: int
    timeout: float | None = None

    @property
    def endings(self) -> tuple[str, ...]:
        return (values.encode(["decision", self.fingerprint, self.number]),)

    def poll(self, txn: Transaction, claim: Claim) -> Wait | float:
        row = self._row(txn, claim)
        if row.state_at(txn.now) is ApprovalState.OPEN:
            return Wait(WaitKind.APPROVAL, "It waits for approval.", row.id, row.deadline)
        return row.closed_at or row.deadline or txn.now

    def take(self, txn: Transaction, claim: Claim) -> tuple[str, str]:
        row = self._row(txn, claim)
        if row.state == ApprovalState.OPEN:
            late = Decision(False, reason=f"Nobody answered within {span(self.timeout or 0)}.", expired=True)
            row = _close(txn, row, ApprovalState.EXPIRED, values.encode(dataclasses.asdict(late)))
        return self.endings[0], self.checkpoint(txn.load(row.root_id, row.decision) or "")

    def checkpoint(self, decision: str) -> str:
        return f'{{"request":{self.request},"decision":{decision}}}'

    def _row(self, txn: Transaction, claim: Claim) -> ApprovalRow:
        """Find the question, or else ask it. One that had no answer is asked anew after a manual retry."""
        step, key = fencing.locked(txn, claim), values.encode(["approval", self.fingerprint, self.number])
        if asked := values.decode(checkpointing.load(txn.sql, claim, key)):
            (row,) = approvals.by_ids(txn.sql, [asked["id"]])
            is_stale = row.state == ApprovalState.EXPIRED and asked["retries"] != step.reopened
            if row.state != ApprovalState.WITHDRAWN and not is_stale:
                return row
        run, until = txn.run(step.run_id), None if self.timeout is None else txn.now + self.timeout
        note_credentials(txn, txn.run(run.root_id), self.request)
        row = ApprovalRow(
            *(txn.chance.run_ids.next(txn.now), run.root_id, run.id, step.id, run.flow, step.name),
            request=txn.put(run.root_id, self.request),
            asked_at=txn.now,
            deadline=until,
        )
        approvals.add(txn.sql, row)
        checkpointing.replace(txn, claim, key, values.encode({"id": row.id, "retries": step.reopened}))
        step.has_approvals = True
        txn.touch(step)
        txn.log(run, step, "approval.asked", values.encode({"id": row.id}))
        return row


def decide(txn: Transaction, id: str, approved: bool, reason: str | None = None, data: str = "null") -> ApprovalRow:
    """Answer an approval for `txn.actor`. `data` is JSON. Raises Conflict unless the approval is open."""
    txn.lock(row.root_id for row in approvals.by_ids(txn.sql, [id]))
    # It is read again under the lock, since someone else may have answered first.
    if (row := next(iter(approvals.by_ids(txn.sql, [id])), None)) is None:
        raise NotFound(f"There is no approval {id!r}.").with_command("List them with: surefoot approvals")
    if (state := row.state_at(txn.now)) is not ApprovalState.OPEN:
        raise Conflict(f"Approval {id} {_CLOSED[state]}, so this answer was not taken.")
    note_credentials(txn, txn.run(row.root_id), data)
    decision = values.encode(dataclasses.asdict(Decision(approved, txn.actor, reason, values.decode(data))))
    row = _close(txn, row, ApprovalState.APPROVED if approved else ApprovalState.REJECTED, decision, reason)
    if (step := txn.step(row.step_id)) and step.waits_for(WaitKind.APPROVAL):
        txn.wake(step)
    return row


def any_closed(txn: Transaction, ids: list[str]) -> bool:
    return any(row.state != ApprovalState.OPEN for row in approvals.by_ids(txn.sql, ids))


def withdraw(txn: Transaction, step: StepRow, keeping: Collection[str] = ()) -> None:
    """Take back the step's open questions, so that nobody answers one that nothing is waiting for."""
    for row in approvals.open_of_step(txn.sql, step.id):
        if row.id not in keeping:
            _close(txn, row, ApprovalState.WITHDRAWN)


def _close(
    txn: Transaction, row: ApprovalRow, state: ApprovalState, decision: str | None = None, reason: str | None = None
) -> ApprovalRow:
    closed = row._replace(state=state.value, closed_at=txn.now, decision=decision and txn.put(row.root_id, decision))
    approvals.replace(txn.sql, row, closed)
    by = txn.by() if state in (ApprovalState.APPROVED, ApprovalState.REJECTED) else {}
    told = {"id": row.id} | by | ({"message": reason} if reason else {})
    txn.log(txn.run(row.run_id), txn.step(row.step_id), f"approval.{state}", values.encode(told))
    return closed
