"""How a database defines its views and generated columns. A definition may hold a password, so none is stored."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping

import sqlalchemy as sa
from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from surefoot.apps.data.shape import Field, qualified

_VIEWS = {
    "sqlite": "SELECT 'main', name, sql FROM sqlite_master WHERE type = 'view' AND {among}",
    "postgresql": """
        SELECT nspname, name, pg_get_viewdef(id) FROM (
            SELECT c.oid AS id, nspname, relname::text AS name FROM pg_class c
            JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('v', 'm') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
        ) AS views WHERE {among}""",
    "mysql": """
        SELECT * FROM (
            SELECT table_schema, table_name AS name, view_definition FROM information_schema.views
            WHERE table_schema = database()
        ) AS own WHERE {among}""",
}
_GENERATED = {
    "postgresql": """
        SELECT nspname, relname, attname, pg_get_expr(adbin, adrelid) FROM pg_attribute
        JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE attgenerated <> ''""",
    "mysql": """
        SELECT table_schema, table_name, column_name, generation_expression FROM information_schema.columns
        WHERE table_schema = database() AND extra REGEXP '(VIRTUAL|STORED) GENERATED'""",
}
_PARTITIONS = """
    SELECT n.nspname, c.relname, m.nspname, r.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class r ON r.oid = pg_partition_root(c.oid) JOIN pg_namespace m ON m.oid = r.relnamespace
    WHERE c.relispartition"""
_HEIRS = """
    WITH RECURSIVE line (heir, parent) AS (
        SELECT inhrelid, inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE NOT relispartition
        UNION SELECT heir, inhparent FROM line JOIN pg_inherits ON inhrelid = parent)
    SELECT n.nspname, c.relname, m.nspname, p.relname FROM line
    JOIN pg_class c ON c.oid = heir JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class p ON p.oid = parent JOIN pg_namespace m ON m.oid = p.relnamespace"""
_BORROWING = """
    SELECT table_name FROM information_schema.tables WHERE table_schema = database()
    AND upper(engine) IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER')"""
_INDEXED_TABLE = re.compile(
    r"""(?:\bcontent\s*=|USING\s+fts\d(?:vocab|aux)\s*\((?:\s*['"]?main['"]?\s*,)?)\s*(?:['"`[]([^]'"`]*)|(\w+))""",
    re.IGNORECASE,
)


def of_views(connection: sa.Connection, default_schema: str, names: Collection[str] | None = None) -> dict[str, str]:
    """By name, of all views or at least of these. One that the login may not read is empty."""
    dialect = connection.dialect.name
    query = sa.text(_VIEWS[dialect].format(among="1 = 1" if names is None else "name IN :names"))
    if names is not None:
        bare = {name[at + 1 :] for name in names for at in [-1, *(dot.start() for dot in re.finditer(r"\.", name))]}
        query = query.bindparams(sa.bindparam("names", sorted(bare), expanding=True))
    if dialect == "postgresql":
        # With no search path, all but PostgreSQL's own names are written with their schema. Times are in one zone.
        connection.exec_driver_sql("SAVEPOINT definitions; SET LOCAL search_path = ''; SET LOCAL timezone = 'UTC'")
    rows = connection.execute(query).all()
    if dialect == "postgresql":
        connection.exec_driver_sql("ROLLBACK TO definitions")
    return {qualified(schema, name, default_schema): text or "" for schema, name, text in rows}


def fingerprint(views: Mapping[str, str], name: str) -> str:
    """Empty for what is no view."""
    return hashlib.sha256(views[name].encode()).hexdigest()[:32] if name in views else ""


def of_generated_columns(connection: sa.Connection, default_schema: str) -> dict[Field, str]:
    if connection.dialect.name == "sqlite":
        return dict(_generated_on_sqlite(connection))
    rows = connection.execute(sa.text(_GENERATED[connection.dialect.name]))
    return {Field(qualified(schema, table, default_schema), name): text or "" for schema, table, name, text in rows}


def _generated_on_sqlite(connection: sa.Connection) -> Iterator[tuple[Field, str]]:
    """SQLite keeps only the CREATE TABLE, in which the columns come first, and in their order."""
    tables = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    generated = "SELECT cid, name FROM pragma_table_xinfo(?) WHERE hidden > 1"
    for table, statement in connection.exec_driver_sql(tables).all():
        if columns := connection.exec_driver_sql(generated, (table,)).all():
            parts = _column_definitions(statement)
            yield from ((Field(table, name), parts.get(place, "")) for place, name in columns)


def _column_definitions(statement: str) -> dict[int, str]:
    parts, depth, start = list[str](), 0, 0
    try:
        tokens = Dialect.get_or_raise("sqlite").tokenize(statement)
    except TokenError:
        return {}
    for token in tokens:
        if depth == 1 and token.token_type in (TokenType.COMMA, TokenType.R_PAREN):
            parts.append(statement[start : token.start])
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if depth == 1 and token.token_type in (TokenType.COMMA, TokenType.L_PAREN):
            start = token.end + 1
    return dict(enumerate(parts))


def mirrored_tables(connection: sa.Connection, default_schema: str) -> dict[str, str]:
    """For a partition, or a full-text index that reads its text from a table, the table whose values it shows.

    It is empty for a MySQL table whose engine takes its rows from tables that it does not name.
    """
    if connection.dialect.name == "postgresql":
        rows = connection.exec_driver_sql(_PARTITIONS)
        return {qualified(a, b, default_schema): qualified(c, d, default_schema) for a, b, c, d in rows}
    if connection.dialect.name == "sqlite":
        rows = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
        found = {name: _INDEXED_TABLE.search(statement) for name, statement in rows}
        return {name: table for name, each in found.items() if each and (table := each[1] or each[2])}
    return {name: "" for (name,) in connection.exec_driver_sql(_BORROWING)}


def kin(connection: sa.Connection, default_schema: str) -> dict[str, list[str]]:
    """On PostgreSQL, the tables that each inherits from or hands down to. A parent shows its heirs' rows."""
    found: dict[str, list[str]] = {}
    for a, b, c, d in connection.exec_driver_sql(_HEIRS) if connection.dialect.name == "postgresql" else ():
        heir, parent = qualified(a, b, default_schema), qualified(c, d, default_schema)
        found.setdefault(heir, []).append(parent)
        found.setdefault(parent, []).append(heir)
    return found
