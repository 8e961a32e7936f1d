"""One transaction on a user's database, bounded in time, rows and bytes. For the `sql` step and for applications."""

import asyncio
import contextlib
import enum
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from surefoot import PermanentError, SurefootError
from surefoot.steps.sql import drivers
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.drivers import DRIVERS, SERVER_LIMIT_LAG_SECONDS, Driver, Options, Outcome
from surefoot.steps.sql.text import Statement, split
from surefoot.steps.sql.values import size_of, to_json

T = TypeVar("T")

MAX_ROWS = 5_000
# For all of a transaction's rows, which are stored as one value.
MAX_RESULT_BYTES = 16 * 2**20
# How long a stopped transaction is given to roll back before its caller goes on.
_WIND_DOWN_SECONDS = 1
_MYSQL_READ_ONLY = 1792


class SqlError(SurefootError):
    """The database failed in a way that may be temporary, such as a lock or a time-out. A step is retried."""

    code = "sql"


class SqlRefused(PermanentError):
    """The database, or a limit, refuses this statement or this login."""

    code = "sql_refused"


class Cut(enum.Flag):
    """The ways in which a result may leave rows out. One that is not allowed fails the transaction."""

    NONE = 0
    ROWS = enum.auto()
    BYTES = enum.auto()
    LATER_RESULTS = enum.auto()
    ANY = ROWS | BYTES | LATER_RESULTS


class WriteRefused(SqlRefused):
    """MySQL was asked to write, or to lock rows, in a read-only transaction."""


class CommitRefused(SurefootError):
    """SQLite has answered that it did not commit, so nothing was written."""


class CommitBlocked(CommitRefused, SqlError):
    """A reader held the file, so the commit could not get its lock."""


class CommitInvalid(CommitRefused, SqlRefused):
    """A deferred foreign key was violated."""


