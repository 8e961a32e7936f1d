"""A trial write and a look for damage on PostgreSQL, each on a connection of its own and rolled back."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import errors, sql

from surefoot.model.errors import StoreError
from surefoot.store.base import Store
from surefoot.store.damage import Damaged
from surefoot.store.postgres.store import PostgresStore

_WRITE_SECONDS = 5
# The filler is random, so that it cannot be compressed, and is larger than an ordinary commit.
_FILLER = "SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 8000)"
_OURS = "t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %(schema)s) AND t.relkind = 'r'"
_TABLESPACES = f"""
SELECT DISTINCT spcname FROM pg_class t LEFT JOIN pg_tablespace s ON s.oid = reltablespace
WHERE {_OURS} AND starts_with(relname, 'sf_') AND (s.oid IS NULL OR has_tablespace_privilege(s.oid, 'CREATE'))
"""
_MAY_INSERT = f"""
SELECT bool_or(has_table_privilege(t.oid, 'INSERT')) FROM pg_class t WHERE {_OURS} AND relname = 'sf_values'
"""
# This lists the tables of the engine and the built-in applications, the smallest first.
_TABLES = f"""
SELECT t.oid, relname FROM pg_class t
WHERE {_OURS} AND has_table_privilege(t.oid, 'SELECT')
    AND (starts_with(relname, 'sf_') OR split_part(relname, '_', 1) = ANY(%(applications)s))
ORDER BY pg_total_relation_size(t.oid)
"""
_INDEXES = """
SELECT relname, coalesce(pg_get_expr(indpred, indrelid), 'true'), (
    SELECT string_agg(pg_get_indexdef(indexrelid, n, false) || repeat(' DESC', indoption[n - 1] & 1), ', ' ORDER BY n)
    FROM generate_series(1, indnkeyatts) n
)
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
WHERE indrelid = %s AND amname = 'btree' AND indisvalid
"""
_UNREADABLE = (psycopg.InternalError, errors.IoError, errors.UndefinedFile)

Connection = psycopg.Connection[tuple[Any, ...]]


@contextlib.contextmanager
def _trial(store: Store) -> Iterator[tuple[Connection, str]]:
    """Open a transaction that will be rolled back. Yield its connection, and the schema of the tables."""
    assert isinstance(store, PostgresStore)
    schema = store.read(lambda tx: tx.all("SELECT current_schema()")[0][0])
    try:
        with contextlib.closing(store.connect()) as db, db.transaction(force_rollback=True):
            yield db, schema
    except (errors.DataCorrupted, errors.IndexCorrupted) as error:
        raise _damaged(store, "a system table", error, "restore a backup") from None
    except psycopg.Error as error:
        is_full = isinstance(error, errors.DiskFull) or "No space left" in str(error)
        said = error.diag.message_primary or store.url.explain(error)
        remedy = "The server's disk is full. Free some space on it." if is_full else "The server's log may say more."
        raise StoreError(f"{store.address} cannot be written: {said.rstrip('.')}. {remedy}") from None


def _allow(db: Connection, seconds: float) -> None:
    db.execute("SELECT set_config('statement_timeout', %s, true)", [str(max(1, round(seconds * 1000)))])


def try_writing(store: Store) -> None:
    with _trial(store) as (db, schema):
        _allow(db, _WRITE_SECONDS)
        ((may_create,),) = db.execute("SELECT has_schema_privilege(%s, 'CREATE')", [schema])
        if not may_create:
            ((may_insert,),) = db.execute(_MAY_INSERT, {"schema": schema})
            if not may_insert:
                return  # This user may only read, which says nothing about the workers.
            values = sql.SQL("INSERT INTO {} VALUES ('', %s, ({}))")
            db.execute(values.format(sql.Identifier(schema, "sf_values"), sql.SQL(_FILLER)), [secrets.token_hex(8)])
            return
        # A new table must take new room on the disk, where one of ours may still have some of its own.
        for (tablespace,) in db.execute(_TABLESPACES, {"schema": schema}).fetchall() or [(None,)]:
            name = sql.Identifier(schema, f"sf_probe_{secrets.token_hex(8)}")
            place = sql.SQL("TABLESPACE {}").format(sql.Identifier(tablespace)) if tablespace else sql.SQL("")
            db.execute(sql.SQL("CREATE TABLE {} {} AS {}").format(name, place, sql.SQL(_FILLER)))


def find_damage(store: Store, seconds: float) -> str | None:
    deadline = time.monotonic() + seconds
    with _trial(store) as (db, schema):
        applications = store.read(
            lambda tx: tx.all("SELECT name FROM sf_schemas") if tx.has_table("sf_schemas") else []
        )
        tables = db.execute(_TABLES, {"schema": schema, "applications": [name for (name,) in applications]}).fetchall()
        for done, (oid, name) in enumerate(tables):
            for what, remedy, query in _readings(db, oid, name, schema):
                try:
                    _allow(db, deadline - time.monotonic())
                    db.execute(query)
                except errors.QueryCanceled:
                    return (
                        f"These tables could not be checked for damage in {seconds:g} s, so they are not known to be "
                        f"sound: {', '.join(name for _, name in tables[done:])}. Check them with pg_amcheck."
                    )
                except _UNREADABLE as error:
                    raise _damaged(store, what, error, remedy) from None
    return None


def _readings(db: Connection, oid: int, name: str, schema: str) -> list[tuple[str, str, sql.Composed]]:
    """Build queries that read every row with its long values, and then every index from end to end."""
    table = sql.Identifier(schema, name)
    scans = sql.SQL("SET LOCAL enable_seqscan = {}; SET LOCAL enable_sort = off; SET LOCAL jit = off; ")
    rows = sql.SQL("SELECT sum(length(whole::text)) FROM {} whole").format(table)
    found = [(f'table "{name}"', "restore a backup", scans.format(True) + rows)]
    _allow(db, _WRITE_SECONDS)
    for index, condition, order in db.execute(_INDEXES, [oid]).fetchall():
        entries = sql.SQL("SELECT count(*) FROM (SELECT FROM {} WHERE {} ORDER BY {} OFFSET 0) entries")
        query = scans.format(False) + entries.format(table, sql.SQL(condition), sql.SQL(order))
        found.append((f'index "{index}"', f"run: REINDEX INDEX {sql.Identifier(schema, index).as_string(db)}", query))
    return found


def _damaged(store: Store, what: str, error: psycopg.Error, remedy: str) -> Damaged:
    return Damaged(
        f"The database {store.address} is damaged in {what} ({error.diag.message_primary}). "
        f"Check the server's disk, and then {remedy}"
    )
