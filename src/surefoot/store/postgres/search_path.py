"""Which schema holds the tables.

PostgreSQL makes tables in the first schema of the search path that exists, and that changes when somebody creates one
named after the user. So the tables are looked for once, and their schema is put in front in every transaction.
"""

import re
from typing import Any

import psycopg
from psycopg import sql

from surefoot.model.errors import StoreError
from surefoot.store.base import log

_NAMES = re.compile(r'"((?:[^"]|"")*)"|([^\s,]+)')
# Tables that this user may not read are somebody else's deployment.
_WITH_TABLES = """
SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname = 'sf_flows' AND nspname = ANY(current_schemas(false)) AND has_table_privilege(pg_class.oid, 'SELECT')
ORDER BY array_position(current_schemas(false), nspname)
"""


def pinned_search_path(connection: psycopg.Connection[tuple[Any, ...]], address: str) -> str:
    """Return the connection's search path as SQL, with the tables' schema in front."""
    ((path, first, user),) = connection.execute("SELECT current_setting('search_path'), current_schema(), current_user")
    if first is None:
        raise StoreError(
            f"The search_path of {address} is {path or 'empty'}, and names no schema that exists and that user "
            f'"{user}" may use. Create the schema, grant USAGE on it, or correct search_path. Write a name that has '
            "capitals in double quotes."
        )
    others = [quoted.replace('""', '"') or bare.lower() for quoted, bare in _NAMES.findall(path)]
    names = dict.fromkeys([_schema_with_tables(connection, address) or first, *filter(None, others)])
    return sql.SQL(", ").join(map(sql.Identifier, names)).as_string(connection)


def _schema_with_tables(connection: psycopg.Connection[tuple[Any, ...]], address: str) -> str | None:
    found: list[str] = [name for (name,) in connection.execute(_WITH_TABLES)]
    if len(found) < 2:
        return next(iter(found), None)
    chosen = next((name for name in found if _has_had_runs(connection, name)), found[0])
    log.warning(
        'store.several_schemas: %s has Surefoot\'s tables in more than one schema. Those in "%s" are used, and any '
        "runs in %s are not seen. Drop the tables that you do not want, or name only one schema in search_path.",
        address,
        chosen,
        " and ".join(f'"{name}"' for name in found if name != chosen),
    )
    return chosen


def _has_had_runs(connection: psycopg.Connection[tuple[Any, ...]], schema: str) -> bool:
    # A flow's row outlives its runs, and a purge is audited. So removing runs never changes which schema is chosen.
    query = "SELECT 1 FROM {0}.sf_flows UNION ALL SELECT 1 FROM {0}.sf_audit WHERE action = 'flow.purged' LIMIT 1"
    return bool(connection.execute(sql.SQL(query).format(sql.Identifier(schema))).fetchone())
