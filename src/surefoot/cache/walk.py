"""One digest of everything that a function reaches. It uses no recursion, and visits each object once.

The user's functions, classes and modules are digested one after another, and data only points to them. So the digest of
a value is the same whichever function it is reached from, and can be remembered.
"""

import hashlib
import marshal
import os
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

from surefoot.cache.cells import Cells, notes
from surefoot.cache.objects import ATOMS, LARGE, Parts, fingerprint
from surefoot.cache.reach import Held, Reach, Seen
from surefoot.cache.scope import MISSING
from surefoot.cache.state import CONTAINERS

# Later formats note which strings are shared, and that differs between processes.
_MARSHAL_FORMAT = 2


class Digest(NamedTuple):
    data: bytes
    # The user's definitions that it points to, by id. They are compared by identity.
    definitions: tuple["_Same", ...] = ()


@dataclass(frozen=True)
class _Same:
    id: int
    value: Any = field(compare=False)


_ABSENT = Digest(b"absent")
_DEFINITION = b"definition"


@dataclass
class _Visit:
    seen: Seen | Held
    parts: Parts
    done: list[Digest] = field(default_factory=list)
    size: int = 0
    # How far up the stack lies the outermost value that it refers back to.
    refers_to: int = 2**62


class Walk:
    def __init__(self, reach: Reach, cells: Cells, folder: str | None, memory: object) -> None:
        """Prepare one walk. The digests of large collections are remembered between walks, under the key `memory`."""
        self._reach, self._cells, self._memory = reach, cells, memory
        self._folder = folder if folder and folder != os.sep else None
        # A short digest of each variable that the code reads, to tell why two keys differ.
        self.variables: dict[str, str] = {}
        self._open: dict[tuple[Any, ...], int] = {}
        # Each digest is kept with its visit, so that the id of a temporary object is not given to another.
        self._closed: dict[tuple[Any, ...], tuple[Digest, _Visit]] = {}

    def digest(self, root: Any) -> bytes:
        whole, found, places = hashlib.sha256(), [root], {id(root): 0}
        for definition in found:
            digest = self._digest(Seen(definition))
            for each in digest.definitions:
                if places.setdefault(each.id, len(found)) == len(found):
                    found.append(each.value)
            whole.update(_dumped([digest.data, [places[each.id] for each in digest.definitions]]))
        return whole.digest()

    def _digest(self, root: Seen) -> Digest:
        stack = [self._enter(root, 0)]
        while True:
            visit = stack[-1]
            if (inner := self._next_unread(visit, len(stack))) is not None:
                stack.append(self._enter(inner, len(stack)))
                continue
            digest = self._leave(stack.pop(), len(stack))
            if not stack:
                return digest
            stack[-1].done.append(digest)
            stack[-1].size += visit.size
            stack[-1].refers_to = min(stack[-1].refers_to, visit.refers_to)

    def _next_unread(self, visit: _Visit, depth: int) -> Seen | Held | None:
        values, done = visit.parts.values, visit.done
        for index in range(len(done), len(values)):
            seen = values[index]
            if type(seen) is Held:
                if (digest := self._cells.skip(seen.owner, seen.name, seen.seen.value, seen.allowed)) is MISSING:
                    return seen
                done.append(digest)
            elif type(value := seen.value if type(seen) is Seen else seen) in ATOMS:
                done.append(self._atom(value))
            elif value is MISSING:
                done.append(_ABSENT)
            elif self._reach.is_own_definition(value):
                done.append(Digest(_DEFINITION, (_Same(id(value), value),)))
            elif (key := _key(seen)) in self._open:
                done.append(Digest(b"%d up" % (depth - self._open[key])))
                visit.refers_to = min(visit.refers_to, self._open[key])
            elif key in self._closed:
                done.append(self._closed[key][0])
            elif (digest := self._remembered(seen)) is not None:
                done.append(digest)
                visit.size += LARGE
            else:
                return seen  # type: ignore[no-any-return]
        return None

    def _atom(self, value: Any) -> Digest:
        # A path made from __file__ is the same path in a copy of the project.
        folder = self._folder
        if folder and type(value) is str and (value == folder or value.startswith(folder + os.sep)):
            value = [value[len(folder) :]]
        return Digest(_dumped(value))

    def _remembered(self, seen: Seen) -> Digest | None:
        mark, digest = notes.peek(seen.value, (self._memory, *seen[1:])) or (None, None)
        return digest if mark and mark == self._reach.now(seen.value, fingerprint) else None

    def _enter(self, seen: Seen | Held, depth: int) -> _Visit:
        if isinstance(seen, Held):
            return _Visit(seen, Parts("cell", [seen.seen]))
        self._open[_key(seen)] = depth
        return _Visit(seen, self._reach.parts(seen))

    def _leave(self, visit: _Visit, depth: int) -> Digest:
        seen = visit.seen
        if isinstance(seen, Held):
            is_large = visit.size >= LARGE
            found: Digest = self._cells.settle(*seen[:2], seen.seen.value, seen.allowed, visit.done[0], is_large)
            return found
        del self._open[key := _key(seen)]
        if visit.parts.label in ("function", "members"):
            self._note_variables(seen.value, visit)
        digest = _joined(visit)
        visit.size += len(visit.done)
        self._closed[key] = digest, visit
        is_collection = issubclass(type(seen.value), (*CONTAINERS, tuple, frozenset))
        # A fingerprint knows a function only by its name, so it would miss one that has been defined again.
        is_data = not any(type(each.value) is FunctionType for each in digest.definitions)
        if visit.size > LARGE and is_collection and is_data and visit.refers_to >= depth:
            notes.about(seen.value)[self._memory, *seen[1:]] = self._reach.now(seen.value, fingerprint), digest
        return digest

    def _note_variables(self, owner: Any, visit: _Visit) -> None:
        prefix = owner.__qualname__ if visit.parts.label == "function" else owner.module.__name__
        names = self._reach.scopes[owner].usage.names if visit.parts.label == "function" else owner.scope.usage.names
        for name, done in zip(visit.parts.values, visit.done[1:], strict=False):
            if type(name) is str and name in names and done.data not in (_DEFINITION, _ABSENT.data):
                self.variables[f"{prefix}:{name}"] = hashlib.sha256(done.data).hexdigest()[:4]


def _joined(visit: _Visit) -> Digest:
    done = visit.done
    if visit.parts.label == "same":
        return done[0]
    if visit.parts.is_unordered:
        done = sorted(done, key=lambda each: each.data)
    elif Held in map(type, visit.parts.values):
        # A cell that is absent is left out together with its name, as any other absent member is.
        absent = [at for at, each in enumerate(visit.parts.values) if type(each) is Held and done[at] == _ABSENT]
        done = [each for at, each in enumerate(done) if at not in absent and at + 1 not in absent]
    places: dict[_Same, int] = {}
    parts = [
        (data, [places.setdefault(each, len(places)) for each in definitions]) if definitions else data
        for data, definitions in done
    ]
    return Digest(hashlib.sha256(_dumped([visit.parts.label, parts])).digest(), tuple(places))


def _dumped(value: Any) -> bytes:
    return marshal.dumps(value, _MARSHAL_FORMAT)


def _key(seen: Seen) -> tuple[Any, ...]:
    return id(seen.value), *seen[1:]
