"""Reading a database's structure, and samples of its values."""

import re
import warnings
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.engine import ObjectKind

from surefoot import PermanentError
from surefoot.apps.data.catalogue import definitions, grants
from surefoot.apps.data.catalogue.derivation import Definitions, with_sources
from surefoot.apps.data.catalogue.hiding import holds_hashes
from surefoot.apps.data.catalogue.own_tables import without_own
from surefoot.apps.data.catalogue.views import with_origins
from surefoot.apps.data.guard.text import quoted, quoted_table
from surefoot.apps.data.shape import Column, Table, qualified
from surefoot.sql import Address, Session, SqlError, SqlRefused, in_transaction, scan_sql

T = TypeVar("T")

MAX_TABLES = 10_000
STRUCTURE_SECONDS = 600
TABLE_SECONDS = 10
# Counting further would scan a large table at every refresh.
COUNTED_ROWS = 100_000
SAMPLED_ROWS, SAMPLED_CELLS = 5_000, 50_000
# Names and places are worth finding in a question. Longer text is prose.
SAMPLE_CHARS = 60
SAMPLES_PER_COLUMN, SAMPLES_PER_TABLE = 1_000, 3_000
# A column with no more values than this is a set of codes, and all of them are kept.
FEW_VALUES = 12
# Few enough that their samples fit what one transaction may return.
_TABLES_PER_CONNECTION = 10

_KINDS: list[tuple[Any, Any]] = [
    (sa.Boolean, "flag"),
    (sa.String | sa.types.NullType, "text"),
    (sa.Integer | sa.Numeric | sa.Float | mysql.BIT | mysql.YEAR, "number"),
    (sa.Date | sa.DateTime | sa.Time, "time"),
]
_NUMBER_TYPE = re.compile("INT|REAL|FLOA|DOUB|NUM|DEC|MONEY|SERIAL|BIT|YEAR", re.IGNORECASE)
_SHADOWS = frozenset({"config", "content", "data", "docsize", "idx", "segdir", "segments", "stat"})


async def read_structure(address: Address) -> tuple[list[Table], list[str]]:
    """The tables and views, and the names of those that cannot be read."""

    def read(session: Session) -> tuple[list[Table], list[str]]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            return _structure(session.connection)

    return await in_transaction(address, read, timeout=STRUCTURE_SECONDS, read_only=True)


def _structure(connection: sa.Connection) -> tuple[list[Table], list[str]]:
    inspector, is_postgres = sa.inspect(connection), connection.dialect.name == "postgresql"
    schemas: list[str | None] = [None]
    default_schema = inspector.default_schema_name or "main"
    mirrored = definitions.mirrored_tables(connection, default_schema)
    # A partition would be a way round what is hidden of its table.
    partitions = mirrored if is_postgres else {}
    # Before the columns, so that a view that is redefined meanwhile no longer fits its fingerprint.
    written = definitions.of_views(connection, default_schema)
    if is_postgres:
        usable = "SELECT nspname FROM pg_namespace WHERE has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_'"
        schemas = [name for (name,) in connection.exec_driver_sql(usable) if name != "information_schema"]
    tables, unreadable = list[Table](), []
    for schema in schemas:
        views = inspector.get_view_names(schema) + (
            inspector.get_materialized_view_names(schema) if is_postgres else []
        )
        names = inspector.get_table_names(schema) + views
        names = [name for name in names if qualified(schema, name, default_schema) not in partitions]
        if len(tables) + len(names) > MAX_TABLES:
            raise PermanentError(f"The database has over {MAX_TABLES:,} tables. Use a login that sees fewer.")
        # PostgreSQL answers for all at once. Elsewhere one broken view must not spoil the rest.
        for group in filter(None, [names] if is_postgres else [[name] for name in names]):
            try:
                found = list(_tables(inspector, schema, group, views))
            except sa.exc.DBAPIError as error:
                if is_postgres or error.connection_invalidated:
                    raise
                found = _as_listed(connection, group[0], views)
            tables += found
            unreadable += sorted(set(group) - {table.bare_name for table in found})
    if (dialect := connection.dialect.name) == "sqlite":
        tables = list(_as_written(connection, tables))
    # A login may be given a view and not the tables under it, so those go only once the views are traced.
    generated = definitions.of_generated_columns(connection, default_schema)
    tables = with_origins(tables, written, dialect, default_schema)
    defined = Definitions(
        dialect, default_schema, written, generated, mirrored, definitions.kin(connection, default_schema)
    )
    tables = without_own(with_sources(tables, defined))
    return list(grants.selectable_on_postgres(connection, tables)) if is_postgres else tables, unreadable


