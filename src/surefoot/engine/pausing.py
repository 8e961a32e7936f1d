"""A pause, by an operator or by a budget. It covers a top-level run and all its children."""

from surefoot.engine.change import Change
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import StepState, WaitKind


def set_pause(change: Change, root: RunRow, reason: str | None) -> list[StepRow]:
    """Returns the steps of the whole tree."""
    found = []
    for run in change.open_tree(root):
        run.pause = reason
        found += (own := change.all_steps(run))
        for step in own:
            if step.state is StepState.PENDING and step.status is not None:
                change.requeue(run, step)
        change.unsettle(run)
    return found


def lift(change: Change, root: RunRow) -> None:
    """Steps that wait for the budget try again, and pause the run anew if it is still too small."""
    change.wants_sweep = True  # its steps are in line for seats again
    for step in set_pause(change, root, None):
        if step.wait_kind == WaitKind.BUDGET:
            change.wake(step)
