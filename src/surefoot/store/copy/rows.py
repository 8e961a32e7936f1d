"""Streaming one table's rows to PostgreSQL, and reading them back to prove that none has changed."""

import contextlib
import hashlib
import json
import marshal
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

import psycopg

from surefoot.model.errors import InputError
from surefoot.store.sqlite.retirement import quoted

# Called with what is being done, to which table, the rows done, and the rows in all.
Progress = Callable[[str, str, int, int], None]

# libpq buffers whatever the server has not yet taken, so each COPY is ended after this much.
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_REPORT = 1000
_COLUMNS = """
SELECT attname, typname, attgenerated <> '', pg_get_serial_sequence(attrelid::regclass::text, attname)
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
_NUMBERS = ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


# PostgreSQL respells the text that it is given for these types, so both sides are compared by meaning.
_MEANINGS: dict[str, Callable[[str], object]] = {
    "timestamp": _moment,
    "timestamptz": _moment,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "uuid": uuid.UUID,
    "jsonb": lambda text: json.dumps(json.loads(text), sort_keys=True),
}


class Column(NamedTuple):
    name: str
    target_name: str
    type: str
    is_generated: bool
    sequence: str | None


class TableCopy:
    def __init__(
        self, source: sqlite3.Connection, target: psycopg.Connection[Any], name: str, target_name: str
    ) -> None:
        self._source, self._target, self._name, self._target_name = source, target, name, quoted(target_name)
        theirs = {row[0]: row for row in target.execute(_COLUMNS, [self._target_name])}
        self._columns = []
        for (column,) in source.execute("SELECT name FROM pragma_table_xinfo(?)", [name]):
            if not (found := theirs.get(column) or theirs.get(column.lower())):
                raise self._refusal(f'its migrations make no column "{column}" in PostgreSQL')
            self._columns.append(Column(column, *found))

    def run(self, progress: Progress) -> int:
        """Copy and check the rows, and return their number."""
        total: int = self._source.execute(f"SELECT count(*) FROM {quoted(self._name)}").fetchone()[0]

        def counted(verb: str, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
            for done, row in enumerate(rows, 1):
                if done % _ROWS_PER_REPORT == 0 or done == total:
                    progress(verb, self._name, done, total)
                yield row

        columns = self._columns
        try:
            self._write(counted("Copying", self._original(columns)))
            if _digest(columns, self._original(columns)) != _digest(
                columns, counted("Checking", self._copied(columns))
            ):
                raise self._refusal(f"PostgreSQL would change values of {self._changed()}")
        except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded) as error:
            raise self._refusal(self._explained(error)) from None
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
            raise self._refusal("it has text that is not UTF-8") from None
        self._advance_sequences()
        self._target.execute(f"ANALYZE {self._target_name}")
        return total

    def _original(self, columns: list[Column]) -> sqlite3.Cursor:
        # Read by no index, rows keep the order in which a query with no ORDER BY gave them.
        listed = ", ".join(quoted(column.name) for column in columns)
        return self._source.execute(f"SELECT {listed} FROM {quoted(self._name)} NOT INDEXED")

    def _copied(self, columns: list[Column]) -> Iterator[Sequence[Any]]:
        listed = ", ".join(quoted(column.target_name) for column in columns)
        with self._target.cursor().copy(f"COPY (SELECT {listed} FROM {self._target_name}) TO STDOUT") as copy:
            copy.set_types([each.type if each.type in (*_NUMBERS, "bytea") else "text" for each in columns])
            yield from copy.rows()

    def _write(self, rows: Iterator[Sequence[Any]]) -> None:
        given = [position for position, column in enumerate(self._columns) if not column.is_generated]
        listed = ", ".join(quoted(self._columns[position].target_name) for position in given)
        size = _BATCH_BYTES
        while size >= _BATCH_BYTES:
            size = 0
            with self._target.cursor().copy(f"COPY {self._target_name} ({listed}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(values := [row[position] for position in given])
                    if (size := size + len(marshal.dumps(values))) >= _BATCH_BYTES:
                        break

    def _advance_sequences(self) -> None:
        """Past every id that was given out. AUTOINCREMENT remembers those of deleted rows too."""
        last = None
        if self._source.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
            (last,) = self._source.execute(
                "SELECT max(seq) FROM sqlite_sequence WHERE name = ?", [self._name]
            ).fetchone()
        for column in self._columns:
            if column.sequence:
                highest = f"SELECT greatest(max({quoted(column.target_name)}), {last or 0}) FROM {self._target_name}"
                ((number,),) = self._target.execute(highest)
                if number > 0:
                    self._target.execute("SELECT setval(%s, %s)", [column.sequence, number])

    def _changed(self) -> str:
        changed = [
            f'column "{each.name}" ({each.type})'
            for each in self._columns
            if _digest([each], self._original([each])) != _digest([each], self._copied([each]))
        ]
        return " and ".join(changed) or "its rows"

    def _explained(self, error: psycopg.Error) -> str:
        for column in self._columns:
            name = quoted(column.name)
            has_nul = f"SELECT 1 FROM {quoted(self._name)} WHERE typeof({name}) = 'text' AND instr({name}, char(0))"
            if self._source.execute(has_nul).fetchone():
                return f'column "{column.name}" has text with a NUL character, which PostgreSQL cannot store'
        # The context ends with the row's values, which may be private.
        place = (error.diag.context or "").partition(":")[0].split(", ")[2:]
        return ": ".join([*place, error.diag.message_primary or str(error)])

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f'Table "{self._name}" cannot be copied: {reason}. Nothing was copied. '
            "Correct the rows or the table, or leave it behind with --skip TABLE."
        )


def _digest(columns: list[Column], rows: Iterable[Sequence[Any]]) -> int:
    """The sum of the rows' hashes, which needs no sorting and no memory."""
    numbers = [position for position, column in enumerate(columns) if column.type in _NUMBERS]
    meanings = [(position, _MEANINGS[each.type]) for position, each in enumerate(columns) if each.type in _MEANINGS]
    total = 0
    for row in map(list, rows):
        for position in numbers:
            # SQLite has no booleans or decimals, and keeps 1.0 as 1 in some columns.
            if type(value := row[position]) in (bool, float, Decimal):
                row[position] = int(value) if float(value).is_integer() else float(value)
        for position, meaning in meanings:
            with contextlib.suppress(ValueError, TypeError, AttributeError):
                row[position] = str(meaning(row[position]))
        # Later versions of this format depend on which objects are shared.
        total += int.from_bytes(hashlib.blake2b(marshal.dumps(row, 2), digest_size=16).digest())
    return total
