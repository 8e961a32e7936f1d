"""Compensation: what a run has done is undone one thing at a time, newest first."""

from surefoot.engine import variables
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.ids import loop_prefix
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import Recall, RunState, Stage, StepState
from surefoot.model.work import AttemptOutcome
from surefoot.store.queries import checkpoints, runs

_FAILURES_NAMED = 20


def remember(txn: Transaction, run: RunRow, step_id: str, child: RunRow | None = None) -> None:
    """Push an undo onto the run's stack. Call this right after an event of the run, which gives its order."""
    run.undos += 1
    runs.push_undo(txn.sql, run.id, run.last_event, step_id, child.id if child else None)


def begin_next(txn: Transaction, run: RunRow) -> None:
    run.undos -= 1
    step_id, child_id = runs.pop_undo(txn.sql, run.id)
    step = txn.step(step_id)
    assert step is not None
    if child_id is not None:
        _recall(txn, run, step, txn.run(child_id))
        return
    step.undoing, step.attempts_forgiven, step.stage = True, step.attempts, Stage.CREATED
    txn.move(run, step, StepState.PENDING, "step.undoing")


def _recall(txn: Transaction, run: RunRow, step: StepRow, child: RunRow) -> None:
    child.ending, child.recalled, child.pause = RunState.TERMINATED, Recall.UNDO, run.pause
    txn.child_opened(child)
    txn.move_run(child, RunState.RUNNING, "undoing")
    txn.mark_changed(child)
    # Later rounds were computed from this one, so a retry starts from the first.
    if txn.spec(step).until and (child.loop_id or "").startswith(loop_prefix(step.id, step.generation)):
        step.generation += 1
        txn.touch(step)
        if step.state is StepState.CANCELED:
            txn.log_with_step(run, step, "step.undone")
    # If the step's code started the child, a retry must not be given the output that has been undone.
    round = int((child.loop_id or "").rpartition("/")[2] or 0) if not child.is_replaced else 0
    checkpoints.remove(txn.sql, step.id, values.encode(["output", child.flow, round]))
    if step.state is StepState.SUCCESS:
        _take_back(txn, run, step)


def done(txn: Transaction, run: RunRow, step: StepRow) -> None:
    txn.close_attempt(step, AttemptOutcome.UNDONE)
    step.undoing = False
    step.generation += 1
    checkpoints.remove_all(txn.sql, step.id)
    _take_back(txn, run, step)


def _take_back(txn: Transaction, run: RunRow, step: StepRow) -> None:
    variables.take_back(txn, run, step)
    step.undone, step.output, step.stage = True, None, None
    txn.move(run, step, StepState.CANCELED, "step.undone")


def failed(txn: Transaction, run: RunRow, step: StepRow, error_info: ErrorInfo) -> None:
    """Add a failed undo to the errors of this run and all above it, since someone must clean up by hand."""
    for each in txn.lineage(run):
        if each.recalled == Recall.UNDO:
            each.ending = RunState.ERROR  # A retry then reopens this run, and keeps what was not undone.
        error = values.decode(txn.load(each.root_id, each.error))
        error = error or {"step": None, **ErrorInfo("UndoFailed", "An undo failed.").as_json()}
        failures = [
            *error.get("undoFailures", []),
            {"runId": run.id, "step": step.name, "message": error_info.headline},
        ]
        each.error = txn.put(each.root_id, values.encode(error | {"undoFailures": failures[:_FAILURES_NAMED]}))
