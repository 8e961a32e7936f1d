"""Finding the flows that a step's code may start, so that a worker has them before any step asks."""

import contextlib
import dis
import itertools
import types
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeVar

from surefoot.cache.ownership import Ownership

T = TypeVar("T")

_STARTERS = frozenset({"run", "arun"})
# A table of flows is short. A longer collection is data, and is not looked through.
_LONGEST_TABLE = 1_000
_TAKES_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


def flows_mentioned(functions: Iterable[Callable[..., Any]], flow_type: type[T]) -> list[T]:
    """The flows named by these functions and by the user's code that they reach, if any of that calls a `run`."""
    found: dict[int, T] = {}
    seen: dict[int, object] = {}  # The values are kept, so that nothing else takes their ids.
    owners: dict[object, Ownership] = {}
    starts = False
    for function in functions:
        module = getattr(function, "__module__", None)
        ownership = owners.get(module) or owners.setdefault(module, Ownership(function))
        waiting: list[Any] = [function]
        for value in waiting:
            kind = type(value)  # isinstance would wake a lazy proxy.
            if id(value) in seen:
                continue
            seen[id(value)] = value
            if issubclass(kind, flow_type):
                found[id(value)] = value
            elif kind is types.FunctionType and ownership.owns_function(value):
                starts |= not _STARTERS.isdisjoint(_names(value.__code__))
                waiting += _read_by(value, ownership, flow_type)
            else:
                waiting += _held_by(value, ownership)
    return list(found.values()) if starts else []


def _read_by(fn: types.FunctionType, ownership: Ownership, flow_type: type) -> Iterator[object]:
    names, cells = _names(fn.__code__), zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True)
    named = [(name, fn.__globals__[name]) for name in names if name in fn.__globals__]
    for name, cell in cells:
        with contextlib.suppress(ValueError):  # It has no value yet.
            named.append((name, cell.cell_contents))
    opened: set[int] = set()
    for name, value in named:
        if type(value) is types.ModuleType and ownership.owns_module(value):
            if id(value) not in opened:
                opened.add(id(value))
                named += [(each, vars(value)[each]) for each in names if each in vars(value)]
        # A flow that is only asked to run itself, as in `other.run()`, is no child.
        elif not issubclass(type(value), flow_type) or name in _passed_on(fn.__code__):
            yield value
    yield from (*(fn.__defaults__ or ()), *(fn.__kwdefaults__ or {}).values())


def _held_by(value: Any, ownership: Ownership) -> list[object]:
    kind = type(value)
    if kind in (list, tuple, dict):
        return [] if len(value) > _LONGEST_TABLE else list(value.values() if kind is dict else value)
    if kind is partial:
        return [value.func, *value.args, *value.keywords.values()]
    if kind in (types.MethodType, staticmethod, classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if kind is types.FunctionType:
        return [vars(value).get("__wrapped__")]
    owner = value if issubclass(kind, type) else kind
    if owner.__module__ == "builtins" or not ownership.owns_class(owner):
        return []
    return [*getattr(value, "__dict__", {}).values(), kind]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _codes(inner) if isinstance(inner, types.CodeType) else ()


@lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in _codes(code) for name in each.co_names))


def _passed_on(code: types.CodeType) -> set[str]:
    """The names that are loaded for something other than an attribute."""
    ops = [op for each in _codes(code) for op in dis.get_instructions(each) if op.opname != "EXTENDED_ARG"]
    loads = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME", "LOAD_ATTR")
    pairs = itertools.pairwise(ops)
    return {op.argval for op, following in pairs if op.opname in loads and following.opname not in _TAKES_ATTRIBUTE}
