"""The `db` that application code is given: it runs SQL in our transaction, and can neither end it nor outlive it."""

import contextlib
import contextvars
import inspect
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from surefoot.model import bound_values
from surefoot.model.database import Database, Rows
from surefoot.model.errors import PermanentError, SurefootError
from surefoot.model.sql_tokens import scan_sql
from surefoot.store.base import TransientError, Tx

T = TypeVar("T")

# This is set around a transaction that cannot be repeated. PostgreSQL runs it alone, so it cannot lose a race.
must_not_lose = contextvars.ContextVar("surefoot_must_not_lose", default=False)

_ENDS_OR_ESCAPES_TRANSACTION = frozenset(
    {"abort", "attach", "begin", "commit", "detach", "end", "pragma", "prepare", "rollback", "start", "vacuum"}
)


class TransactionTooLong(SurefootError):
    code = "transaction_too_long"


class CannotRepeat(SurefootError):
    code = "cannot_repeat"


class Repeatable(Generic[T]):
    """An application's function, which is not called again if its first call may have used up what it reads."""

    def __init__(self, fn: Callable[[Database], T]) -> None:
        self._fn, self._bound, self._was_called = fn, bound_values.glance(fn), False
        self.has_one_try = bound_values.has_iterator(self._bound)

    def __call__(self, db: Database) -> T:
        if self._was_called and (
            self.has_one_try or bound_values.growth(self._bound, bound_values.glance(self._fn)) < 0
        ):
            raise CannotRepeat(
                "The transaction was rolled back, and cannot be repeated: its function has used up an iterator or a "
                "queue that was made outside it. Read that into a list first, and leave the list as it is."
            )
        self._was_called = True
        return self._fn(db)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Wrap the store's `write` in this, to tell the store whether the function can be repeated."""
        token = must_not_lose.set(self.has_one_try)
        try:
            yield
        finally:
            must_not_lose.reset(token)


class UserDatabase:
    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._in_use = threading.RLock()
        self._open = True
        self._lost: TransientError | None = None

    @property
    def dialect(self) -> str:
        return self._tx.dialect

    def execute(self, sql: str, params: Mapping[str, Any] | None = None) -> Rows:
        named = _named(params or {})
        with self._statement(sql):
            return self._tx.execute_named(sql, named)

    def executemany(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        # A slow generator must run outside the lock, or the time limit could not end the transaction.
        rows = [_named(row) for row in params]
        with self._statement(sql):
            return self._tx.execute_named_many(sql, rows)

    @contextlib.contextmanager
    def _statement(self, sql: str) -> Iterator[None]:
        with self._in_use:
            self._check(sql)
            self.raise_if_lost()
            try:
                yield
            except TransientError as error:
                # After `revoke`, the error only means that we interrupted the statement, so it is no reason to repeat.
                self._lost = error if self._open else None
                raise

    def raise_if_lost(self) -> None:
        """Raise the transient error that failed the transaction, even if the function caught or wrapped it."""
        if self._lost is not None:
            raise self._lost

    def _check(self, sql: str) -> None:
        if not self._open:
            raise PermanentError("This `db` belongs to a transaction that has ended.")
        tokens = itertools.dropwhile(lambda token: token.text == ";", scan_sql(sql, self.dialect))
        first = next(tokens, None)
        if first is None or not (first.kind == "word" or first.text == "("):
            raise PermanentError(f"There is no statement at the start of {sql[:60]!r}.")
        keyword = first.text.lower()
        to_savepoint = keyword == "rollback" and any(
            token.text.lower() == "to" for token in itertools.islice(tokens, 2)
        )
        if keyword in _ENDS_OR_ESCAPES_TRANSACTION and not to_savepoint:
            raise PermanentError(f"{keyword.upper()} is not allowed here: the engine begins and commits for you.")

    def revoke(self) -> None:
        self._open = False
        while not self._in_use.acquire(timeout=0.01):
            self._tx.interrupt()
        self._in_use.release()


def transaction_of(db: Database) -> Tx:
    """Return the transaction behind a `db` that an application has passed to one of our own functions."""
    assert isinstance(db, UserDatabase)
    db._check("SELECT")
    return db._tx


def _named(params: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(params, Mapping):
        raise PermanentError(f"Write parameters as :name and pass a dict, not a {type(params).__name__}.")
    return params


def call_with_database(tx: Tx, work: Callable[[Database], T]) -> T:
    db = UserDatabase(tx)
    try:
        return _call(work, db)
    finally:
        db.revoke()
        db.raise_if_lost()


def call_with_time_limit(tx: Tx, work: Callable[[Database], T], seconds: float) -> T:
    """Call `work` on a thread of its own, so that this one can roll back on time whatever `work` is doing."""
    db = UserDatabase(tx)
    result: Future[T] = Future()

    def call() -> None:
        try:
            result.set_result(_call(work, db))
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[call], name="surefoot-transact", daemon=True)
    thread.start()
    thread.join(seconds)
    in_time = result.done()
    db.revoke()
    db.raise_if_lost()
    if not in_time:
        raise TransactionTooLong(
            f"The transaction took more than {seconds:g} s and was rolled back. Compute first and then write, "
            "or split it. The limit is half of SUREFOOT_LEASE_SECONDS."
        )
    return result.result()


def _call(work: Callable[[Database], T], db: UserDatabase) -> T:
    value = work(db)
    if inspect.iscoroutine(value):
        value.close()
        raise PermanentError("A function that takes `db` must not be async: its statements need no await.")
    return value
