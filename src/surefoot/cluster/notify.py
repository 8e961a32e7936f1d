"""Wake-ups through PostgreSQL's LISTEN and NOTIFY."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable

import psycopg

from surefoot.store.postgres.link import Link
from surefoot.store.postgres.servers import WRITABLE
from surefoot.store.postgres.store import PostgresStore

# Commits in this span share one notification.
_COALESCE_SECONDS = 0.002
_RECONNECT_SECONDS = 0.5


class Notifications:
    def __init__(self, store: PostgresStore) -> None:
        self._store = store
        self._me = secrets.token_hex(6)
        self._due = threading.Event()
        self._closed = threading.Event()
        self._sender = threading.Thread(target=self._send, name="surefoot-notify", daemon=True)
        self._sender.start()

    def listen(self, wake: Callable[[], None]) -> None:
        threading.Thread(target=self._listen, args=[wake], name="surefoot-wakeups", daemon=True).start()

    def announce(self) -> None:
        self._due.set()

    def close(self) -> None:
        self._closed.set()
        self._due.set()
        self._sender.join(1)

    def _send(self) -> None:
        # NOTIFY is sent after the commit, because inside a transaction it takes a cluster-wide lock.
        self._due.wait()
        while True:
            with contextlib.suppress(psycopg.Error), self._store.connect() as link:
                link.add_notify_handler(lambda _: None)
                link.identify()
                while self._due.wait():
                    last = self._closed.is_set()
                    self._due.clear()
                    self._notify(link)
                    if last or self._closed.wait(_COALESCE_SECONDS):
                        self._notify(link)
                        return
            self._due.set()  # The last notification may have been lost.
            if self._closed.wait(_RECONNECT_SECONDS):
                return

    def _notify(self, link: Link) -> None:
        self._require_primary(link, then=f"NOTIFY surefoot, '{self._me}'")

    def _listen(self, wake: Callable[[], None]) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(psycopg.Error), self._store.connect() as link:
                link.identify()
                self._subscribe(link)
                wake()  # Something may have been committed while nobody was listening.
                while not self._closed.is_set():
                    for notice in link.notifies(timeout=0.5):
                        if notice.payload != self._me:
                            wake()
                    # A connection that only listens would never notice that its server hangs or has stepped down.
                    if time.monotonic() - link.answered_at > self._store.servers.patience:
                        self._require_primary(link)
                        # LISTEN is repeated so that pg_stat_activity still shows what the connection is for.
                        if link.server_pid:
                            self._subscribe(link)
            time.sleep(_RECONNECT_SECONDS)

    def _subscribe(self, link: Link) -> None:
        with link.awaited():
            link.execute("LISTEN surefoot")

    def _require_primary(self, link: Link, then: str = "") -> None:
        with link.awaited():
            (writable,) = next(link.execute(f"SELECT {WRITABLE}; {then}"))
        if not writable:
            self._store.servers.found_read_only(link.address)
            raise psycopg.OperationalError("The server is read-only.")


def notifications_arrive(store: PostgresStore) -> bool:
    """Whether a notification reaches a listener. Behind a pooler in transaction mode, it does not."""
    channel = f"surefoot_check_{secrets.token_hex(6)}"
    with store.connect() as listener, store.connect() as sender:
        listener.execute(f"LISTEN {channel}")
        sender.execute(f"NOTIFY {channel}")
        heard = bool(list(listener.notifies(timeout=1, stop_after=1)))
        listener.execute(f"UNLISTEN {channel}")
    return heard
