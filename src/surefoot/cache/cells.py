"""Keeps a program's state out of the key, without missing an edit to it.

A cell is a variable, attribute or collection that the reached code may change. It is looked at before and after each
call. After a change that the code could have made, the cell is keyed as it was before. After any other, as it is now.
"""

import dataclasses
import datetime
import enum
import operator
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from surefoot.cache.scope import MISSING

T = TypeVar("T")

_LEAST_BEFORE_SWEEP = 1_000
_RECENT_SECONDS = 3600


class Change(enum.Flag):
    NONE = 0
    TICK = enum.auto()  # of a time, or of a collection of times
    RISE = enum.auto()  # of a number
    FALL = enum.auto()
    GROWTH = enum.auto()  # of a collection, whose earlier members are as they were
    FILLING = enum.auto()  # of what was None or absent
    OTHER = enum.auto()
    ANY = TICK | RISE | FALL | GROWTH | FILLING | OTHER


class Allowed(NamedTuple):
    """The changes to a cell that are taken for the code's own."""

    in_a_call: Change = Change.NONE
    # Steps that are not cached may share a counter, a log or a memo.
    between_calls: Change = Change.NONE
    # The code adds to it and also uses what it holds, as with a conversation. That is harmless if it starts afresh.
    is_history: bool = False
    is_reset: bool = False

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(*map(operator.or_, self, other))

    def __bool__(self) -> bool:
        return bool(self.in_a_call)

    def covers(self, made: "Allowed") -> bool:
        is_within = made.in_a_call in self.in_a_call and made.between_calls in self.between_calls
        return is_within and not self.is_remembered(made.in_a_call)

    def is_remembered(self, change: Change) -> bool:
        """Whether a later call's output may depend on such a change."""
        return self.is_history and not self.is_reset and bool(change & (Change.GROWTH | Change.OTHER))


class _Notes:
    """What this process remembers about other objects, by their identity, without setting attributes on them."""

    def __init__(self) -> None:
        # Each entry holds on to its owner, so that the owner's id is not given to another object.
        self._seen: dict[int, tuple[object, dict[Hashable, Any]]] = {}
        self._sweep_at = _LEAST_BEFORE_SWEEP
        self._guard = threading.Lock()

    def first_sight(self, owner: object, what: Hashable, look: Callable[[], T]) -> T:
        if what not in (known := self.about(owner)):
            known.setdefault(what, look())
        found: T = known[what]
        return found

    def about(self, owner: object) -> dict[Hashable, Any]:
        with self._guard:
            if len(self._seen) > self._sweep_at:
                # Two references are ours: the entry's, and the argument of getrefcount.
                self._seen = {key: entry for key, entry in self._seen.items() if sys.getrefcount(entry[0]) > 2}
                self._sweep_at = _LEAST_BEFORE_SWEEP + 2 * len(self._seen)
            return self._seen.setdefault(id(owner), (owner, {}))[1]

    def has_seen(self, owner: object) -> bool:
        return id(owner) in self._seen

    def peek(self, owner: object, what: Hashable) -> Any:
        return self._seen.get(id(owner), (None, {}))[1].get(what)


notes = _Notes()


class Call:
    """Marks a call of a cached step's function. It is in `calls` for as long as the call runs."""

    def __init__(self, step: object) -> None:
        self.step = id(step)


calls: weakref.WeakSet[Call] = weakref.WeakSet()


class _Members(list[Any]):
    pass


@dataclasses.dataclass(frozen=True)
class Cell:
    first: Any  # its digest when the process first saw it
    last: Any
    shallow: Any  # the value itself, or a copy of a collection
    steps: frozenset[int]  # those that reach it
    made: Allowed = dataclasses.field(default_factory=Allowed)  # all the changes since `first`
    made_by_calls: Change = Change.NONE
    keyed: dict[Allowed, Any] = dataclasses.field(default_factory=dict)
    is_large: bool = False


