"""Compensation: what a run has done is undone one thing at a time, newest first."""

from surefoot.engine import dependent_writes
from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.model.errors import Fault
from surefoot.model.ids import loop_prefix
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import Recall, RunState, Stage, StepState
from surefoot.model.work import Ending
from surefoot.store import history, undos

_FAILURES_NAMED = 20


def remember(change: Change, run: RunRow, step_id: str, child: RunRow | None = None) -> None:
    """Call this right after an event of the run, whose number gives the order."""
    run.undos += 1
    undos.push(change.tx, run.id, run.last_event, step_id, child.id if child else None)


def begin_next(change: Change, run: RunRow) -> None:
    run.undos -= 1
    step_id, child_id = undos.pop(change.tx, run.id)
    step = change.step(step_id)
    assert step is not None
    if child_id is not None:
        _recall(change, run, step, change.run(child_id))
        return
    step.undoing, step.attempts_forgiven, step.stage = True, step.attempts, Stage.CREATED
    change.move(run, step, StepState.PENDING, "step.undoing")


def _recall(change: Change, run: RunRow, step: StepRow, child: RunRow) -> None:
    child.ending, child.recalled, child.pause = RunState.TERMINATED, Recall.UNDO, run.pause
    change.child_opened(child)
    change.move(child, None, RunState.RUNNING, "undoing")
    change.unsettle(child)
    # Later rounds were computed from this one, so a retry starts from the first.
    if change.spec(step).until and (child.loop_id or "").startswith(loop_prefix(step.id, step.generation)):
        step.generation += 1
        change.touch(step)
    if step.state is StepState.SUCCESS:
        _take_back(change, run, step)


def done(change: Change, run: RunRow, step: StepRow) -> None:
    change.close_attempt(step, Ending.UNDONE)
    step.undoing = False
    step.generation += 1
    history.remove_records(change.tx, [step.id])
    _take_back(change, run, step)


def _take_back(change: Change, run: RunRow, step: StepRow) -> None:
    dependent_writes.take_back(change, run, step)
    step.undone, step.output, step.stage = True, None, None
    change.move(run, step, StepState.CANCELED, "step.undone")


def failed(change: Change, run: RunRow, step: StepRow, fault: Fault) -> None:
    """The other undos go on. Every run above says so, since somebody has to clean up by hand."""
    for each in change.lineage(run):
        if each.recalled == Recall.UNDO:
            each.ending = RunState.ERROR  # a retry then reopens this run, and keeps what still stands
        error = values.decode(change.load(each.root_id, each.error))
        error = error or {"step": None, **Fault("UndoFailed", "An undo failed.").as_json()}
        failures = [*error.get("undoFailures", []), {"runId": run.id, "step": step.name, "message": fault.headline}]
        each.error = change.put(each.root_id, values.encode(error | {"undoFailures": failures[:_FAILURES_NAMED]}))
