"""The names of the tables that Surefoot makes, for code that reads a database which may also be Surefoot's."""

import contextlib
import tempfile
from collections.abc import Sequence

from surefoot.model.database import Schema
from surefoot.store.connect import open_store
from surefoot.store.migrations.runner import EARLIER_TABLES, engine_tables, migrate


def tables_made_by(schemas: Sequence[Schema]) -> set[str]:
    """The names of the tables and views that these schemas and the engine create, found by creating them afresh."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(open_store(f"sqlite:///{folder}/own.db")) as store:
        migrate(store, schemas)
        made = store.read(lambda tx: tx.all("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"))
    return {name for (name,) in made} | engine_tables("postgresql") | EARLIER_TABLES
