"""Lists are paged by key: a cursor is the sort key of the last item that was given."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

R = TypeVar("R")
T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    items: list[T]
    cursor: str | None  # for the next page, if there is one


def page_of(rows: Sequence[R], limit: int, key: Callable[[R], object], show: Callable[[R], T]) -> Page[T]:
    """Read one row more than `limit`. That row is not shown, but proves that there is another page."""
    return Page([show(row) for row in rows[:limit]], str(key(rows[limit - 1])) if len(rows) > limit else None)


def time_cursor(moment: float | None, id: str) -> str:
    return f"{moment!r}_{id}"


def time_key(cursor: str | None) -> tuple[float, str] | None:
    return None if cursor is None else (float(cursor.partition("_")[0]), cursor.partition("_")[2])
