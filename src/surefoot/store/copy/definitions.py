"""Reading a SQLite file's definitions, and making its tables in PostgreSQL."""

import re
import sqlite3
from collections.abc import Iterator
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


def numbered_key(source: sqlite3.Connection, table: str) -> str | None:
    """Return the column that SQLite numbers by itself, if the table has one."""
    keys = source.execute("SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE pk", [table]).fetchall()
    return keys[0][0] if [kind for _, kind in keys] == ["INTEGER"] else None


def _create_table(source: sqlite3.Connection, table: Definition) -> str:
    """Return the table's own statement with PostgreSQL's types, so that its keys, defaults and checks stay."""
    sql = requoted(table.sql)
    columns = source.execute("SELECT name, type FROM pragma_table_xinfo(?)", [table.name]).fetchall()
    items = list(_items(sql))
    numbered = numbered_key(source, table.name)
    edits = []
    for (name, declared), (first, *rest) in zip(columns, items, strict=False):
        kind = "BIGINT" if name == numbered else _type(source, table.name, name, declared.upper())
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
