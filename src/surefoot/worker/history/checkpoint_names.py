"""Detects a loop that reuses a checkpoint's name for another call, which would be given the first call's value.

Each use of a name takes a snapshot of all that is bound into the function, at a cost that does not grow with the number
of calls. The snapshot is compared with that of the name's first use on the same line.
"""

import contextlib
import dis
import functools
import importlib.util
import pickle
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from surefoot.cache.bytecode import usage_of
from surefoot.cache.objects import is_record
from surefoot.cache.ownership import Ownership
from surefoot.model import bound_values
from surefoot.model.bound_values import COLLECTIONS, SCALARS, Length, Sealed, Snapshot, growth
from surefoot.model.errors import PermanentError

# A snapshot holds the nearest parts as they are. Of the rest, and of each long collection, it holds a digest.
_NEAR_PARTS, _LONGEST_NEAR_COLLECTION = 200, 32
# How many parts a line may read for digests: so many at first, and so many more with each snapshot.
_FIRST_CREDIT, _CREDIT_PER_SNAPSHOT = 50_000, 50
# Pickling reads about this many bytes in the time that the walk takes for one part.
_BYTES_PER_PART = 100
# Pickling writes a shared value out wherever it occurs, which could go on for ever. A frame is about 64 kB.
_MOST_FRAMES = 4096

# By the ids of some values, their digest. The values are kept, so that nothing else takes their ids.
_Digests = dict[tuple[int, ...], tuple[Sequence[object], int]]


@dataclass(frozen=True)
class Site:
    code: types.CodeType
    offset: int
    namespace: dict[str, Any] = field(compare=False)


def call_site() -> Site:
    """Return the place in the user's code that called this function's caller."""
    frame = sys._getframe(2)
    return Site(frame.f_code, frame.f_lasti, frame.f_globals)


class CheckpointNames:
    """The names that one attempt has used. `written` returns the variables that the step has set."""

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
        """Wrap the call of `fn`. If it raises there is no checkpoint, and the name is free for a fallback."""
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


@dataclass(frozen=True)
class _Uses:
    """What a function's code names."""

    read: tuple[str, ...]
    assigned: frozenset[str]
    imported: tuple[str, ...]
    names: tuple[str, ...]


class OwnCode:
    """Finds what a function reads through the user's code. Libraries' pools and caches change, so are skipped."""

    def __init__(self, namespace: dict[str, Any], written: Callable[[], Mapping[str, str]]) -> None:
        # The package that asks for the checkpoint is the user's, so a function of that module stands for the step.
        self._own, self._written = Ownership(types.FunctionType((lambda: None).__code__, namespace)), written
        self._readers: dict[str, set[str]] = {}  # by attribute, the classes whose code names it, and "" for other code

    def opened(self, value: Any) -> tuple[object, Iterable[object]]:
        """Like `bound_values.opened`, but include all that the value's own code can read."""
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
        # Some objects hide their content, such as a picture whose public attributes give only its size.
        has_own_state = any("__getstate__" in vars(base) for base in kind.__mro__[:-1])
        keeps_content = has_own_state and not is_record(kind) and own is kind
        return own, [*inner, bound_values.Sealed(value)] if keeps_content else inner

    def _attributes(self, value: object, public: Iterable[object]) -> Iterable[object]:
        """Return its attributes, less the tallies that its methods keep, plus private collections they use."""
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
            # They are yielded as a list, which merely grows if the call itself is the first to import one.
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
        """Return the value or, for a library's callable, the function that it wraps or else only its id."""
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
    """Return the attributes that the class's methods only add to, and those whose content they use."""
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


class Snapshots:
    """Takes the snapshots for one line of the user's code."""

    def __init__(self, code: OwnCode) -> None:
        self._code, self._credit = code, _FIRST_CREDIT
        self._latest: _Digests = {}

    def take(self, fn: object, *, may_reuse: bool) -> Snapshot:
        """Take a snapshot. With `may_reuse`, a line that is out of credit reuses its last snapshot's digests.

        That is for a loop that gives each call a new name, and binds the same large table into all of them. A name that
        comes again is always read afresh, so it is refused if the table is no longer as it was digested.
        """
        self._credit += _CREDIT_PER_SNAPSHOT
        known = self._latest if may_reuse and self._credit < 0 else {}
        latest: _Digests = {}

        def digest(values: Sequence[object], read: Callable[[], Sequence[object]]) -> int:
            key = tuple(map(id, values))
            if (entry := latest.get(key) or known.get(key)) is None:
                parts = read()
                self._credit -= len(parts)
                entry = values, hash(tuple(parts))
            latest[key] = entry
            return entry[1]

        def large(value: object) -> int:
            return digest([value], lambda: self._pickled(value) or self._walk([value]))

        far: list[object] = []
        near = self._walk([fn], large, far)
        snapshot = (*near, digest(far, lambda: self._walk(far, large)))
        self._latest = latest
        return snapshot

    def _walk(
        self, roots: Sequence[object], large: Callable[[object], int] | None = None, far: list[object] | None = None
    ) -> list[object]:
        """Walk breadth first. Large values go to `large`, and those past the nearest to `far`, if given."""
        parts, waiting, seen = list[object](), list(roots), dict[int, int]()
        for value in waiting:
            kind = type(value)  # isinstance would wake a lazy proxy.
            if issubclass(kind, SCALARS):
                parts.append(bound_values.scalar(value))
            elif id(value) in seen:
                parts.append(("as at", seen[id(value)]))
            elif large and (length := _length(value)) > _LONGEST_NEAR_COLLECTION:
                parts += Length(length), large(value)
            elif far is not None and len(waiting) > _NEAR_PARTS:
                far.append(value)
            else:
                own, inner = self._opened(value, large)
                if inner:
                    seen[id(value)] = len(parts)
                parts.append(own)
                waiting += inner
        return parts

    def _opened(self, value: object, large: Callable[[object], int] | None) -> tuple[object, list[object]]:
        try:
            own, inner = self._code.opened(value)
            if not isinstance(own, Sealed):
                return own, list(inner)
            if large:
                return large(value), []
            content = bound_values.content(own.value)
            self._credit -= len(content) // _BYTES_PER_PART + _NEAR_PARTS
            return hash(content), []
        except Exception:
            # An object that cannot be looked into must not fail the step, which may never touch it.
            return id(value), []

    def _pickled(self, value: object) -> list[int]:
        """Hash plain data, many times faster than the walk. Return an empty list for anything else."""
        hashes: list[int] = []

        def write(frame: bytes) -> None:
            self._credit -= len(frame) // _BYTES_PER_PART
            hashes.append(hash(bytes(frame)))
            if len(hashes) > _MOST_FRAMES:
                raise pickle.PicklingError

        pickler = _PlainPickler(types.SimpleNamespace(write=write))
        pickler.fast = True  # Equal values then give equal bytes, whichever of their parts are shared.
        try:
            pickler.dump(value)
        except (pickle.PicklingError, ValueError, RuntimeError):
            return []  # It is not plain, holds itself, or was changed by another thread meanwhile.
        return hashes


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> NoReturn:
        raise pickle.PicklingError


def _length(value: Any) -> int:
    return len(value) if issubclass(type(value), COLLECTIONS) else 0
