"""Retrying failed tasks, which reopens their runs."""

from collections.abc import Sequence

from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.runs.retry import reopen
from surefoot.engine.saved_flows import withdrawn
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.model.errors import Conflict, NotFound
from surefoot.model.rows import StepRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, TaskStatus


def retry(txn: Transaction, seen: StepRow) -> None:
    """A compare-and-set against the task as it was `seen`."""
    txn.lock([seen.root_id])
    if (step := txn.step(seen.id)) is None:
        raise NotFound(f"There is no task {seen.id!r}.")
    if (step.state, step.token) != (seen.state, seen.token):
        raise Conflict(f"Task {step.id} changed just now, and is {step.status}.")
    if step.state not in FAILED_STEP_STATES:
        what = "was terminated" if step.status is TaskStatus.FAILED else f"is {step.status}"
        raise Conflict(f"Task {step.id} {what}. Only a task that failed or is a dead letter can be retried.")
    line = txn.lineage(txn.run(step.run_id))
    if other := next((run for run in line if run.state is not RunState.ERROR), None):
        raise Conflict(f'Run {other.id} is in state "{other.state}". A task is retried once its run is in "error".')
    if (cause := load(txn.sql, step.root_id, line[0].error)["step"]) != step.name:
        instead = f'step "{cause}" did' if cause else "it ended for another reason"
        raise Conflict(f"Task {step.id} did not put its run in error: {instead}. Retrying the run reopens both.")
    withdrawn.require_flows(txn, line[-1], "retried")
    reopen(txn, line[-1])


def retry_all(txn: Transaction, seen: Sequence[StepRow]) -> tuple[list[str], list[run_views.Json]]:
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
    skipped = [{"id": step.id, "reason": refusals[step.id]} for step in seen if step.root_id not in reopened]
    return [step.id for step in seen if step.root_id in reopened], skipped
