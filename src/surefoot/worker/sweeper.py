"""A worker's periodic sweep, which runs the rescuer, the deadlock check, the scheduler and the pruner."""

import dataclasses
import math
from collections.abc import Callable
from typing import TypeVar

from surefoot.engine import scheduler
from surefoot.engine.core import Core
from surefoot.engine.diagnosis import deadlock
from surefoot.engine.effects import Effects
from surefoot.engine.runs import pruner
from surefoot.engine.tasks import rescuer
from surefoot.engine.tasks.claim import Claimant
from surefoot.engine.transaction import Transaction
from surefoot.model.work import Catalog
from surefoot.store.base import Tx
from surefoot.store.presence import Presence
from surefoot.worker.heartbeat import Heartbeat

T = TypeVar("T")

_DEADLOCK_SWEEPS = 3
# This pause between two batches of pruning leaves the database free for runs.
_BETWEEN_PRUNINGS_SECONDS = 0.05


class Sweeper:
    def __init__(
        self,
        core: Core,
        me: Claimant,
        catalog: Catalog,
        presence: Presence,
        heartbeat: Heartbeat,
        committed: Callable[[Effects], None],
        retention_days: float | None,
    ) -> None:
        self._core, self._me, self._catalog, self._presence = core, me, catalog, presence
        self._heartbeat, self._committed = heartbeat, committed
        self._keep_seconds = retention_days and retention_days * 86_400
        self._suspected: dict[str, int] = {}

    def sweep(self, gate_is_up: Callable[[], bool]) -> float:
        """Sweep once, and return the seconds until the next sweep is needed."""
        findings, blocked, agenda, expired = self._core.store.read(self._look)
        pauses = [self._rescue(findings, gate_is_up), self._end_deadlock(blocked), agenda.next_in]
        if agenda.has_work:
            self._apply(lambda txn: scheduler.carry_out(txn, self._agenda(txn.sql), self._catalog.family_at))
            pauses.append(0.0)
        if expired:
            self._apply(lambda txn: pruner.prune_batch(txn, self._keep_seconds))
            pauses.append(_BETWEEN_PRUNINGS_SECONDS)
        return max(0.0, min(pauses))

    def _look(self, tx: Tx) -> tuple[rescuer.Findings, list[str], scheduler.Agenda, bool]:
        me = self._me
        # A process that works on only one run leaves pruning to the workers.
        is_worker = me.only_root is None and self._heartbeat.slots > 0
        expired = is_worker and pruner.has_expired(tx, self._keep_seconds)
        findings = rescuer.look(tx, me, self._presence.is_dead, self._presence.is_here)
        return findings, deadlock.suspects(tx), self._agenda(tx), expired

    def _agenda(self, tx: Tx) -> scheduler.Agenda:
        me, is_steady = self._me, self._heartbeat.is_steady()
        return scheduler.agenda_of(tx, me.id, me.declared, self._presence.is_dead, trusts_silence=is_steady)

    def _rescue(self, findings: rescuer.Findings, gate_is_up: Callable[[], bool]) -> float:
        if findings.at_gate and not gate_is_up():
            findings = dataclasses.replace(findings, at_gate=[])
        if not findings.need_a_write:
            return findings.next_timer_in

        def command(txn: Transaction) -> bool:
            # This is checked inside the transaction, since the wait for the write lock may have been the stall.
            is_steady = self._heartbeat.is_steady()
            trusted = findings if is_steady else dataclasses.replace(findings, silent=[], left_by_silent=[])
            return rescuer.sweep(txn, trusted, self._me.lease_seconds)

        more = self._apply(command)
        for worker_id in findings.gone:
            self._presence.forget(worker_id)
        return 0.0 if more else findings.next_timer_in

    def _end_deadlock(self, blocked: list[str]) -> float:
        self._suspected = {id: self._suspected.get(id, 0) + 1 for id in blocked}
        # Runs are ended one at a time, since ending one may free the others.
        if (id := next((id for id, seen in self._suspected.items() if seen >= _DEADLOCK_SWEEPS), None)) is None:
            return math.inf
        self._apply(lambda txn: deadlock.end_if_blocked(txn, id))
        return 0.0

    def _apply(self, command: Callable[[Transaction], T]) -> T:
        result, effects = self._core.apply(command)
        self._committed(effects)
        return result
