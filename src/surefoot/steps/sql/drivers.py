"""What differs between users' databases: opening, streaming rows, interrupting, and which errors are transient."""

import itertools
import math
import os
import socket
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sqlalchemy import Connection, NullPool, create_engine

from surefoot import PermanentError
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.sqlite import SqliteConnection
from surefoot.steps.sql.sqlite_process import MAX_MEMORY_BYTES, MAX_VALUE_BYTES
from surefoot.steps.sql.text import Statement

CONNECT_SECONDS = 10
# The server's own time limit is for when this process has died or frozen, so it comes after ours.
SERVER_LIMIT_LAG_SECONDS = 2

# None stands for a row that is over `max_bytes`, where a driver can tell without fetching it.
Rows = Iterator[Sequence[Any] | None]


@dataclass(frozen=True)
class Options:
    timeout: float
    max_rows: int
    max_bytes: int
    read_only: bool
    writes: bool
    create: bool


@dataclass
class Outcome:
    """What is known of a statement besides its rows. It is complete once they have all been read."""

    columns: list[str] = field(default_factory=list)
    changed: int = 0
    has_more_results: bool = False


class Driver(Protocol):
    connection: Connection

    def __init__(self, address: Address, options: Options) -> None:
        """Connect to the database."""

    def begin(self) -> None: ...

    def rows(self, statement: Statement, sql: str, values: list[Any], outcome: Outcome) -> Rows:
        """Run a statement and yield its rows, which must all be read. A plain query may stop after `max_rows` + 1."""

    def interrupt(self) -> None:
        """Stop the running statement. This is called from another thread."""

    @staticmethod
    def explain(error: Exception) -> tuple[str, bool]:
        """The message, and whether another attempt may do better."""


class Sqlite:
    def __init__(self, address: Address, options: Options) -> None:
        self._options, file = options, address.file
        if file and not file.exists() and not options.create:
            raise PermanentError(f"There is no database at {file}. Check the path: an absolute one has four slashes.")
        uri = f"{file.as_uri()}?mode={'ro' if options.read_only else 'rwc'}" if file else ":memory:"
        wait = options.timeout + SERVER_LIMIT_LAG_SECONDS
        self._db = SqliteConnection(uri, wait, options.max_bytes)
        self.connection = create_engine("sqlite://", creator=lambda: self._db, poolclass=NullPool).connect()

    def begin(self) -> None:
        # The other databases always enforce foreign keys. SQLite must be told to, outside any transaction.
        self._db.cursor().execute("PRAGMA foreign_keys = ON")
        # A read that turns into a write fails at once when another writer is there, instead of waiting.
        self._db.cursor().execute("BEGIN IMMEDIATE" if self._options.writes else "BEGIN")

    def rows(self, statement: Statement, sql: str, values: list[Any], outcome: Outcome) -> Rows:
        cursor = self._db.cursor().execute(sql, values)
        outcome.columns = [column[0] for column in cursor.description or ()]
        yield from cursor.rows(self._options.max_rows + 1 if statement.only_looks else sys.maxsize)
        if statement.changes_rows:
            ((outcome.changed,),) = cursor.execute("SELECT changes()").fetchall()

    def interrupt(self) -> None:
        self._db.interrupt()

    @staticmethod
    def explain(error: Exception) -> tuple[str, bool]:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_TOOBIG:
            return f"a value is over {MAX_VALUE_BYTES // 2**20} MB. Leave that column out.", False
        if code == sqlite3.SQLITE_NOMEM:
            remedy = "Leave out the large columns, or select a part with substr()."
            return f"One row, or the work on it, takes over {MAX_MEMORY_BYTES // 2**20} MB of memory. {remedy}", False
        passing = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_INTERRUPT)
        return str(error), code in passing


