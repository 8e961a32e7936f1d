"""One connection, as the engine's own statements use it.

They go straight to libpq, several to a round trip: a cursor costs more than most of them do.
"""

import contextlib
import math
import os
import re
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer

# A plan that is kept must not be one that suited the table while it was small.
_KEPT_PLANS = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"


class Address(NamedTuple):
    """One server. What is None is left to libpq's defaults."""

    host: str | None
    hostaddr: str | None
    port: str | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return cls(*map(options.get, cls._fields))

    def __str__(self) -> str:
        return f"{self.host or self.hostaddr or 'localhost'}{f':{self.port}' if self.port else ''}"


class Link(psycopg.Connection[tuple[Any, ...]]):
    """Statements are prepared only where the session is ours alone, which behind a pooler it is not."""

    address: Address
    server_pid: int | None = None  # unknown behind a pooler
    server_started: object = None  # tells one server from another, whatever stands in front of them
    asked_at = math.inf  # while a statement waits for its answer
    answered_at = vouched_at = -math.inf
    is_cut = False
    _socket: socket.socket

    @classmethod
    def open(cls, address: Address, options: Mapping[str, Any]) -> "Link":
        link = Link.connect(autocommit=True, prepare_threshold=None, **options)
        link.address = address
        # We keep our own descriptor, since libpq may close its one at any time and the number may be reused.
        try:
            link._socket = socket.socket(fileno=os.dup(link.pgconn.socket))
        except OSError as error:
            link.pgconn.finish()
            raise psycopg.OperationalError(str(error)) from None
        weakref.finalize(link, link._socket.close)
        return link

    def cut(self) -> None:
        """Break the connection, from any thread. Whoever waits for an answer gets a lost-connection error."""
        self.is_cut = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self.is_cut = True
        self._socket.close()

    @contextlib.contextmanager
    def awaited(self) -> Iterator[None]:
        """Wrap a statement in this, so that the connection is cut if its server stops answering."""
        self.asked_at = time.monotonic()
        try:
            yield
            self.answered_at = time.monotonic()
        finally:
            self.asked_at = math.inf

    def ask(self, query: str, seconds: float) -> list[tuple[Any, ...]]:
        """Run a query that any healthy server answers at once, and cut the connection if it takes too long."""
        deadline = threading.Timer(seconds, self.cut)
        deadline.daemon = True
        deadline.start()
        try:
            return self.execute(query).fetchall()
        except psycopg.OperationalError:
            if self.is_cut:
                raise psycopg.errors.ConnectionTimeout(f"no answer in {seconds:g} s") from None
            raise
        finally:
            deadline.cancel()

    def identify(self) -> None:
        with self.awaited():
            ((pid, self.server_started),) = self.execute("SELECT pg_backend_pid(), pg_postmaster_start_time()::text")
        # A pooler makes up the process id that it gives at login.
        self.server_pid = pid if pid == self.info.backend_pid else None

    def set_up(self, search_path: str, timeouts: Sequence[str], *, for_engine: bool) -> None:
        # Behind a pooler, notifications reach whoever has the server's connection, and would pile up unread.
        # This drops those that a cursor meets, and `send` the others.
        self.add_notify_handler(lambda _: None)
        self._values = Transformer(self)
        self._escape = pq.Escaping(self.pgconn).escape_literal
        self._executes: dict[str, bytes] = {}
        self.identify()
        self._is_ours = for_engine and self.server_pid is not None
        settings = [f"search_path = {search_path}", *timeouts]
        if self._is_ours:
            self.send("; ".join([_KEPT_PLANS, *(f"SET {each}" for each in settings)]).encode())
        local = [] if self._is_ours else [f"SET LOCAL {each}" for each in settings]
        self.begin_reading = "; ".join(["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", *local[:1]]).encode()
        isolation = "READ COMMITTED" if for_engine else "SERIALIZABLE"
        self.begin_writing = "; ".join([f"BEGIN ISOLATION LEVEL {isolation}", *local]).encode()

    def bound(self, sql: str, params: Sequence[object]) -> bytes:
        """Return the statement with each `?` replaced by its parameter."""
        return _template(sql) % self._literals(params)

    def kept(self, sql: str, params: Sequence[object]) -> bytes:
        """Like `bound`, for a frequent statement whose best plan is always the same."""
        if not self._is_ours:
            return self.bound(sql, params)
        if sql not in self._executes:
            name, numbers = f"sf{len(self._executes)}", iter(range(1, len(params) + 1))
            self.send(f"PREPARE {name} AS {re.sub(r'[?]', lambda _: f'${next(numbers)}', sql)}".encode())
            self._executes[sql] = f"EXECUTE {name}({', '.join(['%b'] * len(params))})".removesuffix("()").encode()
        return self._executes[sql] % self._literals(params)

    def _literals(self, params: Sequence[object]) -> tuple[bytes, ...]:
        """Quote parameters. The commonest types are handled here, in a third of the driver's time."""
        literals = []
        for each in params:
            if each is None:
                literals.append(b"NULL")
            elif type(each) is int or (type(each) is float and math.isfinite(each)):
                literals.append(b"%a" % each if each >= 0 else b"(%a)" % each)
            elif isinstance(each, str) and "\0" not in each:
                literals.append(self._escape(each.encode()))
            else:
                literals.append(self._values.as_literal(each))
        return tuple(literals)

    def send(self, statements: bytes) -> pq.abc.PGresult:
        """Send the statements in one round trip, and return the result of the last."""
        with self.awaited():
            result = self.pgconn.exec_(statements)
            if result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK):
                if self.pgconn.status != pq.ConnStatus.OK:
                    raise psycopg.OperationalError(result.get_error_message())
                raise psycopg.errors.error_from_result(result)
        while self.pgconn.notifies():
            pass
        return result

    def rows(self, result: pq.abc.PGresult) -> list[Any]:
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)


@lru_cache(maxsize=512)
def _template(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%b").encode()