class Session:
    """An open transaction. `in_transaction` passes it to your function, and it is valid until that returns."""

    def __init__(self, address: Address, options: Options, allowed_cuts: Cut) -> None:
        self._address, self._options, self._allowed_cuts = address, options, allowed_cuts
        self.dialect = address.dialect
        self._driver: Driver | None = None
        self._bytes_left = options.max_bytes
        self._stopped = False
        self._interrupting = threading.Lock()
        seconds = drivers.CONNECT_SECONDS
        self._allow(seconds, f"Could not connect to {address} within {seconds:g} s.")

    @property
    def connection(self) -> Connection:
        """The SQLAlchemy connection, for `sqlalchemy.inspect`. Call `restart_clock` to give its queries fresh time."""
        assert self._driver is not None
        return self._driver.connection

    def run(self, sql: str | Statement, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Run one statement, with `:name` for each of `params`.

        The result is `sql`, `columns`, `rows`, `truncated` and `changed`.
        """
        assert self._driver is not None
        statement = sql if isinstance(sql, Statement) else self._only_statement(sql)
        shown = " ".join(statement.text[:200].split())
        if statement.controls_transaction:
            raise SqlRefused(f"Leave out {statement.verb.upper()}: the statements already run in one transaction.")
        if self._options.read_only and not statement.only_looks:
            raise SqlRefused(f"The connection is read-only, so it will not run: {shown}")
        text, values = statement.bind(params or {})
        self._start(f"This statement took more than {self._options.timeout:g} s and was stopped: {shown}")
        outcome, rows, truncated = Outcome(), list[Any](), False
        with self._explained(f"\nIn: {shown}"):
            for row in self._driver.rows(statement, text, values, outcome):
                self._require_live()
                if truncated:
                    continue
                if len(rows) == self._options.max_rows:
                    truncated = self._cut(Cut.ROWS, shown)
                elif row is None or (size := size_of(row)) > self._options.max_bytes:
                    raise SqlRefused(
                        f"One row is over {self._options.max_bytes // 2**20} MB. "
                        f"Leave out its large column, or select a part with substr().\nIn: {shown}"
                    )
                elif size > self._bytes_left:
                    truncated = self._cut(Cut.BYTES, shown)
                else:
                    self._bytes_left -= size
                    rows.append(to_json(row))
        if outcome.has_more_results:
            truncated = self._cut(Cut.LATER_RESULTS, shown)
        found = {"sql": statement.text, "columns": outcome.columns, "rows": rows, "truncated": truncated}
        return found | {"changed": outcome.changed}

    def ask(self, query: str, params: Mapping[str, Any] | None = None) -> list[Sequence[Any]]:
        """Run a small query with the driver's own placeholders, and return its raw rows. Only time is limited."""
        self.restart_clock()
        with self._explained():
            result = self.connection.exec_driver_sql(query, params or None)
            return list(result) if result.returns_rows else []

    def pause_clock(self) -> None:
        """Suspend the time limit while you wait for something other than this database."""
        self._allow(math.inf, "")

    def restart_clock(self) -> None:
        """Start the time limit afresh. `run` and `ask` do so themselves."""
        self._start(f"{self._address} was locked or silent for more than {self._options.timeout:g} s.")

    def _cut(self, cut: Cut, shown: str) -> bool:
        if cut in self._allowed_cuts:
            return True
        complaints = {
            Cut.ROWS: f"The statement gives more than {self._options.max_rows:,} rows. Narrow it, or read it in pages. "
            "Or set `max_rows`, to keep up to that many rows and leave out the rest.",
            Cut.BYTES: f"The step's rows come to more than {self._options.max_bytes // 2**20} MB. "
            "Select fewer columns, read the rows in pages, or keep fewer of them with `max_rows`.",
            Cut.LATER_RESULTS: "The procedure gives more than one result, and a statement's output holds only one. "
            "Call a procedure that gives one, or run its queries as statements of their own.",
        }
        raise SqlRefused(f"{complaints[cut]} The transaction is rolled back.\nIn: {shown}")

    def _only_statement(self, sql: str) -> Statement:
        statements = list(split(sql, self._address.dialect))
        if len(statements) != 1:
            raise SqlRefused(f"Give one statement, not {len(statements)}.")
        return statements[0]

    def _transact(self, work: Callable[["Session"], T]) -> T:
        with self._explained(before=f"Could not open {self._address}: "):
            driver = self._driver = DRIVERS[self._address.dialect](self._address, self._options)
        try:
            self.restart_clock()
            with self._explained(before=f"Could not use {self._address}: "):
                driver.connection.begin()
                driver.begin()
            with self._explained():
                value = work(self)
                self.restart_clock()
            if not self._options.read_only:
                self._commit(driver.connection)
            return value
        finally:
            # Closing rolls back, and unlike a ROLLBACK needs no answer from the server.
            with self._interrupting:
                self._driver = None
                driver.connection.invalidate()
                driver.connection.close()

    def _commit(self, connection: Connection) -> None:
        # We wait past the database's own limit, since only its answer can show that nothing was written.
        seconds = self._options.timeout + 2 * SERVER_LIMIT_LAG_SECONDS
        self._allow(seconds, f"{self._address} did not answer the commit within {seconds:g} s.")
        try:
            with self._explained():
                connection.commit()
        except (SqlError, SqlRefused) as error:
            if self.dialect == "sqlite" and "database is locked" in str(error):
                raise CommitBlocked(str(error)) from None
            if self.dialect == "sqlite" and "constraint failed" in str(error):
                raise CommitInvalid(str(error)) from None
            raise

    def _start(self, complaint: str) -> None:
        self._require_live()
        self._allow(self._options.timeout, complaint)

    def _allow(self, seconds: float, complaint: str) -> None:
        self._limit = (time.monotonic() + seconds, complaint)

    def _require_live(self) -> None:
        if self._stopped:
            raise SqlError("The transaction was stopped.")

    def _stop(self) -> None:
        # The interrupt is repeated, because one that arrives just before its statement starts is lost.
        while True:
            with self._interrupting, contextlib.suppress(Exception):
                if self._driver is None:
                    return
                self._driver.interrupt()
            time.sleep(0.1)

    @contextlib.contextmanager
    def _explained(self, after: str = "", before: str = "") -> Iterator[None]:
        try:
            yield
        except SurefootError:
            raise
        except Exception as raised:
            error = raised.orig if isinstance(raised, DBAPIError) else raised
            is_drivers = type(error).__module__.startswith(("sqlite3", "psycopg", "pymysql"))
            # Drivers also refuse values and options with Python's own errors.
            if not isinstance(error, Exception) or not (
                is_drivers or isinstance(error, SQLAlchemyError) or after or before
            ):
                raise
            message, passing = DRIVERS[self._address.dialect].explain(error)
            message = " ".join(self._address.without_password(message).split())
            refusal = WriteRefused if error.args[:1] == (_MYSQL_READ_ONLY,) else SqlRefused
            raise (SqlError if passing else refusal)(f"{before}{message}{after}") from None


class _Supervised(Session):
    async def transact(self, work: Callable[[Session], T], timeout: float) -> T:
        """Run `work` on a thread, and stop it on the server if it overruns or this call is canceled."""
        result = Future[T]()

        def serve() -> None:
            try:
                result.set_result(self._transact(work))
            except BaseException as error:
                result.set_exception(error)

        # A daemon, so that a server that never answers cannot stop the process from exiting.
        threading.Thread(target=serve, name="surefoot-sql", daemon=True).start()
        done = asyncio.wrap_future(result)
        done.add_done_callback(lambda _: done.exception())
        try:
            while not result.done():
                deadline, complaint = self._limit
                if (left := deadline - time.monotonic()) <= 0:
                    raise SqlError(complaint)
                # The next statement's deadline may come before the one for connecting.
                await asyncio.wait([done], timeout=min(left, timeout))
            return result.result()
        finally:
            if not result.done():
                self._stopped = True
                threading.Thread(target=self._stop, name="surefoot-sql-stop", daemon=True).start()
                await asyncio.wait([done], timeout=_WIND_DOWN_SECONDS)


async def in_transaction(
    address: Address,
    work: Callable[[Session], T],
    *,
    timeout: float,
    max_rows: int = MAX_ROWS,
    allowed_cuts: Cut = Cut.ANY,
    read_only: bool = False,
    writes: bool = True,
    create: bool = False,
) -> T:
    """Connect to `address`, call `work(session)` on a thread, commit, and return what `work` returned.

    Any failure, time-out or cancellation rolls back. The database's errors are raised as `SqlError` or `SqlRefused`.

    - `timeout`: the seconds that each statement may take.
    - `max_rows`: the most rows that each statement returns.
    - `allowed_cuts`: the limits that truncate a result, and set its `truncated`. The others raise `SqlRefused`.
    - `read_only`: refuse every statement but a query.
    - `writes`: on SQLite, whether to take the write lock at the start.
    - `create`: on SQLite, whether to create a missing file.
    """
    options = Options(
        timeout=timeout,
        # A row takes more than a byte, so no more can fit. Servers refuse a count that is much larger.
        max_rows=min(max_rows, MAX_RESULT_BYTES),
        max_bytes=MAX_RESULT_BYTES,
        read_only=read_only,
        writes=writes and not read_only,
        create=create and not read_only,
    )
    return await _Supervised(address, options, allowed_cuts).transact(work, timeout)
