"""Python values to tagged JSON."""

import collections
import contextlib
import datetime
import decimal
import enum
import fractions
import json
import math
import pathlib
import uuid
import zoneinfo
from collections.abc import Mapping
from typing import Any

from surefoot.model import instances, tags
from surefoot.model.classes import name_of
from surefoot.model.instances import Rebuild
from surefoot.model.limits import MAX_VALUE_BYTES, MAX_VALUE_DEPTH
from surefoot.model.tags import Kind, Tag

SCALARS = frozenset({str, int, bool, type(None)})
_COLLECTIONS = (tuple, set, frozenset, collections.OrderedDict, collections.Counter)
FACTORIES = (None, list, dict, set, int, float, str, bool)
_TOO_DEEP = f"is nested more than {MAX_VALUE_DEPTH} levels deep, or contains itself."


class Refused(Exception):
    """JSON cannot hold some part of a value. `path` leads from that part out to the whole value."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.path: list[object] = []


class TooLarge(Exception):
    def __init__(self, least_bytes: int) -> None:
        self.least_bytes = least_bytes


def is_collection(cls: type) -> bool:
    return cls is tuple or issubclass(cls, dict | list | set | frozenset | collections.deque)


def is_made_from_text(cls: type) -> bool:
    is_address = cls.__module__.startswith(("pydantic.networks", "ipaddress"))
    return is_address or issubclass(cls, decimal.Decimal | fractions.Fraction | uuid.UUID | pathlib.PurePath)


def to_json(value: object, *, typed: bool) -> Any:
    """Convert a value to JSON's types. With `typed`, tags record the Python types that it had."""
    try:
        return _Walk(typed).json(value, 0)
    except RecursionError:
        raise Refused(_TOO_DEEP) from None


class _Walk:
    def __init__(self, typed: bool) -> None:
        self._typed = typed
        self._least_bytes = 0
        self._losses = 0

    def json(self, value: Any, depth: int) -> Any:
        if type(value) in SCALARS:
            return value
        if isinstance(value, enum.Enum):
            return self._tag(tags.untagged(self.json(value.value, depth)), (Kind.ENUM, name_of(type(value))))
        if isinstance(value, float) and not math.isfinite(value):
            raise Refused(f"is {'NaN' if math.isnan(value) else 'infinite'}, which JSON cannot hold. Use None.")
        if isinstance(value, float | int | str):
            return value
        if depth >= MAX_VALUE_DEPTH:
            raise Refused(_TOO_DEEP)
        if isinstance(value, Mapping | list | tuple | set | frozenset | collections.deque):
            return self._container(value, depth)
        if instances.has_fields(type(value)):
            return self._instance(value, depth)
        return self._leaf(value)

    def _tag(self, made: Any, *own: Tag) -> Any:
        self._losses += any(each[0] == Kind.LOST for each in own)
        return tags.tagged(made, *own) if own and self._typed and tags.can_carry_tags(made) else made

    def _container(self, value: Any, depth: int) -> Any:
        mapping = isinstance(value, Mapping)
        members: Any = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        # Shared references can make a small object into endless text, so size is judged before any is written.
        parts = (*value, *value.values()) if mapping else value
        self._least_bytes += 2 * len(parts) + sum(len(part) for part in parts if type(part) is str)
        if self._least_bytes > MAX_VALUE_BYTES:
            raise TooLarge(self._least_bytes)
        items, own = [], _collection_tags(value)
        for key, item in members.items() if mapping else enumerate(members):
            if type(item) not in SCALARS:
                try:
                    original, item = item, self.json(item, depth + 1)
                except Refused as refusal:
                    refusal.path.append(key)
                    raise
                if not tags.can_carry_tags(item):
                    own = (*own[:1], (Kind.LOST, f"holds a {type(original).__name__} that is stored as a bare {item}"))
            items.append(item)
        made = dict(zip(map(self._key, value), items, strict=True)) if mapping else items
        if len(made) < len(items):
            raise Refused("has two keys that are the same as text.")
        return self._tag(tags.container(made, like=value), *own) if self._typed else made

    def _key(self, key: object) -> Any:
        made = key if type(key) is str else self.json(key, 0)
        if isinstance(made, list | dict):
            raise Refused(f"has a {type(key).__name__} as a key. JSON keys are text.")
        return made if isinstance(made, str) else self._tag(json.dumps(made), (Kind.KEY,), *tags.tags_of(made))

    def _leaf(self, value: Any) -> Any:
        from pydantic import Secret, SecretBytes, SecretStr
        from pydantic_core import to_jsonable_python

        if isinstance(value, datetime.datetime | datetime.time):
            own = _clock_tags(value)
        elif isinstance(value, datetime.date | datetime.timedelta):
            own = ((Kind.DATE if isinstance(value, datetime.date) else Kind.TIMEDELTA,),)
        elif is_made_from_text(type(value)):
            own = ((Kind.TEXT, name_of(type(value))),)
        elif isinstance(value, Secret | SecretStr | SecretBytes):
            raise Refused("is a secret, and secrets are never stored. Read it inside the step that needs it.")
        else:
            raise Refused(
                f"is of type {type(value).__name__}, which is not JSON. "
                "Use plain data, a dataclass, a Pydantic model, a date or a decimal."
            )
        if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
            own += ((Kind.LOST, "has nanoseconds, and times are stored to the microsecond. Round it"),)
        return self._tag(str(value) if own[0][0] == Kind.TEXT else to_jsonable_python(value), *own)

    def _instance(self, value: Any, depth: int) -> Any:
        cls: Any = type(value)
        fields, losses = instances.stored_fields(value), self._losses
        content = fields.get("root") if instances.is_root_model(cls) else fields
        if instances.is_model(cls) and instances.has_serializers(cls):
            # Python mode leaves NaN, secrets and lone surrogates for the walk to judge. JSON mode would hide them.
            dumped = tags.untagged(self.json(value.model_dump(by_alias=False, round_trip=True, warnings=False), depth))
            if not self._typed or (made := self._unless_it_differs(content, dumped, depth)) is None:
                return self._tag(dumped, *_parsed_tags(value, dumped)) if self._typed else dumped
        else:
            made = self._container(fields, depth) if content is fields else self.json(content, depth)
        if not self._typed:
            return made
        own = _instance_tags(value, fields)
        if self._losses > losses or len(own) > 1:
            parsed = _parsed_tags(value, tags.untagged(made))
            if len(parsed) == 1:
                self._losses = losses
                return self._tag(tags.untagged(made), *parsed)
        return self._tag(made, *own)

    def _unless_it_differs(self, content: Any, dumped: Any, depth: int) -> Any:
        """The tagged fields if they equal the serializer's output. Else None: a serializer may be hiding something."""
        with contextlib.suppress(Refused):
            walk = _Walk(typed=True)
            if json.dumps(made := walk.json(content, depth)) == json.dumps(dumped):
                self._losses += walk._losses
                return made
        return None


