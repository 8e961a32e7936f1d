"""Noticing a record's name that a loop uses again for another call, which would be given the first call's value."""

import contextlib
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from surefoot.model import bound_values
from surefoot.model.errors import PermanentError

Site = tuple[types.CodeType, int]


def call_site() -> Site:
    """Where the caller of this function's caller is."""
    frame = sys._getframe(2)
    return frame.f_code, frame.f_lasti


class RecordNames:
    """One for each attempt. `written` gives the variables that the step has set."""

    def __init__(self, written: Callable[[], Mapping[str, str]]) -> None:
        self._written = written
        self._bound: dict[tuple[str, Site], tuple[object, ...]] = {}

    def use(self, name: str, site: Site, fn: Callable[..., Any]) -> None:
        now = self._snapshot(fn)
        if self._bound.setdefault((name, site), now) != now:
            raise PermanentError(
                f"The record {name!r} is asked for again by the same line, with other values, and would give the first "
                f'call\'s value. Give each call its own name, as in f"{name:.40} {{n}}". If it is the same call, bind '
                "only what it needs, with functools.partial."
            )

    @contextlib.contextmanager
    def calling(self, name: str, site: Site, fn: Callable[..., Any]) -> Iterator[None]:
        """Around the call of `fn`. If that raises there is no record, and the name is free for a fallback."""
        before = self._bound.get((name, site), ())
        try:
            yield
        except BaseException:
            self._bound.pop((name, site), None)
            raise
        # What `fn` itself appends, as to a log of calls, is no difference. A cursor that it moves is one.
        after = self._snapshot(fn)
        if bound_values.growth(before, after) > 0:
            self._bound[name, site] = after

    def _snapshot(self, fn: object) -> tuple[object, ...]:
        reads_variables = isinstance(fn, types.FunctionType) and "vars" in bound_values.names_in(fn.__code__)
        written = hash(tuple(self._written().values())) if reads_variables else None
        return written, *bound_values.snapshot(fn)
