"""A worker's heartbeat, and its share of the sweeping."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TypeVar

from surefoot.cluster.presence import Presence
from surefoot.engine import deadlock, removal, rescue, scheduling, timetable
from surefoot.engine.change import Change
from surefoot.engine.claim import Claimant
from surefoot.engine.core import Core
from surefoot.model.records import WorkerRow
from surefoot.model.work import Catalog
from surefoot.store import steps, workers
from surefoot.store.base import Tx
from surefoot.worker.observers import Observer
from surefoot.worker.threads import contained

T = TypeVar("T")

# A gap this long between heartbeats, as a share of the lease, means that we or the database stood still.
_STALL = 0.6
_DEADLOCK_SWEEPS = 3
# Leaves the database to runs in between.
_BETWEEN_PRUNINGS_SECONDS = 0.05


class Heartbeat:
    def __init__(
        self, core: Core, claimant: Claimant, slots: int, held: Callable[[], list[str]], observers: list[Observer]
    ) -> None:
        self._observers = observers
        self._core, self._claimant, self.slots, self._held = core, claimant, slots, held
        self.interval = claimant.lease_seconds / 3
        self._last = time.monotonic()
        self._trusted_from = 0.0

    def beat(self) -> float:
        began = time.monotonic()
        held = self._held()
        try:
            renewed = self._core.store.write(self._renew)
        except Exception:
            self._tell("failed", len(held))
            raise
        self._tell("late" if time.monotonic() - self._last > self._claimant.lease_seconds else "renewed", renewed)
        if self._stalled():
            self._trusted_from = time.monotonic() + 2 * self.interval
        self._last = time.monotonic()
        # A step whose row was locked, as by a long `transact`, was passed over. It must not be so until its lease ends.
        interval = self.interval if renewed >= len(held) else self.interval / 2
        return max(0.0, began + interval - self._last)

    def _tell(self, result: str, count: int) -> None:
        for observer in self._observers if count else ():
            contained(observer.renewed, result, count)

    def _renew(self, tx: Tx) -> int:
        me, until = self._claimant, tx.now + self._claimant.lease_seconds
        workers.beat(tx, WorkerRow(me.id, me.described(), self.slots, tx.now, until))
        return steps.renew(tx, me.id, held, until) if (held := self._held()) else 0

    def _stalled(self) -> bool:
        return time.monotonic() - self._last > _STALL * self._claimant.lease_seconds

    def is_steady(self) -> bool:
        """If our heartbeats could not get through, others' ended leases prove nothing until they have had a turn."""
        return not self._stalled() and time.monotonic() >= self._trusted_from


class Sweeper:
    def __init__(
        self,
        core: Core,
        me: Claimant,
        catalog: Catalog,
        presence: Presence,
        heartbeat: Heartbeat,
        committed: Callable[[Change], None],
        retention_days: float | None,
    ) -> None:
        self._core, self._me, self._catalog, self._presence = core, me, catalog, presence
        self._heartbeat, self._committed = heartbeat, committed
        self._keep_seconds = retention_days and retention_days * 86_400
        self._suspected: dict[str, int] = {}

    def sweep(self, gate_is_up: Callable[[], bool]) -> float:
        """Returns the seconds until the next one is needed."""
        findings, blocked, agenda, expired = self._core.store.read(self._look)
        pauses = [self._rescue(findings, gate_is_up), self._end_deadlock(blocked), agenda.next_in]
        if agenda.has_work:
            self._apply(lambda change: scheduling.carry_out(change, self._agenda(change.tx), self._catalog.family_at))
            pauses.append(0.0)
        if expired:
            self._apply(lambda change: removal.prune_batch(change, self._keep_seconds))
            pauses.append(_BETWEEN_PRUNINGS_SECONDS)
        return max(0.0, min(pauses))

    def _look(self, tx: Tx) -> tuple[rescue.Findings, list[str], timetable.Agenda, bool]:
        me = self._me
        # A process that works on one run only leaves the deployment's chores to workers.
        is_worker = me.only_root is None and self._heartbeat.slots > 0
        expired = is_worker and removal.has_expired(tx, self._keep_seconds)
        findings = rescue.look(
            tx, me, self._presence.is_dead, lambda id: (self._core.store.presence_folder / id).exists()
        )
        return findings, deadlock.suspects(tx), self._agenda(tx), expired

    def _agenda(self, tx: Tx) -> timetable.Agenda:
        me, is_steady = self._me, self._heartbeat.is_steady()
        return timetable.agenda(tx, me.id, me.declared, self._presence.is_dead, trusts_silence=is_steady)

    def _rescue(self, findings: rescue.Findings, gate_is_up: Callable[[], bool]) -> float:
        if findings.at_gate and not gate_is_up():
            findings = dataclasses.replace(findings, at_gate=[])
        if not findings.need_a_write:
            return findings.next_timer_in

        def verb(change: Change) -> bool:
            # Judged here, since the wait for the write lock may itself have been the stall.
            is_steady = self._heartbeat.is_steady()
            trusted = findings if is_steady else dataclasses.replace(findings, silent=[], left_by_silent=[])
            return rescue.sweep(change, trusted, self._me.lease_seconds)

        more = self._apply(verb)
        for worker_id in findings.gone:
            self._presence.forget(worker_id)
        return 0.0 if more else findings.next_timer_in

    def _end_deadlock(self, blocked: list[str]) -> float:
        self._suspected = {id: self._suspected.get(id, 0) + 1 for id in blocked}
        # One at a time: ending a run may be what frees the others.
        if (id := next((id for id, seen in self._suspected.items() if seen >= _DEADLOCK_SWEEPS), None)) is None:
            return math.inf
        self._apply(lambda change: deadlock.end_if_blocked(change, id))
        return 0.0

    def _apply(self, verb: Callable[[Change], T]) -> T:
        result, change = self._core.apply(verb)
        self._committed(change)
        return result
