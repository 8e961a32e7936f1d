"""Noticing a record's name that a loop uses again for another call, which would be given the first call's value."""

import functools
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
    """One for each attempt."""

    def __init__(self) -> None:
        self._bound: dict[tuple[str, Site], tuple[object, ...]] = {}

    def use(self, name: str, site: Site, fn: Callable[..., Any]) -> None:
        earlier = self._bound.get((name, site))
        self.remember(name, site, fn)
        if earlier is not None and earlier != self._bound[name, site]:
            raise PermanentError(
                f"The record {name!r} is asked for again by the same line, with other values, and would give the first "
                f'call\'s value. Give each call its own name, as in f"{name:.40} {{n}}".'
            )

    def remember(self, name: str, site: Site, fn: Callable[..., Any]) -> None:
        """Call it again after `fn` has run: what `fn` itself changes, such as a count of calls, is no difference."""
        self._bound[name, site] = tuple(itertools.islice(_parts(fn), _PARTS_COMPARED))


def _parts(fn: object) -> Iterator[object]:
    """Breadth first, so that a large value cannot crowd out the loop's own variable."""
    waiting = [fn]
    for value in waiting:
        if isinstance(value, str | bytes):
            yield value if len(value) <= _LONGEST_TEXT_KEPT else hash(value)
        elif isinstance(value, int | float | None):
            yield type(value), repr(value) if isinstance(value, float) else value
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
        named = (value.__globals__[name] for name in value.__code__.co_names if name in value.__globals__)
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
    public = [each for name, each in list(getattr(value, "__dict__", {}).items()) if not name.startswith("_")]
    if cls.__eq__ is object.__eq__:
        return id(value), iter(public)
    # It compares by content, as a date or a dataclass does, so a fresh one that is equal is the same.
    return (cls, iter(public)) if public else (_content(value), iter(()))


def _members(value: Collection[Any]) -> tuple[object, Iterator[object]]:
    # Copied in one step, since another thread may be changing it.
    first = list(itertools.islice(value.items() if isinstance(value, Mapping) else value, _PARTS_COMPARED))
    return len(value), itertools.chain.from_iterable(first) if isinstance(value, Mapping) else iter(first)


def _content(value: object) -> object:
    try:
        return hash(value), repr(value)[:_LONGEST_TEXT_KEPT]
    except TypeError:
        return repr(value)