def _as_listed(connection: sa.Connection, name: str, views: list[str]) -> list[Table]:
    listed = () if connection.dialect.name == "sqlite" else grants.listed_on_mysql(connection, name)
    columns = [_column(each, connection.dialect) for each in listed]
    return [Table(name, None, columns, is_view=name in views)] if columns else []


def _as_written(connection: sa.Connection, tables: list[Table]) -> Iterator[Table]:
    """What SQLAlchemy does not tell of SQLite's tables."""
    rows = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
    written = {row.name: row.sql or "" for row in rows}
    for table in tables:
        # A full-text index keeps its text in tables of its own, which would be a way round what is hidden of it.
        owner, _, part = table.name.rpartition("_")
        if part in _SHADOWS and written.get(owner, "").startswith("CREATE VIRTUAL"):
            continue
        # It takes a type that it does not know, such as STRING or UUID, for a number.
        types = connection.exec_driver_sql("SELECT name, type FROM pragma_table_xinfo(?)", (table.name,))
        texts = {row.name: row.type for row in types if not _NUMBER_TYPE.search(row.type)}
        columns = [
            replace(each, type=texts[each.name], kind="text") if each.kind == "number" and each.name in texts else each
            for each in table.columns
        ]
        yield _with_remarks(replace(table, columns=columns), written.get(table.name, ""))


def _tables(inspector: sa.Inspector, schema: str | None, names: list[str], views: list[str]) -> Iterator[Table]:
    which: dict[str, Any] = {"schema": schema, "filter_names": names, "kind": ObjectKind.ANY}
    columns, keys = inspector.get_multi_columns(**which), inspector.get_multi_pk_constraint(**which)
    references = inspector.get_multi_foreign_keys(**which)
    comments = inspector.get_multi_table_comment(**which) if inspector.dialect.supports_comments else {}

    for place, found in columns.items():
        yield Table(
            qualified(*place, inspector.default_schema_name),
            None if schema == inspector.default_schema_name else schema,
            [_column(dict(each), inspector.dialect) for each in found],
            (comments[place]["text"] or "") if place in comments else "",
            is_view=place[1] in views,
            key=keys[place]["constrained_columns"] if place in keys else [],
            references=[
                {
                    "columns": each["constrained_columns"],
                    "table": qualified(each["referred_schema"], each["referred_table"], inspector.default_schema_name),
                    "to": each["referred_columns"],
                }
                for each in references.get(place, [])
            ],
        )


def _column(found: dict[str, Any], dialect: sa.Dialect) -> Column:
    stored = getattr(found["type"], "data_type", found["type"])  # of a PostgreSQL domain
    kind: Any = next((kind for types, kind in _KINDS if isinstance(stored, types)), "other")
    name = found.get("declared") or ("" if isinstance(stored, sa.types.NullType) else stored.compile(dialect))
    if getattr(stored, "enums", None):
        name = f"ENUM({', '.join(map(repr, stored.enums))})"
    return Column(found["name"], re.split(" (?:CHARACTER SET|COLLATE) ", name)[0], kind, found.get("comment") or "")


