"""Noticing a record's name that a loop uses again for another call, which would be given the first call's value."""

import contextlib
import dataclasses
import functools
import io
import itertools
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from surefoot.model.errors import PermanentError

# Every recorded call pays for a look at what is bound into it, and that may be a whole conversation.
_PARTS_COMPARED = 200
_LONGEST_TEXT_KEPT = 100
_BY_IDENTITY = (type, types.ModuleType, types.CodeType)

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
        was, now = next((pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]), (None, None))
        if isinstance(was, _Length) and isinstance(now, _Length) and now > was:
            self._bound[name, site] = after

    def _snapshot(self, fn: object) -> tuple[object, ...]:
        reads_variables = isinstance(fn, types.FunctionType) and "vars" in _names_in(fn.__code__)
        written = hash(tuple(self._written().values())) if reads_variables else None
        return written, *itertools.islice(_parts(fn), _PARTS_COMPARED)


class _Length(int):
    pass


def _parts(fn: object) -> Iterator[object]:
    """Breadth first, so that a large value cannot crowd out the loop's own variable."""
    waiting = [fn]
    for value in waiting:
        if isinstance(value, str | bytes):
            yield value if len(value) <= _LONGEST_TEXT_KEPT else hash(value)
        elif isinstance(value, int | float | None):
            yield type(value), repr(value) if isinstance(value, float) else value
        elif isinstance(value, io.IOBase) and (value.closed or not value.readable()):
            yield id(value)
        elif isinstance(value, Iterator):
            yield object()  # it may have moved on, and nothing shows whether it has
        else:
            own, inner = _opened(value)
            yield own
            waiting += itertools.islice(inner, _PARTS_COMPARED) if len(waiting) < _PARTS_COMPARED else ()


def _opened(value: Any) -> tuple[object, Iterator[object]]:
    """What stands for the value itself, and the values in it."""
    if isinstance(value, types.FunctionType):
        cells = (cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType())
        named = (value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__)
        variables = (each for each in named if not callable(each))
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return id(value.__code__), itertools.chain(defaults, cells, variables)
    if isinstance(value, functools.partial):
        return None, iter((*value.args, *value.keywords.values(), value.func))
    if isinstance(value, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType):
        return value.__name__, iter((value.__self__,))
    if isinstance(value, dict | list | tuple | set | frozenset):
        return _members(value)
    cls: Any = type(value)
    if isinstance(value, _BY_IDENTITY) or cls.__module__.startswith(("surefoot.", "logging")):
        return id(value), iter(())
    slots = getattr(cls, "__slots__", ()) if cls.__eq__ is object.__eq__ or dataclasses.is_dataclass(cls) else ()
    own = {name: getattr(value, name, None) for name in slots} | dict(getattr(value, "__dict__", {}))
    # A private object may be a pool or a cache that others change. A private number may well be a cursor.
    public = [
        each
        for name, each in own.items()
        if name[0] != "_" or (isinstance(each, int | str) and cls.__eq__ is object.__eq__)
    ]
    if cls.__eq__ is object.__eq__:
        return id(value), iter(public)
    # It compares by content, as a date or a dataclass does, so a fresh one that is equal is the same.
    return (cls, iter(public)) if public else (_content(value), iter(()))


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, types.CodeType) else ()


def _members(value: Collection[Any]) -> tuple[object, Iterator[object]]:
    # Copied in one step, since another thread may be changing it.
    first = list(itertools.islice(value.items() if isinstance(value, Mapping) else value, _PARTS_COMPARED))
    return _Length(len(value)), itertools.chain.from_iterable(first) if isinstance(value, Mapping) else iter(first)


def _content(value: object) -> object:
    try:
        return hash(value), repr(value)[:_LONGEST_TEXT_KEPT]
    except TypeError:
        return repr(value)
