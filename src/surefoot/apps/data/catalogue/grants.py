"""What a login with few rights can read, where that is not what SQLAlchemy tells."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from surefoot.apps.data.shape import Table

_SELECTABLE = """
    SELECT nspname, relname, attname FROM pg_attribute
    JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0 AND has_column_privilege(c.oid, attnum, 'SELECT')"""
_LISTED = """
    SELECT column_name, data_type, column_type, column_comment FROM information_schema.columns
    WHERE table_schema = database() AND table_name = :name AND privileges LIKE '%select%' ORDER BY ordinal_position"""


def selectable_on_postgres(connection: sa.Connection, tables: list[Table]) -> Iterator[Table]:
    """It describes every table to any login."""
    allowed: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for schema, name, column in connection.exec_driver_sql(_SELECTABLE):
        allowed[None if schema == connection.dialect.default_schema_name else schema, name].add(column)
    for table in tables:
        names = allowed[table.schema, table.bare_name]
        if columns := [each for each in table.columns if each.name in names]:
            yield replace(table, columns=columns, key=table.key if names.issuperset(table.key) else [])


def listed_on_mysql(connection: sa.Connection, name: str) -> Iterator[dict[str, Any]]:
    """SQLAlchemy uses SHOW CREATE, which needs more than SELECT on a view, or on some of a table's columns."""
    types = connection.dialect.ischema_names  # type: ignore[attr-defined]
    for column, kind, declared, comment in connection.execute(sa.text(_LISTED), {"name": name}):
        stored = sa.Text if kind in ("enum", "set") else types.get(kind, sa.types.NullType)
        yield {"name": column, "type": stored(), "declared": declared, "comment": comment}
