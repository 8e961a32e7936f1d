"""A connection to a user's SQLite file that lives in a process of its own, where its memory is bounded.

It has as much of `sqlite3`'s interface as SQLAlchemy needs to inspect tables.
"""

import atexit
import contextlib
import os
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from surefoot.steps.sql import sqlite_process
from surefoot.steps.sql.sqlite_process import receive, send

_SPARES = 2


def _owner() -> tuple[int, Path | None]:
    """Who may reuse a spare process: not a forked child, nor another folder, since ATTACH takes relative paths."""
    try:
        return os.getpid(), Path.cwd()
    except FileNotFoundError:  # a deploy may delete the folder, and absolute paths still work
        return os.getpid(), None


class _Process:
    def __init__(self) -> None:
        self.owner = _owner()
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(None)
        theirs.setblocking(True)
        self.stream = self.socket.makefile("rwb")
        with theirs:
            # In a session of its own, so that Ctrl-C leaves the step its time to finish.
            command, end = [sys.executable, "-I", "-S", sqlite_process.__file__], theirs.fileno()
            self.child = subprocess.Popen(command, stdin=end, stdout=end, start_new_session=True)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def end(self) -> None:
        if self.owner[0] == os.getpid():
            self.hang_up()
            self.child.wait()
        with self.socket, contextlib.suppress(OSError):
            self.stream.close()


# Idle processes are kept, since starting one takes longer than most statements. They exit when we do.
_spares: list[_Process] = []


def _take_process() -> _Process:
    with contextlib.suppress(IndexError):
        while (spare := _spares.pop()).owner != _owner() or spare.child.poll() is not None:
            spare.end()
        return spare
    return _Process()


@atexit.register
def _end_spares() -> None:
    while _spares:
        _spares.pop().end()


class SqliteConnection:
    def __init__(self, uri: str, wait: float, max_row_bytes: int) -> None:
        self._process: _Process | None = _take_process()
        self._is_reusable = True
        try:
            self.ask("open", uri, wait, max_row_bytes)
        except BaseException:
            self.close()
            raise

    def ask(self, *request: object) -> Any:
        if self._process is None:
            raise sqlite3.ProgrammingError("The connection is closed.")
        try:
            send(self._process.stream, request)
            code, answer = receive(self._process.stream)
        except (EOFError, OSError):
            code, answer = sqlite3.SQLITE_INTERRUPT, "the process that held the connection has ended"
        if isinstance(code, int):
            self._is_reusable = False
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
        """Do nothing. SQLAlchemy calls this to add REGEXP and floor(), which the other process already has."""

    def interrupt(self) -> None:
        """End the connection, which rolls back its transaction. Any thread may call this."""
        self._is_reusable = False
        if self._process is not None:
            self._process.hang_up()

    def close(self) -> None:
        """The transaction has been rolled back by the time that this returns."""
        if self._is_reusable:
            with contextlib.suppress(sqlite3.Error):
                self.ask("close")
        process, self._process = self._process, None
        if process is not None and self._is_reusable and len(_spares) < _SPARES:
            _spares.append(process)
        elif process is not None:
            process.end()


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
        """Yield up to `most` rows. None stands for a row that is over `max_row_bytes`."""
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
    """Convert a parameter to an exact built-in type, since `marshal` cannot send a subclass such as an enum."""
    for kind, convert in ((str, str.__str__), (int, int.__index__), (float, float.__float__)):
        if isinstance(value, kind):
            return convert(value)  # type: ignore[arg-type]
    if value is None or isinstance(value, bytes | bytearray | memoryview):
        return value
    raise sqlite3.ProgrammingError(f"a {type(value).__name__} cannot be a parameter. Give it as text or a number.")
