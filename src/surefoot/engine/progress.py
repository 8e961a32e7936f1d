"""What a worker writes while a step runs. All of it is fenced."""

from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.model.errors import Stopped
from surefoot.model.records import StepRow
from surefoot.model.states import StepState
from surefoot.model.work import Claim
from surefoot.store import history, large_values, steps
from surefoot.store.base import Tx


def still_held(step: StepRow | None, claim: Claim) -> StepRow | None:
    """The fence: a write counts only while the step runs under the token that its worker was given."""
    return step if step and step.state is StepState.RUNNING and step.token == claim.token else None


def _require_held(step: StepRow | None, claim: Claim) -> StepRow:
    if held := still_held(step, claim):
        return held
    raise Stopped(f'Step "{claim.spec.name}" of run {claim.run_id} is no longer this worker\'s.')


def locked(change: Change, claim: Claim) -> StepRow:
    change.lock([claim.root_id])
    return _require_held(change.step(claim.step_id), claim)


def keep(change: Change, step: StepRow, claim: Claim) -> None:
    """The whole row is written, so it must not carry a lease from before a heartbeat that raced this."""
    step.lease_until = change.now + claim.lease_seconds
    change.touch(step)


def set_stage(change: Change, claim: Claim, stage: str) -> None:
    step = locked(change, claim)
    step.stage = stage
    keep(change, step, claim)
    change.move(change.run(step.run_id), step, StepState.RUNNING, "step.stage", stage=stage)


def add_event(change: Change, claim: Claim, kind: str, data: str) -> None:
    step = locked(change, claim)
    change.log(change.run(step.run_id), step, kind, data)


def recorded(tx: Tx, claim: Claim, name: str) -> str | None:
    """An earlier record. The fence is checked too, so that a stale worker does not go on to pay for a call."""
    _require_held(next(iter(steps.by_ids(tx, [claim.step_id])), None), claim)
    return large_values.get(tx, claim.root_id, history.record(tx, claim.step_id, name))


def record(change: Change, claim: Claim, name: str, value: str, *, quiet: bool = False) -> str | None:
    """Record the value, unless the name is taken. Returns the earlier record if it was."""
    step = locked(change, claim)
    if (earlier := large_values.get(change.tx, claim.root_id, history.record(change.tx, step.id, name))) is not None:
        return earlier
    history.add_record(change.tx, step.id, name, claim.attempt, change.put(claim.root_id, value))
    if not quiet:
        change.log(change.run(step.run_id), step, "step.recorded", values.encode({"name": record_label(name)}))
    return None


def arguments_record(attempt: int) -> str:
    """The name under which an attempt keeps what its `with` came to."""
    return values.encode(["with", attempt])


def record_label(stored_name: str) -> str:
    """Users' names are JSON strings, and the engine's own are JSON arrays, so the two cannot collide."""
    # What a fork keeps for a child run has the way to that run in front.
    name = values.decode(stored_name.rpartition("/")[2] if stored_name.startswith(">") else stored_name)
    if isinstance(name, str):
        return name
    return f"{name[1]} call" if name[0] == "call" else " ".join(map(str, name[:2]))


def forget(change: Change, claim: Claim, prefix: str) -> None:
    step = locked(change, claim)
    for name, stored in history.remove_records_starting(change.tx, step.id, prefix):
        history.replace_record(change.tx, step.id, _aside(name), claim.attempt, stored)


def forget_one(change: Change, claim: Claim, name: str) -> bool:
    """False if there is no such record."""
    step = locked(change, claim)
    if (stored := history.record(change.tx, step.id, name)) is not None:
        history.remove_record(change.tx, step.id, name)
        history.replace_record(change.tx, step.id, _aside(name), claim.attempt, stored)
    return stored is not None


def set_aside(change: Change, claim: Claim, name: str, value: str) -> None:
    """Keep a call that failed. Like one that was forgotten, it is only for people and for test cases."""
    step = locked(change, claim)
    history.replace_record(change.tx, step.id, _aside(name), claim.attempt, change.put(claim.root_id, value))


def _aside(call_name: str) -> str:
    return values.encode(["unusable", *values.decode(call_name)[1:]])
