"""Permits for single-flight keys, limits and rates. They go to those who wait in order of priority, then of age."""

from collections.abc import Sequence

from surefoot.engine import fencing
from surefoot.engine.transaction import Transaction
from surefoot.model.rows import Permit, RunRow, StepRow
from surefoot.model.states import Stage, StepState
from surefoot.model.work import Claim, Guard
from surefoot.store.base import Tx
from surefoot.store.queries import permits, runs


def take_permits(
    txn: Transaction, claim: Claim, guards: Sequence[Guard], ticket: str | None, reach: permits.Reach
) -> Guard | list[Permit]:
    """Take a permit for every guard. If one has none free, take nothing and return that guard.

    Call this in a transaction of its own. It may wait for a rival, and in a batch that could deadlock.
    """
    step, tx = fencing.locked(txn, claim), txn.sql
    was_offered = step.has_permit and bool(permits.give_up(tx, [step.id]))
    taken: list[Permit] = []
    for guard in sorted(guards):
        # A rate's permit expires by time, whatever becomes of the step.
        holder, ends = (step.id, None) if guard.per is None else (None, txn.now + guard.per)
        wanted = Permit(guard.key, 0, holder, ticket if guard.is_single_flight else None, ends)
        ahead = 0 if was_offered else _ahead_of(tx, step, guard, reach)
        if not (got := _take(tx, [wanted], guard.permits - ahead)):
            for permit in taken:
                permits.remove(tx, permit)
            return guard
        taken += got
    step.has_permit, step.stage = True, claim.spec.stage or Stage.LEASE_ACQUIRED
    txn.move(txn.run(step.run_id), step, StepState.RUNNING, "step.admitted")
    txn.effects.wants_sweep = any(guard.per for guard in guards)  # to learn when the permit is free again
    return taken


def leave_permits(txn: Transaction, claim: Claim) -> None:
    """Keep an ending attempt's permits taken in its worker's name, because its code is still running."""
    step = fencing.locked(txn, claim)
    permits.leave(txn.sql, step.id, step.token, step.owner)


def free_left(txn: Transaction, claim: Claim) -> None:
    """Free the permits that an attempt left. This is not fenced, since the step has moved on or is gone."""
    txn.effects.freed_permits += permits.free_left(txn.sql, claim.step_id, claim.token)


def left_under(tx: Tx, top: RunRow) -> list[Permit]:
    """Return the permits that ended attempts have left, in this run and in its children."""
    left = permits.left(tx)
    return [permit for permit in left if any(run.id == top.id for run in runs.lineage(tx, permit.left_in_run))]


def _ahead_of(tx: Tx, step: StepRow, guard: Guard, reach: permits.Reach) -> int:
    line = permits.line(tx, guard.key, reach, guard.permits)
    return sum((-waiter.priority, waiter.id) < (-step.priority, step.id) for waiter in line)


def _take(tx: Tx, wanted: Sequence[Permit], most: int) -> list[Permit]:
    """Take permits until `most` are held. They are numbered below `most`, so racing takers cannot exceed it."""
    held = permits.of_key(tx, wanted[0].key)
    if any(permit.expires_at is not None and permit.expires_at <= tx.now for permit in held):
        permits.remove_expired(tx)
        held = permits.of_key(tx, wanted[0].key)
    numbers = {permit.number for permit in held}
    free = (number for number in range(most) if number not in numbers)
    got: list[Permit] = []
    for permit in wanted[: max(0, most - len(held))]:
        numbered = (permit._replace(number=number) for number in free)
        if (won := next((each for each in numbered if permits.take(tx, each)), None)) is None:
            break
        got.append(won)
    return got


def offer(txn: Transaction, key: str, waiters: Sequence[StepRow], seconds: float) -> None:
    """Wake the first waiters, and reserve a permit for each. Otherwise newcomers would always get there first."""
    if waiters:
        wanted = [Permit(key, 0, step.id, None, txn.now + seconds) for step in waiters]
        for step, _ in zip(waiters, _take(txn.sql, wanted, waiters[0].wait_permits or 1), strict=False):
            txn.wake(step)
            step.has_permit = True
