"""A transaction that belongs to the caller, in which a run is stored together with the caller's own writes.

Nothing here commits or ends it. Our statements go inside a savepoint, so a failure of ours leaves it usable.
"""

import contextlib
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import psycopg
from psycopg import sql as composing
from psycopg.rows import tuple_row

from surefoot.model.errors import Conflict, InputError
from surefoot.store.base import Store, T, Table, Tx
from surefoot.store.postgres.store import PostgresStore
from surefoot.store.postgres.tx import insertion, native

Execute = Callable[[str], tuple[list[Any], int]]

# A restored copy has the same deployment id, so the server and the database are compared instead.
_PLACE = "SELECT current_database()::text, extract(epoch FROM pg_postmaster_start_time())::text"
_SAVEPOINT = "surefoot_submit"
_NOT_IN_A_TRANSACTION = "25P01"


class BorrowedStore(Store):
    def __init__(self, own: PostgresStore, connection: object) -> None:
        super().__init__()
        self._own, self._execute, self.address = own, _executor(connection), own.address

    def _write(self, work: Callable[[Tx], T], for_user: bool) -> T:
        place, now = self._own.read(lambda tx: (tx.all(_PLACE), tx.now))
        # Of two that submit one key at once, the loser finds the winner's run in its second try.
        for _ in range(2):
            try:
                with self._savepoint():
                    return self._in_our_schema(place, lambda: work(cast(Tx, _BorrowedTx(self._execute, now))))
            except Exception as error:
                if _constraint_of(error) != "sf_runs_key":
                    raise
        raise Conflict("Another transaction has just submitted this key, and yours cannot see its run. Repeat yours.")

    def _in_our_schema(self, place: list[Any], work: Callable[[], T]) -> T:
        if self._execute(_PLACE)[0] != place:
            raise InputError(
                f"The connection is not to Surefoot's database, {self.address}, so one transaction cannot hold both "
                "your writes and the run. Submit after your commit instead, with a key."
            )
        ((theirs,),), _ = self._execute("SELECT current_setting('search_path')")
        self._execute(f"SET LOCAL search_path = {self._own.search_path}")
        result = work()
        # The server delivers this when the caller commits, and drops it if the caller rolls back.
        self._execute("NOTIFY surefoot")
        self._execute(_bound("SELECT set_config('search_path', ?, TRUE)", [theirs]))
        return result

    @contextlib.contextmanager
    def _savepoint(self) -> Iterator[None]:
        try:
            self._execute(f"SAVEPOINT {_SAVEPOINT}")
        except Exception as error:
            if getattr(_diagnosis(error), "sqlstate", None) != _NOT_IN_A_TRANSACTION:
                raise
            raise InputError(
                "The connection is in autocommit mode and has no transaction open, so there is none for the run to "
                "join. Begin one, or leave `connection` out."
            ) from None
        try:
            yield
        except BaseException:
            with contextlib.suppress(Exception):  # If the connection is lost, the first error says so.
                self._execute(f"ROLLBACK TO {_SAVEPOINT}")
                self._execute(f"RELEASE {_SAVEPOINT}")
            raise
        self._execute(f"RELEASE {_SAVEPOINT}")

    def _read(self, work: Callable[[Tx], T], for_user: bool) -> T:
        return self._own.read(work)

    def _close(self) -> None:
        """The connection is the caller's to close."""


class _BorrowedTx:
    """As much of a `Tx` as a submission uses. The driver's errors pass through, for the caller's own handling."""

    dialect = "postgresql"

    def __init__(self, execute: Execute, now: float) -> None:
        self._execute, self._offset = execute, now - time.monotonic()

    @property
    def now(self) -> float:
        return self._offset + time.monotonic()

    def all(self, sql: str, *params: object) -> list[Any]:
        return self._execute(_bound(native(sql), params))[0]

    def run(self, sql: str, *params: object) -> int:
        return self._execute(_bound(native(sql), params))[1]

    often, later = all, run

    def insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self._execute(_bound(*insertion(table, rows)))

    def prove_by(self, is_stored: Callable[[Tx], bool]) -> None:
        """The commit is the caller's."""


def _bound(sql: str, params: Sequence[object]) -> str:
    literals = (composing.Literal(each).as_string() for each in params)
    return re.sub(r"\?", lambda _: next(literals), sql)


def _diagnosis(error: Exception) -> Any:
    # SQLAlchemy wraps the driver's error.
    return getattr(getattr(error, "orig", error), "diag", None)


def _constraint_of(error: Exception) -> str | None:
    return getattr(_diagnosis(error), "constraint_name", None)


def _executor(connection: Any) -> Execute:
    if isinstance(connection, psycopg.Connection):
        if connection.info.pipeline_status:
            raise InputError("The connection is in pipeline mode, where no reply can be read. Submit outside it.")

        def on_psycopg(sql: str) -> tuple[list[Any], int]:
            with psycopg.Cursor(connection, row_factory=tuple_row) as cursor:
                cursor.execute(sql, prepare=False)
                return cursor.fetchall() if cursor.description else [], cursor.rowcount

        return on_psycopg
    orm, engine = sys.modules.get("sqlalchemy.orm"), sys.modules.get("sqlalchemy.engine")
    if orm and isinstance(connection, orm.Session | orm.scoped_session):
        connection = connection.connection()
    if not (engine and isinstance(connection, engine.Connection) and connection.dialect.name == "postgresql"):
        raise InputError(
            "`connection` must be a blocking psycopg 3 connection, or a SQLAlchemy Connection or Session, to "
            f"Surefoot's PostgreSQL database. This {type(connection).__name__} is not."
        )

    def on_sqlalchemy(sql: str) -> tuple[list[Any], int]:
        # This goes through SQLAlchemy, which otherwise would not know that there is a transaction to commit.
        with connection.exec_driver_sql(sql, execution_options={"no_parameters": True}) as result:
            return list(map(tuple, result)) if result.returns_rows else [], result.rowcount

    return on_sqlalchemy
