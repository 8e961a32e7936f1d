"""What the dialects share: the transaction's interface, and repeating one that fails with a transient error."""

import contextvars
import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import ne
from pathlib import Path
from typing import Any, Protocol, TypeVar

from surefoot.model.database import Rows
from surefoot.model.errors import StoreError

T = TypeVar("T")
log = logging.getLogger("surefoot")

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.0
# In an outage every thread fails in the same way, so warnings are spaced out.
_WARN_EVERY_SECONDS = 5.0


# When to give up on a database that is away. Workers never do; an HTTP request must.
give_up_at: contextvars.ContextVar[float] = contextvars.ContextVar("surefoot_give_up_at", default=math.inf)


class TransientError(Exception):
    """The transaction failed for a reason that will pass. An `expected` one is not worth a warning."""

    def __init__(self, reason: str, *, expected: bool = False) -> None:
        super().__init__(" ".join(reason.split()))
        self.expected = expected


class Contended(TransientError):
    """Another transaction was in the way. The database is well, so it is repeated at once, for as long as it takes."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, expected=True)


class Outdated(Contended):
    """A revision that the transaction had assumed is no longer the stored one."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table's name and columns. Updates use the first column as the key."""

    name: str
    columns: tuple[str, ...]

    @property
    def listed(self) -> str:
        return ", ".join(self.columns)

    def write_changes(self, tx: "Tx", changes: Iterable[tuple[Sequence[Any], Sequence[Any]]], always: int = 0) -> None:
        """Write changed rows. Each change is the stored row, which is empty for a new one, and the row as it is now.

        Only the columns that differ are written, and the last `always` ones. SQLite would rewrite the indexes on any
        other column that an update named.
        """
        new, alike, split = [], defaultdict(list), len(self.columns) - always
        usual = self.columns[split:]
        for before, now in changes:
            if not before:
                new.append(now)
            elif before[:split] != now[:split]:
                changed = [*map(ne, before[:split], now), *[True] * always]
                alike[tuple(compress(self.columns, changed))].append((*compress(now, changed), now[0]))
            elif always:
                alike[usual].append((*now[split:], now[0]))
        for columns, rows in alike.items():
            tx.update(self, columns, rows)
        if new:
            tx.insert(self, new)


class Tx(Protocol):
    """One transaction. Engine SQL takes `?` parameters, and `{among}` for "is one of this list"."""

    dialect: str

    @property
    def now(self) -> float: ...

    def all(self, sql: str, *params: object) -> list[Any]: ...

    def often(self, sql: str, *params: object) -> list[Any]:
        """Like `all`, for a frequent look-up by index, whose plan can be kept."""

    def run(self, sql: str, *params: object) -> int: ...

    def later(self, sql: str, *params: object) -> None:
        """Make a frequent write whose result is not needed. It may be sent with the next statement or commit."""

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Insert rows, perhaps deferred as in `later`. The transaction fails unless all are written."""

    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        """Like `insert`. Each row has the values of `columns`, and then its key."""

    def assume(self, table: Table, key: str, revision: int) -> bool:
        """Whether to go on as if this row were locked and at this revision, which on a server saves a round trip.

        The row is locked and checked before anything else is read or written. If it has changed, Outdated is raised.
        """

    def prove_by(self, is_stored: Callable[["Tx"], bool]) -> None:
        """Offer a way to learn whether this transaction committed, should the reply be lost. It saves a write."""

    def has_table(self, name: str) -> bool: ...

    def lock_schema(self) -> None: ...

    def execute_named(self, sql: str, params: Mapping[str, Any]) -> Rows: ...

    def execute_named_many(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows: ...

    def interrupt(self) -> None:
        """Stop the running statement, from another thread."""


def expect_rows(table: Table, written: int, wanted: int) -> None:
    if written != wanted:
        raise StoreError(f"Wrote {written} of {wanted} rows to {table.name}, so the transaction was rolled back.")


class Store(ABC):
    """A database. The `work` of `read` and `write` may be repeated, so it must act only on its transaction."""

    address: str  # safe to show
    presence_folder: Path

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._quiet_until = 0.0
        self.skew = 0.0  # added to the clock, by tests that skip ahead
        # Crash tests set this, to die or fail at "before_commit" and "after_commit".
        self.at_fault_point: Callable[[str], None] = lambda name: None

    def read(self, work: Callable[[Tx], T], *, for_user: bool = False) -> T:
        """Run `work` on a snapshot. `for_user` says that it runs an application's code, and so may be slow."""
        return self._repeat(lambda: self._read(work, for_user))

    def write(self, work: Callable[[Tx], T], *, for_user: bool = False) -> T:
        return self._repeat(lambda: self._write(work, for_user))

    def stuck_writer(self) -> str | None:
        """Return the id of a process that is holding up all writes, which can happen only on SQLite."""
        return None

    def is_ready(self) -> bool:
        """Whether this process can write just now, as far as can be told without writing."""
        return True

    def close(self) -> None:
        self._closing.set()
        self._close()

    def _repeat(self, transaction: Callable[[], T]) -> T:
        pause = _FIRST_PAUSE_SECONDS
        while not self._closing.is_set():
            try:
                return transaction()
            except Contended:
                pause = _FIRST_PAUSE_SECONDS
            except TransientError as error:
                if time.monotonic() > give_up_at.get():
                    raise StoreError(f"The database cannot be reached just now: {error}") from None
                if not error.expected and time.monotonic() >= self._quiet_until:
                    self._quiet_until = time.monotonic() + _WARN_EVERY_SECONDS
                    log.warning("store.repeating: %s failed, and will be tried again: %s", self.address, error)
            self._closing.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        raise StoreError(f"The connection to {self.address} is closed.")

    @abstractmethod
    def _read(self, work: Callable[[Tx], T], for_user: bool) -> T: ...

    @abstractmethod
    def _write(self, work: Callable[[Tx], T], for_user: bool) -> T: ...

    @abstractmethod
    def _close(self) -> None: ...
