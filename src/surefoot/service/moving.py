"""Moving a deployment from SQLite to PostgreSQL, and going back to the file."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

from surefoot.extras import is_slim, left_out
from surefoot.model.database import Schema
from surefoot.model.errors import Conflict, InputError, NotFound
from surefoot.model.settings import Settings
from surefoot.service.callers import PATIENCE_SECONDS, give_up_after
from surefoot.service.declared import definitions_of
from surefoot.service.flow import load_flows
from surefoot.store.base import Tx
from surefoot.store.connect import connect
from surefoot.store.migrations.runner import applied_versions, migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.presence import Presence
from surefoot.store.queries import workers
from surefoot.store.sqlite import retirement
from surefoot.store.sqlite.store import SqliteStore

# Only their own migrations can make these in PostgreSQL, and the slim distribution lacks them.
_APPLICATION_SCHEMAS = {"data", "knowledge", "research"}


class NotMoved(TypedDict):
    name: str
    reason: str


class CopyReport(TypedDict):
    """`tables` has the rows that were copied and checked. `translated` names those that no known migration made."""

    target: str
    tables: dict[str, int]
    translated: list[str]
    notMoved: list[NotMoved]


def schemas_in(files: Iterable[str]) -> list[Schema]:
    """The schemas that the flows in these files and their children use."""
    flows = [flow for file in files for flow in load_flows(file)]
    return [schema for flow in flows for each in definitions_of(flow) for schema in each.schemas]


def copy_database(
    settings: Settings,
    to: str,
    *,
    schemas: Sequence[Schema],
    skip: Collection[str],
    progress: Callable[[str, str, int, int], None],
) -> CopyReport:
    """Copy the settings' SQLite database to the empty PostgreSQL at `to`, check the copy, and make the file read-only.

    The tables of `schemas` are made by their migrations, and all others from their definitions in SQLite. The tables in
    `skip` stay behind. `progress` is given a verb, a table, the rows done and the rows in all.
    """
    if not to.lower().startswith("postgres"):
        raise InputError("The copy goes to PostgreSQL. Give a URL such as postgresql://user@host/jobs")
    # A transient error, such as a lost connection, starts the copy again only if it comes this soon after the start.
    give_up_after(PATIENCE_SECONDS)
    with (
        contextlib.closing(_open_file(settings)) as source,
        contextlib.closing(connect(to, settings.lease_seconds)) as target,
    ):
        # These need the "postgres" extra, for which `connect` has just checked.
        from surefoot.store.copy.move import Move
        from surefoot.store.postgres.store import PostgresStore

        assert isinstance(target, PostgresStore)
        migrate(source, [ENGINE_SCHEMA])
        known, used = {schema.name: schema for schema in schemas}, source.read(applied_versions)
        if is_slim() and (lacking := sorted(_APPLICATION_SCHEMAS & (used.keys() - known.keys()))):
            raise left_out(f'Copying the "{lacking[0]}" tables')
        present = [schema for name, schema in known.items() if name in used]
        copied = Move(source, target, present, skip, partial(_require_idle, source.presence_folder), progress).run()
    left = [NotMoved(name=name, reason=reason) for name, reason in copied.left.items()]
    return CopyReport(target=copied.target, tables=copied.tables, translated=copied.translated, notMoved=left)


def reopen_database(settings: Settings) -> str:
    """Let a file that was copied take writes again. Returns the address of the copy, which must not be used further."""
    with contextlib.closing(_open_file(settings)) as source:
        if (was := source.write(retirement.reopen)) is None:
            raise Conflict(f"{source.address} has not been copied, so it takes writes already.")
    return was.address


def _open_file(settings: Settings) -> SqliteStore:
    scheme, _, path = settings.db.partition(":///")
    if not scheme.lower().startswith("sqlite") or not path:
        raise InputError("This is for a SQLite database. Name the file with --db, such as sqlite:///jobs.db")
    if not Path(path).expanduser().is_file():
        raise NotFound(f"There is no database at {path}. Name it with --db or SUREFOOT_DB.")
    return SqliteStore(Path(path))


def _require_idle(folder: Path, tx: Tx) -> None:
    """A worker that is frozen has stopped its heartbeat, but still holds its file in `folder`."""
    present = {file.name for file in folder.glob("*")} | {
        worker.id for worker in workers.known(tx) if worker.alive_until > tx.now
    }
    if live := sorted(worker for worker in present if not Presence(folder).is_dead(worker)):
        raise Conflict(
            f"These workers are using the database: {', '.join(live)}. Stop them first, or a step could run in both "
            "places. Each name has the worker's host and process id. Nothing was copied."
        )
