"""Lists are paged by key: a cursor is the sort key of the last item that was given."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from surefoot.model.errors import InputError

_MOST = 2**53

R = TypeVar("R")
T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    items: list[T]
    cursor: str | None  # for the next page, if there is one


def page_of(rows: Sequence[R], limit: int, key: Callable[[R], object], show: Callable[[R], T]) -> Page[T]:
    """Read one row more than `limit`. That row is not shown, but proves that there is another page."""
    return Page([show(row) for row in rows[:limit]], str(key(rows[limit - 1])) if len(rows) > limit else None)


def require_paging(limit: object, *, texts: Sequence[object] = (), numbers: Sequence[object] = ()) -> None:
    """Check what a program gives for a list: its limit, and its filters and cursors. None is no filter."""
    if type(limit) is not int or not 1 <= limit <= _MOST:
        raise InputError(f"The limit must be a whole number from 1, not {limit!r:.60}.")
    for each in texts:
        if each is not None and not (isinstance(each, str) and "\0" not in each):
            raise InputError(f"A filter or a cursor must be text with no NUL, not {each!r:.60}.")
    for each in numbers:
        if type(each) is not int or not 0 <= each <= _MOST:
            raise InputError(f"`after` must be a whole number from 0, not {each!r:.60}.")


def time_cursor(moment: float | None, id: str) -> str:
    return f"{moment!r}_{id}"


def time_key(cursor: str | None) -> tuple[float, str] | None:
    return None if cursor is None else (float(cursor.partition("_")[0]), cursor.partition("_")[2])
