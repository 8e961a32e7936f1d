"""One transaction in the PostgreSQL dialect. Parameters are bound by the client, as PgBouncer requires."""

import contextlib
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import psycopg
from psycopg import pq

from surefoot.model.database import Rows
from surefoot.model.errors import PermanentError, StoreError
from surefoot.store.base import Passing, Table
from surefoot.store.postgres_link import Link

# Lost connections, exhausted resources, shutdowns, lost races, and our own idle-in-transaction timeout.
_PASSING_STATES = ("08", "53", "57P", "40001", "40P01", "25P03")
# A lock or statement timed out, or was canceled. In an application's statement these are its own failure.
_PASSING_FOR_ENGINE = ("55P03", "57014")
_LIMIT_OF_ONE_STATEMENT = "53400"
_CORRUPTED = ("XX001", "XX002")
_READ_ONLY = "25006"
_DIVISION_BY_ZERO = "22012"
# Up to here, a kept plan for each row beats planning one statement for all.
_FEW_ROWS = 6
_SCHEMA_LOCK = 0x5375_7265_666F_6F74
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode

_TOKENS = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?<!\w)[eE]'(?:[^'\\]|\\.|'')*+' | '[^']*+' | "[^"]*+" | (?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | :: | :(?P<name>[^\W\d]\w*) | (?P<end>;) | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=512)
def _native(sql: str) -> str:
    locks = {"lock": "FOR NO KEY UPDATE", "skip_locked": "FOR NO KEY UPDATE SKIP LOCKED"}
    return sql.format(among="= ANY(?)", skip_locked_root="FOR NO KEY UPDATE OF root SKIP LOCKED", **locks)


def _counted(sql: str) -> str:
    """The count is checked on the server, so that COMMIT can go in the same round trip. Its last parameter is that."""
    return f"WITH written AS ({sql} RETURNING 1) SELECT 1 / (COUNT(*) = ?)::int FROM written"


@lru_cache(maxsize=64)
def _insert(table: Table) -> str:
    return _counted(f"INSERT INTO {table.name} SELECT * FROM json_populate_recordset(NULL::{table.name}, ?)")


@lru_cache(maxsize=512)
def _updates(table: Table, changed: bytes) -> tuple[str, str]:
    """To update one row, and many."""
    name, key, columns = table.name, table.columns[0], list(compress(table.columns, changed))
    one, many = (", ".join(form.format(column) for column in columns) for form in ("{} = ?", "{0} = given.{0}"))
    rows = f"json_populate_recordset(NULL::{name}, ?) given"
    return (
        _counted(f"UPDATE {name} SET {one} WHERE {key} = ?"),
        _counted(f"UPDATE {name} SET {many} FROM {rows} WHERE {name}.{key} = given.{key}"),
    )


