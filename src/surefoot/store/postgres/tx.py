"""One transaction in the PostgreSQL dialect. Parameters are bound by the client, as PgBouncer requires."""

import contextlib
import math
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any

import msgspec
import psycopg
from psycopg import pq

from surefoot.model.database import Rows
from surefoot.model.errors import PermanentError, StoreError
from surefoot.model.sql_tokens import scan_sql
from surefoot.store.base import Contended, Outdated, Table, TransientError, Tx
from surefoot.store.damage import Damaged, missing_tables
from surefoot.store.postgres.link import Link

# Lost connections, exhausted resources, shutdowns, lost races, and our own idle-in-transaction timeout.
_TRANSIENT_STATES = ("08", "53", "57P", "40001", "40P01", "25P03")
# A statement was canceled. In an application's statement that is its own failure.
_CANCELED = "57014"
_LOCK_NOT_AVAILABLE = "55P03"
_RACES = ("40001", "40P01")
# A key, an excluded range, a table or another object exists already.
_DUPLICATES = ("23505", "23P01", "42P07", "42710")
_LIMIT_OF_ONE_STATEMENT = "53400"
_CORRUPTED = ("XX001", "XX002")
_UNDEFINED = ("42P01", "42704")
_READ_ONLY = "25006"
_NOT_SUPPORTED = "0A000"
_DIVISION_BY_ZERO = "22012"
# Up to this many rows, a prepared statement for each row beats planning one statement for all.
_FEW_ROWS = 6
_STATEMENTS_AT_ONCE = 500
# A statement that was quicker than this has not waited for a lock for long enough to matter.
_QUICK_SECONDS = 0.02
_SCHEMA_LOCK = 0x5375_7265_666F_6F74
_OUTDATED = "surefoot: the run has changed, so this transaction is repeated"


@lru_cache(maxsize=512)
def native(sql: str) -> str:
    locks = {"lock": "FOR NO KEY UPDATE", "skip_locked": "FOR NO KEY UPDATE SKIP LOCKED"}
    return sql.format(among="= ANY(?)", skip_locked_root="FOR NO KEY UPDATE OF root SKIP LOCKED", **locks)


def _counted(sql: str) -> str:
    """Have the server check the row count, given as a last parameter, so that COMMIT can go in the same trip."""
    return f"WITH written AS ({sql} RETURNING 1) SELECT 1 / (COUNT(*) = ?)::int FROM written"


@lru_cache(maxsize=64)
def _inserts(table: Table) -> tuple[str, str]:
    """Return the statements that insert one row and many rows."""
    start, marks = f"INSERT INTO {table.name} ({table.listed})", ", ".join("?" * len(table.columns))
    rows = f"SELECT {table.listed} FROM json_populate_recordset(NULL::{table.name}, ?)"
    return _counted(f"{start} VALUES ({marks})"), _counted(f"{start} {rows}")


@lru_cache(maxsize=512)
def _updates(table: Table, columns: tuple[str, ...]) -> tuple[str, str]:
    """Return the statements that update one row and many rows."""
    name, key = table.name, table.columns[0]
    one, many = (", ".join(form.format(column) for column in columns) for form in ("{} = ?", "{0} = given.{0}"))
    rows = f"json_populate_recordset(NULL::{name}, ?) given"
    return (
        _counted(f"UPDATE {name} SET {one} WHERE {key} = ?"),
        _counted(f"UPDATE {name} SET {many} FROM {rows} WHERE {name}.{key} = given.{key}"),
    )


@lru_cache(maxsize=512)
def _if_unchanged(table: Table, columns: tuple[str, ...]) -> str:
    """Lock a row that is at a revision, and update these columns. Otherwise the cast fails, and quotes the text."""
    where, assignments = f"WHERE {table.columns[0]} = ? AND revision = ?", ", ".join(f"{name} = ?" for name in columns)
    found = f"SELECT 1 FROM {table.name} {where} FOR NO KEY UPDATE"
    if columns:
        found = f"UPDATE {table.name} SET {assignments} {where} RETURNING 1"
    return f"WITH found AS ({found}) SELECT CASE COUNT(*) WHEN 1 THEN '1' ELSE '{_OUTDATED}' END::int FROM found"


@lru_cache(maxsize=512)
def _record(columns: tuple[str, ...]) -> Any:
    # A key that is left out is null.
    return msgspec.defstruct("Record", [(name, Any, None) for name in columns], omit_defaults=True, gc=False)


