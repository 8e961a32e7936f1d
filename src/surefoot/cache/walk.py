"""One hash of everything that a function reaches. It uses no recursion, and visits each object once."""

import hashlib
import marshal
import os
import re
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from surefoot.cache.blind_spots import blind_spots, library_name
from surefoot.cache.objects import ATOMS, LARGE, Parts, fingerprint
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.reach import Reach, Seen, is_definition
from surefoot.cache.scope import MISSING, Scope
from surefoot.cache.state import CONTAINERS, State, first_sight

# Later formats note which strings are shared, and that differs between processes.
_MARSHAL_FORMAT = 2

# Runs that start together must not each read the same large data. The wait ends, since an import may be slow.
_walking, _TURN_SECONDS = threading.Lock(), 30

_SIZE_OR_TIME = re.compile(r"(st_|get)(size|mtime|ctime)(_ns)?")

_Key = tuple[int, bool, int]


@dataclass(frozen=True)
class Source:
    digest: str
    # Why the digest cannot stand for all that the function does, if it cannot.
    blind_spot: str | None
    # A short digest of each variable that the code reads, to tell why two keys differ.
    variables: dict[str, str] = field(compare=False, repr=False)
    # The functions, and the names of the libraries, that may keep in memory what they read from a file.
    keepers: list[CodeType | str] = field(compare=False, repr=False)
    # Gives the files of the templates that are in memory, each with whether memory may be behind the file.
    templates: Callable[[], dict[str, bool]] = field(compare=False, repr=False)
    reads_sizes_or_times: bool = field(compare=False, repr=False)


def source_hash(fn: Any) -> Source:
    """Of the code that is loaded and the values that it reaches now. No file is read."""
    has_turn = _walking.acquire(timeout=_TURN_SECONDS)
    try:
        return _settled_hash(fn)
    finally:
        if has_turn:
            _walking.release()


def _settled_hash(fn: Any) -> Source:
    ownership, state, now = Ownership(fn), State(), dict[Hashable, Any]()
    while True:
        # What is state is known only once all of the code has been seen.
        reach, known = Reach(ownership, state, now), state.size()
        walk = _Walk(reach, ownership.folder, known)
        digest, scopes = walk.digest(Seen(fn)), list(reach.scopes.values())
        state.learn(scopes, reach.handed_on, ownership)
        if state.size() == known:
            break
    names = {name for scope in scopes for name in scope.usage.names}
    environment = _environment(scopes) if names & {"environ", "getenv"} else {}
    spots = [spot for scope in scopes for spot in blind_spots(scope, ownership)]
    spots += [f"it reaches a {kind}, whose content cannot be read" for kind in reach.unreadable]
    used = (library_name(scope, path, ownership) for scope in scopes for path in scope.usage.loads)
    return Source(
        digest=hashlib.sha256(digest + ascii(environment).encode()).hexdigest(),
        blind_spot=min(spots, default=None),
        variables=walk.variables,
        keepers=[
            *reach.memos.keepers(scopes, ownership),
            *reach.libraries,
            *{package_of(each) for each in used if each},
        ],
        templates=reach.memos.templates,
        reads_sizes_or_times=any(map(_SIZE_OR_TIME.fullmatch, names)),
    )


def _environment(scopes: list[Scope]) -> dict[str, str]:
    """The variables whose names the code passes to a function or uses as keys."""
    paths = [(scope, path) for scope in scopes for path in (*scope.usage.loads, *(p for _, p in scope.usage.arguments))]
    texts = [
        each for scope, path in paths for each in (scope.find(path), path[-1].name if path[-1].kind == "item" else 0)
    ]
    return {name: os.environ[name] for name in sorted({each for each in texts if type(each) is str} & set(os.environ))}


@dataclass
class _Visit:
    seen: Seen
    parts: Parts
    is_remembered: bool = False
    done: list[Any] = field(default_factory=list)  # atoms, and for each other value its digest in a tuple
    size: int = 0
    has_cycle: bool = False  # its digest then depends on where the walk entered the cycle
    definitions: dict[int, Any] = field(default_factory=dict)  # the functions and classes that its data holds


