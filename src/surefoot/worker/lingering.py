"""Code that goes on after its attempt has ended keeps the attempt's permits, until it has really ended too."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from surefoot.engine import limits
from surefoot.model.errors import StoreError
from surefoot.model.work import Failed, HandedBack, Outcome
from surefoot.store.base import Store, give_up_at
from surefoot.store.queries import workers
from surefoot.worker.active_task import ActiveTask
from surefoot.worker.committer import Committer
from surefoot.worker.threads import start_thread

# If the database is away for longer, the permits are freed when this worker's lease ends.
_LAST_WRITE_SECONDS = 2.0
_CHECK_SECONDS = 0.1


class Lingering:
    def __init__(self, worker_id: str, store: Store, committer: Committer) -> None:
        self._worker_id, self._store, self._committer = worker_id, store, committer
        self._executing: set[ActiveTask] = set()
        self._unfreed: set[ActiveTask] = set()
        self._guard = threading.RLock()

    def keep_permits(self, active: ActiveTask, outcome: Outcome) -> None:
        """Keep the permits of code that is still running. Call this before the outcome is committed."""
        claim = active.claim
        if not (claim.spec.is_guarded and active.is_executing):
            return
        # A step that is handed back after a wait goes on with its attempt, and so with its permits.
        if not (isinstance(outcome, Failed) or (isinstance(outcome, HandedBack) and not claim.row.begun)):
            return
        with self._guard, contextlib.suppress(StoreError):
            self._committer.write(claim, lambda txn: limits.leave_permits(txn, claim))
            self._executing.add(active)
            self._unfreed.add(active)

    def free_ended(self) -> None:
        """Free the permits of code that has ended. Call this often, since nothing announces a thread's end."""
        for active in self._executing.copy():
            if not active.is_executing:
                self._free(active)

    def _free(self, active: ActiveTask) -> None:
        claim = active.claim

        def note(written: Future[None]) -> None:
            if written.exception() is None:
                self._unfreed.discard(active)

        with self._guard:
            if active not in self._executing:
                return
            self._executing.remove(active)
            with contextlib.suppress(StoreError):  # If the engine is closed, a sweep frees them later.
                self._committer.write(claim, lambda txn: limits.free_left(txn, claim)).add_done_callback(note)

    def close(self, leave: Callable[[], None]) -> None:
        """Call `leave`, which marks the worker as dead on this host, once none of its code is running."""
        if self._unfreed:
            contextvars.copy_context().run(self._sign_off)

        def leave_once_idle() -> None:
            while any(active.is_executing for active in self._executing.copy()):
                time.sleep(_CHECK_SECONDS)
            leave()

        if any(active.is_executing for active in self._executing.copy()):
            start_thread("lingering", leave_once_idle)
        else:
            leave()

    def _sign_off(self) -> None:
        """Remove our worker's row. With no heartbeat to judge by, others check whether our process lives."""
        give_up_at.set(time.monotonic() + _LAST_WRITE_SECONDS)
        with contextlib.suppress(StoreError):
            self._store.write(lambda tx: workers.remove(tx, [self._worker_id]))
