"""What a tool works on besides its arguments: its `self`, a framework's context, and what is bound into it.

Equal calls are told apart by these. What a call changes in them is stored with its result, since a replay skips it.
"""

import contextlib
import decimal
import enum
import itertools
import operator
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from surefoot.cache.objects import attributes, is_record
from surefoot.cache.ownership import Ownership
from surefoot.model import values
from surefoot.model.conversion import revive
from surefoot.model.credentials import is_a_credentials_name
from surefoot.model.errors import UnstorableValue

Json = dict[str, Any]
Path = tuple[str, ...]

# These name things. A time or a measurement may rightly differ in each pass.
_IDENTIFYING = (str, int, type(None), enum.Enum, uuid.UUID, PurePath, decimal.Decimal)
_DEEPEST, _MOST_PARTS, _MOST_TRAITS = 6, 10_000, 64
# A longer list is known by its length, so that looking at it costs the same however it grows.
_LONGEST_READ = 200


@dataclass(frozen=True, slots=True)
class Part:
    value: Any
    digest: str | None = None  # None if it has parts of its own, or cannot be stored
    items: list[Any] | int = 0  # of a list, or their number if it is long
    parts: dict[str, "Part"] | None = None


class Subject:
    """`own` are the objects that belong to the call. `enclosed` are variables that it may share with anything."""

    def __init__(self, function: Callable[..., Any], own: Mapping[str, object], enclosed: Mapping[str, object]) -> None:
        self._function, self._own, self._enclosed = function, own, enclosed
        self._room = _MOST_PARTS

    def look(self) -> dict[str, Part]:
        return self._look_at_all(self._own)

    def traits(self, seen: dict[str, Part]) -> tuple[dict[str, str], set[str]]:
        """Return the digests of its nearest values by path, and the paths of those that identify it."""
        own = dict(itertools.islice(_leaves(seen), _MOST_TRAITS))
        shared = (each for each in _leaves(self._look_at_all(self._enclosed)) if _identifies(each[1]))
        found = dict(itertools.islice(shared, _MOST_TRAITS)) | own
        identifying = {path for path, part in own.items() if _identifies(part)}
        return {path: part.digest or "" for path, part in found.items()}, identifying

    def changes_since(self, before: dict[str, Part]) -> list[Json]:
        return list(_changes((), before, self.look()))

    def redo(self, changes: list[Json], redone: set[tuple[int, Path]]) -> None:
        """Make a replayed call's changes. What is no longer as the call found it has outlived a pass, and is left."""
        seen = self.look()
        for change in changes:
            root, *rest = path = tuple(change["path"])
            holder, found = None, seen.get(root)
            for name in rest:
                holder = found
                found = holder.parts.get(name) if holder and holder.parts else None
            if rest and (holder is None or holder.parts is None):
                continue
            if (found and found.digest) == change["was"] or (id(self._own.get(root)), path) in redone:
                redone.add((id(self._own.get(root)), path))
                _apply(change, holder and holder.value, found and found.value)

    def _look_at_all(self, roots: Mapping[str, object]) -> dict[str, Part]:
        self._room, owner = _MOST_PARTS, Ownership(self._function) if roots else None
        return {name: self._look_at(each, owner, ()) for name, each in roots.items() if _is_open(name) and owner}

    def _look_at(self, value: Any, owner: Ownership, above: tuple[int, ...]) -> Part:
        self._room -= 1
        kind = type(value)
        if isinstance(value, list | set | tuple | deque):
            is_short = len(value) <= _LONGEST_READ
            return Part(value, self._digest(value if is_short else len(value)), list(value) if is_short else len(value))
        if isinstance(value, _IDENTIFYING) or callable(value):
            return Part(value, None if callable(value) else self._digest(value))
        if isinstance(value, dict) and len(value) <= self._room and all(type(key) is str for key in list(value)):
            inner = dict(value)
        elif not isinstance(value, dict) and (is_record(kind) or (owner.owns_class(kind) and attributes(value))):
            inner = attributes(value)
        else:
            return Part(value, None if isinstance(value, dict) and len(value) > _MOST_PARTS else self._digest(value))
        if len(above) >= _DEEPEST or id(value) in above or self._room <= 0:
            return Part(value)
        below = (*above, id(value))
        return Part(value, parts={n: self._look_at(each, owner, below) for n, each in inner.items() if _is_open(n)})

    def _digest(self, value: object) -> str | None:
        # Another thread may be changing it.
        with contextlib.suppress(UnstorableValue, RuntimeError):
            # It is short, so that it gives nothing away of a value that may be secret.
            return values.fingerprint(values.encode(value))[:8]
        return None


def _is_open(name: str) -> bool:
    return not is_a_credentials_name(name)


def _identifies(part: Part) -> bool:
    return isinstance(part.value, _IDENTIFYING)


def _leaves(roots: dict[str, Part]) -> Iterator[tuple[str, Part]]:
    """The nearest come first."""
    waiting = deque(roots.items())
    while waiting:
        path, part = waiting.popleft()
        waiting += ((f"{path}.{name}", each) for name, each in (part.parts or {}).items())
        if part.digest:
            yield path, part


def _changes(above: Path, before: dict[str, Part], after: dict[str, Part]) -> Iterator[Json]:
    for name in before | after:
        old, new, path = before.get(name), after.get(name), (*above, name)
        change: Json = {"path": list(path), "was": old and old.digest}
        is_same = old is not None and new is not None and old.value is new.value
        if new is None:
            yield change
        elif old and is_same and old.parts is not None and new.parts is not None:
            yield from _changes(path, old.parts, new.parts)
        elif old is None or old.digest != new.digest or not (is_same or new.digest):
            kept = _kept(old) if old and is_same and isinstance(new.value, list) else 0
            with contextlib.suppress(UnstorableValue):  # A connection, say, which the next call opens again.
                text, annex = values.split(values.pack(new.value[kept:] if kept else new.value))
                yield change | {"value": values.decode(text), "types": annex.get("types"), "after": kept}


def _kept(old: Part) -> int:
    """The old length of a list that has been appended to, or else 0."""
    length = old.items if isinstance(old.items, int) else len(old.items)
    has_its_start = isinstance(old.items, int) or all(map(operator.is_, old.items, old.value))
    return length if length < len(old.value) and has_its_start else 0


def _apply(change: Json, holder: Any, current: Any) -> None:
    name = change["path"][-1]
    if "value" not in change:
        with contextlib.suppress(AttributeError, KeyError):
            holder.pop(name) if isinstance(holder, dict) else delattr(holder, name)
        return
    text = values.join(values.encode(change["value"]), {"types": change["types"]})
    value = revive(values.unpack(text), f"What a tool has put in {'.'.join(change['path'])}")
    # Other code may hold the same list, set or dict, so those are changed in place.
    if type(current) is type(value) and isinstance(current, list):
        current[change["after"] :] = value
    elif type(current) is type(value) and isinstance(current, set | dict):
        current.clear()
        current.update(value)
    elif isinstance(holder, dict):
        holder[name] = value
    elif holder is not None:
        setattr(holder, name, value)