class Postgres:
    def __init__(self, address: Address, options: Options) -> None:
        arguments = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", "prepare_threshold": None}
        engine = create_engine(address.url, connect_args=arguments, poolclass=NullPool, use_native_hstore=False)
        self.connection, self._options = engine.connect(), options
        self._db: Any = self.connection.connection.dbapi_connection

    def begin(self) -> None:
        from psycopg.types.string import TextLoader

        adapters = self._db.adapters
        # Intervals are read as text, because Python's timedelta has no months.
        adapters.register_loader("interval", TextLoader)
        for name in ("date", "time", "timestamp", "timestamptz"):
            adapters.register_loader(name, _or_as_text(adapters.get_loader(adapters.types[name].oid, 0)))
        self._db.read_only = self._options.read_only or None
        limit = math.ceil((self._options.timeout + SERVER_LIMIT_LAG_SECONDS) * 1000)
        self._db.execute(
            f"SELECT set_config('statement_timeout', '{limit}', true),"
            f" set_config('idle_in_transaction_session_timeout', '{limit + 60_000}', true),"
            " set_config('standard_conforming_strings', 'on', true)"
        )

    def rows(self, statement: Statement, sql: str, values: list[Any], outcome: Outcome) -> Rows:
        if statement.verb == "copy":
            raise PermanentError("COPY is not supported. Use SELECT or INSERT.")
        if not statement.is_plain_query:
            yield from self._stream(sql, values, outcome)
            outcome.changed *= statement.changes_rows
            return
        # Only a cursor stops a query early without aborting its transaction.
        list(self._stream(f"DECLARE surefoot_rows NO SCROLL CURSOR FOR\n{sql}", values, Outcome()))
        yield from self._stream(f"FETCH {self._options.max_rows + 1} FROM surefoot_rows", [], outcome)
        outcome.changed = 0
        self._db.execute("CLOSE surefoot_rows")

    def _stream(self, sql: str, values: list[Any], outcome: Outcome) -> Rows:
        """Yield rows one by one. psycopg's `stream` gives no columns for an empty result, and needs a result."""
        from psycopg import adapt, errors, generators, pq

        wire, convert, failure = self._db.pgconn, adapt.Transformer(self._db), None
        dumped = convert.dump_sequence(values, [adapt.PyFormat.AUTO] * len(values))
        wire.send_query_params(sql.encode(), dumped, convert.types, convert.formats)
        wire.set_single_row_mode()
        self._db.wait(generators.send(wire))
        while (result := self._db.wait(generators.fetch(wire))) is not None:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                failure = failure or errors.error_from_result(result)
            elif result.status == pq.ExecStatus.SINGLE_TUPLE:
                convert.set_pgresult(result, set_loaders=convert.pgresult is None)
                yield convert.load_row(0, tuple)
            else:
                outcome.columns = [result.fname(index).decode() for index in range(result.nfields)]
                outcome.changed = result.command_tuples or 0
        if failure:
            raise failure

    def interrupt(self) -> None:
        try:
            self._db.cancel_safe(timeout=CONNECT_SECONDS)
        except Exception:
            # The server is out of reach, and nothing else would end the wait for its answer.
            with socket.socket(fileno=os.dup(self._db.fileno())) as connection:
                connection.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def explain(error: Exception) -> tuple[str, bool]:
        from psycopg import OperationalError

        if not (state := getattr(error, "sqlstate", None)):
            # A refused login has no SQLSTATE, so it is recognised by its message.
            refused = any(words in str(error) for words in ("authentication failed", "does not exist", "no password"))
            return str(error), isinstance(error, OperationalError) and not refused
        said = error.diag  # type: ignore[attr-defined]
        hint = "Give the parameter a type, as in CAST(:name AS text)." if state == "42P18" else said.message_hint
        message = ". ".join(part.rstrip(".") for part in (said.message_primary, said.message_detail, hint) if part)
        return message, state.startswith(("08", "40", "53", "55P03", "57", "25P03"))