class Cells:
    """The cells that one walk meets. Nothing is remembered until `keep`, since a key may take several walks."""

    def __init__(self, step: object) -> None:
        self._step = id(step)
        self.histories: list[Hashable] = []  # by name, those that calls have added to
        self._met: dict[tuple[int, Hashable], tuple[object, Cell]] = {}

    def skip(self, owner: object, name: Hashable, value: Any, allowed: Allowed) -> Any:
        """The digest to use, if there is no need to read the value. Otherwise MISSING.

        A log or a memo that is read after each call would cost the square of its length.
        """
        cell = self._cell(owner, name)
        if cell is None or allowed not in cell.keyed or not cell.made:
            return MISSING
        shallow = _shallow(value)
        if allowed.between_calls != Change.ANY and not (cell.is_large and type(shallow) is _Members):
            return MISSING
        if not allowed.covers(made := self._made(cell, _change(cell.shallow, shallow))):
            return MISSING
        return self._note(owner, name, dataclasses.replace(cell, last=MISSING, shallow=shallow), made, allowed)

    def settle(self, owner: object, name: Hashable, value: Any, allowed: Allowed, digest: Any, is_large: bool) -> Any:
        """The digest to use, given that of the value as it is now."""
        shallow = _shallow(value)
        cell = self._cell(owner, name) or Cell(digest, digest, shallow, frozenset())
        change = Change.NONE if digest == cell.last else _change(cell.shallow, shallow)
        if not change and cell.last is not MISSING and digest != cell.last:
            change = Change.OTHER
        now = dataclasses.replace(cell, last=digest, shallow=shallow, is_large=is_large)
        return self._note(owner, name, now, self._made(cell, change), allowed)

    def keep(self) -> None:
        for (_, name), (owner, cell) in self._met.items():
            notes.about(owner)["cell", name] = cell

    def _cell(self, owner: object, name: Hashable) -> Cell | None:
        met = self._met.get((id(owner), name))
        return met[1] if met else notes.peek(owner, ("cell", name))

    def _made(self, cell: Cell, change: Change) -> Allowed:
        is_in_a_call = bool(change) and any(call.step in cell.steps for call in list(calls))
        return Allowed(change, Change.NONE if is_in_a_call else change)

    def _note(self, owner: object, name: Hashable, cell: Cell, made: Allowed, allowed: Allowed) -> Any:
        # Each step that reaches the cell has its own code, and so its own idea of what that code may change.
        keyed, so_far = {each: was for each, was in cell.keyed.items() if each.covers(made)}, cell.made | made
        keyed.setdefault(allowed, cell.first if allowed.covers(so_far) else cell.last)
        steps, by_calls = cell.steps | {self._step}, cell.made_by_calls | (made.in_a_call & ~made.between_calls)
        noted = dataclasses.replace(cell, steps=steps, made=so_far, made_by_calls=by_calls, keyed=keyed)
        if allowed.is_remembered(by_calls):
            self.histories.append(name)
        self._met[id(owner), name] = owner, noted
        return keyed[allowed]


def _shallow(value: Any) -> Any:
    if issubclass(type(value), dict):
        return _Members(each for pair in list(dict.items(value)) for each in pair)
    return _Members(value) if issubclass(type(value), list | tuple | set | deque) else value


def _change(before: Any, now: Any) -> Change:
    """Classify the change from `before` to `now`, without looking inside a collection's members."""
    if before is now:
        return Change.NONE
    if before is None or before is MISSING:
        return Change.FILLING
    if not (type(before) is type(now) is _Members):
        return _move(before, now)
    if all(map(_is_time, now or before)) and (now or before):
        return Change.TICK
    if len(now) < len(before):
        return Change.OTHER
    moved = {_move(was, each) for was, each in zip(before, now, strict=False) if was is not each}
    if Change.OTHER in moved and set(map(id, before)) < set(map(id, now)):
        moved = set()  # a set's members change places as it grows
    return Change(sum(each.value for each in moved)) | (Change.GROWTH if len(now) > len(before) else Change.NONE)


def _move(before: Any, now: Any) -> Change:
    if _is_time(now):
        return Change.TICK
    if all(type(each) in (int, float, Decimal) and each == each for each in (before, now)):
        return Change.RISE if now > before else Change.FALL
    return Change.OTHER


def _is_time(value: Any) -> bool:
    """Whether it looks like a recent reading of a clock."""
    if type(value) is datetime.datetime:
        return abs(value - datetime.datetime.now(value.tzinfo)) < datetime.timedelta(seconds=_RECENT_SECONDS)
    clocks = (time.time(), time.monotonic()) if type(value) is float else ()
    # Just after boot the monotonic clock is a small number, so the margin shrinks to avoid matching ordinary ones.
    return any(abs(value - clock) < min(_RECENT_SECONDS, clock / 2) for clock in clocks)
