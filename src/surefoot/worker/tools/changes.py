"""What a tool changes in the objects that it works on. A replay skips the call, so it makes these changes instead.

That holds only for objects that the pass has made. One that outlives it has had its changes, and newer ones since.
"""

import contextlib
import operator
import sys
import types
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from surefoot.cache.objects import ATOMS
from surefoot.cache.ownership import Ownership
from surefoot.model import values
from surefoot.model.conversion import revive
from surefoot.model.credentials import found_in, is_a_credentials_name
from surefoot.model.errors import UnstorableValue
from surefoot.worker.tools.members import Holder, Path, dotted, holders_in, members_of

Json = dict[str, Any]

# By id, the objects that tools have worked on, each with the mark of the pass that met it first.
_met: dict[int, tuple[weakref.ref[Any], object]] = {}
_ABSENT = object()


class Lifetimes:
    """Tells which objects outlive one pass: those that a module holds, and those that an earlier pass has met."""

    def __init__(self) -> None:
        self._mark, self._global_ids = object(), dict[str, set[int]]()

    def outlives(self, value: object, owner: Ownership) -> bool:
        if (met := _met.get(key := id(value))) is None:
            with contextlib.suppress(TypeError):  # A plain dict or list takes no weak reference.
                _met[key] = weakref.ref(value, lambda _: _met.pop(key, None)), self._mark
        if owner.package not in self._global_ids:
            modules = (each for each in list(sys.modules.values()) if type(each) is types.ModuleType)
            own = (list(vars(each).values()) for each in modules if owner.owns_module(each))
            self._global_ids[owner.package] = {id(each) for members in own for each in members}
        return (met is not None and met[1] is not self._mark) or key in self._global_ids[owner.package]


class Changes:
    def __init__(self, function: Callable[..., Any], roots: Mapping[str, object], lifetimes: Lifetimes) -> None:
        self._function, self._roots, self._lifetimes = function, roots, lifetimes

    def before(self) -> list[Holder]:
        if not self._roots:
            return []
        owner = Ownership(self._function)
        return list(holders_in(self._roots, owner, lambda each: self._lifetimes.outlives(each, owner)))

    def since(self, before: list[Holder]) -> list[Json]:
        """Each has a `path`. With no `value` it is a removal, and with `lost` it could not be stored."""
        found, replaced = list[Json](), set[Path]()
        owner = Ownership(self._function) if before else None
        for holder in before:
            if owner and not any(holder.path[:end] in replaced for end in range(1, len(holder.path) + 1)):
                for path, value, kept in _differences(holder, members_of(holder.value, owner)):
                    replaced.update([path] if not kept else ())
                    found += _stored(path, value, kept, owner)
        return found

    def redo(self, changes: list[Json]) -> str | None:
        """Make a replayed call's changes. Return the path of the first that was lost, if any was."""
        holders = {each.path: each.value for each in self.before()}
        for change in changes:
            path = tuple(change["path"])
            is_whole = change.get("from") is not None
            if (target := holders.get(path if is_whole else path[:-1])) is None:
                continue
            if change.get("lost"):
                return dotted(path)
            value = _revived(change) if "value" in change else _ABSENT
            if is_whole:
                _refill(target, value, change["from"])
            else:
                _assign(target, path[-1], value)
        return None


def _differences(holder: Holder, now: Any) -> Iterator[tuple[Path, object, int | None]]:
    """Yield each path with its new value. A number says that it is a container's content, from that position on."""
    then = holder.members
    if isinstance(then, list):
        has_its_start = len(then) <= len(now) and all(map(operator.is_, then, now))
        if not has_its_start or len(then) < len(now):
            yield holder.path, now[len(then) :] if has_its_start else now, len(then) if has_its_start else 0
    elif isinstance(then, set):
        if then != now:
            yield holder.path, now, 0
    elif keys := [key for key in then | now if not _is_same(then.get(key, _ABSENT), now.get(key, _ABSENT))]:
        if all(type(key) in (str, int) for key in keys):
            yield from (((*holder.path, key), now.get(key, _ABSENT), None) for key in keys)
        else:
            yield holder.path, now, 0


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and type(old) in ATOMS and old == new)


def _stored(path: Path, value: object, start: int | None, owner: Ownership) -> list[Json]:
    change: Json = {"path": list(path), "from": start}
    if value is _ABSENT:
        return [change]
    try:
        _revived(change := change | values.embed(value))
    except UnstorableValue:
        # A library's object is a connection or the like, which the code that needs it opens again.
        is_data = start is not None or members_of(value, owner) is not None
        return [{"path": list(path), "from": start, "lost": True}] if is_data else []
    # Text that a tool has gathered may speak of tokens and keys, as its result may. A login is kept out.
    is_a_login = start is None and isinstance(value, str | dict) and _holds_a_credential(str(path[-1]), change["value"])
    return [] if is_a_login else [change]


def _holds_a_credential(name: str, plain: Any) -> bool:
    if isinstance(plain, dict):
        return any(_holds_a_credential(key, each) for key, each in plain.items())
    return isinstance(plain, str) and is_a_credentials_name(name) and bool(found_in({name: plain}))


def _revived(change: Json) -> Any:
    return revive(values.extract(change), f"What a tool has put in {dotted(change['path'])}")


def _refill(container: Any, content: Any, start: int) -> None:
    """Other code may hold the same container, so it is changed in place."""
    if isinstance(container, list | deque):
        content = list(container)[:start] + content
    container.clear()
    (container.extend if isinstance(container, list | deque) else container.update)(content)


def _assign(holder: Any, key: Any, value: object) -> None:
    if isinstance(holder, dict) and value is _ABSENT:
        holder.pop(key, None)
    elif isinstance(holder, dict):
        holder[key] = value
    elif value is not _ABSENT:
        setattr(holder, key, value)
    elif hasattr(holder, key):
        delattr(holder, key)
