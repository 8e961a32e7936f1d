"""Users' classes by name. Nothing is ever imported for a stored value."""

import sys
import typing
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any


def name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def short_name(name: str) -> str:
    return name.partition(":")[2].rpartition("<locals>.")[2]


def generic_origin(cls: type) -> type:
    """`Page` for Pydantic's `Page[Item]`, which is a class of its own."""
    return getattr(cls, "__pydantic_generic_metadata__", {}).get("origin") or cls


def classes_in(hint: Any) -> tuple[type, ...]:
    """Every class that a hint mentions."""
    if isinstance(hint, type):
        return hint, generic_origin(hint)
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is None:
        return ()
    if origin is typing.Literal:
        return tuple(map(type, args))
    return tuple(cls for part in (origin, *args) for cls in classes_in(part))


@lru_cache(maxsize=1024)
def field_hints(cls: type) -> dict[str, Any]:
    """A class's field hints. Empty if they are text that cannot be evaluated, as for a class inside a function."""
    if hasattr(cls, "__pydantic_fields__"):
        return {name: field.annotation for name, field in cls.__pydantic_fields__.items()}
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except (NameError, TypeError):
        return {}


class ClassFinder:
    """Finds classes by name, with a cache. Make one for each value, since a class may be redefined in between."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, tuple[type, ...]], type | None] = {}

    def find(self, name: str, expected: tuple[type, ...]) -> type | None:
        """Find the class `name`. If several have that name, prefer those that the hints here name, in `expected`."""
        if (name, expected) not in self._found:
            self._found[name, expected] = next(_candidates(name, expected), None)
        return self._found[name, expected]


def _candidates(name: str, expected: tuple[type, ...]) -> Iterator[type]:
    module, _, path = name.partition(":")
    yield from (cls for cls in expected if name_of(cls) == name)
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type):
        yield found
    related = list(_with_subclasses(cls for cls in expected if cls not in (object, Any)))
    yield from (cls for cls in related if name_of(cls) == name)
    # Its module has another name now: it has moved, or it was run as a script and is now imported.
    yield from (cls for cls in related if cls.__qualname__ == path)
    loaded = [cls for cls in _with_subclasses([object]) if cls.__qualname__ == path]
    yield from (cls for cls in loaded if cls.__module__ == module)
    if len(loaded) == 1 and "__main__" in (module, loaded[0].__module__):
        yield loaded[0]
    if "[" in path:
        yield from _candidates(name.partition("[")[0], expected)


def _with_subclasses(classes: Iterable[type]) -> Iterator[type]:
    """Yield the classes and all their subclasses. Of two with one name, the one defined later comes first."""
    seen: set[int] = set()
    waiting = list(classes)[::-1]
    while waiting:
        if id(cls := waiting.pop()) not in seen:
            seen.add(id(cls))
            yield cls
            waiting += type.__subclasses__(cls)
