"""Ending an attempt, and all that follows from it."""

import dataclasses
from collections.abc import Sequence

from surefoot import planner
from surefoot.engine import advance, ending, fatal, ledger, undoing, variables, waits
from surefoot.engine.change import Change
from surefoot.engine.progress import still_held
from surefoot.model import values
from surefoot.model.errors import Fault
from surefoot.model.ids import step_id
from surefoot.model.limits import MAX_THROTTLES
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import ENGINE_STAGES, MID_ATTEMPT_WAITS, STAGE_OF_WAIT, Stage, StepState, WaitKind
from surefoot.model.work import OFFLINE, Claim, Ending, Failed, HandedBack, Outcome, Skipped, Succeeded, Wait

# For a throttle that names no time. It doubles up to the second.
_THROTTLE_SECONDS, _LONGEST_THROTTLE_SECONDS = 1.0, 60.0


def prepare(change: Change, claims: Sequence[Claim]) -> None:
    """Read in three queries what finishing these one by one would read in many."""
    change.lock(claim.root_id for claim in claims)
    change.load_runs(claim.run_id for claim in claims)
    ids = [claim.step_id for claim in claims]
    for claim in claims:
        ids += (step_id(claim.run_id, position) for position in claim.graph.successors[claim.row.position])
    change.load_steps(ids)


def finish(change: Change, claim: Claim, outcome: Outcome) -> bool:
    """False, with nothing written, if the step is no longer this claim's."""
    change.lock([claim.root_id])
    step = still_held(change.step(claim.step_id), claim)
    if step is None:
        return False
    run = change.run(step.run_id)
    match outcome:
        case Succeeded() if step.undoing:
            step.error = None
            undoing.done(change, run, step)
        case Succeeded():
            _succeed(change, run, step, claim, outcome)
        case Skipped():
            step.attempts -= 1
            step.stage = step.turn_at = step.error = None
            change.move(run, step, StepState.SKIPPED, "step.skipped")
            advance.after(change, run, step)
        case Failed(how, fault):
            fail(change, run, step, how, fault)
        case HandedBack():
            if _give_back_attempt(change, run, step):
                step.stage = step.stage if step.begun else Stage.CREATED
                change.move(run, step, StepState.PENDING, "step.handed_back", worker=step.owner)
        case Wait():
            _wait(change, run, step, outcome)
    return True


def _succeed(change: Change, run: RunRow, step: StepRow, claim: Claim, outcome: Succeeded) -> None:
    assigned = variables.decide(change, claim, outcome.variables) if outcome.variables else {}
    if isinstance(assigned, Fault):
        fail(change, run, step, Ending.PERMANENT, assigned)
        return
    step.output, step.error = change.put(run.root_id, outcome.output), None
    change.close_attempt(step, Ending.SUCCESS, step.output)
    step.stage = Stage.SUCCEEDED
    change.move(run, step, StepState.SUCCESS, "step.succeeded", **({"cached": True} if outcome.cached else {}))
    if claim.spec.undo is not None and not claim.spec.has_body and not outcome.is_given:
        undoing.remember(change, run, step.id)
    if assigned:
        variables.write(change, claim, assigned)
    if outcome.cached or outcome.cache_as:
        ledger.use_cache(change, claim, outcome)
    advance.after(change, run, step)


