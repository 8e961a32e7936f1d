"""Tagged JSON back to the Python values that it was made from."""

import collections
import datetime
import enum
import json
import zoneinfo
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from surefoot.model import instances, tagging, tags, values
from surefoot.model.classes import ClassFinder, classes_in, field_hints, name_of, short_name
from surefoot.model.instances import Rebuild
from surefoot.model.tags import Kind, Tag

Classes = tuple[type, ...]

_CLOCKS: dict[str, Any] = {
    Kind.DATE: datetime.date,
    Kind.DATETIME: datetime.datetime,
    Kind.TIME: datetime.time,
    Kind.TIMEDELTA: datetime.timedelta,
}
# Tags can come from a test case's file, so one may name only a class that its kind could have been made from.
_MAY_NAME: dict[str | None, Callable[[type], bool]] = {
    Kind.COLLECTION: tagging.is_collection,
    Kind.TEXT: tagging.is_made_from_text,
    Kind.ENUM: lambda cls: issubclass(cls, enum.Enum),
    Kind.NAMED_TUPLE: lambda cls: issubclass(cls, tuple),
    Kind.INSTANCE: instances.has_fields,
}


class CannotRevive(Exception):
    """A stored value cannot be rebuilt. `path` leads from the part at fault out to the whole value."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.path: list[object] = []


def unquoted(key: Any) -> Any:
    """A mapping's key as the JSON value that it was, with its other tags."""
    if tags.kind_of(key) != Kind.KEY:
        return key
    value, rest = json.loads(key), tags.tags_of(key)[1:]
    return tags.with_tags(value, rest) if rest else value


@lru_cache(maxsize=1024)
def _expected_in(cls: type, above: Classes) -> dict[str, Classes]:
    """The classes expected in each field. `above` is included, since a generic's fields name only type variables."""
    return {name: tuple(dict.fromkeys((*classes_in(hint), cls, *above))) for name, hint in field_hints(cls).items()}


class Reviver:
    """`adapt(value, hint, name)` converts a field whose class has changed since it was stored.

    With `checks`, it is also given the fields of a plain dataclass, which nothing else has checked.
    """

    def __init__(self, adapt: Callable[[Any, Any, str], Any], *, checks: bool) -> None:
        self._adapt, self._checks = adapt, checks
        self._finder = ClassFinder()

    def type_of(self, value: Any, expected: Classes) -> type | None:
        """The type that the value had when it was stored. None if this process has no such class."""
        kind = tags.kind_of(value)
        if kind in _MAY_NAME:
            cls = self._finder.find(tags.tags_of(value)[0][1], expected)
            return cls if cls is not None and _MAY_NAME[kind](cls) else None
        return _CLOCKS.get(kind or "") or tags.json_type(value)

    def revive(self, value: Any, expected: Classes) -> Any:
        if not isinstance(value, tags.Tagged):
            return value
        own = tags.tags_of(value)
        if reason := next((tag[1] for tag in own if tag[0] == Kind.LOST), None):
            raise CannotRevive(reason)
        cls: Any = self.type_of(value, expected)
        if cls is None:
            module = own[0][1].partition(":")[0]
            raise CannotRevive(
                f"is a {short_name(own[0][1])} from module {module}, and this process has no such class. "
                "Import it at the top of the flow's file"
            )
        try:
            if own and own[0][0] == Kind.INSTANCE:
                return self._instance(value, cls, expected)
            if own and own[0][0] == Kind.ENUM:
                return _member(cls, tags.untagged(value))
            if isinstance(value, list | dict):
                return self.collect(self._members(value, {}, expected), own[0] if own else None, cls)
            return _leaf(tags.untagged(value), own[0] if own else None, cls)
        except (CannotRevive, RecursionError):
            raise
        except Exception as error:
            raise CannotRevive(f"cannot be made a {cls.__name__} again: {type(error).__name__}: {error}") from None

    def collect(self, members: Any, tag: Tag | None, cls: Any) -> Any:
        if cls is collections.defaultdict and tag is not None:
            return cls(next((each for each in tagging.FACTORIES if each and name_of(each) == tag[2]), None), members)
        return cls._make(members) if hasattr(cls, "_make") else cls(members)

    def _members(self, value: Any, by_field: dict[Any, Classes], expected: Classes) -> Any:
        made = {}
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if type(key) is str and not isinstance(each, tags.Tagged):
                made[key] = each
                continue
            try:
                made[self.revive(unquoted(key), expected)] = self.revive(each, by_field.get(key, expected))
            except CannotRevive as error:
                error.path.append(key)
                raise
        return made if isinstance(value, dict) else list(made.values())

    def _instance(self, value: Any, cls: type, expected: Classes) -> Any:
        (_, _, layout, how, *unset), *inner = tags.tags_of(value)
        if how == Rebuild.PARSED:
            return instances.parse(cls, tags.untagged(value))
        stored = {"root": tags.with_tags(value, tuple(inner))} if instances.is_root_model(cls) else value
        is_unchecked = self._checks and not hasattr(cls, "__pydantic_fields__") and not hasattr(cls, "__post_init__")
        if layout == instances.layout(cls) and not is_unchecked:
            fields = self._members(stored, _expected_in(cls, expected), ())
        else:
            hints = field_hints(cls)
            fields = {name: self._adapt(each, hints.get(name, Any), name) for name, each in stored.items()}
            gained = dict(instances.defaults(cls, fields))
            fields, unset = fields | gained, [*unset, *gained]
            if missing := next((name for name in instances.field_names(cls) if name not in fields), None):
                raise CannotRevive(f'was stored before {cls.__name__} had "{missing}". Give that field a default')
        return instances.rebuild(cls, fields, how, unset)


def _member(cls: type[enum.Enum], plain: Any) -> enum.Enum:
    try:
        return cls(plain)
    except ValueError:
        # Its value is not JSON itself, as a tuple or a date is not.
        for member in cls:
            if values.decode(values.encode(member)) == plain:
                return member
        raise


def _leaf(plain: Any, tag: Tag | None, cls: Any) -> Any:
    match tag:
        case (Kind.DATETIME | Kind.TIME, fold, key, offset, name):
            zone = (
                None if offset is None else datetime.timezone(datetime.timedelta(seconds=offset), *filter(None, [name]))
            )
            return cls.fromisoformat(plain).replace(tzinfo=zoneinfo.ZoneInfo(key) if key else zone, fold=fold)
        case (Kind.DATE,):
            return cls.fromisoformat(plain)
        case (Kind.TIMEDELTA,):
            return instances.parse(cls, plain)
    return cls(plain)