def _with_remarks(table: Table, statement: str) -> Table:
    """SQLite has no comments of its own, but keeps those that were written inside CREATE TABLE.

    One belongs to what its line defines, or, on a line of its own, to the next column.
    """
    remarks: dict[str, list[str]] = {}
    owner, depth, awaits_name, line_is_empty, above, end = "", 0, False, False, list[str](), 0
    for token in scan_sql(statement, "sqlite", comments=True):
        line_is_empty, end = line_is_empty or "\n" in statement[end : token.start], token.end
        if token.kind == "comment":
            remark = token.text[2:] if token.text.startswith("--") else token.text[2:].removesuffix("*/")
            (above if line_is_empty else remarks.setdefault(owner, [])).append(remark.strip())
            continue
        depth, line_is_empty = depth + {"(": 1, ")": -1}.get(token.text, 0), False
        if awaits_name and token.kind in ("word", "quoted"):
            owner, awaits_name = (token.text if token.kind == "word" else token.text[1:-1]).casefold(), False
            remarks.setdefault(owner, []).extend(above)
            above = []
        awaits_name |= depth == 1 and token.text in ("(", ",")
    columns = [replace(each, comment=" ".join(remarks.get(each.name.casefold(), []))) for each in table.columns]
    return replace(table, columns=columns, comment=" ".join(remarks.get("", [])))


async def for_each_table(
    address: Address, tables: Sequence[Table], work: Callable[[Session, Table], T]
) -> AsyncIterator[list[tuple[Table, T | Exception]]]:
    """In batches. A table that is slow or forbidden gives its error, and the others go on."""
    done = 0
    while done < len(tables):
        batch, started = list[tuple[Table, T | Exception]](), list[Table]()

        def read(session: Session, batch: list[Any] = batch, started: list[Table] = started, first: int = done) -> None:
            for table in tables[first : first + _TABLES_PER_CONNECTION]:
                started.append(table)
                batch.append((table, work(session, table)))

        try:
            await in_transaction(address, read, timeout=TABLE_SECONDS, read_only=True)
        except (SqlError, SqlRefused) as error:
            if not started:
                raise
            batch = [*batch[: len(started) - 1], (started[-1], error)]
        done += len(batch)
        yield batch


def count_rows(session: Session, table: Table, dialect: str) -> int:
    some = f"SELECT 1 AS one FROM {quoted_table(table, dialect)} LIMIT {COUNTED_ROWS}"
    return int(session.run(f"SELECT count(*) FROM ({some}) AS counted")["rows"][0][0])


def sample(session: Session, table: Table, visible: Table, dialect: str) -> Table:
    """Only visible columns are read. One that turns out to hold password hashes is hidden."""
    wanted = [column for column in visible.columns if column.kind != "other"]
    if not wanted:
        return table

    def bounded(column: Column) -> str:
        name = quoted(column.name, dialect)
        text = f"substr({f'CAST({name} AS text)' if dialect == 'postgresql' else name}, 1, {SAMPLE_CHARS + 1})"
        # A SQLite column holds anything, whatever its declared type.
        if dialect == "sqlite":
            return f"CASE typeof({name}) WHEN 'text' THEN {text} WHEN 'blob' THEN NULL ELSE {name} END"
        return text if column.kind == "text" else name

    limit = min(SAMPLED_ROWS, SAMPLED_CELLS // len(wanted))
    rows = session.run(f"SELECT {', '.join(map(bounded, wanted))} FROM {quoted_table(table, dialect)} LIMIT {limit}")
    texts = sum(column.kind == "text" for column in wanted)
    most = min(SAMPLES_PER_COLUMN, max(FEW_VALUES + 1, SAMPLES_PER_TABLE // max(texts, 1)))
    samples, hashed = {}, []
    for column, values in zip(wanted, zip(*rows["rows"], strict=True), strict=False):
        counted = Counter(value for value in values if value not in (None, "") and not isinstance(value, list | dict))
        if holds_hashes(list(counted)):
            hashed.append(column.name)
            continue
        short = [value for value, _ in counted.most_common() if len(str(value)) <= SAMPLE_CHARS]
        samples[column.name] = short[: most if column.kind == "text" else FEW_VALUES + 1]
    columns = [replace(column, samples=samples.get(column.name, [])) for column in table.columns]
    return replace(table, columns=columns, hidden=hashed)