def fail(change: Change, run: RunRow, step: StepRow, how: Ending, fault: Fault) -> None:
    spec = change.spec(step)
    used = step.attempts - step.attempts_forgiven
    state, delay = planner.after_failure(spec, how, used, change.core.randomness.random())
    delay *= change.run(run.root_id).replay != OFFLINE
    step.error = change.put(run.root_id, values.encode(fault.as_json()))
    for each in change.lineage(run):
        each.errors += 1
    step.crashes = step.crashes + 1 if how is Ending.CRASH else 0
    step.suspect = step.crashes > 1 and used == spec.attempts - 1
    change.close_attempt(step, how)
    details = {"attempt": step.attempts, "cause": how, "stage": step.stage, "message": fault.headline}
    if how in (Ending.CRASH, Ending.TIMEOUT):
        change.recovered.append((step.name, step.stage or ""))
    if step.stage in ENGINE_STAGES:
        step.stage = Stage.FAILED
    if state is not StepState.PENDING:
        _fail_for_good(change, run, step, state, fault, details)
    elif run.ending is not None and not step.undoing:
        ending.cancel(change, run, step)
    elif how is Ending.ERROR:
        step.wake_at = change.now + delay if delay else None
        change.move(run, step, state, "step.retrying", **details, delay=round(delay, 3))
    else:
        step.stage = Stage.RECOVERING
        change.move(run, step, state, "step.recovering", **details)


def _fail_for_good(
    change: Change, run: RunRow, step: StepRow, state: StepState, fault: Fault, details: dict[str, object]
) -> None:
    is_fatal = fault.type in fatal.TYPES
    default = None if is_fatal else change.spec(step).default
    ending.halt_loops(change, run, only=step)
    if default is not None and not step.undoing and run.ending is None:
        step.output, step.stage = change.put(run.root_id, default), Stage.SUCCEEDED
        change.move(run, step, StepState.SUCCESS, "step.defaulted", **details)
        advance.after(change, run, step)
        return
    change.move(run, step, state, "step.failed" if state is StepState.FAILED else "step.dead_letter", **details)
    if step.position in change.graph(run).caught and not step.undoing and not is_fatal:
        advance.after(change, run, step)
        return
    if state is StepState.ERROR:
        change.dead_letters.append(step)
    if step.undoing:
        undoing.failed(change, run, step, fault)
    else:
        ending.fail_run(change, run, step.name, fault)
        if is_fatal:
            fatal.fail_parents(change, run, fault)


def _give_back_attempt(change: Change, run: RunRow, step: StepRow) -> bool:
    """False if the run is ending, and the step has been stopped instead."""
    step.attempts -= not step.begun
    if run.ending is None or step.undoing:
        return True
    (ending.stop if step.begun else ending.cancel)(change, run, step)
    return False


def _wait(change: Change, run: RunRow, step: StepRow, wait: Wait) -> None:
    if wait.kind is WaitKind.THROTTLE:
        if step.throttles >= MAX_THROTTLES:
            fault = Fault("Throttled", f"{wait.reason} That has happened {MAX_THROTTLES} times in a row.")
            fail(change, run, step, Ending.ERROR, fault)
            return
        guess = min(_THROTTLE_SECONDS * 2**step.throttles, _LONGEST_THROTTLE_SECONDS)
        seconds = guess * (0.75 + change.core.randomness.random() / 2) if wait.seconds is None else wait.seconds
        wait = dataclasses.replace(wait, until=change.now + seconds)
        step.throttles += 1
    elif wait.kind in MID_ATTEMPT_WAITS:
        step.begun = True
    else:
        step.stage = Stage.LEASE_WAIT
    if not _give_back_attempt(change, run, step):
        return
    if step.stage == Stage.LEASE_ACQUIRED:
        step.stage = STAGE_OF_WAIT[wait.kind]
    step.wait_kind, step.wait_key, step.wait_reason = wait.kind, wait.key, values.encode(wait.reason)
    step.wait_seats, step.wake_at = wait.seats, wait.until
    change.move(run, step, StepState.WAITING, "step.waiting", message=wait.reason, waitsFor=wait.kind)
    # What it waits for may have come since it looked.
    if wait.kind is WaitKind.CHILDREN:
        change.stir(change.loop(wait.key))
    elif wait.kind is WaitKind.SIGNAL and waits.has_come(change, step, wait):
        change.wake(step)
    elif wait.kind in (WaitKind.LEASE, WaitKind.BUDGET):
        change.wants_sweep = True
