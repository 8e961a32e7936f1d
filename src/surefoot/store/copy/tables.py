"""Copying one table: translating its definition, streaming its rows, and reading them back to prove them unchanged."""

import contextlib
import hashlib
import json
import marshal
import re
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

import psycopg

from surefoot.model.errors import InputError
from surefoot.model.sql_tokens import SqlToken, scan_sql
from surefoot.store.sqlite import retirement
from surefoot.store.sqlite.retirement import quoted

# The tables in which SQLite's own virtual tables keep their contents.
_SHADOWS = ("config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat")
# This collation sorts text as SQLite does.
_TEXT = 'TEXT COLLATE "C"'
_DECLARED = {"BOOL": "BOOLEAN", "CHAR|CLOB|TEXT": _TEXT, "REAL|FLOA|DOUB|NUM|DEC": "DOUBLE PRECISION"}
_STORED = {"text": _TEXT, "blob": "BYTEA", "real": "DOUBLE PRECISION", "integer": "BIGINT"}
# It is called with what is being done, the table's name, the rows done, and the total of rows.
Progress = Callable[[str, str, int, int], None]

# libpq buffers whatever the server has not yet taken, so each COPY is ended after this much.
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_REPORT = 1000
_COLUMNS = """
SELECT attname, typname, attgenerated <> '', atthasdef, pg_get_serial_sequence(attrelid::regclass::text, attname)
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
_UTC_NOW = "(now() AT TIME ZONE 'UTC')"
_CLOCK_DEFAULTS = {
    "CURRENT_TIMESTAMP": "YYYY-MM-DD HH24:MI:SS",
    "CURRENT_DATE": "YYYY-MM-DD",
    "CURRENT_TIME": "HH24:MI:SS",
}
_NUMBERS = ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")


class Definition(NamedTuple):
    """`kind` is `table`, `virtual table`, `index`, `view` or `trigger`."""

    kind: str
    name: str
    table: str
    sql: str


def read_definitions(source: sqlite3.Connection) -> list[Definition]:
    """Read the file's definitions in the order they were made, except SQLite's own and those of retirement."""
    found = source.execute(
        "SELECT iif(sql LIKE 'CREATE VIRTUAL %', 'virtual table', type), name, tbl_name, sql FROM sqlite_master"
        " WHERE name NOT GLOB 'sqlite_*' AND name NOT GLOB ? ORDER BY rowid",
        [f"{retirement.TABLE}*"],
    ).fetchall()
    shadows = {f"{name}_{suffix}" for kind, name, *_ in found if kind == "virtual table" for suffix in _SHADOWS}
    return [Definition(*row) for row in found if row[1] not in shadows]


def create_tables(source: sqlite3.Connection, target: psycopg.Connection[Any], tables: list[Definition]) -> None:
    pending = {table.name: _create_table(source, table) for table in tables}
    # SQLite lets a table refer to one that is made later, so those that fail are tried again after the rest.
    while pending:
        failed = {name: error for name, sql in pending.items() if (error := attempt(target, sql))}
        if len(failed) == len(pending):
            raise InputError(
                "PostgreSQL does not take these tables as SQLite defines them. Name the FILE whose Schema makes them, "
                "or leave them behind with --skip TABLE.",
                [f"{name}: {error}" for name, error in failed.items()],
            )
        pending = {name: pending[name] for name in failed}


def attempt(target: psycopg.Connection[Any], sql: str) -> str | None:
    """Run the statement, and return PostgreSQL's reason if it is refused. The transaction goes on either way."""
    try:
        with target.transaction():
            target.execute(sql)
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.IntegrityError, psycopg.NotSupportedError) as error:
        return error.diag.message_primary
    return None


def requoted(sql: str) -> str:
    """Rewrite quoted names in PostgreSQL's way. A bare name stays bare, so that it is folded as in queries."""
    parts, position = [], 0
    for token in scan_sql(sql, "sqlite"):
        if token.kind == "quoted" and token.text[0] in "[`":
            parts += [sql[position : token.start], quoted(token.text[1:-1])]
            position = token.end
    return "".join([*parts, sql[position:]])


def _create_table(source: sqlite3.Connection, table: Definition) -> str:
    """Return the table's own statement with PostgreSQL's types, so that its keys, defaults and checks stay."""
    sql = requoted(table.sql)
    columns = source.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", [table.name]).fetchall()
    items = list(_items(sql))
    is_rowid_key = [kind.upper() for _, kind, key in columns if key] == ["INTEGER"]
    edits = []
    for (name, declared, key), (first, *rest) in zip(columns, items, strict=False):
        kind = _type(source, table.name, name, declared.upper())
        if key and is_rowid_key:
            kind = "BIGINT"
        length = len(list(scan_sql(declared, "sqlite")))
        edits.append((first.end, [first, *rest][length].end, f" {kind}"))
        for before, token in zip([first, *rest], rest, strict=False):
            if token.text.upper() == "AUTOINCREMENT":
                edits.append((token.start, token.end, ""))
            elif kind == "BOOLEAN" and before.text.upper() == "DEFAULT" and token.text in ("0", "1"):
                edits.append((token.start, token.end, f"'{token.text}'"))
    # What follows the last item is the closing bracket, and options such as WITHOUT ROWID.
    sql = sql[: items[-1][-1].end] + ")"
    for start, end, text in reversed(edits):
        sql = sql[:start] + text + sql[end:]
    return sql


