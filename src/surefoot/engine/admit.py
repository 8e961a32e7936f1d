"""Seats for single-flight keys, limits and rates. They go to those who wait in order of priority, then of age."""

from collections.abc import Sequence

from surefoot.engine import progress
from surefoot.engine.change import Change
from surefoot.model.records import RunRow, Seat, StepRow
from surefoot.model.states import Stage, StepState
from surefoot.model.work import Claim, Guard
from surefoot.store import runs, seats
from surefoot.store.base import Tx


def take_seats(
    change: Change, claim: Claim, guards: Sequence[Guard], ticket: str | None, reach: seats.Reach
) -> Guard | list[Seat]:
    """All the seats, or else none and the guard that refused.

    Use a transaction of its own: it may wait for a rival's, which a batch holding other keys must not.
    """
    step, tx = progress.locked(change, claim), change.tx
    was_offered = step.seated and bool(seats.give_up(tx, [step.id]))
    taken: list[Seat] = []
    for guard in sorted(guards):
        # A rate counts the start, however the step goes on.
        holder, ends = (step.id, None) if guard.per is None else (None, change.now + guard.per)
        wanted = Seat(guard.key, 0, holder, ticket if guard.is_single_flight else None, ends)
        ahead = 0 if was_offered else _ahead_of(tx, step, guard, reach)
        if not (got := _take(tx, [wanted], guard.seats - ahead)):
            for seat in taken:
                seats.remove(tx, seat)
            return guard
        taken += got
    step.seated, step.stage = True, claim.spec.stage or Stage.LEASE_ACQUIRED
    progress.keep(change, step, claim)
    change.move(change.run(step.run_id), step, StepState.RUNNING, "step.admitted")
    change.wants_sweep = any(guard.per for guard in guards)  # to learn when the seat is free again
    return taken


def leave_seats(change: Change, claim: Claim) -> None:
    """The attempt is about to end while its code goes on. Its seats stay taken, in the name of its worker."""
    step = progress.locked(change, claim)
    seats.leave(change.tx, step.id, step.token, step.owner)


def free_left(change: Change, claim: Claim) -> None:
    """Not fenced: the step has moved on, and its run may be gone."""
    change.freed_seats += seats.free_left(change.tx, claim.step_id, claim.token)


def left_under(tx: Tx, top: RunRow) -> list[Seat]:
    """The seats that ended attempts have left, in this run and in its children."""

    def is_under(run_id: str | None) -> bool:
        found = runs.by_ids(tx, [run_id]) if run_id and run_id != top.id else []
        return run_id == top.id or any(run.root_id == top.root_id and is_under(run.parent_id) for run in found)

    return [seat for seat in seats.left(tx) if is_under(seat.left_in_run)]


def _ahead_of(tx: Tx, step: StepRow, guard: Guard, reach: seats.Reach) -> int:
    line = seats.line(tx, guard.key, reach, guard.seats)
    return sum((-waiter.priority, waiter.id) < (-step.priority, step.id) for waiter in line)


def _take(tx: Tx, wanted: Sequence[Seat], most: int) -> list[Seat]:
    """As many as leave no more than `most` held. Numbers stay below `most`, so racing takers cannot pass it."""
    held = seats.of_key(tx, wanted[0].key)
    if any(seat.expires_at is not None and seat.expires_at <= tx.now for seat in held):
        seats.remove_expired(tx)
        held = seats.of_key(tx, wanted[0].key)
    numbers = {seat.number for seat in held}
    free = (number for number in range(most) if number not in numbers)
    got: list[Seat] = []
    for seat in wanted[: max(0, most - len(held))]:
        numbered = (seat._replace(number=number) for number in free)
        if (won := next((each for each in numbered if seats.take(tx, each)), None)) is None:
            break
        got.append(won)
    return got


def offer(change: Change, key: str, waiters: Sequence[StepRow], seconds: float) -> None:
    """Keep a seat for each of the first in line while it is claimed, or newcomers would always get there first."""
    if waiters:
        wanted = [Seat(key, 0, step.id, None, change.now + seconds) for step in waiters]
        for step, _ in zip(waiters, _take(change.tx, wanted, waiters[0].wait_seats or 1), strict=False):
            change.wake(step)
            step.seated = True