class _Walk:
    def __init__(self, reach: Reach, folder: str | None, state_size: int) -> None:
        self._reach, self._state_size = reach, state_size
        self._folder = folder if folder and folder != os.sep else None
        self.variables: dict[str, str] = {}
        self._open: dict[_Key, int] = {}
        # Each with its visit, so that the id of a passing object is not given to another.
        self._closed: dict[_Key, tuple[bytes, _Visit]] = {}

    def digest(self, root: Seen) -> bytes:
        stack = [self._enter(root, 0)]
        while True:
            visit = stack[-1]
            if (inner := self._next_unread(visit, len(stack))) is not None:
                stack.append(self._enter(inner, len(stack)))
                continue
            digest = self._leave(stack.pop())
            if not stack:
                return digest

    def _next_unread(self, visit: _Visit, depth: int) -> Seen | None:
        values, done, folder = visit.parts.values, visit.done, self._folder
        for index in range(len(done), len(values)):
            seen = values[index]
            value = seen.value if type(seen) is Seen else seen
            if type(value) in ATOMS:
                # A path made from __file__ is the same path in a copy of the project.
                is_inside = folder and type(value) is str and (value == folder or value.startswith(folder + os.sep))
                done.append([value[len(folder) :]] if folder and is_inside else value)
            elif (key := _key(seen)) in self._open:
                done.append((depth - self._open[key],))
                visit.has_cycle |= not is_definition(value)
            elif key in self._closed:
                digest, inner = self._closed[key]
                done.append((digest,))
                if is_definition(value):
                    visit.definitions[id(value)] = value
                else:
                    visit.size += inner.size
                    visit.has_cycle |= inner.has_cycle
                    visit.definitions |= inner.definitions
            else:
                return seen  # type: ignore[no-any-return]
        return None

    def _enter(self, seen: Seen, depth: int) -> _Visit:
        self._open[_key(seen)] = depth
        if remembered := first_sight.peek(seen.value, self._memo(seen)):
            mark, digest, definitions = remembered
            if self._reach.is_state(seen) or mark == self._reach.now(seen, _mark):
                return _Visit(seen, Parts("large", [digest, *map(Seen, definitions)]), is_remembered=True)
        return _Visit(seen, self._reach.parts(seen))

    def _leave(self, visit: _Visit) -> bytes:
        seen, key = visit.seen, _key(visit.seen)
        del self._open[key]
        done = visit.done
        if visit.parts.is_unordered:
            done = sorted(marshal.dumps(each, _MARSHAL_FORMAT) for each in done)
        digest = hashlib.sha256(marshal.dumps([visit.parts.label, done], _MARSHAL_FORMAT)).digest()
        if visit.parts.label in ("function", "members"):
            self._note_variables(visit)
        visit.size += len(done)
        is_collection = issubclass(type(seen.value), (*CONTAINERS, tuple, frozenset))
        if visit.size > LARGE and is_collection and not (visit.is_remembered or visit.has_cycle):
            # It is not closed, so it is entered again, and gives now the digest that it will give from memory.
            memory = (self._reach.now(seen, _mark), digest, list(visit.definitions.values()))
            first_sight.about(seen.value)[self._memo(seen)] = memory
        else:
            self._closed[key] = digest, visit
        return digest

    def _note_variables(self, visit: _Visit) -> None:
        owner = visit.seen.value
        prefix = owner.__qualname__ if visit.parts.label == "function" else owner.module.__name__
        values = [each.value if type(each) is Seen else each for each in visit.parts.values]
        names = self._reach.scopes[owner].usage.names if visit.parts.label == "function" else owner.scope.usage.names
        for name, value, done in zip(values, values[1:], visit.done[1:], strict=False):
            if type(name) is str and name in names and value is not MISSING and not is_definition(value):
                digest = hashlib.sha256(marshal.dumps(done, _MARSHAL_FORMAT))
                self.variables[f"{prefix}:{name}"] = digest.hexdigest()[:4]

    def _memo(self, seen: Seen) -> tuple[object, ...]:
        return ("large", self._folder, self._state_size, *seen[1:])


def _mark(collection: object) -> object:
    """It equals an earlier one only if the collection is known to be unchanged."""
    return fingerprint(collection) or object()


def _key(seen: Seen) -> _Key:
    # The user's code is read in the same way wherever it is met.
    return (id(seen.value), False, 0) if is_definition(seen.value) else (id(seen.value), *seen[1:])