def _records(columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> str:
    return msgspec.json.encode(list(starmap(_record(columns), rows))).decode()


def insertion(table: Table, rows: Sequence[Sequence[Any]]) -> tuple[str, Sequence[object]]:
    """Return the statement that inserts these rows, and its parameters."""
    one, many = _inserts(table)
    return (one, (*rows[0], 1)) if len(rows) == 1 else (many, (_records(table.columns, rows), len(rows)))


@lru_cache(maxsize=512)
def _from_named(sql: str) -> str:
    """Rewrite `:name` parameters in the driver's form, leaving strings, quoted names and comments alone."""
    parts, position, ended = [], 0, False
    for token in scan_sql(sql, "postgresql"):
        if ended and token.text != ";":
            raise PermanentError("Give one statement at a time.")
        ended = token.text == ";"
        if token.kind == "parameter":
            parts += [sql[position : token.start].replace("%", "%%"), f"%({token.text[1:]})s"]
            position = token.end
    return "".join([*parts, sql[position:].replace("%", "%%")])


def is_transient(error: psycopg.Error, *, ours: bool) -> bool:
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    if error.sqlstate in (_CANCELED, _LIMIT_OF_ONE_STATEMENT):
        return ours
    return error.sqlstate.startswith(_TRANSIENT_STATES)


class LockBusy(Contended):
    """The wait for a lock was given up."""


class LostRace(Contended):
    """An application's transaction cannot be ordered with another. `sql` is its statement that failed, if one did."""

    def __init__(self, reason: str, sql: str) -> None:
        super().__init__(reason)
        self.sql = sql


class PostgresTx:
    dialect = "postgresql"

    def __init__(self, link: Link, clock_offset: float, *, writes: bool, for_user: bool) -> None:
        self._link, self._clock_offset = link, clock_offset
        self._writes, self._serializable = writes, writes and for_user
        self.on_standby = self.duplicates_are_races = self.may_have_waited = False
        # After this long, an application's statement that did not get its lock has met our time-out, and not its own.
        self.lock_wait = math.inf
        # BEGIN is sent together with the first statement.
        self._begin = (link.begin_writing if writes else link.begin_reading) + b"; "
        self._deferred: list[bytes] = []
        self._assumed: tuple[Table, str, int] | None = None  # until its check has been written
        self._swapped: tuple[Table, str, int] | None = None  # a row that is updated only if it is at this revision
        self._is_stored: Callable[[Tx], bool] | None = None

    @property
    def now(self) -> float:
        """The server's clock."""
        return self._clock_offset + time.monotonic()

    @property
    def link(self) -> Link:
        """The connection, for use with COPY once the transaction has begun."""
        return self._link

    def _judged(self, error: psycopg.Error, theirs: str = "", seconds: float = 0.0) -> Exception:
        """Translate a driver error. `theirs` is the statement if an application gave it, and it took `seconds`."""
        ours, state = not theirs, error.sqlstate
        if ours and _OUTDATED in (error.diag.message_primary or ""):
            return Outdated(_OUTDATED)
        # Two submitters raced for a key: the second try finds the winner's run.
        if error.diag.constraint_name == "sf_runs_key":
            return Contended("a key was submitted twice at once")
        if state == _LOCK_NOT_AVAILABLE and (ours or seconds >= self.lock_wait - 0.001):
            return LockBusy(str(error))
        if self._serializable and (state in _RACES or (state in _DUPLICATES and (ours or self.duplicates_are_races))):
            return LostRace(str(error), theirs)
        # After a failover, a connection may be left on a standby. That refuses writes, and SERIALIZABLE as well.
        if (state == _READ_ONLY and self._writes) or (state == _NOT_SUPPORTED and ours and self._serializable):
            self.on_standby = True
        if self.on_standby or is_transient(error, ours=ours):
            return TransientError(str(error))
        if error.sqlstate in _CORRUPTED:
            return Damaged(
                f"The database is corrupt: {error.diag.message_primary}. Check its disk, and then restore a backup"
                f"{', or REINDEX' if isinstance(error, psycopg.errors.IndexCorrupted) else ''}. Then restart workers."
            )
        if ours and isinstance(error, psycopg.errors.InsufficientPrivilege):
            return StoreError(f"The database refuses: {error}.").with_command("Run surefoot doctor for the remedy.")
        # The server's words depend on its language, but they hold the name. A table is also its rows' type.
        if ours and state in _UNDEFINED and (name := re.search(r"\bsf_\w+", error.diag.message_primary or "")):
            return missing_tables(name[0])
        if ours and error.sqlstate == _DIVISION_BY_ZERO:
            return StoreError("Not every row of a batch was written, so the transaction was rolled back.")
        return error

    def _send(self, statements: bytes) -> pq.abc.PGresult:
        """Send these statements after all the deferred ones, in one round trip."""
        self._check_assumption()
        whole, self._begin = self._begin + b"; ".join([*self._deferred, statements]), b""
        self._deferred.clear()
        try:
            return self._link.send(whole)
        except psycopg.Error as error:
            raise self._judged(error) from None

    def _kept(self, sql: str, *params: object) -> bytes:
        try:
            return self._link.kept(sql, params)
        except psycopg.Error as error:
            raise self._judged(error) from None

    def configure(self, settings: Sequence[str], *statements: str) -> None:
        """Apply settings for the rest of the transaction, and then run statements that have no parameters."""
        self._send("; ".join([*(f"SET LOCAL {each}" for each in settings), *statements]).encode())

    def become_read_only(self) -> None:
        """From here on a write is the application's own error, and no sign of a standby."""
        self.configure(["transaction_read_only = on"])
        self._writes = False

    def all(self, sql: str, *params: object) -> list[Any]:
        return self._link.rows(self._send(self._link.bound(native(sql), params)))

    def often(self, sql: str, *params: object) -> list[Any]:
        return self._link.rows(self._send(self._kept(native(sql), *params)))

    def run(self, sql: str, *params: object) -> int:
        return self._send(self._link.bound(native(sql), params)).command_tuples or 0

    def assume(self, table: Table, key: str, revision: int) -> bool:
        if not self._begin or self._deferred or self._assumed:
            return False
        self._assumed = table, key, revision
        return True

    def _check_assumption(self) -> None:
        if self._assumed:
            (table, *row), self._assumed = self._assumed, None
            self._deferred.insert(0, self._kept(_if_unchanged(table, ()), *row))

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            sql, params = insertion(table, rows)
            self._deferred.append(self._kept(sql, *params))

    def update(self, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]) -> None:
        one, many = _updates(table, columns)
        if self._assumed and len(rows) == 1 and self._assumed[:2] == (table, rows[0][-1]):
            self._swapped, self._assumed = self._assumed, None
            self._deferred.insert(0, self._kept(_if_unchanged(table, columns), *rows[0], self._swapped[2]))
        elif len(rows) > _FEW_ROWS:
            self._deferred.append(self._link.bound(many, (_records((*columns, table.columns[0]), rows), len(rows))))
        else:
            self._deferred += [self._kept(one, *row, 1) for row in rows]

    def later(self, sql: str, *params: object) -> None:
        self._deferred.append(self._kept(native(sql), *params))

    def prove_by(self, is_stored: Callable[[Tx], bool]) -> None:
        self._is_stored = is_stored

    @property
    def needs_receipt(self) -> bool:
        return not (self._swapped and self._is_stored)

    def was_committed(self, later: Tx) -> bool:
        """Find out for certain. A commit that holds the row is waited for, and a later one finds it changed."""
        assert self._swapped and self._is_stored
        table, key, revision = self._swapped
        sql = f"UPDATE {table.name} SET revision = ? WHERE {table.columns[0]} = ? AND revision = ?"
        later.run(sql, secrets.randbits(63), key, revision)
        return self._is_stored(later)

    def commit(self) -> None:
        self._send(b"COMMIT")

    def has_table(self, name: str) -> bool:
        # This reads the catalogue itself, since its cache lags behind a migration that we have just waited for.
        return bool(self.all("SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()", name))

    def lock_schema(self) -> None:
        # A migration waits for its locks for as long as it takes, since starting again could cost far more.
        self.configure(["lock_timeout = 0"])
        self.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)

    def execute_named(self, sql: str, params: Mapping[str, Any]) -> Rows:
        with self._cursor(sql) as cursor:
            cursor.execute(_from_named(sql), dict(params))
            if cursor.description is None:
                return Rows((), (), cursor.rowcount)
            return Rows([column.name for column in cursor.description], cursor.fetchall(), cursor.rowcount)

    def execute_named_many(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        # The driver's executemany will not do: inside its pipeline, the server never times a frozen client out.
        statement, rows, count = _from_named(sql), list(params), 0
        for start in range(0, len(rows), _STATEMENTS_AT_ONCE):
            with self._cursor(sql) as cursor:
                some = rows[start : start + _STATEMENTS_AT_ONCE]
                cursor.execute("\n;".join(cursor.mogrify(statement, dict(row)) for row in some))
                count += max(cursor.rowcount, 0)
                while cursor.nextset():
                    count += max(cursor.rowcount, 0)
        return Rows((), (), count)

    @contextlib.contextmanager
    def _cursor(self, sql: str) -> Iterator[psycopg.ClientCursor[tuple[Any, ...]]]:
        if self._begin or self._deferred:
            self._send(b"")
        began = time.monotonic()
        try:
            with self._link.awaited():
                yield psycopg.ClientCursor(self._link)
        except psycopg.Error as error:
            raise self._judged(error, sql, time.monotonic() - began) from None
        finally:
            self.may_have_waited |= time.monotonic() - began > _QUICK_SECONDS

    def interrupt(self) -> None:
        self.may_have_waited = True
        try:
            self._link.cancel_safe(timeout=2)
        except psycopg.Error:
            self._link.cut()
