"""A worker's heartbeat, which renews its leases."""

import time
from collections.abc import Callable

from surefoot.engine.core import Core
from surefoot.engine.tasks.claim import Claimant
from surefoot.model.rows import WorkerRow
from surefoot.store.base import Tx
from surefoot.store.queries import tasks, workers
from surefoot.worker.observers import Observer
from surefoot.worker.threads import contained

# A gap this long between heartbeats, as a share of the lease, means that we or the database stood still.
_STALL = 0.6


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
        # A step whose row was locked, as by a long `transact`, was not renewed. Try again before its lease ends.
        interval = self.interval if renewed >= len(held) else self.interval / 2
        return max(0.0, began + interval - self._last)

    def _tell(self, result: str, count: int) -> None:
        for observer in self._observers if count else ():
            contained(observer.renewed, result, count)

    def _renew(self, tx: Tx) -> int:
        me, until = self._claimant, tx.now + self._claimant.lease_seconds
        workers.beat(tx, WorkerRow(me.id, me.described(), self.slots, tx.now, until))
        return tasks.renew(tx, me.id, held, until) if (held := self._held()) else 0

    def _stalled(self) -> bool:
        return time.monotonic() - self._last > _STALL * self._claimant.lease_seconds

    def is_steady(self) -> bool:
        """Whether our heartbeats have been regular. After a stall, others' expired leases prove nothing yet."""
        return not self._stalled() and time.monotonic() >= self._trusted_from
