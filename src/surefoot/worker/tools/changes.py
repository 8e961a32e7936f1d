"""What a tool changes in the objects that it works on. A replay skips the call, so it makes these changes instead.

That holds only for objects that the pass has made. One that outlives it has had its changes, and newer ones since.
"""

import functools
import operator
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from surefoot.cache.objects import ATOMS, fingerprint
from surefoot.cache.ownership import Ownership
from surefoot.model import values
from surefoot.model.conversion import revive
from surefoot.model.credentials import found_in, is_a_credentials_name
from surefoot.model.errors import UnstorableValue
from surefoot.worker.tools.lifetimes import Lifetimes
from surefoot.worker.tools.members import Holder, Path, dotted, holders_in, members_of

Json = dict[str, Any]

_ABSENT = object()


class Snapshot(NamedTuple):
    holders: list[Holder]
    # By holder, its members that lie past the limits of the walk, with the hash of their pickle.
    unopened: dict[Path, tuple[list[Any], bytes | None]]


class Changes:
    def __init__(self, function: Callable[..., Any], roots: Mapping[str, object], lifetimes: Lifetimes) -> None:
        self._function, self._roots, self._lifetimes = function, roots, lifetimes

    def before(self) -> Snapshot:
        holders, unopened = self._holders(), {}
        opened = {id(each.value) for each in holders}
        for path, _, members in holders:
            inner = members.values() if isinstance(members, dict) else members
            if left := [
                each for each in inner if type(each) not in ATOMS and id(each) not in opened and self._is_own(each)
            ]:
                unopened[path] = left, fingerprint(left)
        return Snapshot(holders, unopened)

    def since(self, before: Snapshot) -> list[Json]:
        """Each has a `path`. With no `value` it is a removal, and with `lost` it could not be stored."""
        found, replaced = list[Json](), set[Path]()
        for holder in before.holders:
            if not any(holder.path[:end] in replaced for end in range(1, len(holder.path) + 1)):
                now = members_of(holder.value, self._owner)
                left, digest = before.unopened.get(holder.path, ([], None))
                # Nothing says which of the unopened members has changed, so all that the holder has is stored.
                is_changed_inside = digest is not None and fingerprint(left) != digest
                for path, value, kept in _differences(holder, now, is_changed_inside):
                    replaced.update([path] if not kept else ())
                    found += _stored(path, value, kept, self._owner)
        return found

    def redo(self, changes: list[Json]) -> str | None:
        """Make a replayed call's changes. Return the path of the first that was lost, if any was."""
        holders = {each.path: each for each in self._holders()}
        for change in changes:
            path = tuple(change["path"])
            is_whole = change.get("from") is not None
            if (holder := holders.get(path if is_whole else path[:-1])) is None:
                continue
            if change.get("isLogin"):
                # One that the step's own code has put there since will do.
                if not (isinstance(holder.members, dict) and holder.members.get(path[-1])):
                    return dotted(path)
            elif change.get("lost"):
                return dotted(path)
            elif is_whole:
                _refill(holder.value, _revived(change), change["from"])
            else:
                _assign(holder.value, path[-1], _revived(change) if "value" in change else _ABSENT)
        return None

    @functools.cached_property
    def _owner(self) -> Ownership:
        return Ownership(self._function)

    def _holders(self) -> list[Holder]:
        if not self._roots:
            return []
        return list(holders_in(self._roots, self._owner, lambda each: self._lifetimes.outlives(each, self._owner)))

    def _is_own(self, value: object) -> bool:
        """Whether it is the user's data, and made in this pass."""
        return members_of(value, self._owner) is not None and not self._lifetimes.outlives(value, self._owner)


def _differences(holder: Holder, now: Any, is_all: bool) -> Iterator[tuple[Path, object, int | None]]:
    """Yield each path with its new value. A number says that it is a container's content, from that position on."""
    then = holder.members
    if isinstance(then, list):
        has_its_start = not is_all and len(then) <= len(now) and all(map(operator.is_, then, now))
        if not has_its_start or len(then) < len(now):
            yield holder.path, now[len(then) :] if has_its_start else now, len(then) if has_its_start else 0
    elif isinstance(then, set):
        if is_all or then != now:
            yield holder.path, now, 0
    elif keys := [key for key in then | now if is_all or not _is_same(then.get(key, _ABSENT), now.get(key, _ABSENT))]:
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
    return [{"path": list(path), "isLogin": True}] if is_a_login else [change]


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
