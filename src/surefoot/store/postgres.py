"""The PostgreSQL dialect: its connections, and commits whose reply may be lost."""

import contextlib
import logging
import math
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from surefoot.model.errors import InputError, StoreError
from surefoot.model.urls import ServiceUrl
from surefoot.store.base import Passing, Store, T, Tx
from surefoot.store.postgres_link import Link
from surefoot.store.postgres_search_path import pinned_search_path
from surefoot.store.postgres_tx import PostgresTx

# We say why a connection failed; the pool would say it again for each try.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

# Two pools, so that steps holding every connection cannot keep a heartbeat waiting.
ENGINE_CONNECTIONS, LENT_CONNECTIONS = 4, 6
# Unless the URL says otherwise: notice a silent network within seconds, not hours.
_CONNECTION_DEFAULTS = {
    "application_name": "surefoot",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# Planning the largest run takes about this long between two statements.
_LEAST_IDLE_SECONDS = 3
_CLOCK_KEPT_SECONDS = 1.0
_RECEIPT_DAYS = 7
# A retired writer's receipt is not positive. Signing in its name then breaks NOT NULL, and so cannot commit.
_SIGN = (
    "INSERT INTO sf_receipts VALUES (?, ?, now()) ON CONFLICT (writer)"
    " DO UPDATE SET receipt = CASE WHEN sf_receipts.receipt > 0 THEN excluded.receipt END, at = excluded.at"
)
_RETIRE = (
    "INSERT INTO sf_receipts VALUES (?, 0, now()) ON CONFLICT (writer)"
    " DO UPDATE SET receipt = -abs(sf_receipts.receipt), at = excluded.at RETURNING -receipt"
)


class PostgresStore(Store):
    def __init__(self, url: ServiceUrl, lease_seconds: float) -> None:
        super().__init__()
        self.url, self.address = url, str(url)
        self.presence_folder = Path(tempfile.gettempdir(), f"surefoot-workers-{os.getuid()}")
        # Without it, a worker frozen inside a transaction would block its own takeover for ever.
        idle = min(int(1000 * max(lease_seconds, _LEAST_IDLE_SECONDS)), 2**31 - 1)
        self._timeouts = f"idle_in_transaction_session_timeout = {idle}", "lock_timeout = 0", "statement_timeout = 0"
        self._clock_offset, self._clock_read_at = 0.0, -math.inf
        self._probing = threading.Lock()
        self._writers: list[str] = []
        try:
            given = conninfo_to_dict(url.whole)
        except (psycopg.Error, UnicodeError):
            # libpq's own message quotes the part that it could not read, which may be the password.
            raise InputError(
                "The database's URL is not valid. Check the names of its options, and write % in a password as %25."
            ) from None
        try:
            self._options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **given, "client_encoding": "utf8"}
            with self.connect() as probe:
                encoding = probe.info.parameter_status("server_encoding")
                self._search_path = pinned_search_path(probe, self.address)
        except psycopg.Error as error:
            raise StoreError(f"Cannot connect to {url}: {url.explain(error)}") from None
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{url} is in {encoding}, which cannot hold all text. Create the database as UTF8.")
        self._pools = {lent: self._pool(lent) for lent in (False, True)}

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        """A connection outside the pools."""
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)

    def _pool(self, lent: bool) -> ConnectionPool[Link]:
        return ConnectionPool(
            kwargs={"autocommit": True, "prepare_threshold": None, **self._options},
            connection_class=Link,
            configure=lambda link: link.set_up(self._search_path, self._timeouts, for_engine=not lent),
            min_size=0,
            max_size=LENT_CONNECTIONS if lent else ENGINE_CONNECTIONS,
            max_idle=60,
            # Short, because the pool's own back-off would sleep on long after the server had come back.
            reconnect_timeout=1,
            num_workers=1,
            open=True,
        )

    @contextlib.contextmanager
    def _transaction(self, *, writes: bool, lent: bool) -> Iterator[PostgresTx]:
        pool = self._pools[lent]
        try:
            connection = pool.getconn(timeout=2)
        except psycopg.OperationalError:
            raise self._why_no_connection() from None
        tx = None
        try:
            yield (tx := PostgresTx(connection, self._server_clock(connection) + self.skew, writes=writes))
        finally:
            with contextlib.suppress(psycopg.Error):
                if connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    connection.send(b"ROLLBACK")
            broken = connection.broken or (tx is not None and tx.on_standby)
            pool.putconn(connection)
            if broken and not pool.closed:
                pool.drain()  # after a restart the idle ones are dead too

    def _server_clock(self, link: Link) -> float:
        """How far it is from our monotonic one. Asking in every transaction would cost a round trip."""
        if time.monotonic() - self._clock_read_at > _CLOCK_KEPT_SECONDS:
            try:
                ((moment,),) = link.rows(link.send(b"SELECT extract(epoch FROM clock_timestamp())::float8"))
            except psycopg.Error as error:
                raise Passing(str(error)) from None
            self._clock_offset = moment - time.monotonic()
            self._clock_read_at = time.monotonic()
        return self._clock_offset

    def _why_no_connection(self) -> Passing:
        # One at a time, or a full server would get a connection from every thread that waits.
        if self._probing.acquire(blocking=False):
            try:
                self.connect().close()
            except psycopg.Error as error:
                return Passing(self.url.explain(error))
            finally:
                self._probing.release()
        return Passing("every connection is in use", expected=True)

    def _read(self, work: Callable[[Tx], T], lent: bool) -> T:
        with self._transaction(writes=False, lent=lent) as tx:
            return work(tx)

    def _write(self, work: Callable[[Tx], T], lent: bool) -> T:
        receipt = secrets.randbits(62) + 1
        committing = in_doubt = False
        writer, is_new = self._free_writer()
        try:
            with self._transaction(writes=True, lent=lent) as tx:
                result = work(tx)
                if is_new:
                    old = f"SELECT writer FROM sf_receipts WHERE at < now() - interval '{_RECEIPT_DAYS} days'"
                    tx.run(f"DELETE FROM sf_receipts WHERE writer IN ({old} FOR UPDATE SKIP LOCKED)")
                tx.later(_SIGN, writer, receipt)
                self.at_fault_point("before_commit")
                committing = True
                tx.commit()
        except Passing as error:
            # Repeating a commit that did happen would double its work, and orphan the steps that it claimed.
            in_doubt = committing and not error.expected
            if not (in_doubt and self._last_receipt(writer, error) == receipt):
                raise
        finally:
            if not in_doubt:
                self._writers.append(writer)
        self.at_fault_point("after_commit")
        return result

    def _free_writer(self) -> tuple[str, bool]:
        """A name that no other transaction is using, so that its one row in sf_receipts is ours; and if it is new."""
        try:
            return self._writers.pop(), False
        except IndexError:
            return secrets.token_hex(12), True

    def _last_receipt(self, writer: str, failure: Passing) -> int:
        try:
            return self._repeat(lambda: self._retire(writer))
        except StoreError as error:
            # The first failure may be the only one that names the cause, as when a full disk stops the server.
            raise StoreError(f"A commit failed, and whether it was stored is not known: {failure}. {error}") from None

    def _retire(self, writer: str) -> int:
        """Its last receipt, for good: a commit that has signed is waited for, and one still on its way will fail."""
        with self._transaction(writes=True, lent=False) as tx:
            if not tx.has_table("sf_receipts"):
                return 0
            ((receipt,),) = tx.all(_RETIRE, writer)
            tx.commit()
            return int(receipt)

    def _close(self) -> None:
        for pool in self._pools.values():
            pool.close(timeout=1)