def _collection_tags(value: Any) -> tuple[Tag, ...]:
    cls = type(value)
    if cls is dict or cls is list or isinstance(value, tags.Tagged):
        return ()
    if cls in _COLLECTIONS:
        return ((Kind.COLLECTION, name_of(cls)),)
    if cls is collections.defaultdict and value.default_factory in FACTORIES:
        return ((Kind.COLLECTION, name_of(cls), value.default_factory and name_of(value.default_factory)),)
    if isinstance(value, tuple):
        return ((Kind.NAMED_TUPLE, name_of(cls)) if hasattr(cls, "_make") else (Kind.COLLECTION, name_of(tuple)),)
    with contextlib.suppress(Exception):
        again = cls(dict(value) if isinstance(value, Mapping) else list(value))
        extras = [(getattr(each, "__dict__", None), getattr(each, "maxlen", None)) for each in (value, again)]
        if (
            is_collection(cls)
            and not isinstance(value, collections.defaultdict)
            and again == value
            and extras[0] == extras[1]
        ):
            return ((Kind.COLLECTION, name_of(cls)),)
    return ((Kind.LOST, f"is a {cls.__name__} that cannot be made again. Use a plain dict, list or set"),)


def _clock_tags(value: datetime.datetime | datetime.time) -> tuple[Tag, ...]:
    kind, zone = Kind.DATETIME if isinstance(value, datetime.datetime) else Kind.TIME, value.tzinfo
    if zone is None:
        return ((kind, value.fold, None, None, None),)
    # zoneinfo and dateutil call its name `key`, and pytz calls it `zone`.
    if isinstance(key := getattr(zone, "key", None) or getattr(zone, "zone", None), str):
        with contextlib.suppress(KeyError, ValueError):
            for fold in (value.fold, 1 - value.fold):
                if value.replace(tzinfo=zoneinfo.ZoneInfo(key), fold=fold).utcoffset() == value.utcoffset():
                    return ((kind, fold, key, None, None),)
    if (offset := zone.utcoffset(None)) is not None:
        name = zone.tzname(None)
        is_usual = name == datetime.timezone(offset).tzname(None)
        return ((kind, value.fold, None, offset.total_seconds(), None if is_usual else name),)
    reason = f"is in a time zone ({type(zone).__name__}) that has no name to store. Use zoneinfo.ZoneInfo"
    return (kind, value.fold, None, None, None), (Kind.LOST, reason)


def _head(value: Any, how: Rebuild) -> Tag:
    cls: Any = type(value)
    return Kind.INSTANCE, name_of(cls), instances.layout(cls), how, *instances.unset_fields(value)


def _instance_tags(value: Any, fields: dict[str, Any]) -> tuple[Tag, ...]:
    """Tag an instance with a way to rebuild its unstored state, tested now while there is an original to compare."""
    if not (state := instances.other_state(value)):
        return (_head(value, Rebuild.BARE),)
    place: list[object] | None = [next(iter(state))]
    for how in (Rebuild.INITIALIZED, Rebuild.VALIDATED):
        with contextlib.suppress(Exception):
            if (place := instances.difference(value, instances.rebuild(type(value), fields, how))) is None:
                return (_head(value, how),)
    reason = (
        f'is a {type(value).__name__} whose "{(place or ["?"])[0]}" is not stored, and would come back different. '
        "Make it an ordinary field, or hint the value as a dict"
    )
    return _head(value, Rebuild.BARE), (Kind.LOST, reason)


def _parsed_tags(value: Any, plain: Any) -> tuple[Tag, ...]:
    place: list[object] | None = []
    with contextlib.suppress(Exception):
        # A copy, since a validator may change what it is given.
        place = instances.difference(value, instances.parse(type(value), json.loads(json.dumps(plain))))
    if place is None:
        return (_head(value, Rebuild.PARSED),)
    part = f'"{".".join(map(str, place))}"' if place else "it"
    reason = f"is a {type(value).__name__} whose validators do not give {part} back from what its serializers write"
    return _head(value, Rebuild.PARSED), (Kind.LOST, reason)
