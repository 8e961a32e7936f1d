"""Cutting a run short. It takes its final state once nothing is in progress and its undos are done."""

from surefoot.engine import pausing
from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.model.errors import Fault
from surefoot.model.records import LoopRow, RunRow, StepRow
from surefoot.model.states import ENGINE_STAGES, OPEN_STEP_STATES, Recall, RunState, Stage, StepState
from surefoot.model.work import Ending
from surefoot.store import loops, undos


def fail_run(change: Change, run: RunRow, step: str | None, fault: Fault) -> None:
    """Steps that are running may finish, since their work is being paid for."""
    if run.ending is not None:
        return
    run.ending = RunState.ERROR
    # An undo may already have failed in a child.
    earlier = values.decode(change.load(run.root_id, run.error)) or {}
    kept = {"undoFailures": earlier["undoFailures"]} if "undoFailures" in earlier else {}
    run.error = change.put(run.root_id, values.encode({"step": step, **fault.as_json(), **kept}))
    for each in change.all_steps(run):
        if each.state in (StepState.PENDING, StepState.WAITING):
            stop(change, run, each)
    halt_loops(change, run)
    if run.parent_id is None and run.is_paused_by_budget:
        # What the budget held back will not run now, so there is nothing for anyone to resume.
        pausing.lift(change, run)
    change.unsettle(run)


def terminate_tree(change: Change, top: RunRow, *, skip_undo: bool) -> None:
    for run in change.open_tree(top):
        run.ending, run.pause = RunState.TERMINATED, None
        if skip_undo and run.undos:
            run.undos = 0
            undos.clear(change.tx, run.id)
        for step in (step for step in change.all_steps(run) if step.state in OPEN_STEP_STATES):
            if skip_undo or not step.undoing:
                stop(change, run, step)
            elif step.state is StepState.PENDING:
                change.requeue(run, step)
        halt_loops(change, run)
        change.unsettle(run)


def stop(change: Change, run: RunRow, step: StepRow) -> None:
    if step.state is StepState.RUNNING or step.begun:
        change.wants_sweep = True  # which is what stops the code
        step.error = None
        change.close_attempt(step, Ending.TERMINATED)
    elif not step.undoing:
        cancel(change, run, step)
        return
    if step.stage in ENGINE_STAGES:
        step.stage = Stage.FAILED
    change.move(run, step, StepState.TERMINATED, "step.terminated")


def cancel(change: Change, run: RunRow, step: StepRow) -> None:
    step.stage = None
    change.move(run, step, StepState.CANCELED, "step.canceled")


def halt_loops(change: Change, run: RunRow, only: StepRow | None = None) -> None:
    if run.child_steps:
        for loop in map(change.adopt_loop, loops.unfinished_of_run(change.tx, run.id)):
            if not loop.is_over and (only is None or loop.step_id == only.id):
                halt(change, loop)


def halt(change: Change, loop: LoopRow) -> None:
    if loop.halted:
        return
    loop.halted = True
    for child in change.open_children(change.run(loop.run_id)):
        if child.loop_id == loop.id:
            child.recalled = Recall.HALT
            change.unsettle(child)
