"""A pause, by an operator, a budget or a divergence. It covers a top-level run and all its children."""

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
    """End the pause. The steps that caused it try again, and pause the run anew if the cause is still there."""
    txn.effects.wants_sweep = True  # Its steps are in line for permits again.
    for step in set_pause(txn, root, None):
        if step.wait_kind in (WaitKind.BUDGET, WaitKind.DIVERGED):
            txn.wake(step)
