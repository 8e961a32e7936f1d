"""Opening a store from its URL, and listing the tables that Surefoot makes in one."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from surefoot.extras import require_extra
from surefoot.model.database import Schema
from surefoot.model.errors import InputError
from surefoot.model.urls import ServiceUrl
from surefoot.store.base import Store, log
from surefoot.store.migrations.runner import EARLIER_TABLES, engine_tables, migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.sqlite import retirement
from surefoot.store.sqlite.store import SqliteStore

_POSTGRES = ("postgresql", "postgres")


def open_store(url: str, lease_seconds: float = 15) -> Store:
    store = connect(url, lease_seconds)
    try:
        migrate(store, [ENGINE_SCHEMA])
        if moved := store.read(retirement.find):
            log.warning("store.moved: %s", moved)
    except BaseException:
        store.close()
        raise
    return store


def connect(url: str, lease_seconds: float) -> Store:
    scheme, _, rest = url.partition("://")
    # People bring SQLAlchemy's URLs, which name a driver after a plus.
    scheme = scheme.lower().partition("+")[0]
    if scheme in _POSTGRES:
        require_extra("postgres", "psycopg_pool", "PostgreSQL")
        from surefoot.store.postgres.store import PostgresStore

        return PostgresStore(ServiceUrl.parse("The database's URL", f"{scheme}://{rest}", _POSTGRES), lease_seconds)
    if scheme != "sqlite" or not rest.startswith("/") or rest == "/":
        raise InputError(
            "The database must be a URL such as sqlite:///jobs.db, sqlite:////absolute/jobs.db or postgresql://host/jobs"
        )
    if rest == "/:memory:":
        raise InputError("A database in memory cannot survive a crash. Give a file, such as sqlite:///jobs.db.")
    return SqliteStore(Path(rest[1:]))


def tables_made_by(schemas: Sequence[Schema]) -> set[str]:
    """Return the tables and views that these schemas and the engine make, by making them in a scratch file."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(open_store(f"sqlite:///{folder}/own.db")) as store:
        migrate(store, schemas)
        made = store.read(lambda tx: tx.all("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"))
    return {name for (name,) in made} | engine_tables("postgresql") | EARLIER_TABLES
