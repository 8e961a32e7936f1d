"""Retrying failed tasks, which reopens their runs."""

from collections.abc import Sequence

from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.runs.retry import reopen
from surefoot.engine.saved_flows import withdrawn
from surefoot.engine.transaction import Transaction
from surefoot.model import replies
from surefoot.model.errors import Conflict, NotFound
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, TaskStatus
from surefoot.store.base import Tx
from surefoot.store.queries import runs, withholding


def retry(txn: Transaction, seen: StepRow) -> None:
    """A compare-and-set against the task as it was `seen`."""
    txn.lock([seen.root_id])
    if (step := txn.step(seen.id)) is None:
        raise NotFound(f"There is no task {seen.id!r}.")
    if (step.state, step.token) != (seen.state, seen.token):
        raise Conflict(f"Task {step.id} changed just now, and is {step.status}.")
    line = txn.lineage(txn.run(step.run_id))
    if refusal := _refusal(txn.sql, step, line):
        raise Conflict(refusal)
    withdrawn.require_flows(txn, line[-1], "retried")
    reopen(txn, line[-1])


def is_retryable(tx: Tx, step: StepRow) -> bool:
    line = runs.by_ids(tx, [step.run_id]) if step.state in FAILED_STEP_STATES else []
    while line and line[-1].parent_id:
        line += runs.by_ids(tx, [line[-1].parent_id])
    # A run that has read data which is withheld now cannot be reopened.
    return _refusal(tx, step, line) is None and withholding.steps_still_shown(tx, step.root_id) is None


def _refusal(tx: Tx, step: StepRow, line: Sequence[RunRow]) -> str | None:
    """A task can be retried if it put its run in error, and none of the runs above that (`line`) absorbed the error."""
    if step.state not in FAILED_STEP_STATES:
        what = "was terminated" if step.status is TaskStatus.FAILED else f"is {step.status}"
        return f"Task {step.id} {what}. Only a task that failed or is a dead letter can be retried."
    if other := next((run for run in line if run.state is not RunState.ERROR), None):
        return f'Run {other.id} is in state "{other.state}". A task is retried once its run is in "error".'
    if (cause := load(tx, step.root_id, line[0].error)["step"]) != step.name:
        instead = f'step "{cause}" did' if cause else "it ended for another reason"
        return f"Task {step.id} did not put its run in error: {instead}. Retrying the run reopens both."
    return None


def retry_all(txn: Transaction, seen: Sequence[StepRow]) -> replies.Retried:
    """The tasks that are being retried, and the others with the reason."""
    txn.lock(step.root_id for step in seen)
    reopened: set[str] = set()
    refusals = {}
    for step in seen:
        try:
            if step.root_id not in reopened:
                retry(txn, step)
                reopened.add(step.root_id)
        except (Conflict, NotFound) as refusal:
            refusals[step.id] = str(refusal)
    skipped = [replies.Skipped(id=step.id, reason=refusals[step.id]) for step in seen if step.root_id not in reopened]
    return {"retried": [step.id for step in seen if step.root_id in reopened], "skipped": skipped}
