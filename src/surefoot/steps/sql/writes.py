"""What a user's database can tell about writes: which roll back, whether any were made, and what became of them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from surefoot import PermanentError
from surefoot.steps.sql.text import Statement

if TYPE_CHECKING:
    from surefoot.steps.sql.session import Session

# Identifies one life of one server. After a crash, or elsewhere, a transaction's id may mean another transaction.
_SERVER = (
    "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),"
    " extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))"
)
_OWN_LOCKS = "SELECT FROM pg_locks WHERE pid = pg_backend_pid()"
# A write to a foreign table gets no transaction id here, and the other server may commit it although we do not.
_WROTE_ELSEWHERE = (
    f"EXISTS ({_OWN_LOCKS} AND mode = 'RowExclusiveLock' AND relation IN (SELECT ftrelid FROM pg_foreign_table))"
)
# Locking a row, as FOR UPDATE does, assigns a transaction id just as a write does, so the two must be told apart.
_ONLY_LOCKED_ROWS = f"""
    current_setting('track_counts')::bool AND EXISTS ({_OWN_LOCKS} AND mode = 'RowShareLock') AND NOT EXISTS (
        SELECT FROM pg_class WHERE pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
            + pg_stat_get_xact_tuples_deleted(oid) > 0)"""
_WROTE = f"SELECT {_WROTE_ELSEWHERE} OR (txid_current_if_assigned() IS NOT NULL AND NOT ({_ONLY_LOCKED_ROWS}))"
_IDENTITY = f"SELECT txid_current(), {_SERVER} WHERE NOT {_WROTE_ELSEWHERE}"
_STATUS = f"SELECT txid_status(%(number)s) WHERE {_SERVER} = %(server)s"

# Finds the named MySQL objects whose writes may not roll back. That includes every trigger, function and view, since
# what they reach may be hidden from this login. The last column says whether a mere query can cause such a write.
_IS_NAMED = "({schema} = DATABASE() OR LOWER({schema}) IN %(names)s) AND LOWER({name}) IN %(names)s"
_UNSAFE_NAMES = f"""
    SELECT table_name, IF(engine IS NULL, 'is a view', 'is a table without transactions'), engine IS NULL
    FROM information_schema.tables WHERE {_IS_NAMED.format(schema="table_schema", name="table_name")}
        AND COALESCE(engine, '') NOT IN (SELECT e.engine FROM information_schema.engines e WHERE transactions = 'YES')
    UNION ALL SELECT event_object_table, 'has a trigger', FALSE
    FROM information_schema.triggers WHERE {_IS_NAMED.format(schema="event_object_schema", name="event_object_table")}
    UNION ALL SELECT routine_name, 'is a stored function', TRUE
    FROM information_schema.routines WHERE {_IS_NAMED.format(schema="routine_schema", name="routine_name")}
        AND routine_type <> 'PROCEDURE'"""


def with_lasting_causes(session: "Session", statements: Sequence[Statement]) -> Iterator[tuple[Statement, str | None]]:
    """Yield each statement with the reason, if any, why its writes may not roll back. Run each before the next."""
    unsafe: list[Sequence[Any]] | None = None
    for statement in statements:
        # A leading CREATE ... IF NOT EXISTS commits nothing but itself, and is harmless to repeat.
        if session.dialect != "mysql" or (unsafe is None and statement.creates_if_missing):
            yield statement, None
        elif statement.may_commit:
            unsafe = []  # From here on there is a record, so nothing needs looking up.
            yield statement, f"{statement.verb.upper()} can commit by itself"
        else:
            if unsafe is None:
                # All names are looked up at once, since a query between two statements would change ROW_COUNT().
                names = {"", *(name for each in statements for name in each.names)}
                unsafe = session.ask(_UNSAFE_NAMES, {"names": tuple(names)})
            named = statement.names
            causes = (
                f"{name} {fault}"
                for name, fault, affects_queries in unsafe
                if name.lower() in named and (affects_queries or not statement.only_looks)
            )
            yield statement, next(causes, None)


def has_written(session: "Session", statements: Sequence[Statement]) -> bool:
    """Whether the transaction may have written, so that a record must be stored before it commits."""
    if session.dialect == "mysql":
        # Any other way to write goes through something that `with_lasting_causes` has found.
        return any(each.changes_rows for each in statements)
    if any(not each.only_looks and each.verb != "set" for each in statements):
        return True
    if session.dialect == "sqlite":
        return False  # It has no functions that write.
    # A notification leaves no trace before the commit. A server that cannot answer may have written.
    return any("pg_notify" in each.words for each in statements) or _ask_postgres(session, _WROTE) != [False]


def transaction_of(session: "Session") -> list[Any] | None:
    """The transaction's identity, for `status_of`. None if the database could not report on it later."""
    return _ask_postgres(session, _IDENTITY) if session.dialect == "postgresql" else None


def status_of(session: "Session", transaction: list[Any]) -> str | None:
    """One of "committed", "aborted" and "in progress", or None if the server no longer knows."""
    number, server = transaction
    found = _ask_postgres(session, _STATUS, number=number, server=server)
    return found[0] if found else None


def _ask_postgres(session: "Session", query: str, **params: Any) -> list[Any] | None:
    """The query's first row. None if it has none or is refused, as by a server that only imitates PostgreSQL."""
    session.ask("SAVEPOINT surefoot_commit")
    try:
        return next(map(list, session.ask(query, params)), None)
    except PermanentError:
        session.ask("ROLLBACK TO surefoot_commit")
        return None
