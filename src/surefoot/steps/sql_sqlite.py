"""A connection to a user's SQLite file that lives in a process of its own, where its memory is bounded.

It has as much of `sqlite3`'s interface as SQLAlchemy needs to inspect tables.
"""

import contextlib
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from surefoot.steps import sql_sqlite_process
from surefoot.steps.sql_sqlite_process import receive, send


class SqliteConnection:
    def __init__(self, uri: str, wait: float, max_row_bytes: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        theirs.setblocking(True)
        self._stream = self._socket.makefile("rwb")
        with theirs:
            # In a session of its own, so that Ctrl-C leaves the step its time to finish.
            command = [sys.executable, "-I", "-S", sql_sqlite_process.__file__]
            end = theirs.fileno()
            self._process = subprocess.Popen(command, stdin=end, stdout=end, start_new_session=True)
        try:
            self.ask("open", uri, wait, max_row_bytes)
        except BaseException:
            self.close()
            raise

    def ask(self, *request: object) -> Any:
        try:
            send(self._stream, request)
            code, answer = receive(self._stream)
        except (EOFError, OSError):
            code, answer = sqlite3.SQLITE_INTERRUPT, "the process that held the connection has ended"
        if isinstance(code, int):
            error = sqlite3.OperationalError(answer)
            error.sqlite_errorcode = code
            raise error
        return answer

    def cursor(self) -> "Cursor":
        return Cursor(self)

    def commit(self) -> None:
        self.ask("end", "COMMIT")

    def rollback(self) -> None:
        self.ask("end", "ROLLBACK")

    def create_function(self, *_: object, **__: object) -> None:
        """SQLAlchemy adds REGEXP and floor(). The other process has its own."""

    def interrupt(self) -> None:
        """For good, and from any thread. The transaction is rolled back."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.interrupt()
        self._process.wait()
        with self._socket, contextlib.suppress(OSError):
            self._stream.close()


class Cursor:
    """A connection has one result at a time, so a statement ends the one before it."""

    rowcount = -1

    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection
        self.description: Sequence[Sequence[Any]] | None = None

    def execute(self, sql: str, values: Sequence[Any] = ()) -> "Cursor":
        self.description = self._connection.ask("execute", sql, [_plain(value) for value in values])
        return self

    def rows(self, most: int = sys.maxsize) -> Iterator[Sequence[Any] | None]:
        """None stands for a row that is over `max_row_bytes`."""
        while most and self.description and (batch := self._connection.ask("fetch", most)):
            most -= len(batch)
            yield from batch

    def fetchone(self) -> Sequence[Any] | None:
        return next(self.rows(1), None)

    def fetchall(self) -> list[Any]:
        return list(self.rows())

    def close(self) -> None:
        pass


def _plain(value: Any) -> Any:
    """Only the built-in types themselves can be sent, not an enum or the like that is built on one."""
    for kind, convert in ((str, str.__str__), (int, int.__index__), (float, float.__float__)):
        if isinstance(value, kind):
            return convert(value)  # type: ignore[arg-type]
    if value is None or isinstance(value, bytes | bytearray | memoryview):
        return value
    raise sqlite3.ProgrammingError(f"a {type(value).__name__} cannot be a parameter. Give it as text or a number.")
