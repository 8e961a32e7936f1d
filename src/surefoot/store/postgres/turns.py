"""Gives applications' transactions the results that they would have one at a time, as on SQLite.

They are SERIALIZABLE, and run together. One that loses a race is repeated alone, so that it cannot lose to another
again. If it still loses, to a program that is not Surefoot, it also locks the tables that it lost on.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Generic

from surefoot.model.sql_tokens import scan_sql
from surefoot.store.base import Contended, Store, T, Tx, log
from surefoot.store.postgres.timeouts import Timeouts, idle_for, lock_for
from surefoot.store.postgres.tx import LockBusy, LostRace, PostgresTx
from surefoot.store.user_transaction import TransactionTooLong, must_not_lose

# Turns are locks on a table that nothing writes to. An advisory lock will not do: the SELECT that waits for one has
# already taken the transaction's snapshot, and so would not see what the one before it wrote.
_TOGETHER, _ALONE = (f"LOCK TABLE sf_deployment IN {mode} MODE" for mode in ("ROW SHARE", "EXCLUSIVE"))
# This share of the lease outlasts any `transact`, so a transaction that waits to be alone keeps its place.
_TURN_WAIT = 0.6
_LOSSES_BEFORE_LOCKING_TABLES = 3
# Once a lock has proved to be held for long, waits are short, since each ties up one of our few connections.
_LATER_LOCK_WAIT_SECONDS = 0.1
_TABLES_NAMED = """
SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname::text {among} AND (pg_table_is_visible(c.oid) OR nspname::text {among}) AND relkind IN ('r', 'p')
AND relpersistence <> 't' AND NOT starts_with(relname, 'sf_') AND has_table_privilege(c.oid, 'UPDATE, DELETE')
"""


def _names_in(sql: str) -> Iterator[str]:
    for kind, text, _, _ in scan_sql(sql, "postgresql"):
        if kind == "word":
            yield text.lower()
        elif text.startswith('"'):
            yield text[1:-1]


class Turn(Generic[T]):
    """One user transaction, through all its tries."""

    def __init__(self, store: Store, line: threading.Lock, timeouts: Timeouts, work: Callable[[Tx], T]) -> None:
        self._store, self._line, self._timeouts, self._work = store, line, timeouts, work
        self._losses = int(must_not_lose.get())
        self._has_met_a_lock = False
        self._lost_on: set[str] = set()
        self._waits_for_locks = True

    def take(self, write: Callable[[Callable[[Tx], T]], T]) -> T:
        """Try the transaction once. If it fails, arrange for the next try to fare better."""
        tables = self._tables_to_lock()
        try:
            with self._in_line() if self._losses else contextlib.nullcontext():
                return write(lambda tx: self._run(tx, tables))
        except LostRace as race:
            self._losses += 1
            self._lost_on.update(_names_in(race.sql))
            raise
        except LockBusy:
            # The lock may be held for long, and the others need not stand behind us meanwhile.
            self._losses, self._waits_for_locks = int(must_not_lose.get()), True
            if not self._has_met_a_lock:
                log.warning("store.lock_wait: a transaction is waiting for a lock that another session holds")
            self._has_met_a_lock = True
            raise

    def _tables_to_lock(self) -> list[str]:
        if self._losses < _LOSSES_BEFORE_LOCKING_TABLES or not (names := list(self._lost_on)):
            return []
        return [name for (name,) in self._store.read(lambda tx: tx.all(_TABLES_NAMED, names, names))]

    @contextlib.contextmanager
    def _in_line(self) -> Iterator[None]:
        """Queue this process's transactions in memory, so that they hold no connections while they wait."""
        if not self._line.acquire(timeout=self._timeouts.idle):
            raise Contended("others are ahead in line")
        try:
            yield
        finally:
            self._line.release()

    def _run(self, tx: Tx, tables: list[str]) -> T:
        assert isinstance(tx, PostgresTx)
        self._enter(tx, tables)
        # Until it is alone, the duplicate may be a row that another has added since this one looked.
        tx.duplicates_are_races = not self._losses
        try:
            return self._work(tx)
        except TransactionTooLong:
            if not (self._waits_for_locks and tx.may_have_waited):
                raise
            # The server does not say how long a statement waited, so only a try that never waits can be timed.
            self._waits_for_locks = False
            raise Contended("it may have spent its time waiting for locks") from None

    def _enter(self, tx: PostgresTx, tables: list[str]) -> None:
        idle, wait = self._timeouts.idle, _TURN_WAIT * self._timeouts.lease
        try:
            # A worker that froze while it waited has only the rest of a lease in which to hold its turn.
            tx.configure([lock_for(wait), idle_for(idle - wait)], _ALONE if self._losses else _TOGETHER)
        except LockBusy:
            raise Contended("it is another's turn") from None
        longest = _LATER_LOCK_WAIT_SECONDS if self._has_met_a_lock else self._timeouts.lock
        tx.lock_wait = longest if self._waits_for_locks else 0
        locks = [f"LOCK TABLE {name} IN EXCLUSIVE MODE" for name in tables]
        tx.configure([lock_for(tx.lock_wait), idle_for(idle)], *locks)
