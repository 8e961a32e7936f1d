"""A step's writes to its own tables, committed together with their checkpoint."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model.database import Database
from surefoot.model.rows import StepRow
from surefoot.store.base import Contended, Tx
from surefoot.store.queries import checkpoints, tasks
from surefoot.store.user_transaction import Repeatable, call_with_database, call_with_time_limit
from surefoot.worker.attempt import Attempt
from surefoot.worker.replay import offline_writes
from surefoot.worker.step_store import in_transaction
from surefoot.worker.threads import start_thread

T = TypeVar("T")


def transact(attempt: Attempt, key: str, fn: Callable[[Database], T], encode: Callable[[T], str]) -> str:
    """Return the checkpoint under `key`: an earlier one, or the encoded value of `fn(db)`."""
    if attempt.is_offline:
        with _counted_as_progress(attempt):
            return offline_writes.transact(attempt, key, fn, encode)
    transaction = _Transaction(attempt, key, repeatable := Repeatable(fn), encode)
    with _counted_as_progress(attempt), repeatable.writing():
        stored, lacks_event = attempt.read(transaction.earlier)
        if stored is None:
            (stored, lacks_event), _ = attempt.services.core.apply(transaction.run, for_user=True)
        if lacks_event:
            attempt.write(lambda txn: checkpointing.confirm(txn, attempt.claim, key)).result()
    return stored


def read(attempt: Attempt, fn: Callable[[Database], T]) -> T:
    if attempt.is_offline:
        return offline_writes.read(attempt, fn)
    return attempt.services.core.store.read(lambda tx: call_with_database(tx, fn), for_user=True)


@contextlib.contextmanager
def _counted_as_progress(attempt: Attempt) -> Iterator[None]:
    """Count the time as progress. Waiting for a lock is not the step's fault, and `fn` has its own limit."""
    done = threading.Event()

    def show_progress() -> None:
        while not done.wait(attempt.services.settings.running_timeout_seconds / 4):
            attempt.active.note_progress()

    attempt.active.note_progress()
    start_thread("transact-progress", show_progress)
    try:
        yield
    finally:
        done.set()


class _Transaction(Generic[T]):
    """One `transact`. On PostgreSQL it is SERIALIZABLE, so it fails if it locks a row that has since changed.

    The run's row changes with every event. So there the fence is a lock on the step's row, and the checkpoint's event
    follows in another commit. Until then its attempt number is negative, so that after a crash the next attempt writes
    the event.
    """

    def __init__(self, attempt: Attempt, key: str, fn: Repeatable[T], encode: Callable[[T], str]) -> None:
        self._attempt, self._claim, self._key, self._fn, self._encode = attempt, attempt.claim, key, fn, encode
        self._is_repeat, self._locks_step_first = False, fn.has_one_try

    def earlier(self, tx: Tx) -> tuple[str | None, bool]:
        """Return the checkpoint if there is one, and whether its event is still to be written."""
        stored = checkpointing.load(tx, self._claim, self._key)
        found = checkpoints.find(tx, self._claim.step_id, self._key) if stored else None
        return stored, found is not None and found.attempt < 0

    def run(self, txn: Transaction) -> tuple[str, bool]:
        self._attempt.active.require_live()
        is_repeat, self._is_repeat = self._is_repeat, True
        on_sqlite = txn.sql.dialect == "sqlite"
        # PostgreSQL's first try skips this read, which would make unrelated transactions conflict.
        if on_sqlite or is_repeat:
            stored, lacks_event = self.earlier(txn.sql)
            if stored is not None:
                return stored, lacks_event
        if on_sqlite:
            checkpointing.save(txn, self._claim, self._key, text := self._call(txn.sql))
            return text, False
        step, text = self._call_fenced(txn.sql)
        checkpoints.add(txn.sql, step.id, self._key, -self._claim.attempt, txn.put(step.root_id, text))
        return text, True

    def _call_fenced(self, tx: Tx) -> tuple[StepRow, str]:
        if self._locks_step_first:
            self._locks_step_first = self._fn.has_one_try
            step = self._fence(tx)
            # The lease is renewed here, since heartbeats skip a locked row.
            tasks.renew(tx, step.owner or "", [step.id], tx.now + self._claim.lease_seconds)
            return step, self._call(tx)
        # The step is locked only afterwards, so that `fn` holds up nobody who wants to stop it.
        text = self._call(tx)
        try:
            return self._fence(tx), text
        except Contended:
            # A heartbeat or a new stage has changed it, and might again. So the next try locks it first.
            self._locks_step_first = True
            raise Contended("the step changed meanwhile") from None

    def _fence(self, tx: Tx) -> StepRow:
        return fencing.require_held(tasks.lock(tx, self._claim.step_id), self._claim)

    def _call(self, tx: Tx) -> str:
        def guarded(db: Database) -> T:
            in_transaction.set(True)
            return self._fn(db)

        value = call_with_time_limit(tx, guarded, self._attempt.services.settings.lease_seconds / 2)
        self._attempt.active.require_live()
        return self._encode(value)
