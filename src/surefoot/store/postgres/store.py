"""The PostgreSQL dialect: its connections, and commits whose reply may be lost."""

import contextlib
import itertools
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
from surefoot.store.base import T, TransientError, Tx
from surefoot.store.damage import Damaged, StopsAtDamage
from surefoot.store.postgres.link import Link
from surefoot.store.postgres.search_path import pinned_search_path
from surefoot.store.postgres.servers import WRITABLE, Servers
from surefoot.store.postgres.timeouts import Timeouts
from surefoot.store.postgres.turns import Turn
from surefoot.store.postgres.tx import PostgresTx

# We say why a connection failed; the pool would say it again for each try.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

# There are two pools, so that steps which hold every connection cannot keep a heartbeat waiting.
ENGINE_CONNECTIONS, USER_CONNECTIONS = 4, 6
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


class PostgresStore(StopsAtDamage):
    def __init__(self, url: ServiceUrl, lease_seconds: float) -> None:
        super().__init__()
        self.url, self.address = url, str(url)
        self.presence_folder = Path(tempfile.gettempdir(), f"surefoot-workers-{os.getuid()}")
        self._timeouts = Timeouts(lease_seconds)
        self._clock_offset, self._clock_read_at = 0.0, -math.inf
        self._probing, self._line = threading.Lock(), threading.Lock()
        self._writers: list[str] = []
        self._receipts = itertools.count(1)
        try:
            given = conninfo_to_dict(url.whole)
        except (psycopg.Error, UnicodeError):
            # libpq's own message quotes the part that it could not read, which may be the password.
            raise InputError(
                "The database's URL is not valid. Check the names of its options, and write % in a password as %25."
            ) from None
        self.servers = Servers(given, lease_seconds)
        try:
            self.search_path = self._examine()
        except BaseException:
            self.servers.close()
            raise
        self._pools = {for_user: self._pool(for_user) for for_user in (False, True)}

    def _examine(self) -> str:
        """Check that the database can be used, and return its search path."""
        try:
            with self.connect() as probe, probe.awaited():
                if (encoding := probe.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
                    raise StoreError(
                        f"{self.url} is in {encoding}, which cannot hold all text. Create the database as UTF8."
                    )
                return pinned_search_path(probe, self.address)
        except psycopg.Error as error:
            raise StoreError(f"Cannot connect to {self.url}: {self.url.explain(error)}") from None

    def connect(self) -> Link:
        """Open a connection outside the pools."""
        return self.servers.connect()

    def write(self, work: Callable[[Tx], T], *, for_user: bool = False) -> T:
        if not for_user:
            return super().write(work)
        if self.damage is not None:
            raise Damaged(self.damage)
        turn = Turn(self, self._line, self._timeouts, work)
        return self._repeat(lambda: turn.take(lambda in_turn: self._write(in_turn, for_user)))

    def is_ready(self) -> bool:
        return self.servers.are_answering() and self.read(lambda tx: bool(tx.all(f"SELECT WHERE {WRITABLE}")))

    def _pool(self, for_user: bool) -> ConnectionPool[Link]:
        servers = self.servers

        class Source(Link):
            """The pool takes a class to connect with, and not a function."""

            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                return servers.connect()

        return ConnectionPool(
            connection_class=Source,
            configure=lambda link: link.set_up(self.search_path, self._timeouts.settings(), for_engine=not for_user),
            min_size=0,
            max_size=USER_CONNECTIONS if for_user else ENGINE_CONNECTIONS,
            max_idle=60,
            # This is short, because the pool's own back-off would sleep on long after the server was back.
            reconnect_timeout=1,
            num_workers=1,
            open=True,
        )

    @contextlib.contextmanager
    def _transaction(self, *, writes: bool, for_user: bool) -> Iterator[PostgresTx]:
        pool = self._pools[for_user]
        try:
            connection = pool.getconn(timeout=2)
        except psycopg.OperationalError:
            raise self._why_no_connection() from None
        tx = None
        try:
            yield (
                tx := PostgresTx(
                    connection, self._server_clock(connection) + self.skew, writes=writes, for_user=for_user
                )
            )
        finally:
            with contextlib.suppress(psycopg.Error):
                if connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    connection.send(b"ROLLBACK")
            on_standby = tx is not None and tx.on_standby
            if on_standby:
                self.servers.found_read_only(connection.address)
            if is_lost := on_standby or connection.broken or connection.is_cut:
                connection.close()
            pool.putconn(connection)
            for each in self._pools.values() if is_lost else ():
                if not each.closed:
                    each.drain()  # After a restart or a failover, the idle connections are useless too.

    def _server_clock(self, link: Link) -> float:
        """Return the server's offset from our monotonic clock. It is cached, as asking costs a round trip."""
        if time.monotonic() - self._clock_read_at > _CLOCK_KEPT_SECONDS:
            try:
                ((moment,),) = link.rows(link.send(b"SELECT extract(epoch FROM clock_timestamp())::float8"))
            except psycopg.Error as error:
                raise TransientError(str(error)) from None
            self._clock_offset = moment - time.monotonic()
            self._clock_read_at = time.monotonic()
        return self._clock_offset

    def _why_no_connection(self) -> TransientError:
        # Only one thread probes at a time, or a full server would get a connection from every thread that waits.
        if self._probing.acquire(blocking=False):
            try:
                self.connect().close()
            except psycopg.Error as error:
                return TransientError(self.url.explain(error))
            finally:
                self._probing.release()
        return TransientError("every connection is in use", expected=True)

    def _read(self, work: Callable[[Tx], T], for_user: bool) -> T:
        with self._transaction(writes=False, for_user=for_user) as tx:
            return work(tx)

    def _write(self, work: Callable[[Tx], T], for_user: bool) -> T:
        receipt = next(self._receipts)
        committing = in_doubt = False
        writer, is_new = self._free_writer()
        try:
            with self._transaction(writes=True, for_user=for_user) as tx:
                result = work(tx)
                # Old receipts are not pruned in a user transaction, since the read would conflict with all others.
                if is_new and not for_user:
                    old = f"SELECT writer FROM sf_receipts WHERE at < now() - interval '{_RECEIPT_DAYS} days'"
                    tx.run(f"DELETE FROM sf_receipts WHERE writer IN ({old} FOR UPDATE SKIP LOCKED)")
                if tx.needs_receipt:
                    tx.later(_SIGN, writer, receipt)
                self.at_fault_point("before_commit")
                committing = True
                tx.commit()
        except TransientError as error:
            # Repeating a commit that did happen would double its work, and orphan the steps that it claimed.
            in_doubt = committing and not error.expected
            if not (in_doubt and self._was_committed(tx, writer, receipt, error)):
                raise
        finally:
            if not in_doubt:
                self._writers.append(writer)
        self.at_fault_point("after_commit")
        return result

    def _free_writer(self) -> tuple[str, bool]:
        """Take a row name in sf_receipts that no other transaction is using, and say whether it is new."""
        try:
            return self._writers.pop(), False
        except IndexError:
            return secrets.token_hex(12), True

    def _was_committed(self, tx: PostgresTx, writer: str, receipt: int, failure: TransientError) -> bool:
        def ask() -> bool:
            with self._transaction(writes=True, for_user=False) as later:
                answer = _retire(later, writer) == receipt if tx.needs_receipt else tx.was_committed(later)
                later.commit()
                return answer

        try:
            return self._repeat(ask)
        except StoreError as error:
            # The first failure may be the only one that names the cause, as when a full disk stops the server.
            raise StoreError(f"A commit failed, and whether it was stored is not known: {failure}. {error}") from None

    def _close(self) -> None:
        for pool in self._pools.values():
            pool.close(timeout=1)
        self.servers.close()


def _retire(tx: Tx, writer: str) -> int:
    """Return a writer's final receipt. A commit that has signed is waited for, and any later one will fail."""
    return int(tx.all(_RETIRE, writer)[0][0]) if tx.has_table("sf_receipts") else 0
