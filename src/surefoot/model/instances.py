"""Taking a Pydantic model or a dataclass apart, and putting it together without validating it a second time."""

import copy
import dataclasses
import datetime
import re
import sys
import zlib
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, StrEnum
from functools import cached_property, lru_cache
from typing import Any

from surefoot.model.classes import field_hints
from surefoot.model.hints import adapter

_ABSENT = object()


class Rebuild(StrEnum):
    """The ways to rebuild an instance. These names are stored, so add new ones but never change one."""

    BARE = "bare"  # its fields are set, and none of its code runs
    INITIALIZED = "initialized"  # its post-init hook makes its other attributes, and then its fields are set
    VALIDATED = "validated"  # likewise, but its validators run too
    PARSED = "parsed"  # its serializers wrote the JSON, and its validators read it


def is_model(cls: type) -> bool:
    return hasattr(cls, "__pydantic_root_model__")


def is_root_model(cls: type) -> bool:
    return getattr(cls, "__pydantic_root_model__", False)


def has_fields(cls: object) -> bool:
    return isinstance(cls, type) and (is_model(cls) or dataclasses.is_dataclass(cls))


@lru_cache(maxsize=1024)
def field_names(cls: Any) -> tuple[str, ...]:
    """The names of the fields that are stored, which are all but the excluded ones."""
    if is_model(cls):
        return tuple(name for name, field in cls.model_fields.items() if not field.exclude)
    excluded = [name for name, field in getattr(cls, "__pydantic_fields__", {}).items() if field.exclude]
    return tuple(field.name for field in dataclasses.fields(cls) if field.name not in excluded)


@lru_cache(maxsize=1024)
def layout(cls: type) -> int:
    """A hash of the fields' names and types. It does not change when the class moves to another module."""
    hints = field_hints(cls)
    written = repr([(name, hints.get(name)) for name in field_names(cls)])
    return zlib.crc32(re.sub(r"[\w<>]+\.| at 0x\w+", "", written).encode())


def stored_fields(instance: Any) -> dict[str, Any]:
    cls: Any = type(instance)
    if is_model(cls):
        own = vars(instance)
        return {name: own[name] for name in field_names(cls) if name in own} | (instance.__pydantic_extra__ or {})
    return {name: each for name in field_names(cls) if (each := getattr(instance, name, _ABSENT)) is not _ABSENT}


def unset_fields(instance: Any) -> list[str]:
    cls: Any = type(instance)
    return [name for name in cls.model_fields if name not in instance.model_fields_set] if is_model(cls) else []


@lru_cache(maxsize=1024)
def _is_from_a_library(cls: type) -> bool:
    """Whether a model is a library's. An SDK's private attributes, such as a request's id, need not be stored."""
    return is_model(cls) and "-packages" in (getattr(sys.modules.get(cls.__module__), "__file__", None) or "")


def other_state(instance: Any) -> dict[str, Any]:
    """What is never stored: excluded fields, private attributes, and whatever else has been set on it."""
    cls: Any = type(instance)
    own = {
        name: each
        for name, each in getattr(instance, "__dict__", {}).items()
        if name not in field_names(cls)
        and not name.startswith("_" if _is_from_a_library(cls) else "__")
        and not isinstance(getattr(cls, name, None), cached_property)
    }
    return own | (getattr(instance, "__pydantic_private__", None) or {})


@lru_cache(maxsize=1024)
def has_serializers(cls: Any) -> bool:
    """Whether a model's JSON may be anything other than its fields."""

    def found_in(part: Any) -> bool:
        if isinstance(part, list | tuple):
            return any(map(found_in, part))
        # A model inside this one is judged when it is reached.
        if not isinstance(part, dict) or (part.get("type") == "model" and part.get("cls") is not cls):
            return False
        own = part.get("serialization")
        maker = getattr(own.get("function"), "__module__", None) if isinstance(own, dict) else "pydantic."
        is_changed = part.get("type") == "json" or part.get("serialization_exclude_if")
        is_excluded = part.get("type") != "model-field" and part.get("serialization_exclude")
        return bool(is_changed or is_excluded or not str(maker).startswith("pydantic.")) or found_in([*part.values()])

    return found_in(cls.__pydantic_core_schema__)


