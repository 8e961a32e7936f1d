"""An application's transaction that is rolled back, and the redo log from which its writes can be made again."""

import contextlib
import copy
import datetime
import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from surefoot.model import values
from surefoot.model.database import Row, Rows
from surefoot.model.errors import PermanentError, StoreError
from surefoot.store.base import Store, TransientError, Tx
from surefoot.store.user_transaction import must_not_lose

T = TypeVar("T")

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d")
_STARTS_A_QUERY = re.compile(r"\s*select\b", re.IGNORECASE)
# On PostgreSQL a query may write, by calling a function or by SELECT INTO.
_QUERY_MAY_WRITE = re.compile(r"\(|\binto\b", re.IGNORECASE)
_IS_A_WRITE = re.compile(r"\b(insert|update|delete|merge|replace)\b", re.IGNORECASE)


class CannotRedo(PermanentError):
    code = "cannot_redo"


@dataclass
class Statement:
    sql: str
    params: list[dict[str, Any]]  # as JSON: a value that is not a scalar is a list of its kind and its text
    is_many: bool
    has_failed: bool = True  # It is run again all the same, since it may have written some rows or drawn an id.
    returned: str | None = None  # a hash of the rows that a write gave back


@dataclass
class Redo:
    """What one transaction did. `sequences` has the next value, as it was before, of each that it drew from."""

    statements: list[Statement] = field(default_factory=list)
    sequences: dict[str, int] = field(default_factory=dict)


class _RolledBack(Exception):
    """Carries the result out of a transaction that must not commit."""


def rehearse(store: Store, earlier: Sequence[Redo], work: Callable[[Tx], T]) -> tuple[T, Redo]:
    """Call `work` after the `earlier` writes, roll everything back, and return its value and what it did."""

    def run(tx: Tx) -> tuple[T, Redo]:
        recorder = _Recorder(tx)
        if tx.dialect == "sqlite":
            _redo_all(tx, earlier)
            return work(cast(Tx, recorder)), Redo(recorder.statements)
        from surefoot.store.postgres import rehearsing

        # This is read anew in each try, since a try that is rolled back has still drawn its values.
        before = store.read(rehearsing.next_values)
        _redo_all(tx, earlier)
        value = work(cast(Tx, recorder))
        return value, Redo(recorder.statements, {name: before[name] for name in rehearsing.end(tx) if name in before})

    return _rolled_back(store, run)


def read_after(store: Store, earlier: Sequence[Redo], work: Callable[[Tx], T]) -> T:
    """Call `work`, which may only read, on the database as the `earlier` writes would have left it."""

    def run(tx: Tx) -> T:
        _redo_all(tx, earlier)
        with _read_only(tx):
            return work(tx)

    return _rolled_back(store, run)


def _rolled_back(store: Store, work: Callable[[Tx], T]) -> T:
    def run(tx: Tx) -> None:
        raise _RolledBack(work(tx))

    # It runs alone. Two at once would write the same rows, and wait for each other's sequences.
    token = must_not_lose.set(True)
    try:
        store.write(run, for_user=True)
    except _RolledBack as done:
        return cast(T, done.args[0])
    finally:
        must_not_lose.reset(token)
    raise AssertionError("a rehearsal was committed")


def _redo_all(tx: Tx, earlier: Sequence[Redo]) -> None:
    if tx.dialect == "postgresql":
        from surefoot.store.postgres import rehearsing

        # Each sequence goes back to where it was when it was first used, so that rows get their ids again.
        rehearsing.begin(tx, {name: at for each in reversed(earlier) for name, at in each.sequences.items()})
    for each in earlier:
        for statement in each.statements:
            _redo(tx, statement)


@contextlib.contextmanager
def _read_only(tx: Tx) -> Iterator[None]:
    if tx.dialect == "postgresql":
        cast(Any, tx).become_read_only()
        yield
        return
    tx.run("PRAGMA query_only = ON")
    try:
        yield
    finally:
        tx.run("PRAGMA query_only = OFF")


