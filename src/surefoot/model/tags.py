"""JSON that remembers which Python types it was made from.

A tagged value is an ordinary str, number, list or dict to templates and to the rest of the engine, so its tags go
wherever it goes. Only `conversion` acts on them, and users' code never sees one. A container with a tagged member is
itself `Tagged`, even if it has no tags of its own, so a value that is not `Tagged` is plain JSON all the way down.
"""

import datetime
import decimal
import json
import operator
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any


def _amount(value: object) -> decimal.Decimal | None:
    return decimal.Decimal(str(value)) if isinstance(value, DecimalText | int | float) else None


def _on_amounts(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    apply, as_text = getattr(operator, name), getattr(str, f"__{name}__", None)

    def method(self: "DecimalText", other: object) -> Any:
        if (theirs := _amount(other)) is None:
            # When the other operand is ordinary text, this one is treated as text too.
            return as_text(self, other) if as_text and not reflected and isinstance(other, str) else NotImplemented
        made = apply(theirs, _amount(self)) if reflected else apply(_amount(self), theirs)
        return made if isinstance(made, bool) else self.like(made)

    return method


class DecimalText(str):
    """A decimal's text that computes as a number, so that a template does not add 1.10 and 2 as text."""

    __slots__ = ()
    __hash__ = str.__hash__

    def like(self, amount: decimal.Decimal) -> Any:
        made: Any = type(self)(amount)
        made._tags = self._tags  # type: ignore[attr-defined]
        return made

    def __bool__(self) -> bool:
        return bool(_amount(self))

    def __neg__(self) -> Any:
        return self.like(-decimal.Decimal(self))

    def __abs__(self) -> Any:
        return self.like(abs(decimal.Decimal(self)))

    def __round__(self, digits: int = 0) -> Any:
        return self.like(round(decimal.Decimal(self), digits))

    def lower(self) -> str:
        """Return itself. Jinja lowers text before it sorts, and a plain str would then sort as text."""
        return self


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod"):
    setattr(DecimalText, f"__{_name}__", _on_amounts(_name))
    setattr(DecimalText, f"__r{_name}__", _on_amounts(_name, reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(DecimalText, f"__{_name}__", _on_amounts(_name))


def _on_times(name: str) -> Callable[..., Any]:
    def method(self: "TimeText", other: object) -> Any:
        if not isinstance(other, TimeText) and (name != "mul" or isinstance(other, str)):
            return getattr(str, f"__{name}__")(self, other) if isinstance(other, str) else NotImplemented
        try:
            return getattr(operator, name)(*map(datetime.datetime.fromisoformat, (self, str(other))))
        except (TypeError, ValueError):
            raise TypeError("a template can compare two dates or datetimes. Compute with times in a step") from None

    return method


class TimeText(str):
    """A datetime's text that compares by time. As plain text, 09:00+09:00 would come after 01:00Z."""

    __slots__ = ()

    def lower(self) -> str:
        return self


for _name in ("add", "mul", "lt", "le", "gt", "ge"):
    setattr(TimeText, f"__{_name}__", _on_times(_name))


class Kind(StrEnum):
    """The first part of a tag. These are stored, so add kinds and change none. The comments list the other parts."""

    COLLECTION = "collection"  # its class; for a defaultdict also its factory
    DATE = "date"
    DATETIME = "datetime"  # fold, the zone's key, or else the offset in seconds and its name
    TIME = "time"  # likewise
    TIMEDELTA = "timedelta"
    TEXT = "text"  # a class that is made from its text, such as Decimal
    ENUM = "enum"  # its class
    NAMED_TUPLE = "namedtuple"  # its class
    INSTANCE = "instance"  # its class, a hash of the fields' types, how to rebuild it, and the fields that were unset
    KEY = "key"  # a mapping's key that was not text, and is written here as its JSON
    WRITTEN = "written"  # a number's spelling in a YAML file, such as 2.10
    LOST = "lost"  # why the value cannot be rebuilt


Tag = tuple[Any, ...]


class Tagged:
    """A JSON value with tags, the outermost type's first. `_tags` is private so that no template can reach it."""

    __slots__ = ()
    _tags: tuple[Tag, ...]


class _Number(Tagged):
    __slots__ = ()

    def __str__(self) -> str:
        spelling = spelling_of(self)
        return repr(self) if spelling is None or "_" in spelling else spelling  # 1_000 is grouped for its reader


class _Whole(_Number, int):
    pass


class _Real(_Number, float):
    __slots__ = ("_tags",)


class _Text(Tagged, str):
    __slots__ = ("_tags",)


class _Decimal(Tagged, DecimalText):
    __slots__ = ("_tags",)


class _Time(Tagged, TimeText):
    __slots__ = ("_tags",)


class _List(Tagged, list[Any]):
    __slots__ = ("_tags",)


class _Dict(Tagged, dict[Any, Any]):
    """A tagged dict. A key that was a number before it became JSON can still be looked up by that number."""

    __slots__ = ("_tags",)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(str(key) if type(key) in (int, float) else key)

    def __missing__(self, key: object) -> Any:
        if key not in self:
            raise KeyError(key)
        return self[str(key)]

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class _Rejection(_Dict):
    """A `Decision` that is a no, as code with no hint gets it. Like the Decision itself, it is false."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


_DECISION = (Kind.INSTANCE, "surefoot.model.decision:Decision")
_WRAPPERS: dict[type, Any] = {int: _Whole, float: _Real, str: _Text, list: _List, dict: _Dict}
_PLAIN_TYPES = {wrapper: plain for plain, wrapper in _WRAPPERS.items()} | {_Decimal: str, _Time: str, _Rejection: dict}
_COMPUTING = {Kind.DATE: _Time, Kind.DATETIME: _Time, Kind.TIMEDELTA: _Time, (Kind.TEXT, "decimal:Decimal"): _Decimal}


def json_type(value: object) -> type:
    return _PLAIN_TYPES.get(type(value), type(value))


def tags_of(value: object) -> tuple[Tag, ...]:
    return value._tags if isinstance(value, Tagged) else ()


def kind_of(value: object) -> str | None:
    return tags[0][0] if (tags := tags_of(value)) else None


def spelling_of(value: object) -> str | None:
    return tags_of(value)[0][1] if kind_of(value) == Kind.WRITTEN else None


def can_carry_tags(value: object) -> bool:
    """Whether the value can be tagged. True, False and None cannot, since their types have no subclasses."""
    return json_type(value) in _WRAPPERS


def with_tags(value: Any, tags: tuple[Tag, ...]) -> Any:
    """A shallow copy that has these tags and no others."""
    special: Any = tags and (_COMPUTING.get(tags[0][0]) or _COMPUTING.get(tags[0][:2]))
    made = (special or _WRAPPERS[json_type(value)])(value)
    made._tags = tags
    return made


def tagged(value: Any, *tags: Tag) -> Any:
    return with_tags(value, (*tags, *tags_of(value)))


def container(members: Any, like: object = None) -> Any:
    """A new list or dict, tagged if its members are. `like` is the container that it is a copy of."""
    parts = (*members, *members.values()) if isinstance(members, dict) else members
    if isinstance(like, Tagged) or not _PLAIN_TYPES.keys().isdisjoint(map(type, parts)):
        return with_tags(members, tags_of(like))
    return members


def untagged(value: Any, *, number_keys: bool = False, spellings: bool = False) -> Any:
    """Plain JSON.

    With `number_keys`, a key that was a number, a boolean or None is that again. With `spellings`, a number that was
    written in a way of its own is that text.
    """
    if not isinstance(value, Tagged):
        return value
    if not isinstance(value, dict | list):
        return (spellings and spelling_of(value)) or json_type(value)(value)
    members = [
        untagged(each, number_keys=number_keys, spellings=spellings)
        for each in (value.values() if isinstance(value, dict) else value)
    ]
    if isinstance(value, list):
        return members
    keys = (json.loads(key) if number_keys and tags_of(key) == ((Kind.KEY,),) else str(key) for key in value)
    plain = dict(zip(keys, members, strict=True))
    return with_its_truth(plain, value)


def with_its_truth(made: Any, stored: Any) -> Any:
    """A dict that was made of a `Decision` is false if that is a no."""
    if type(made) is dict and (own := tags_of(stored)) and own[0][:2] == _DECISION and made.get("approved") is False:
        made = _Rejection(made)
        made._tags = own
    return made


def table_of(value: Tagged) -> list[Any]:
    """The tags as they are stored. A row has a value's tags, then the row numbers of its members and of its keys.

    Rows count from 1, and 0 stands for plain JSON. The last row is the whole value's. Like values share a row, and
    like members one number, so a list of a million dates takes two rows.
    """
    rows: dict[tuple[Any, ...], int] = {}

    def numbers(members: Iterable[Any]) -> tuple[int, ...]:
        found = [number(each) if isinstance(each, Tagged) else 0 for each in members]
        return tuple(found[:1] if len(set(found)) == 1 else found)

    def number(each: Any) -> int:
        members = each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
        row = each._tags, numbers(members), numbers(each if isinstance(each, dict) else ())
        return rows.setdefault(row, len(rows) + 1)

    number(value)
    return list(rows)


def from_table(plain: Any, table: list[Any]) -> Any:
    rows = [(tuple(map(tuple, tags)), members, keys) for tags, members, keys in table]

    def each_of(members: Any, numbers: list[int]) -> list[Any]:
        numbers = numbers * len(members) if len(numbers) == 1 else numbers
        return [apply(each, number) if number else each for each, number in zip(members, numbers, strict=True)]

    def apply(value: Any, number: int) -> Any:
        tags, members, keys = rows[number - 1]
        if isinstance(value, dict):
            value = dict(zip(each_of(value, keys), each_of(value.values(), members), strict=True))
        elif isinstance(value, list):
            value = each_of(value, members)
        return with_tags(value, tags)

    return apply(plain, len(rows))
