"""A pause, by an operator or by a budget. It covers a top-level run and all its children."""

from surefoot.engine.transaction import Transaction
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import StepState, WaitKind


def set_pause(txn: Transaction, root: RunRow, reason: str | None) -> list[StepRow]:
    """Set or clear the pause on a run and its open children, and return all their steps."""
    found = []
    for run in txn.open_tree(root):
        run.pause = reason
        found += (own := txn.all_steps(run))
        for step in own:
            if step.state is StepState.PENDING and step.status is not None:
                txn.requeue(run, step)
        txn.mark_changed(run)
    return found


def lift(txn: Transaction, root: RunRow) -> None:
    """End the pause. Steps that wait for the budget try again, and pause the run if it is still too small."""
    txn.effects.wants_sweep = True  # Its steps are in line for permits again.
    for step in set_pause(txn, root, None):
        if step.wait_kind == WaitKind.BUDGET:
            txn.wake(step)