def execute(tx: Tx, statement: Statement) -> Rows:
    params = [{name: _from_json(each) for name, each in row.items()} for row in statement.params]
    if statement.is_many:
        return tx.execute_named_many(statement.sql, params)
    return tx.execute_named(statement.sql, params[0])


def _redo(tx: Tx, statement: Statement) -> None:
    what = f"An offline case keeps no writes, and makes them again for each later call. But {statement.sql[:80]!r}"
    try:
        rows = execute(tx, statement)
    except (TransientError, StoreError):
        raise
    except Exception as error:
        if statement.has_failed:
            return
        raise CannotRedo(f"{what} now fails: {error}. Another program may have changed its table.") from None
    if statement.returned is not None and statement.returned != _hashed(rows.fetchall()):
        raise CannotRedo(
            f"{what} now returns other values, as a random default does. Make them in your code and pass them as "
            "parameters, or run the case live."
        )


def _hashed(rows: Iterable[Sequence[Any]]) -> str:
    """Hash rows in any order. Times are left out: they differ in every real run too, and are nobody's key."""

    def is_time(value: object) -> bool:
        return isinstance(value, datetime.date | datetime.time) or bool(_TIMESTAMP.match(str(value)))

    return values.fingerprint(sorted([repr(each) for each in row if not is_time(each)] for row in rows))


class _Fetched(Rows):
    """A result whose rows have been read once already."""

    def __init__(self, rows: list[Row], rowcount: int) -> None:
        self._rows, self.rowcount = map(copy.copy, rows), rowcount


class _Recorder:
    """A transaction that notes each statement of the application's that may write."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self.statements: list[Statement] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tx, name)

    def execute_named(self, sql: str, params: Mapping[str, Any]) -> Rows:
        is_query = _STARTS_A_QUERY.match(sql)
        if is_query and not (self._tx.dialect == "postgresql" and _QUERY_MAY_WRITE.search(sql)):
            return self._tx.execute_named(sql, params)
        statement = self._note(sql, [params], is_many=False)
        result = self._tx.execute_named(sql, params)
        rows, statement.has_failed = result.fetchall(), False
        if rows and not is_query and _IS_A_WRITE.search(sql):
            statement.returned = _hashed(rows)
        return _Fetched(rows, result.rowcount)

    def execute_named_many(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        statement = self._note(sql, rows := list(params), is_many=True)
        result = self._tx.execute_named_many(sql, rows)
        statement.has_failed = False
        return result

    def _note(self, sql: str, params: list[Mapping[str, Any]], *, is_many: bool) -> Statement:
        # A mapping may hold more than the statement uses, and the rest need not be storable.
        used = [{name: _to_json(self._tx, each) for name, each in row.items() if name in sql} for row in params]
        self.statements.append(statement := Statement(sql, used, is_many))
        return statement


def _to_json(tx: Tx, value: Any) -> Any:
    if tx.dialect == "sqlite":
        value = sqlite3.adapt(value, sqlite3.PrepareProtocol, value)
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return ["bytes", bytes(value).decode("latin-1")]  # In this form, a secret in it can be found and masked.
    if tx.dialect == "postgresql":
        from surefoot.store.postgres import rehearsing

        literal = rehearsing.literal_of(tx, value)
        return ["literal", literal.text, literal.cast]
    if isinstance(value, float):
        return ["float", float.__repr__(value)]
    if isinstance(value, int | str):
        return int(value) if isinstance(value, int) else str.__str__(value)
    with contextlib.suppress(TypeError):
        return _to_json(tx, memoryview(value))
    raise sqlite3.ProgrammingError(f"Error binding parameter: type {type(value).__name__!r} is not supported")


def _from_json(value: Any) -> Any:
    match value:
        case ["bytes", text]:
            return text.encode("latin-1")
        case ["float", text]:
            return float(text)
        case ["literal", text, sql_type]:
            from surefoot.store.postgres import rehearsing

            return rehearsing.Literal(text, sql_type)
    return value