def _items(sql: str) -> Iterator[list[SqlToken]]:
    """Yield the tokens of each column of a CREATE TABLE, and then of each constraint."""
    depth, item = 0, list[SqlToken]()
    for token in scan_sql(sql, "sqlite"):
        if depth == 1 and token.text in (",", ")"):
            yield item
            item = []
        elif depth:
            item.append(token)
        depth += (token.text == "(") - (token.text == ")")


def _type(source: sqlite3.Connection, table: str, column: str, declared: str) -> str:
    """Choose a type that gives back the values that SQLite gave. So a date stays text, and a REAL is a double."""
    table, column = quoted(table), quoted(column)
    if "INT" in declared:
        # INTEGER is used where it is wide enough, because the sum of a BIGINT column reaches Python as a Decimal.
        too_wide = f"SELECT 1 FROM {table} WHERE {column} NOT BETWEEN {-(2**31)} AND {2**31 - 1}"
        return "BIGINT" if declared not in ("INT", "INTEGER") or source.execute(too_wide).fetchone() else "INTEGER"
    for pattern, kind in _DECLARED.items():
        if re.search(pattern, declared):
            return kind
    stored = {each for (each,) in source.execute(f"SELECT DISTINCT typeof({column}) FROM {table}")}
    usual = "BYTEA" if declared in ("BLOB", "BYTEA") else _TEXT
    return next((kind for each, kind in _STORED.items() if each in stored), usual)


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
    has_default: bool
    sequence: str | None


class TableCopy:
    def __init__(
        self, source: sqlite3.Connection, target: psycopg.Connection[Any], name: str, target_name: str
    ) -> None:
        self._source, self._target, self._name, self._target_name = source, target, name, quoted(target_name)
        self._columns = self._matched_columns()
        if not name.startswith("sf_"):
            self._keep_what_sqlite_fills_in()
            self._columns = self._matched_columns()

    def _matched_columns(self) -> list[Column]:
        theirs, columns = {row[0]: row for row in self._target.execute(_COLUMNS, [self._target_name])}, []
        for (column,) in self._source.execute("SELECT name FROM pragma_table_xinfo(?)", [self._name]):
            if not (found := theirs.get(column) or theirs.get(column.lower())):
                raise self._refusal(f'its migrations make no column "{column}" in PostgreSQL')
            columns.append(Column(column, *found))
        return columns

    def _keep_what_sqlite_fills_in(self) -> None:
        """PostgreSQL takes the same definitions, but would number no key, and write times in another form and zone."""
        own = self._source.execute("SELECT type, pk, dflt_value FROM pragma_table_xinfo(?)", [self._name]).fetchall()
        is_numbered = [kind.upper() for kind, key, _ in own if key] == ["INTEGER"]
        for column, (_, key, default) in zip(self._columns, own, strict=True):
            alter = f"ALTER TABLE {self._target_name} ALTER {quoted(column.target_name)}"
            if key and is_numbered and column.type.startswith("int") and not (column.sequence or column.has_default):
                self._target.execute(f"{alter} ADD GENERATED BY DEFAULT AS IDENTITY")
            elif form := _CLOCK_DEFAULTS.get((default or "").upper()):
                if column.type in ("text", "varchar"):
                    self._target.execute(f"{alter} SET DEFAULT to_char({_UTC_NOW}, '{form}')")
                elif column.type in ("timestamp", "date", "time"):
                    self._target.execute(f"{alter} SET DEFAULT {_UTC_NOW}")

    def run(self, progress: Progress) -> int:
        """Copy and check the rows, and return their number."""
        total: int = self._source.execute(f"SELECT count(*) FROM {quoted(self._name)}").fetchone()[0]

        def counted(action: str, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
            for done, row in enumerate(rows, 1):
                if done % _ROWS_PER_REPORT == 0 or done == total:
                    progress(action, self._name, done, total)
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
        # Without an index, the rows keep the order in which a query with no ORDER BY gave them.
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
        """Move sequences past every id that was given out, including those of deleted AUTOINCREMENT rows."""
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
    """Return the sum of the rows' hashes, which needs neither sorting nor memory."""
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
        # This is version 2 of marshal's format, since later ones depend on which objects are shared.
        total += int.from_bytes(hashlib.blake2b(marshal.dumps(row, 2), digest_size=16).digest())
    return total