def _or_as_text(strict: Any) -> type:
    """Make a loader that returns text for what Python's dates cannot hold, such as infinity or a year BC."""
    from psycopg import DataError, adapt

    class Lenient(adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._strict = strict(oid, context)

        def load(self, data: Any) -> Any:
            try:
                return self._strict.load(data)
            except (DataError, NotImplementedError):
                return bytes(data).decode()

    return Lenient


class MySql:
    # Too many connections, a shutdown, locks, a kill, a time limit, and the client's own codes for a lost server.
    _TRANSIENT = frozenset({1040, 1053, 1203, 1205, 1213, 1226, 1317, 1927, 1969, 3024, 2002, 2003, 2006, 2013})

    def __init__(self, address: Address, options: Options) -> None:
        patience = math.ceil(options.timeout) + CONNECT_SECONDS
        arguments = {"connect_timeout": CONNECT_SECONDS, "read_timeout": patience, "write_timeout": patience}
        arguments |= address.mysql.for_pymysql()
        self._engine = create_engine(address.url.set(query={}), connect_args=arguments, poolclass=NullPool)
        self.connection, self._options = self._engine.connect(), options
        self._db: Any = self.connection.connection.dbapi_connection

    def begin(self) -> None:
        from pymysql.constants import FIELD_TYPE

        self._db.decoders[FIELD_TYPE.BIT] = int.from_bytes
        del self._db.decoders[FIELD_TYPE.TIME]
        seconds = self._options.timeout + SERVER_LIMIT_LAG_SECONDS
        is_mariadb = "MariaDB" in self._db.get_server_info()
        limit = f"max_statement_time = {seconds:f}" if is_mariadb else f"max_execution_time = {seconds * 1000:.0f}"
        self._db.query(f"SET SESSION {limit}")
        if self._options.read_only:
            # This is set for the session, since a statement that commits implicitly would end a read-only transaction.
            self._db.query("SET SESSION TRANSACTION READ ONLY")
        # The URL may turn it on, and then each statement after a CREATE would commit by itself.
        self._db.autocommit(False)
        self._db.begin()

    def rows(self, statement: Statement, sql: str, values: list[Any], outcome: Outcome) -> Rows:
        from pymysql.cursors import SSCursor

        # The protocol cannot stop a result part-way, so the server is given a limit. That is skipped if the query reads
        # ROW_COUNT(), which the SET would change.
        if is_limited := statement.is_plain_query and "row_count" not in statement.words:
            self._db.query(f"SET sql_select_limit = {self._options.max_rows + 1}")
        cursor = self._db.cursor(SSCursor)
        try:
            cursor.execute(sql, tuple(values))
            outcome.columns = [column[0] for column in cursor.description or ()]
            most = self._options.max_rows + 1 if statement.is_plain_query else None
            yield from itertools.islice(cursor, most)
            if cursor.fetchone() is not None:
                self._cut_short(cursor)
            if statement.changes_rows:
                outcome.changed = cursor.rownumber if cursor.description else cursor.rowcount
            # A procedure may give several results, and each must be read before the next statement.
            while cursor.nextset():
                for _ in cursor:
                    outcome.has_more_results = True
        finally:
            # After a failure, PyMySQL's finalizers would try to read the rest of the result from a closed socket.
            cursor.connection = None
            if (unread := self._db._result) is not None:  # noqa: SLF001 - PyMySQL has no public name for it
                unread.unbuffered_active = False
        if is_limited:
            self._db.query("SET sql_select_limit = DEFAULT")

    def _cut_short(self, cursor: Any) -> None:
        """Kill a query whose own LIMIT overrides ours, and discard its remaining rows."""
        from pymysql import OperationalError
        from pymysql.constants import ER

        self._kill("QUERY")
        try:
            for _ in cursor:
                pass
        except OperationalError as error:
            if error.args[0] != ER.QUERY_INTERRUPTED:
                raise

    def interrupt(self) -> None:
        self._kill("CONNECTION")

    def _kill(self, what: str) -> None:
        with self._engine.connect() as another:
            another.exec_driver_sql(f"KILL {what} {self._db.thread_id():d}")

    @staticmethod
    def explain(error: Exception) -> tuple[str, bool]:
        match error.args:
            # PyMySQL gives a certificate failure the code of an unreachable server, but it is not transient.
            case (int(), str(message)) if "CERTIFICATE_VERIFY_FAILED" in message:
                return (
                    f"{message} Give ssl-ca the server's authority, and use the host that its certificate names.",
                    False,
                )
            case (int(code), str(message)):
                return message or "the connection was lost", code in MySql._TRANSIENT or not code
        return str(error), False


DRIVERS: dict[str, type[Driver]] = {"sqlite": Sqlite, "postgresql": Postgres, "mysql": MySql}
