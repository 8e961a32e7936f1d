"""What follows from a transaction's moves: runs change state, children end, loops go on, undos begin."""

from surefoot import planner
from surefoot.engine import ending, ledger, looping, undoing, waits
from surefoot.engine.change import Change
from surefoot.model.errors import Fault
from surefoot.model.records import RunRow
from surefoot.model.states import FINAL_RUN_STATES, Recall, RunState

_HALTED = Fault("Halted", "It was stopped early, because its parent run or another item failed.")


def settle(change: Change) -> None:
    # A worklist, not recursion: a batch of children that end together tops its loop up once.
    while change.unsettled or change.stirred or change.cut_off or change.ended_after_wait:
        while change.cut_off:
            ledger.write_off(change, change.cut_off.pop())
        while change.unsettled:
            wave, change.unsettled = change.unsettled, {}
            for run in wave.values():
                if run.state not in FINAL_RUN_STATES:
                    _settle_run(change, run)
        stirred, change.stirred = change.stirred, {}
        for loop in stirred.values():
            looping.go_on(change, loop)
        # Last, so that a signal does not go to a step that is about to be stopped as well.
        if change.ended_after_wait and not change.unsettled:
            ended, change.ended_after_wait = change.ended_after_wait, []
            waits.pass_on_signals(change, ended)


def _settle_run(change: Change, run: RunRow) -> None:
    if run.recalled == Recall.HALT and run.ending is None and run.steps_open > run.steps_running:
        ending.fail_run(change, run, None, _HALTED)
    if run.ending is not None and run.undos and not (run.steps_open or run.children_open):
        undoing.begin_next(change, run)
    state = planner.run_state(run)
    if state is run.state:
        return
    if state in FINAL_RUN_STATES:
        run.pause = None
    if state is RunState.PAUSED:
        change.move(run, None, state, "paused", message=run.pause)
    else:
        change.move(run, None, state, "continued" if state in (RunState.RUNNING, RunState.INIT) else state.value)
    if state in FINAL_RUN_STATES and run.parent_id is not None:
        looping.child_ended(change, run, change.run(run.parent_id))
