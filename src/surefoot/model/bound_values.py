"""The values that are bound into a function, taken apart so that two looks at them can be compared."""

import collections
import dataclasses
import functools
import io
import itertools
import pickle
import types
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

_PARTS_IN_A_GLANCE = 200
_LONGEST_TEXT_KEPT = 100
_BY_IDENTITY = (type, types.ModuleType, types.CodeType)
_positions = itertools.count()

SCALARS = (str, bytes, int, float, type(None))
COLLECTIONS = (dict, list, tuple, set, frozenset, collections.deque)

Snapshot = tuple[object, ...]


class Length(int):
    """The length of a collection, as a type of its own so that `growth` can recognise it."""


@dataclasses.dataclass(frozen=True)
class _Position:
    """Stands for an iterator's position. No two are equal, since nothing shows whether an iterator has moved on."""

    number: int


@dataclasses.dataclass(frozen=True, eq=False)
class Sealed:
    """Stands for a value that has content but no public parts, such as an array. `content` reads it."""

    value: object


def glance(fn: object) -> Snapshot:
    """Snapshot the values nearest to a function, breadth first, so that a large one cannot crowd out the others."""
    parts, waiting = list[object](), [fn]
    for value in itertools.islice(waiting, _PARTS_IN_A_GLANCE):
        own, inner = opened(value, _PARTS_IN_A_GLANCE)
        parts.append(type(value) if isinstance(own, Sealed) else own)
        waiting += itertools.islice(inner, _PARTS_IN_A_GLANCE) if len(waiting) < _PARTS_IN_A_GLANCE else ()
    return tuple(parts)


def has_iterator(bound: Snapshot) -> bool:
    return any(isinstance(each, _Position) for each in bound)


def growth(before: Snapshot, after: Snapshot) -> int:
    """By how much a collection has grown, if that is the first difference. Otherwise 0."""
    was, now = next((pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]), (None, None))
    return now - was if isinstance(was, Length) and isinstance(now, Length) else 0


def scalar(value: object) -> object:
    if isinstance(value, str | bytes):
        return value if len(value) <= _LONGEST_TEXT_KEPT else hash(value)
    # Numbers are compared as text, since parts may be hashed, and -1 has the same hash as -2.
    return type(value), hex(value) if isinstance(value, int) else repr(value)


def opened(value: Any, most: int | None = None) -> tuple[object, Iterable[object]]:
    """Split a value into what stands for itself and the values inside it, at most `most` for a collection."""
    if isinstance(value, SCALARS):
        return scalar(value), ()
    if isinstance(value, COLLECTIONS):
        return Length(len(value)), _members(value, most)
    if isinstance(value, types.FunctionType):
        named = (value.__globals__[name] for name in names_in(value.__code__) if name in value.__globals__)
        return id(value.__code__), [*enclosed(value), *(each for each in named if not callable(each))]
    if isinstance(value, functools.partial):
        return None, (*value.args, *value.keywords.values(), value.func)
    if isinstance(value, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType):
        return value.__name__, (value.__self__,)
    if isinstance(value, io.IOBase) and (value.closed or not value.readable()):
        return id(value), ()
    if isinstance(value, itertools.count):
        return repr(value), ()
    if isinstance(value, Iterator):
        return _Position(next(_positions)), ()
    return _object(value)


def _object(value: Any) -> tuple[object, Iterable[object]]:
    cls: Any = type(value)
    if isinstance(value, _BY_IDENTITY) or cls.__module__.startswith(("surefoot.", "logging")):
        return id(value), ()
    slots = getattr(cls, "__slots__", ()) if cls.__eq__ is object.__eq__ or dataclasses.is_dataclass(cls) else ()
    own = {name: getattr(value, name, None) for name in slots} | dict(getattr(value, "__dict__", {}))
    public = public_attributes(cls, own)
    if cls.__eq__ is object.__eq__:
        return id(value), public
    # It compares by content, as a date or a dataclass does, so a fresh one that is equal is the same.
    if public:
        return cls, public
    try:
        return (hash(value), repr(value)[:_LONGEST_TEXT_KEPT]), ()
    except TypeError:
        return Sealed(value), ()


def public_attributes(cls: Any, attributes: Mapping[str, object]) -> list[object]:
    # A private object may be a pool or a cache that others change. A private number may well be a cursor.
    return [
        each
        for name, each in attributes.items()
        if name[0] != "_" or (isinstance(each, int | str) and cls.__eq__ is object.__eq__)
    ]


def content(value: object) -> str | bytes:
    text = repr(value)
    try:
        # The repr of an array or table shows only its ends, and that of an image only its address, so pickle those.
        return pickle.dumps(value) if "..." in text or " at 0x" in text else text
    except (pickle.PicklingError, TypeError, AttributeError):
        return text


def enclosed(fn: types.FunctionType) -> list[object]:
    """A function's default arguments and the contents of its closure."""
    cells = (cell.cell_contents for cell in fn.__closure__ or () if cell != types.CellType())
    return [*(fn.__defaults__ or ()), *(fn.__kwdefaults__ or {}).values(), *cells]


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from names_in(inner) if isinstance(inner, types.CodeType) else ()


def _members(value: Collection[Any], most: int | None) -> Iterable[object]:
    # Copied in one step, since another thread may be changing it.
    first = list(itertools.islice(value.items() if isinstance(value, Mapping) else value, most))
    return itertools.chain.from_iterable(first) if isinstance(value, Mapping) else first
