"""The whole move, in one transaction on each side.

The file's write lock is held throughout. The file is retired just before the target commits, so at no moment can both
take writes. A kill before that changes nothing, and after it the same command finishes the move.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import psycopg

from surefoot.model.database import Schema
from surefoot.model.errors import Conflict, InputError, StoreError, did_you_mean
from surefoot.store import deployment
from surefoot.store.base import Tx
from surefoot.store.copy.definitions import Definition, attempt, create_tables, read_definitions, requoted
from surefoot.store.copy.rows import Progress, TableCopy
from surefoot.store.migrations.runner import apply_migrations, migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.postgres.store import PostgresStore
from surefoot.store.postgres.tx import PostgresTx
from surefoot.store.queries import workers
from surefoot.store.sqlite import faults, retirement
from surefoot.store.sqlite.retirement import Retirement, quoted
from surefoot.store.sqlite.store import SqliteStore
from surefoot.store.user_transaction import call_with_database

# The target waits while the file is read, and must give values back whole and in a known form.
_SETTINGS = ["idle_in_transaction_session_timeout = 0", "extra_float_digits = 3", "timezone = UTC", "datestyle = ISO"]
_RELATIONS = """
SELECT relname, relkind IN ('r', 'p') FROM pg_class
WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e')
ORDER BY 2 DESC, 1
"""
_FOREIGN_KEYS = """
SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY(%s::regclass[])
"""
_DEPLOYMENT_ID = "SELECT id FROM sf_deployment"


@dataclass
class Copied:
    """`tables` has each table's rows. `translated` were made from SQLite's definition. `left` gives reasons by name."""

    target: str
    tables: dict[str, int] = field(default_factory=dict)
    translated: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Move:
    """One move to PostgreSQL. `schemas` are the file's application schemas whose code is at hand."""

    source: SqliteStore
    target: PostgresStore
    schemas: Sequence[Schema]
    skipped: Collection[str]
    require_idle: Callable[[Tx], None]
    progress: Progress

    def run(self) -> Copied:
        if found := self.target.read(deployment.write_faults):
            raise InputError(f"{self.target.address} cannot take the copy:", found)
        self.source.read(self.require_idle)
        migrate(self.source, self.schemas)
        try:
            with contextlib.closing(sqlite3.connect(self.source.path, isolation_level=None)) as reader:
                copied = self.target.write(lambda new: self.source.write(partial(self._move, reader, new)))
                self.source.write(lambda old: self._complete(old, reader))
        except psycopg.Error as error:
            raise StoreError(f"The copy to {self.target.address} failed: {self.target.url.explain(error)}") from None
        except sqlite3.Error as error:
            raise StoreError(f"The copy failed: {faults.judged(error, self.source.path)}") from None
        return copied

    def _move(self, reader: sqlite3.Connection, new: Tx, old: Tx) -> Copied:
        assert isinstance(new, PostgresTx)
        new.configure([*_SETTINGS, "enable_seqscan = on"])
        new.lock_schema()
        self.require_idle(old)
        moving = Retirement(self.target.address, str(new.all("SELECT current_database(), current_schema()")), False)
        if (earlier := retirement.find(old)) not in (None, moving):
            raise Conflict(f"{earlier} To go back to the file, see: surefoot db reopen --help")
        if present := _relations(new):
            # Only an empty target gets the file retired, so this is the copy that was interrupted after its commit.
            if earlier and "sf_deployment" in present and new.all(_DEPLOYMENT_ID) == old.all(_DEPLOYMENT_ID):
                return Copied(self.target.address)
            raise Conflict(
                f'{self.target.address} is not empty: it has "{next(iter(present))}". Nothing was copied. '
                "Give a new database, or a new schema as the search_path."
            )
        definitions = read_definitions(reader)
        copied = self._copy(new, reader, definitions)
        # The target cannot see the locks that show these workers to be dead. It would take their runs for a live
        # process's, and `surefoot run` would start such a run anew instead of picking it up.
        workers.remove(new, [worker.id for worker in workers.known(old)])
        retirement.retire(old, _tables(definitions), moving)
        return copied

    def _copy(self, new: PostgresTx, reader: sqlite3.Connection, definitions: list[Definition]) -> Copied:
        apply_migrations(new, [ENGINE_SCHEMA])
        self._check_skipped(_tables(definitions), _relations(new))
        rebuilt: set[str] = set()
        for schema in self.schemas:
            before = _relations(new)
            apply_migrations(new, [schema])
            if schema.after_copy is not None:
                rebuilt |= _relations(new).keys() - before.keys()
        made = _relations(new)
        tables = [each for each in definitions if each.kind == "table" and each.name not in self.skipped]
        unknown = [table for table in tables if not _match(table.name, made)]
        create_tables(reader, new.link, unknown)
        copied = Copied(self.target.address, translated=[table.name for table in unknown])
        made = _relations(new)
        names = {table.name: _match(table.name, made) or table.name for table in tables}
        with _unguarded(new.link, [quoted(name) for name, is_table in made.items() if is_table]):
            for name, target_name in names.items():
                # A migration may have put rows there, and the file has its own.
                new.link.execute(f"DELETE FROM {quoted(target_name)}")
                copied.tables[name] = TableCopy(reader, new.link, name, target_name).run(self.progress)
        for each in definitions:
            if reason := self._create_other(new, each, made, rebuilt):
                copied.left[each.name] = reason
        for schema in self.schemas:
            if schema.after_copy is not None:
                self.progress("Indexing", schema.name, 0, 0)
                call_with_database(new, schema.after_copy)
        return copied

    def _check_skipped(self, tables: list[str], engine_tables: Collection[str]) -> None:
        for name in self.skipped:
            if name not in tables:
                raise InputError(f'There is no table "{name}" to skip.{did_you_mean(name, tables)}')
            if name in engine_tables:
                raise InputError(f'Table "{name}" is the engine\'s, and runs cannot go on without it.')

    def _create_other(self, new: PostgresTx, each: Definition, made: Collection[str], rebuilt: set[str]) -> str | None:
        """Make an index or a view if no migration has. Returns the reason if this stays behind."""
        if each.table in self.skipped:
            return "It was skipped." if each.kind == "table" else None
        # The engine's migrations have made all that it needs in PostgreSQL.
        if each.kind == "table" or each.name.startswith("sf_"):
            return None
        if each.kind == "virtual table":
            return None if _match(each.name, rebuilt) else "PostgreSQL has no virtual tables, so its rows stay behind."
        if each.kind == "trigger":
            is_made = new.all("SELECT 1 FROM pg_trigger WHERE lower(tgname) = lower(?)", each.name)
            return None if is_made else "A trigger must be written anew for PostgreSQL."
        reason = None if _match(each.name, made) else attempt(new.link, requoted(each.sql))
        return reason and f"PostgreSQL does not take this {each.kind}: {reason}."

    def _complete(self, old: Tx, reader: sqlite3.Connection) -> None:
        if moving := retirement.find(old):
            retirement.retire(old, _tables(read_definitions(reader)), moving._replace(is_complete=True))


