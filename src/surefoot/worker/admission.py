"""Getting a step past the gate and into its permits, and tidying the gate afterwards."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable

from surefoot.cluster.gates import Gate, GateDown
from surefoot.engine.core import Core
from surefoot.engine.limits import take_permits
from surefoot.engine.tasks.claim import Claimant
from surefoot.model.errors import PermanentError
from surefoot.model.limits import MAX_KEY_BYTES
from surefoot.model.rows import Permit
from surefoot.model.states import WaitKind
from surefoot.model.work import Guard, Wait
from surefoot.worker.active_task import ActiveTask
from surefoot.worker.attempt import Attempt
from surefoot.worker.threads import MaintenanceTask

log = logging.getLogger("surefoot")


class Admission:
    def __init__(self, core: Core, gate: Gate | None, lease_seconds: float, permits_freed: Callable[[], None]) -> None:
        self._core, self._gate, self._lease_seconds, self._permits_freed = core, gate, lease_seconds, permits_freed
        self._tickets: dict[tuple[str, str], ActiveTask] = {}
        self._gate_is_down = False
        self._freed: deque[Permit] = deque()
        self._renew_at = 0.0
        # The gate has its own thread, so that a Redis that hangs cannot hold up the heartbeat or the committer.
        self._maintenance = MaintenanceTask("gate", self._tend)
        if gate is not None:
            self._maintenance.start()

    def admit(self, me: Claimant, attempt: Attempt, given: list[Guard]) -> Wait | None:
        claim, guards = attempt.claim, [_checked(attempt, guard) for guard in given]
        gated = next((guard for guard in guards if guard.is_single_flight), None)
        ticket = None
        if self._gate is not None and gated is not None:
            try:
                ticket = self._gate.acquire(gated.key, me.id, self._lease_seconds)
            except GateDown as down:
                self._note_gate(down)
                return Wait(WaitKind.GATE, f"{down} The step starts when Redis is back.", gated.key)
            self._note_gate(None)
            # The permit that it was offered outranks a ticket, which may be a dead holder's.
            if ticket is None and not claim.row.has_permit:
                return _wait(gated)
        taken: Guard | list[Permit] = []
        try:
            taken, effects = self._core.apply(lambda txn: take_permits(txn, claim, guards, ticket, me.reach))
        finally:
            if ticket is not None and gated is not None:
                if isinstance(taken, list) and taken:
                    self._tickets[gated.key, ticket] = attempt.active
                else:
                    self._release(gated.key, ticket)
        if effects.wants_sweep:
            self._permits_freed()
        return _wait(taken) if isinstance(taken, Guard) else None

    def _note_gate(self, down: GateDown | None) -> None:
        if down is not None and not self._gate_is_down:
            log.warning("gate.down: %s Guarded steps wait until it is back.", down)
        elif down is None and self._gate_is_down:
            log.warning("gate.up: Redis is back, and guarded steps go on.")
        self._gate_is_down = down is not None

    def gate_is_up(self) -> bool:
        try:
            if self._gate is not None:
                self._gate.check()
        except GateDown:
            return False
        return True

    def freed(self, permits: Iterable[Permit]) -> None:
        """Release the tickets of these freed permits, so that nobody waits for a dead holder's to expire."""
        if self._gate is None:
            self._permits_freed()
        else:
            self._freed.extend(permits)
            self._maintenance.nudge()

    def close(self) -> None:
        self._maintenance.stop()
        self._release_freed()

    def _tend(self) -> float:
        if self._release_freed():
            self._permits_freed()
        if time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + self._lease_seconds / 3
            for (key, ticket), active in list(self._tickets.items()):
                if active.ended:
                    self._release(key, ticket)
                elif self._gate:
                    # A lost ticket changes nothing: the permit in the database still keeps others out.
                    with contextlib.suppress(GateDown):
                        self._gate.renew(key, ticket, self._lease_seconds)
        return max(0.0, self._renew_at - time.monotonic())

    def _release_freed(self) -> bool:
        any_freed = bool(self._freed)
        with contextlib.suppress(IndexError):
            while True:
                permit = self._freed.popleft()
                if permit.ticket:
                    self._release(permit.key, permit.ticket)
        return any_freed

    def _release(self, key: str, ticket: str) -> None:
        self._tickets.pop((key, ticket), None)
        if self._gate:
            with contextlib.suppress(GateDown):  # The ticket then expires by itself.
                self._gate.release(key, ticket)


def _checked(attempt: Attempt, guard: Guard) -> Guard:
    key = attempt.secrets.scrub(guard.key)
    if len(key.encode()) > MAX_KEY_BYTES:
        raise PermanentError(f'Step "{attempt.claim.spec.name}": a key is over {MAX_KEY_BYTES:,} bytes: {key:.60}…')
    return guard._replace(key=key)


def _wait(guard: Guard) -> Wait:
    if guard.per is not None:
        reason = f"It has reached {guard}, of {guard.permits:,} in {guard.per:g} s."
    elif guard.key.startswith("limit:"):
        reason = f"It has reached {guard}, of {guard.permits:,} at once."
    else:
        reason = f"Another step {'holds' if guard.is_single_flight else 'is computing'} {guard}."
    return Wait(WaitKind.LEASE, reason, guard.key, permits=guard.permits)
