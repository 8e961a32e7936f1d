"""A look at the values that are bound into a function, to tell whether a second call would be the same call."""

import dataclasses
import functools
import io
import itertools
import types
from collections.abc import Collection, Iterator, Mapping
from typing import Any

# Every recorded call pays for this look, and what is bound into it may be a whole conversation.
_PARTS_COMPARED = 200
_LONGEST_TEXT_KEPT = 100
_BY_IDENTITY = (type, types.ModuleType, types.CodeType)

Snapshot = tuple[object, ...]


class _Length(int):
    pass


class _Position:
    """An iterator's. It equals no other, since nothing shows whether an iterator has moved on."""


def snapshot(fn: object) -> Snapshot:
    return tuple(itertools.islice(_parts(fn), _PARTS_COMPARED))


def has_iterator(bound: Snapshot) -> bool:
    return any(isinstance(each, _Position) for each in bound)


def growth(before: Snapshot, after: Snapshot) -> int:
    """By how much a collection has grown, if that is the first difference. Otherwise 0."""
    was, now = next((pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]), (None, None))
    return now - was if isinstance(was, _Length) and isinstance(now, _Length) else 0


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
        elif isinstance(value, itertools.count):
            yield repr(value)
        elif isinstance(value, Iterator):
            yield _Position()
        else:
            own, inner = _opened(value)
            yield own
            waiting += itertools.islice(inner, _PARTS_COMPARED) if len(waiting) < _PARTS_COMPARED else ()


def _opened(value: Any) -> tuple[object, Iterator[object]]:
    """What stands for the value itself, and the values in it."""
    if isinstance(value, types.FunctionType):
        cells = (cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType())
        named = (value.__globals__[name] for name in names_in(value.__code__) if name in value.__globals__)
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


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from names_in(inner) if isinstance(inner, types.CodeType) else ()


def _members(value: Collection[Any]) -> tuple[object, Iterator[object]]:
    # Copied in one step, since another thread may be changing it.
    first = list(itertools.islice(value.items() if isinstance(value, Mapping) else value, _PARTS_COMPARED))
    return _Length(len(value)), itertools.chain.from_iterable(first) if isinstance(value, Mapping) else iter(first)


def _content(value: object) -> object:
    try:
        return hash(value), repr(value)[:_LONGEST_TEXT_KEPT]
    except TypeError:
        return repr(value)