def rebuild(cls: Any, fields: dict[str, Any], how: str, unset: Collection[str] = ()) -> Any:
    """Make an instance from its stored fields, in the way `how`. Raises whatever the class's own code does."""
    made = _blank(cls, fields, how)
    if not is_model(cls):
        for name in filter(fields.__contains__, field_names(cls)):
            object.__setattr__(made, name, fields[name])
        return made
    declared = cls.model_fields
    vars(made).update((name, fields[name]) for name in declared if name in fields)
    extra = {name: each for name, each in fields.items() if name not in declared}
    if not is_root_model(cls):
        object.__setattr__(made, "__pydantic_extra__", extra if cls.model_config.get("extra") == "allow" else None)
    object.__setattr__(made, "__pydantic_fields_set__", {*declared, *(made.__pydantic_extra__ or ())} - {*unset})
    return made


def _blank(cls: Any, fields: dict[str, Any], how: str) -> Any:
    if how == Rebuild.BARE and not getattr(cls, "__private_attributes__", None):
        made = cls.__new__(cls)
        if is_model(cls) and not is_root_model(cls):
            object.__setattr__(made, "__pydantic_private__", None)
        return made
    # The class's own code gets copies, since it may change them a second time.
    if not is_model(cls):
        taken = (field.name for field in dataclasses.fields(cls) if field.init and field.name in fields)
        return cls(**copy.deepcopy({name: fields[name] for name in taken}))
    if how == Rebuild.VALIDATED:
        return parse(cls, copy.deepcopy(fields["root"] if is_root_model(cls) else fields))
    has_own_hook = not cls.model_post_init.__module__.startswith("pydantic.")
    return cls.model_construct(**copy.deepcopy(fields) if has_own_hook else fields)


def parse(cls: type, plain: Any) -> Any:
    made = adapter(cls)
    if made is None:
        raise TypeError(f"Pydantic cannot read {cls.__name__}")
    return made.validate_python(plain, strict=False, by_alias=True, by_name=True)


def defaults(cls: Any, fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the defaults of the fields that the class has gained since an instance was stored."""
    if is_model(cls):
        for name, field in cls.model_fields.items():
            if name not in fields and not field.is_required():
                yield name, field.get_default(call_default_factory=True, validated_data=dict(fields))
        return
    for field in (field for field in dataclasses.fields(cls) if field.name not in fields):
        if field.default is not dataclasses.MISSING:
            yield field.name, field.default
        elif field.default_factory is not dataclasses.MISSING:
            yield field.name, field.default_factory()


def made_by_factories(instance: Any, given: Collection[str]) -> list[str]:
    """The fields that got their value from a default factory which may give another next time."""
    cls: Any = type(instance)
    if is_model(cls):
        factories = {name: cls.model_fields[name].default_factory for name in unset_fields(instance)}
    else:
        factories = {
            each.name: each.default_factory for each in dataclasses.fields(cls) if each.init and each.name not in given
        }
    constant = (None, dataclasses.MISSING, list, dict, set, tuple)
    return [name for name in field_names(cls) if factories.get(name) not in constant]


def difference(one: Any, other: Any, seen: set[int] | None = None) -> list[object] | None:
    """The path to the first place where two values differ, in content or in type. None if they are the same."""
    seen = set() if seen is None else seen
    if one is other or id(one) in seen:
        return None
    if type(one) is not type(other):
        return []
    if has_fields(type(one)):
        seen.add(id(one))
        one, other = (stored_fields(each) | other_state(each) for each in (one, other))
    elif isinstance(one, list | tuple):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    if not isinstance(one, Mapping):
        return None if _are_equal(one, other) else []
    for key in {**one, **other}:
        if (within := difference(one.get(key, _ABSENT), other.get(key, _ABSENT), seen)) is not None:
            return [key, *within]
    return None


def _are_equal(one: Any, other: Any) -> bool:
    if isinstance(one, datetime.datetime | datetime.time):
        return len({(each.isoformat(), each.tzinfo and each.tzinfo.utcoffset(None)) for each in (one, other)}) == 1
    # A lock or a client has no content to compare, so a fresh one counts as the same.
    cls: Any = type(one)
    if cls.__eq__ is object.__eq__ and not isinstance(one, Enum):
        return _public_scalars(one) == _public_scalars(other)
    equal = one == other
    return bool(equal.all() if hasattr(equal, "all") else equal)  # an array compares by element


def _public_scalars(value: object) -> dict[str, object]:
    own = getattr(value, "__dict__", {})
    return {name: each for name, each in own.items() if name[0] != "_" and isinstance(each, str | int | float | None)}
