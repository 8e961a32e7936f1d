"""Fencing: a worker's write counts only while its step is running under the token that the worker was given."""

from surefoot.engine.transaction import Transaction
from surefoot.model.errors import Stopped
from surefoot.model.rows import StepRow
from surefoot.model.states import StepState
from surefoot.model.work import Claim


def still_held(step: StepRow | None, claim: Claim) -> StepRow | None:
    """Return the step if this claim still holds it, or else None."""
    return step if step and step.state is StepState.RUNNING and step.token == claim.token else None


def require_held(step: StepRow | None, claim: Claim) -> StepRow:
    if held := still_held(step, claim):
        return held
    raise lost(claim)


def lost(claim: Claim) -> Stopped:
    return Stopped(f'Step "{claim.spec.name}" of run {claim.run_id} is no longer this worker\'s.')


def locked(txn: Transaction, claim: Claim) -> StepRow:
    txn.lock([claim.root_id])
    return require_held(txn.step(claim.step_id), claim)


def set_stage(txn: Transaction, claim: Claim, stage: str) -> None:
    step = locked(txn, claim)
    step.stage = stage
    txn.move(txn.run(step.run_id), step, StepState.RUNNING, "step.stage", stage=stage)


def add_event(txn: Transaction, claim: Claim, kind: str, data: str) -> None:
    step = locked(txn, claim)
    txn.log(txn.run(step.run_id), step, kind, data)
