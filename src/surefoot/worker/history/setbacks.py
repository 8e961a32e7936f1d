"""Failures that a step has been told of. One that it got past is history, and one that stopped it is tried again."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

from surefoot.engine.transaction import Transaction


class Deed(IntEnum):
    """What a step may go on to. Each is surer proof than the one before that it has put a failure behind it."""

    EFFECT = 0
    REPLY = 1
    WAIT = 2


class _Setback(NamedTuple):
    error: BaseException | None
    at: int  # how many results had come
    passed_by: Deed
    take_back: Callable[[Transaction], object]
    is_history: bool  # an earlier pass got past it


class Setbacks:
    def __init__(self) -> None:
        self._all: list[_Setback] = []
        self._begun_at = [-1] * len(Deed)  # by deed, the latest time at which one that has finished was begun

    def add(
        self,
        error: BaseException | None,
        at: int,
        passed_by: Deed,
        take_back: Callable[[Transaction], object],
        *,
        is_history: bool = False,
    ) -> None:
        self._all.append(_Setback(error, at, passed_by, take_back, is_history))

    def note(self, deed: Deed, begun_at: int) -> None:
        self._begun_at[deed] = max(self._begun_at[deed], begun_at)

    def behind(self, error: BaseException | None) -> list[Callable[[Transaction], object]]:
        """The commands that take back each failure that may have led to the error that ends the attempt."""
        causes, around = (set(map(id, _causes(error, set(), loosely))) for loosely in (False, True))

        def is_behind(each: _Setback) -> bool:
            # A fault in the code that handles an old error must not have its effect repeated.
            if each.is_history:
                return id(each.error) in causes
            return id(each.error) in around or max(self._begun_at[each.passed_by :]) < each.at

        return [each.take_back for each in self._all if is_behind(each)]


def _causes(error: BaseException | None, seen: set[int], loosely: bool) -> Iterator[BaseException]:
    """With `loosely`, an error that was only being handled when another was raised counts too."""
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    for inner in (
        error.__cause__,
        error.__context__ if loosely else None,
        *(error.exceptions if isinstance(error, BaseExceptionGroup) else ()),
    ):
        yield from _causes(inner, seen, loosely)
