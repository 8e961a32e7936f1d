"""Approvals as replies."""

from surefoot.engine.display import WITHHELD, Display
from surefoot.model import replies
from surefoot.model.errors import InputError, NotFound
from surefoot.model.rows import ApprovalRow
from surefoot.model.states import ApprovalState
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import approval_lists, runs


def find(tx: Tx, prefix: str) -> ApprovalRow:
    """Return the only approval whose id starts with this.

    Answered ones count too, so that a short id which someone noted earlier cannot come to mean a newer question.
    """
    wanted = str(prefix).strip().upper()
    is_an_id = wanted.isalnum() and wanted.isascii()
    found = approval_lists.by_prefix(tx, wanted, 2) if is_an_id else []
    if len(found) > 1:
        raise InputError(f"More than one approval's id starts with {wanted}. Give more of it.")
    if found:
        return found[0]
    if is_an_id and len(of_runs := runs.by_prefix(tx, wanted, 2)) == 1:
        error = NotFound(f"{wanted} is the id of a run, and each approval has an id of its own.")
        raise error.with_command(f"List the run's with: surefoot approvals --run {of_runs[0].id}")
    raise NotFound(f"There is no approval {prefix!r}.").with_command("List them with: surefoot approvals")


def exactly(tx: Tx, id: str) -> ApprovalRow:
    if (row := find(tx, id)).id != id:
        raise NotFound(f"There is no approval {id!r}. Did you mean {row.id}?")
    return row


def described(tx: Tx, row: ApprovalRow, show: Display | None = None) -> replies.Approval:
    show = show or Display(tx, row.root_id)
    state, is_withheld, decision = row.state_at(tx.now), show.withholds(None), show.given(row.decision)
    if decision and is_withheld and not decision["expired"]:
        # Whoever answered had read the request, and may have quoted it.
        decision |= {name: WITHHELD for name in ("reason", "data") if decision[name] is not None}
    return {
        "id": row.id,
        "runId": row.run_id,
        "rootId": row.root_id,
        "flow": row.flow,
        "step": row.step,
        "state": state.value,
        "request": show(row.request),
        "withheld": is_withheld,
        "askedAt": iso(row.asked_at),
        "deadline": iso(row.deadline),
        "closedAt": iso(row.deadline if state is ApprovalState.EXPIRED else row.closed_at),
        "decision": decision,
    }
