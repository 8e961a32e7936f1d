"""The SQLite dialect: one writing connection per process, behind one lock for all processes."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from surefoot.model.database import Rows
from surefoot.model.errors import StoreError
from surefoot.store.base import T, Table, Tx, expect_rows, log
from surefoot.store.damage import Damaged, StopsAtDamage
from surefoot.store.file_lock import FileLock
from surefoot.store.sqlite import faults

# Each idle connection keeps its own page cache and three descriptors.
_IDLE_READERS = 8
_STUCK_SECONDS = 10
# These probes take a second. No healthy transaction of ours is that long, unless it is very large.
_PROBES = 20
# The notes that a writer leaves in the lock file, for other processes. A write that fails is repeated every second.
_DAMAGE_NOTE, _FAILING_NOTE, _FAILING_SECONDS = "damaged", "failing", 3
_RECHECK_SECONDS = 10


@lru_cache(maxsize=512)
def _native(sql: str) -> str:
    # SQLite has one writer at a time, so row locks have nothing to add.
    return sql.format(among="IN (SELECT value FROM json_each(?))", lock="", skip_locked="", skip_locked_root="")


@lru_cache(maxsize=64)
def _insert(table: Table) -> str:
    return f"INSERT INTO {table.name} ({table.listed}) VALUES ({', '.join('?' * len(table.columns))})"


@lru_cache(maxsize=512)
def _update(table: Table, columns: tuple[str, ...]) -> str:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    return f"UPDATE {table.name} SET {assignments} WHERE {table.columns[0]} = ?"


@lru_cache(maxsize=64)
def _revision(table: Table) -> str:
    return f"SELECT revision FROM {table.name} WHERE {table.columns[0]} = ?"


def _commits(tx: Tx) -> object:
    return tx.all("PRAGMA data_version")


class SqliteTx:
    dialect = "sqlite"

    def __init__(self, connection: sqlite3.Connection, path: Path, begin: str, clock: Callable[[], float]) -> None:
        self._connection, self._path = connection, path
        self.send(begin)
        self.now = clock()

    def send(self, sql: str, params: Any = (), *, many: bool = False) -> tuple[sqlite3.Cursor, list[Any]]:
        # Errors are translated only here, since the same error from a step's own database is the step's failure.
        try:
            cursor = self._connection.executemany(sql, params) if many else self._connection.execute(sql, params)
            return cursor, cursor.fetchall()
        except sqlite3.Error as error:
            raise faults.judged(error, self._path) from None

    def _execute(self, sql: str, params: Sequence[object]) -> tuple[sqlite3.Cursor, list[Any]]:
        try:
            return self.send(_native(sql), [json.dumps(param) if type(param) is list else param for param in params])
        except sqlite3.OperationalError as error:
            # SQLite cannot tell when the inside of a value has been overwritten. We store only UTF-8.
            if str(error).startswith("Could not decode to UTF-8"):
                raise faults.damaged(self._path, "a stored value is no longer text") from None
            raise

    def all(self, sql: str, *params: object) -> list[Any]:
        return self._execute(sql, params)[1]

    often = all

    def run(self, sql: str, *params: object) -> int:
        return self._execute(sql, params)[0].rowcount

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            expect_rows(table, self.send(_insert(table), rows, many=True)[0].rowcount, len(rows))

    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        expect_rows(table, self.send(_update(table, columns), rows, many=True)[0].rowcount, len(rows))

    def later(self, sql: str, *params: object) -> None:
        self.run(sql, *params)

    def assume(self, table: Table, key: str, revision: int) -> bool:
        return self.send(_revision(table), (key,))[1] == [(revision,)]

    def prove_by(self, is_stored: Callable[[Tx], bool]) -> None:
        """SQLite needs no proof, since a commit has no reply that could be lost."""

    def has_table(self, name: str) -> bool:
        return bool(self.all("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def lock_schema(self) -> None:
        """The write lock, which this transaction holds, already guards the schema."""

    def execute_named(self, sql: str, params: Mapping[str, Any]) -> Rows:
        self.require_open()
        cursor, rows = self.send(sql, dict(params))
        return Rows((column[0] for column in cursor.description or ()), rows, cursor.rowcount)

    def execute_named_many(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        self.require_open()
        return Rows((), (), self.send(sql, map(dict, params), many=True)[0].rowcount)

    def require_open(self) -> None:
        # After `INSERT OR ROLLBACK` and the like, further statements would each commit by themselves.
        if not self._connection.in_transaction:
            raise StoreError("An earlier statement rolled the transaction back.")

    def interrupt(self) -> None:
        self._connection.interrupt()


class SqliteStore(StopsAtDamage):
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.path = path.expanduser().resolve()
        self._clock = lambda: clock() + self.skew
        self.address = f"sqlite:///{self.path}"
        self.presence_folder = self.path.with_name(f"{self.path.name}-workers")
        self._readers: list[sqlite3.Connection] = []
        self._turn, self._user_turn = threading.Lock(), threading.Lock()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            faults.forget_if_deleted(self.path)
            self._writer = self._connect()
            in_wal = self._writer.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            # SQLite before 3.51.3 can lose a commit that races a checkpoint. Checkpoints happen inside
            # COMMIT, so one lock around every write rules the race out. It also queues writers in the
            # kernel, where SQLite's busy handler would sleep and try again.
            self._lock = FileLock(faults.lock_path(self.path))
            if not in_wal:
                self._lock.acquire()
                self._writer.execute("PRAGMA journal_mode = WAL")
                self._lock.release()
            faults.mark_as_database(self.path, self._lock)
        except OSError as error:
            raise StoreError(faults.explained(error, self.path)) from None
        except sqlite3.Error as error:
            cause = faults.judged(error, self.path)
            is_explained = isinstance(cause, StoreError | faults.Unwritable)
            raise StoreError(str(cause) if is_explained else f"Cannot open {self.path}: {cause}.") from None
        self._is_suspect = self._lock.note() == _DAMAGE_NOTE
        self._failing_thread: int | None = None

    def _connect(self) -> sqlite3.Connection:
        faults.require_not_emptied(self.path)
        connection = sqlite3.connect(
            self.path, isolation_level=None, check_same_thread=False, timeout=5, cached_statements=512
        )
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    def _read(self, work: Callable[[Tx], T], for_user: bool) -> T:
        try:
            connection = self._readers.pop()
        except IndexError:
            try:
                connection = self._connect()
                connection.execute("PRAGMA query_only = ON")
            except sqlite3.Error as error:
                raise faults.judged(error, self.path) from None
        try:
            return work(SqliteTx(connection, self.path, "BEGIN", self._clock))
        finally:
            connection.rollback()
            if len(self._readers) < _IDLE_READERS and not self._closing.is_set():
                self._readers.append(connection)
            else:
                connection.close()

    def write(self, work: Callable[[Tx], T], *, for_user: bool = False) -> T:
        if self._is_suspect:
            self._recheck()
        try:
            return super().write(work, for_user=for_user)
        finally:
            if self._failing_thread == threading.get_ident() and self.damage is None:
                self._failing_thread = None
                self._lock.leave_note("")

    def failing_write(self) -> str | None:
        """Say why some process is repeating a write just now. Its write may fail where a small one would not."""
        kind, _, rest = self._lock.note().partition(" ")
        moment, _, reason = rest.partition(" ")
        return reason if kind == _FAILING_NOTE and time.time() - float(moment) < _FAILING_SECONDS else None

    def require_sound(self) -> None:
        # Our own transactions may never touch the page that stopped a worker, and may be served from the log alone.
        if self.damage is None and self._lock.note() == _DAMAGE_NOTE:
            self._recheck()
        self._repeat(lambda: faults.require_not_emptied(self.path))
        super().require_sound()

    def _met_damage(self, message: str) -> None:
        super()._met_damage(message)
        # Without this note, each restart of a worker would use up an attempt of the step that meets the damage.
        self._lock.leave_note(_DAMAGE_NOTE)

    def _recheck(self) -> None:
        """Scan the file after another process met damage, since it may have been restored meanwhile."""
        try:
            faults.require_not_emptied(self.path)
            with contextlib.suppress(TimeoutError):
                faults.find_damage(self.path, _RECHECK_SECONDS)
            self._lock.leave_note("")
        except Damaged as error:
            self.damage = str(error)
        self._is_suspect = False

    def _write(self, work: Callable[[Tx], T], for_user: bool) -> T:
        # Steps line up among themselves first, so that a heartbeat waits behind one of them and not behind all.
        with self._user_turn if for_user else contextlib.nullcontext(), self._turn:
            if self._closing.is_set():
                raise StoreError(f"The connection to {self.address} is closed.")
            self._lock.acquire()
            try:
                self._lock.sign()
                result = work(tx := SqliteTx(self._writer, self.path, "BEGIN IMMEDIATE", self._clock))
                self.at_fault_point("before_commit")
                tx.send("COMMIT")
            except faults.Unwritable as error:
                self._failing_thread = threading.get_ident()
                self._lock.leave_note(f"{_FAILING_NOTE} {time.time()} Process {os.getpid()} cannot write. {error}")
                raise
            finally:
                self._writer.rollback()
                self._lock.release()
        self.at_fault_point("after_commit")
        return result

    def foreign_commits(self) -> int:
        """Return a number that changes when another process commits."""
        while not self._turn.acquire(timeout=_STUCK_SECONDS):
            log.warning("store.blocked: writes to %s are waiting for process %s", self.address, self._lock.signer())
        try:
            return 0 if self._closing.is_set() else int(self._writer.execute("PRAGMA data_version").fetchone()[0])
        except sqlite3.Error:
            return 0  # This is only a hint, and the next transaction names the fault.
        finally:
            self._turn.release()

    def stuck_writer(self) -> str | None:
        with contextlib.closing(FileLock(self._lock.path)) as probe:
            first, commits = probe.signer(), self.read(_commits)
            for _ in range(_PROBES):
                if probe.try_acquire() or probe.signer() != first or self.read(_commits) != commits:
                    return None
                time.sleep(0.05)
        return first

    def _close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._readers.pop().close()
        # A writer stuck behind a frozen process must not hold up our exit.
        if self._turn.acquire(timeout=1):
            self._writer.close()
            self._lock.close()
            self._turn.release()
