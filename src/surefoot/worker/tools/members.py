"""Looking into the user's own objects and containers, the nearest first. A library's objects stay closed."""

import contextlib
import enum
import types
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from surefoot.cache.objects import ATOMS, attributes
from surefoot.cache.ownership import Ownership

Path = tuple[str | int, ...]

_DEEPEST, _MOST_HOLDERS = 8, 2_000
# The items of a longer container are not looked into one by one.
_LONGEST_OPENED = 200


class Holder(NamedTuple):
    path: Path
    value: Any
    members: dict[Any, Any] | list[Any] | set[Any]  # a shallow copy


def members_of(value: Any, owner: Ownership) -> dict[Any, Any] | list[Any] | set[Any] | None:
    kind = type(value)
    if kind is types.CellType:
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            return {"cell_contents": value.cell_contents}
        return {}
    if kind in ATOMS or callable(value) or issubclass(kind, enum.Enum | types.ModuleType):
        return None
    if issubclass(kind, dict | set):
        return dict(value) if isinstance(value, dict) else set(value)
    if issubclass(kind, list | deque | tuple):
        return list(value)
    return attributes(value) if kind is types.SimpleNamespace or owner.owns_class(kind) else None


def pairs_of(holder: Holder) -> Iterator[tuple[str | int, Any]]:
    members = holder.members
    if not isinstance(members, set) and len(members) <= _LONGEST_OPENED:
        pairs = members.items() if isinstance(members, dict) else enumerate(members)
        yield from ((key, each) for key, each in pairs if type(key) in (str, int))


def holders_in(
    roots: Mapping[str, object], owner: Ownership, is_closed: Callable[[object], bool] = lambda _: False
) -> Iterator[Holder]:
    waiting, seen = deque[tuple[Path, Any]](((name,), each) for name, each in roots.items()), set[int]()
    while waiting and len(seen) < _MOST_HOLDERS:
        path, value = waiting.popleft()
        if id(value) not in seen and (members := members_of(value, owner)) is not None and not is_closed(value):
            seen.add(id(value))
            yield (holder := Holder(path, value, members))
            if len(path) < _DEEPEST:
                waiting += (((*path, key), each) for key, each in pairs_of(holder) if type(each) not in ATOMS)


def dotted(path: Path) -> str:
    return ".".join(str(each) for each in path if each != "cell_contents")
