"""One connection, as the engine's own statements use it.

They go straight to libpq, several to a round trip: a cursor costs more than most of them do.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer

# A plan that is kept must not be one that suited the table while it was small.
_KEPT_PLANS = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"


class Link(psycopg.Connection[tuple[Any, ...]]):
    """Statements are prepared only where the session is ours alone, which behind a pooler it is not."""

    def set_up(self, search_path: str, timeouts: Sequence[str], *, for_engine: bool) -> None:
        # Behind a pooler, notifications reach whoever has the server's connection, and would pile up unread.
        # This drops those that a cursor meets, and `send` the others.
        self.add_notify_handler(lambda _: None)
        self._values = Transformer(self)
        self._executes: dict[str, bytes] = {}
        self._is_ours = for_engine and self.rows(self.send(b"SELECT pg_backend_pid()")) == [(self.info.backend_pid,)]
        settings = [f"search_path = {search_path}", *timeouts]
        if self._is_ours:
            self.send("; ".join([_KEPT_PLANS, *(f"SET {each}" for each in settings)]).encode())
        local = [] if self._is_ours else [f"SET LOCAL {each}" for each in settings]
        self.begin_reading = "; ".join(["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", *local[:1]]).encode()
        self.begin_writing = "; ".join(["BEGIN ISOLATION LEVEL READ COMMITTED", *local]).encode()

    def bound(self, sql: str, params: Sequence[object]) -> bytes:
        """`sql` has `?` for its parameters."""
        return _template(sql) % self._literals(params)

    def kept(self, sql: str, params: Sequence[object]) -> bytes:
        """Like `bound`, for a frequent statement whose best plan is always the same."""
        if not self._is_ours:
            return self.bound(sql, params)
        if sql not in self._executes:
            name, numbers = f"sf{len(self._executes)}", iter(range(1, len(params) + 1))
            self.send(f"PREPARE {name} AS {re.sub(r'[?]', lambda _: f'${next(numbers)}', sql)}".encode())
            self._executes[sql] = f"EXECUTE {name}({', '.join(['%b'] * len(params))})".removesuffix("()").encode()
        return self._executes[sql] % self._literals(params)

    def _literals(self, params: Sequence[object]) -> tuple[bytes, ...]:
        return tuple([b"NULL" if each is None else self._values.as_literal(each) for each in params])

    def send(self, statements: bytes) -> pq.abc.PGresult:
        """The result of the last."""
        result = self.pgconn.exec_(statements)
        if result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK):
            if self.pgconn.status != pq.ConnStatus.OK:
                raise psycopg.OperationalError(result.get_error_message())
            raise psycopg.errors.error_from_result(result)
        while self.pgconn.notifies():
            pass
        return result

    def rows(self, result: pq.abc.PGresult) -> list[Any]:
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)


@lru_cache(maxsize=512)
def _template(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%b").encode()
