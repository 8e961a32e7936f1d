"""Hints that another process changed something. Losing one costs time, never work: sweeps look anyway."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

from surefoot.store.base import Store
from surefoot.store.sqlite.store import SqliteStore

# Short enough not to be felt, long enough that an idle worker stays under 2% of a core.
_POLL_SECONDS = 0.015


class WakeUps(Protocol):
    def listen(self, wake: Callable[[], None]) -> None: ...

    def announce(self) -> None:
        """Tell other processes of a commit that they may want to act on. This never blocks."""

    def close(self) -> None: ...


class DataVersionPoll:
    """SQLite counts other connections' commits, so there is nothing to announce."""

    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._closed = False

    def listen(self, wake: Callable[[], None]) -> None:
        threading.Thread(target=self._poll, args=[wake], name="surefoot-wakeups", daemon=True).start()

    def _poll(self, wake: Callable[[], None]) -> None:
        seen = None
        while not self._closed:
            if (version := self._store.foreign_commits()) != seen:
                seen = version
                wake()
            time.sleep(_POLL_SECONDS)

    def announce(self) -> None:
        pass

    def close(self) -> None:
        self._closed = True


def open_wakeups(store: Store) -> WakeUps:
    if isinstance(store, SqliteStore):
        return DataVersionPoll(store)
    from surefoot.cluster.notify import Notifications
    from surefoot.store.postgres.store import PostgresStore

    assert isinstance(store, PostgresStore)
    return Notifications(store)