def _tables(definitions: list[Definition]) -> list[str]:
    return [each.name for each in definitions if each.kind == "table"]


def _relations(new: Tx) -> dict[str, bool]:
    """Map each name in the target's schema to whether it is a table. Those of extensions are left out."""
    return dict(new.all(_RELATIONS))


def _match(name: str, names: Collection[str]) -> str | None:
    """Find a name among the target's. PostgreSQL folds a name that was not quoted to lower case."""
    return next((each for each in (name, name.lower()) if each in names), None)


@contextlib.contextmanager
def _unguarded(link: psycopg.Connection[Any], tables: list[str]) -> Iterator[None]:
    """Suspend triggers, so that none acts on a row twice, and foreign keys, until every table has its rows."""
    keys = link.execute(_FOREIGN_KEYS, [tables]).fetchall()
    for table, name, _ in keys:
        link.execute(f"ALTER TABLE {table} DROP CONSTRAINT {quoted(name)}")
    for table in tables:
        link.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
    yield
    for table in tables:
        link.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")
    for table, name, definition in keys:
        if reason := attempt(link, f"ALTER TABLE {table} ADD CONSTRAINT {quoted(name)} {definition}"):
            raise InputError(
                f"Rows of {table} refer to rows that do not exist, which SQLite did not check: {reason}. "
                "Nothing was copied. In SQLite, `PRAGMA foreign_key_check` lists them."
            )
