"""Each use of a record's name, compared with the first use on the same line."""

import contextlib
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from surefoot.model.bound_values import Snapshot, growth
from surefoot.model.errors import PermanentError
from surefoot.worker.record_names.own_code import OwnCode
from surefoot.worker.record_names.snapshots import Snapshots


@dataclass(frozen=True)
class Site:
    code: types.CodeType
    offset: int
    namespace: dict[str, Any] = field(compare=False)


def call_site() -> Site:
    """Where the caller of this function's caller is."""
    frame = sys._getframe(2)
    return Site(frame.f_code, frame.f_lasti, frame.f_globals)


class RecordNames:
    """One for each attempt. `written` gives the variables that the step has set."""

    def __init__(self, written: Callable[[], Mapping[str, str]]) -> None:
        self._written = written
        self._lines: dict[Site, tuple[Snapshots, dict[str, Snapshot]]] = {}

    def use(self, name: str, site: Site, fn: Callable[..., Any]) -> None:
        if site not in self._lines:
            self._lines.setdefault(site, (Snapshots(OwnCode(site.namespace, self._written)), {}))
        snapshots, bound = self._lines[site]
        now = snapshots.take(fn, may_reuse=bool(bound) and name not in bound)
        if bound.setdefault(name, now) != now:
            raise PermanentError(
                f"The record {name!r} is asked for again by the same line, with other values, and would give the first "
                f'call\'s value. Give each call its own name, as in f"{name:.40} {{n}}". If it is the same call, ask '
                "once before the loop, or bind only what it needs, with functools.partial."
            )

    @contextlib.contextmanager
    def calling(self, name: str, site: Site, fn: Callable[..., Any]) -> Iterator[None]:
        """Around the call of `fn`. If that raises there is no record, and the name is free for a fallback."""
        snapshots, bound = self._lines[site]
        before = bound.get(name, ())
        try:
            yield
        except BaseException:
            bound.pop(name, None)
            raise
        # What `fn` itself appends, as to a log of calls, is no difference. A cursor that it moves is one.
        after = snapshots.take(fn, may_reuse=len(bound) > 1)
        if growth(before, after) > 0:
            bound[name] = after