def _records(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    # A key that is left out is null.
    return _to_json(
        [{name: value for name, value in zip(columns, row, strict=True) if value is not None} for row in rows]
    )


@lru_cache(maxsize=512)
def _from_named(sql: str) -> str:
    """`:name` to the driver's form, leaving strings, quoted names and comments alone."""
    ended = False

    def translate(token: re.Match[str]) -> str:
        nonlocal ended
        if ended and not (token["comment"] or token["end"]):
            raise PermanentError("Give one statement at a time.")
        ended = ended or bool(token["end"])
        return f"%({token['name']})s" if token["name"] else token[0].replace("%", "%%")

    return _TOKENS.sub(translate, sql)


def is_passing(error: psycopg.Error, *, ours: bool) -> bool:
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    if error.sqlstate in (*_PASSING_FOR_ENGINE, _LIMIT_OF_ONE_STATEMENT):
        return ours
    return error.sqlstate.startswith(_PASSING_STATES)


class PostgresTx:
    dialect = "postgresql"

    def __init__(self, link: Link, clock_offset: float, *, writes: bool) -> None:
        self._link, self._clock_offset = link, clock_offset
        self._writes, self.on_standby = writes, False
        # It goes out with the first statement.
        self._begin = (link.begin_writing if writes else link.begin_reading) + b"; "
        self._deferred: list[bytes] = []

    @property
    def now(self) -> float:
        """The server's clock."""
        return self._clock_offset + time.monotonic()

    def _judged(self, error: psycopg.Error, *, ours: bool = True) -> Exception:
        # Two submitters raced for a key: the second try finds the winner's run.
        if error.diag.constraint_name == "sf_runs_key":
            return Passing("a key was submitted twice at once", expected=True)
        # After a failover, a connection may be left on a server that has become a standby.
        self.on_standby = error.sqlstate == _READ_ONLY and self._writes
        if self.on_standby or is_passing(error, ours=ours):
            return Passing(str(error))
        if error.sqlstate in _CORRUPTED:
            return StoreError(
                f"The database is corrupt: {error.diag.message_primary}. Check its disk, and then restore a backup"
                f"{', or REINDEX' if isinstance(error, psycopg.errors.IndexCorrupted) else ''}."
            )
        if ours and isinstance(error, psycopg.errors.InsufficientPrivilege):
            return StoreError(f"The database refuses: {error}. Run surefoot doctor for the remedy.")
        if ours and error.sqlstate == _DIVISION_BY_ZERO:
            return StoreError("Not every row of a batch was written, so the transaction was rolled back.")
        return error

    def _send(self, statements: bytes) -> pq.abc.PGresult:
        begin, self._begin = self._begin, b""
        try:
            return self._link.send(begin + statements)
        except psycopg.Error as error:
            raise self._judged(error) from None

    def _kept(self, sql: str, *params: object) -> bytes:
        try:
            return self._link.kept(sql, params)
        except psycopg.Error as error:
            raise self._judged(error) from None

    def all(self, sql: str, *params: object) -> list[Any]:
        return self._link.rows(self._send(self._link.bound(_native(sql), params)))

    def often(self, sql: str, *params: object) -> list[Any]:
        return self._link.rows(self._send(self._kept(_native(sql), *params)))

    def run(self, sql: str, *params: object) -> int:
        return self._send(self._link.bound(_native(sql), params)).command_tuples or 0

    def insert(self, table: Table, rows: Sequence[Sequence[Any]], *, now: bool = False) -> None:
        if rows:
            statement = self._kept(_insert(table), _records(table.columns, rows), len(rows))
            (self._send if now else self._deferred.append)(statement)

    def update(self, table: Table, changed: bytes, rows: Sequence[Sequence[Any]]) -> None:
        one, many = _updates(table, changed)
        if len(rows) > _FEW_ROWS:
            columns = (*compress(table.columns, changed), table.columns[0])
            self._deferred.append(self._link.bound(many, (_records(columns, rows), len(rows))))
        else:
            self._deferred += [self._kept(one, *row, 1) for row in rows]

    def later(self, sql: str, *params: object) -> None:
        self._deferred.append(self._kept(_native(sql), *params))

    def commit(self) -> None:
        """With all that was put off, in one round trip."""
        self._send(b"; ".join([*self._deferred, b"COMMIT"]))

    def has_table(self, name: str) -> bool:
        # The catalogue itself, not its cache, which lags behind a migration that we have just waited for.
        return bool(self.all("SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()", name))

    def lock_schema(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)

    def execute_named(self, sql: str, params: Mapping[str, Any]) -> Rows:
        with self._cursor() as cursor:
            cursor.execute(_from_named(sql), dict(params))
            if cursor.description is None:
                return Rows((), (), cursor.rowcount)
            return Rows([column.name for column in cursor.description], cursor.fetchall(), cursor.rowcount)

    def execute_named_many(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        with self._cursor() as cursor:
            cursor.executemany(_from_named(sql), [dict(row) for row in params])
            return Rows((), (), cursor.rowcount)

    @contextlib.contextmanager
    def _cursor(self) -> Iterator[psycopg.ClientCursor[tuple[Any, ...]]]:
        if self._begin:
            self._send(b"")
        try:
            yield psycopg.ClientCursor(self._link)
        except psycopg.Error as error:
            raise self._judged(error, ours=False) from None

    def interrupt(self) -> None:
        try:
            self._link.cancel_safe(timeout=2)
        except psycopg.Error:
            self._link.close()
