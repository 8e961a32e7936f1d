"""The program that holds a connection to a user's SQLite file. It is run as a script, on the standard library alone.

SQLite builds a whole row before it hands any of it over, and its only limit on memory holds for a whole process.
"""

import io
import marshal
import math
import os
import queue
import re
import sqlite3
import sys
import threading
import time

MAX_VALUE_BYTES = 64 * 2**20
# Changing the largest value takes the old row, the value and the new row at once.
MAX_MEMORY_BYTES = 200 * 2**20
_BATCH_BYTES = 256 * 2**10
# How long to wait for the rollback before exiting. An interrupt does not end a wait for a lock, but in that case
# nothing has been written.
_ROLLBACK_SECONDS = 10
_COMMIT_TRY_MILLISECONDS = 20


def send(stream: io.BufferedIOBase, message: object) -> None:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    stream.write(len(data).to_bytes(8))
    stream.write(data)
    stream.flush()


def receive(stream: io.BufferedIOBase) -> tuple[object, ...]:
    """Read one message. Raise EOFError once the other side has gone."""
    message: tuple[object, ...] = marshal.loads(stream.read(int.from_bytes(stream.read(8))))
    return message


class _Database:
    """The connection. Each request from the parent process names one of these methods."""

    def __init__(self) -> None:
        self.connection: sqlite3.Connection | None = None
        self.is_abandoned = False

    def open(self, uri: str, wait: float, max_row_bytes: int) -> None:
        db = self.connection = sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)
        self._cursor, self._wait, self._max_row_bytes = db.cursor(), wait, max_row_bytes
        db.text_factory = lambda data: data.decode(errors="replace")
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        db.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}")
        db.create_function("regexp", 2, _regexp, deterministic=True)
        db.create_function("floor", 1, lambda number: number and math.floor(number), deterministic=True)

    def execute(self, sql: str, values: list[object]) -> object:
        return self._cursor.execute(sql, values).description

    def fetch(self, most: int) -> list[object]:
        """The next batch of rows, which is empty at the end. None stands for a row that is too large to send."""
        rows, total = list[object](), 0
        while len(rows) < most and total < _BATCH_BYTES and (row := self._cursor.fetchone()) is not None:
            total += (size := sum(len(value) if isinstance(value, str | bytes) else 8 for value in row) + 8)
            rows.append(row if size <= self._max_row_bytes else None)
        return rows

    def end(self, how: str) -> None:
        """Commit or roll back. A commit waits in short tries, or it could land long after its caller has given up."""
        deadline = time.monotonic() + self._wait
        self._cursor.execute(f"PRAGMA busy_timeout = {_COMMIT_TRY_MILLISECONDS}")
        try:
            while self._cursor.connection.in_transaction:
                try:
                    self._cursor.execute(how)
                except sqlite3.OperationalError as error:
                    if (
                        error.sqlite_errorcode != sqlite3.SQLITE_BUSY
                        or self.is_abandoned
                        or time.monotonic() > deadline
                    ):
                        raise
        finally:
            self._cursor.execute(f"PRAGMA busy_timeout = {min(int(self._wait * 1000), 2**31 - 1)}")

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            # An open statement would put off the closing, and with it the rollback.
            self._cursor.close()
            connection.close()


def _regexp(pattern: str, text: str | None) -> bool | None:
    return None if text is None else re.search(pattern, text) is not None


def _listen(requests: queue.SimpleQueue[tuple[object, ...]], database: _Database) -> None:
    """When the caller hangs up or dies, the statement is stopped and its locks are freed."""
    try:
        while True:
            requests.put(receive(sys.stdin.buffer))  # type: ignore[arg-type]
    except (EOFError, OSError):
        database.is_abandoned = True
        requests.put(())
    deadline = time.monotonic() + _ROLLBACK_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.02)
        if connection := database.connection:
            connection.interrupt()
    os._exit(1)


def _serve() -> None:
    database, requests = _Database(), queue.SimpleQueue[tuple[object, ...]]()
    threading.Thread(target=_listen, args=[requests, database], daemon=True).start()
    try:
        while request := requests.get():
            try:
                reply: tuple[int | None, object] = (None, getattr(database, str(request[0]))(*request[1:]))
            except MemoryError:
                reply = (sqlite3.SQLITE_NOMEM, "out of memory")
            except Exception as error:
                reply = (getattr(error, "sqlite_errorcode", 0), str(error))
            send(sys.stdout.buffer, reply)  # type: ignore[arg-type]
    finally:
        database.close()
        os._exit(0)


if __name__ == "__main__":
    _serve()
