"""The engine's database as applications see it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Protocol


class Row(tuple[Any, ...]):
    """A tuple that can also be read by column name."""

    __slots__ = ()
    _columns: ClassVar[dict[str, int]] = {}

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._columns[key] if isinstance(key, str) else key)

    def keys(self) -> list[str]:
        return list(self._columns)


@lru_cache(maxsize=256)
def _row_type(columns: tuple[str, ...]) -> type[Row]:
    return type("Row", (Row,), {"__slots__": (), "_columns": {name: i for i, name in enumerate(columns)}})


class Rows:
    """A statement's result. `rowcount` is the number of rows that it changed."""

    def __init__(self, columns: Iterable[str], rows: Iterable[Sequence[Any]], rowcount: int) -> None:
        self._rows = map(_row_type(tuple(columns)), rows)
        self.rowcount = rowcount

    def __iter__(self) -> Iterator[Row]:
        return self._rows

    def fetchone(self) -> Row | None:
        return next(self._rows, None)

    def fetchall(self) -> list[Row]:
        return list(self._rows)


class Database(Protocol):
    """One open transaction. Statements take `:name` parameters on every database, and cannot commit."""

    @property
    def dialect(self) -> str:
        """`sqlite` or `postgresql`."""

    def execute(self, sql: str, params: Mapping[str, Any] | None = None) -> Rows:
        """Run one statement. Iterate over the result, or use its `fetchone()`, `fetchall()` and `rowcount`."""

    def executemany(self, sql: str, params: Iterable[Mapping[str, Any]]) -> Rows:
        """Run one statement once for each mapping in `params`."""


@dataclass(frozen=True)
class Schema:
    """An application's tables. Migrations run in order, each once; add new ones at the end.

    `on_start(db, settings)` is called in a transaction whenever a process takes up a flow that uses these tables.

    `after_copy(db)` is called by `surefoot db copy`, on PostgreSQL, once the rows are there. It fills a table that is
    virtual on SQLite, such as a full-text index.
    """

    name: str
    migrations: Sequence[Callable[[Database], object]]
    on_start: Callable[[Database, Any], object] | None = None
    after_copy: Callable[[Database], object] | None = None
