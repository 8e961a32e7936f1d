"""What a function reads through the user's own helpers: functions, methods, classes and modules."""

import contextlib
import dis
import functools
import importlib.util
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.cache.bytecode import usage_of
from surefoot.cache.objects import is_record
from surefoot.cache.ownership import Ownership
from surefoot.model import bound_values


@dataclass(frozen=True)
class _Uses:
    """What a function's code names."""

    read: tuple[str, ...]
    assigned: frozenset[str]
    imported: tuple[str, ...]
    names: tuple[str, ...]


class OwnCode:
    """Libraries are not followed, since their pools and caches change while a call stays the same."""

    def __init__(self, namespace: dict[str, Any], written: Callable[[], Mapping[str, str]]) -> None:
        # The package that asks for the record is the user's, so a function of that module stands for the step.
        self._own, self._written = Ownership(types.FunctionType((lambda: None).__code__, namespace)), written
        self._readers: dict[str, set[str]] = {}  # by attribute, the classes whose code names it, and "" for other code

    def opened(self, value: Any) -> tuple[object, Iterable[object]]:
        """As `bound_values.opened`, with all that the value's own code can read."""
        kind: Any = type(value)
        if kind is bound_values.Sealed:
            return value, ()
        if kind is types.FunctionType and self._own.owns_function(value):
            return id(value.__code__), self._read_by(value)
        if issubclass(kind, type):
            return id(value), self._in_class(value)
        own, inner = bound_values.opened(value)
        if kind is types.MethodType:
            return own, [*inner, self._followed(value.__func__)]
        if self._owns_class(kind):
            return own, [*self._attributes(value, inner), kind]
        # Such as a picture, whose public attributes give only its size.
        has_own_state = any("__getstate__" in vars(base) for base in kind.__mro__[:-1])
        keeps_content = has_own_state and not is_record(kind) and own is kind
        return own, [*inner, bound_values.Sealed(value)] if keeps_content else inner

    def _attributes(self, value: object, public: Iterable[object]) -> Iterable[object]:
        """Without the tallies that only its methods keep, and with the private collections that they use."""
        kind: Any = type(value)
        held = getattr(value, "__dict__", {})
        if not held or issubclass(kind, bound_values.COLLECTIONS + bound_values.SCALARS):
            return public
        tallies, used = _by_methods(kind)
        classes = {base.__name__ for base in kind.__mro__}
        ignored = [name for name in tallies & set(held) if self._readers.get(name, set()) <= classes]
        kept = {name: each for name, each in held.items() if name not in ignored}
        private = [kept[name] for name in sorted(used & set(kept)) if name[0] == "_"]
        shown = bound_values.public_attributes(kind, kept) if ignored else public
        return [*shown, *(each for each in private if isinstance(each, bound_values.COLLECTIONS))]

    def _owns_class(self, kind: type) -> bool:
        return kind.__module__ != "builtins" and self._own.owns_class(kind)

    def _read_by(self, fn: types.FunctionType) -> Iterator[object]:
        uses, namespace = _uses(fn.__code__), fn.__globals__
        for name in uses.names:
            self._readers.setdefault(name, set()).add(fn.__qualname__.rpartition(".")[0].rpartition(".")[2])
        values = bound_values.enclosed(fn)
        for name in uses.read:
            value = namespace.get(name)
            # A private object that the function itself assigns is a client or a cache that it sets up on first use.
            if name[0] != "_" or name not in uses.assigned or type(value) in (int, str):
                values.append(self._followed(value))
        if uses.imported:
            # As a list, which grows if the call itself is the first to import one.
            yield (modules := list(_loaded(uses.imported, namespace.get("__package__"))))
            values += modules
        yield from values
        yield from self._in_modules(values, uses.names)
        if "vars" in uses.names:
            yield hash(tuple(self._written().values()))

    def _in_modules(self, values: list[object], names: Iterable[str]) -> Iterator[object]:
        waiting, seen = list(values), set[int]()
        for value in waiting:
            if type(value) is types.ModuleType and id(value) not in seen and self._own.owns_module(value):
                seen.add(id(value))
                waiting += (found := [vars(value)[name] for name in names if name in vars(value)])
                yield from map(self._followed, found)

    def _in_class(self, kind: type) -> Iterator[object]:
        for base in filter(self._owns_class, kind.__mro__):
            for name, member in list(vars(base).items()):
                if isinstance(member, types.FunctionType | staticmethod | classmethod):
                    yield self._followed(getattr(member, "__func__", member))
                elif isinstance(member, property | functools.cached_property):
                    yield self._followed(member.fget if isinstance(member, property) else member.func)
                elif type(member) in (int, str) or (name[0] != "_" and not hasattr(type(member), "__get__")):
                    yield self._followed(member)

    def _followed(self, value: Any) -> object:
        """The value, unless it is a library's callable. Then it is the function that this wraps, or only its id."""
        kind = type(value)
        if not callable(value) or kind in (functools.partial, types.MethodType) or issubclass(kind, type):
            return value
        if self._own.owns_function(value) if kind is types.FunctionType else self._owns_class(kind):
            return value
        try:
            return self._followed(object.__getattribute__(value, "__dict__")["__wrapped__"])
        except (AttributeError, KeyError):
            return id(value)


@functools.lru_cache(maxsize=1024)
def _by_methods(kind: Any) -> tuple[set[str], set[str]]:
    """The attributes that its methods only add to, and those whose content they use."""
    members = (getattr(each, "fget", each) for base in kind.__mro__ for each in vars(base).values())
    usages = [usage_of(each.__code__) for each in members if type(each) is types.FunctionType]
    used = {path[1].name for usage in usages for path in usage.used() if path[0].name == "self" and len(path) > 1}
    writes = (write for usage in usages for write in usage.writes if write.is_sum or write.how.name == "append")
    paths = ((*write.target, write.how) for write in writes)
    return {path[1].name for path in paths if path[0].name == "self" and len(path) > 1} - used, used


def _loaded(names: Iterable[str], package: str | None) -> Iterator[object]:
    for name in names:
        with contextlib.suppress(ImportError, KeyError):
            yield sys.modules[importlib.util.resolve_name(name, package)]


@functools.lru_cache(maxsize=4096)
def _uses(code: types.CodeType) -> _Uses:
    ops = [op for op in _instructions(code) if op.opname != "EXTENDED_ARG"]
    stores = {(op.argval, op.positions) for op in ops if op.opname == "STORE_GLOBAL"}
    read, imported = list[str](), list[str]()
    for at, op in enumerate(ops):
        if op.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            # A tally or a log, as in `calls += 1` or `calls.append(n)`, has no bearing on what the call gives.
            is_tally = (op.argval, op.positions) in stores and op.positions and op.positions.col_offset is not None
            if not is_tally and not _is_append(ops[at + 1]):
                read.append(op.argval)
        elif op.opname == "IMPORT_NAME":
            imported.append("." * ops[at - 2].argval + op.argval)
    names = tuple(dict.fromkeys(bound_values.names_in(code)))
    return _Uses(tuple(dict.fromkeys(read)), frozenset(name for name, _ in stores), tuple(imported), names)


def _is_append(op: dis.Instruction) -> bool:
    return op.opname in ("LOAD_METHOD", "LOAD_ATTR") and op.argval == "append"


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, types.CodeType) else ()
