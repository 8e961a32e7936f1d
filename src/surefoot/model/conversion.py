"""Stored values to what a parameter's hint asks for.

A value that had the hinted type comes back as it was. Any other is converted from its JSON by Pydantic. Where a hint
names no type, the value stays JSON.
"""

import collections
import contextlib
import copy
import datetime
import decimal
import enum
import typing
from collections import abc
from pathlib import PurePath
from typing import Annotated, Any

from surefoot.model import instances, tags, values
from surefoot.model.classes import classes_in, field_hints, generic_origin
from surefoot.model.errors import PermanentError, UnstorableValue
from surefoot.model.hints import (
    MAPPINGS,
    NO_HINT,
    OPEN,
    SCALARS,
    SEQUENCES,
    UNIONS,
    adapter,
    bare,
    faults_of,
    is_json,
    is_plain,
    is_typed_dict,
    member_hints,
    members_of,
    required_keys,
)
from surefoot.model.revival import CannotRevive, Reviver, unquoted
from surefoot.model.tags import Kind, Tagged

Path = tuple[object, ...]

# For an argument that is sent on as text: it takes anything, and a number such as 2.10 arrives as it was written.
AsWritten = Annotated[Any, "as written"]

_CONCRETE: dict[Any, Any] = {abc.Sequence: list, abc.MutableSequence: list, abc.Set: set, abc.MutableSet: set}
_FAULTS_SHOWN = 20


class Unfaithful(UnstorableValue):
    """A value cannot be rebuilt as the type and content that it had when it was stored."""


def convert(value: Any, hint: Any, what: str) -> Any:
    """Convert a step's output to `hint`. None stays None, since it is what a skipped step gives."""
    if value is None and isinstance(hint, type) and (instances.is_root_model(hint) or issubclass(hint, enum.Enum)):
        return _Converter(is_raw=False).run(value, hint, what)[0]  # it may be one whose whole content is None
    if value is None or hint is NO_HINT or (is_plain(hint) and not isinstance(value, Tagged)):
        return tags.untagged(value)
    made, faults = _Converter(is_raw=False).run(value, hint, what)
    if faults and is_plain(hint):
        return tags.untagged(value)
    return tags.with_its_truth(_unless(faults, made, what), value)


def revive(value: Any, what: str) -> Any:
    """Give a stored value the types that it had, with no hint to go by."""
    try:
        return _Converter(is_raw=False).as_it_was(value)
    except CannotRevive as error:
        raise Unfaithful(f"{what}{values.place(error.path)} {error.reason}.") from None


def convert_item(value: Any, hint: Any, what: str) -> Any:
    """Convert a loop's item. A number becomes text for a `str` hint, so that [3.9, 3.10] arrives as written."""
    return convert(str(value) if hint in (str, str | None) and type(value) in (int, float) else value, hint, what)


def convert_input(value: Any, hint: Any, what: str) -> Any:
    """Convert a value that came from outside, running the hint's validators on it."""
    if value is None or is_plain(hint):
        return convert(value, hint, what)
    made, faults = _Converter(is_raw=True).run(value, hint, what)
    return _unless(faults, made, what)


def fit(written: Any, hint: Any, what: str, *, is_raw: bool = True) -> Any:
    """Convert a value from YAML or a template. A number is accepted where the hint wants text."""
    if hint is NO_HINT:
        return tags.untagged(written)
    made, faults = _Converter(is_raw=is_raw, numbers_as_text=True).run(written, hint, what)
    return _unless(faults, made, what)


def check(value: Any, hint: Any, what: str, *root: str) -> tuple[Any, list[str]]:
    """Validate an input. Return it as its step will get it, and every fault, each with its place under `root`."""
    return _Converter(is_raw=True).run(value, hint, what, root)


def _unless(faults: list[str], made: Any, what: str) -> Any:
    if faults:
        raise PermanentError(f"{what} does not fit its type hint: {'; '.join(faults[:_FAULTS_SHOWN])}")
    return made


class _Converter:
    def __init__(self, *, is_raw: bool, numbers_as_text: bool = False) -> None:
        self._is_raw, self._numbers_as_text = is_raw, numbers_as_text
        self._is_preparing = False
        self._faults: list[str] = []
        self._reviver = Reviver(self._field, checks=is_raw)

    def run(self, value: Any, hint: Any, what: str, root: Path = ()) -> tuple[Any, list[str]]:
        try:
            return self._convert(value, hint, root), self._faults
        except CannotRevive as error:
            raise Unfaithful(f"{what}{values.place(error.path)} {error.reason}.") from None
        except RecursionError:
            raise Unfaithful(f"{what} is nested too deeply to be made again.") from None

    def as_it_was(self, value: Any) -> Any:
        return self._reviver.revive(value, ())

    def _convert(self, value: Any, hint: Any, path: Path) -> Any:
        if type(value) is hint:
            return value
        if (
            isinstance(hint, type)
            and tags.kind_of(value) == Kind.INSTANCE
            and self._reviver.type_of(value, (hint,)) is hint
        ):
            return self._revive(value, hint, path)  # the usual case, which needs none of the questions below
        hint = bare(hint)
        origin = typing.get_origin(hint) or hint
        if hint in OPEN:
            return tags.untagged(value, number_keys=True)
        if hint == AsWritten:
            return tags.untagged(value, spellings=True)
        if (text := self._as_text(value, hint)) is not None:
            return self._validate(text, hint, path)
        if origin is Annotated:
            return self._annotated(value, hint, path)
        if origin in UNIONS:
            return self._union(value, hint, path)
        if not isinstance(value, Tagged) and not self._numbers_as_text and is_json(hint):
            return self._validate(value, hint, path)  # all at once, which is several times quicker
        if isinstance(value, list) and origin in SEQUENCES:
            return self._sequence(value, hint, origin, path)
        if isinstance(value, dict) and origin in MAPPINGS:
            return self._mapping(value, hint, origin, path)
        if isinstance(value, dict) and is_typed_dict(origin):
            return self._typed_dict(value, origin, path)
        if isinstance(value, Tagged) and self._is_of(value, hint):
            return self._revive(value, hint, path)
        if instances.has_fields(origin):
            return self._instance(value, hint, origin, path)
        return self._other(value, hint, path)

    def _as_text(self, value: Any, hint: Any) -> str | None:
        """The digits of a number, if the hint wants them as text. Otherwise None."""
        spelling = tags.spelling_of(value)
        if spelling is None and not (self._numbers_as_text and type(value) in (int, float)):
            return None
        members, named = members_of(hint), classes_in(hint)
        if spelling is not None and decimal.Decimal in members:
            return spelling
        is_text = [any(issubclass(each, str | PurePath) for each in classes_in(member)) for member in members]
        takes_it = float in named or decimal.Decimal in named or (int in named and isinstance(value, int))
        if spelling is None:
            return str(value) if all(is_text) and not takes_it else None
        return spelling if any(is_text) and (not takes_it or spelling.startswith("+")) else None

    def _revive(self, value: Any, hint: Any, path: Path) -> Any:
        try:
            return self._reviver.revive(value, classes_in(hint))
        except CannotRevive as error:
            error.path += reversed(path)
            raise

    def _validate(self, value: Any, hint: Any, path: Path) -> Any:
        from pydantic import ValidationError

        if (made := adapter(hint)) is None:
            return self._fault(path, f"a {type(value).__name__} cannot be made a {getattr(hint, '__name__', hint)}")
        try:
            # Not strict, whatever the model says: dates and decimals from outside are text.
            return made.validate_python(value, strict=False, by_alias=True, by_name=True)
        except ValidationError as error:
            self._faults += faults_of(error, *path)
            return None

    def _fault(self, path: Path, message: str) -> None:
        self._faults.append(f"{'.'.join(map(str, path))}: {message}" if path else message)

    def _attempt(self, conversion: abc.Callable[[], Any]) -> list[Any]:
        """Try a conversion. Return its result in a list, or an empty list if it had faults, which are dropped."""
        before = len(self._faults)
        made = conversion()
        is_clean = len(self._faults) == before
        del self._faults[before:]
        return [made] if is_clean else []

    def _prepared(self, value: Any, hint: Any, path: Path) -> Any:
        """Rebuild the parts that already have their hinted types, so that a validator does not run on them twice."""
        if not (isinstance(value, Tagged) or self._numbers_as_text):
            return value
        was, self._is_preparing = self._is_preparing, True
        try:
            made = self._attempt(lambda: self._convert(value, hint, path))
        finally:
            self._is_preparing = was
        return made[0] if made else tags.untagged(value)

    def _is_of(self, value: Any, hint: Any) -> bool:
        """Whether the value had this type, all the way down."""
        hint = bare(hint)
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if hint in OPEN:
            return True
        if origin is Annotated or origin in UNIONS:
            return any(self._is_of(value, each) for each in (args[:1] if origin is Annotated else args))
        had = self._reviver.type_of(value, classes_in(hint))
        if origin is typing.Literal:
            return any(type(each) is had and each == self._reviver.revive(value, (had,)) for each in args)
        if had is None or not isinstance(origin, type):
            return False
        if is_typed_dict(origin):
            hints = field_hints(origin)
            is_whole = had is dict and required_keys(origin) <= value.keys()
            return is_whole and all(self._is_of(each, hints.get(key, Any)) for key, each in value.items())
        # To Python a bool is an int and a datetime is a date, but a hint for one is not satisfied by the other.
        if origin in (*SCALARS, datetime.date) or not issubclass(had, generic_origin(origin)):
            return had is origin
        if origin in MAPPINGS and isinstance(value, dict) and args:
            return all(self._is_of(unquoted(key), args[0]) and self._is_of(value[key], args[-1]) for key in value)
        if origin in SEQUENCES and isinstance(value, list):
            each_hint = member_hints(hint, len(value))
            return each_hint is not None and all(map(self._is_of, value, each_hint))
        if not issubclass(had, origin) and isinstance(value, dict):  # as a Page, or a Page[Other], for a Page[Item]
            return all(self._is_of(each, field_hints(origin).get(name, Any)) for name, each in value.items())
        return True

    def _annotated(self, value: Any, hint: Any, path: Path) -> Any:
        base, *marks = typing.get_args(hint)
        if self._is_preparing or adapter(hint) is None or all(isinstance(each, str) for each in marks):
            return self._convert(value, base, path)
        prepared = self._prepared(value, base, path)
        if self._is_raw or bare(base) in OPEN or not self._is_of(value, base):
            return self._validate(prepared, hint, path)
        # What a step returned must pass the validators, and is not changed by them.
        self._validate(copy.copy(prepared), hint, path)
        return prepared

    def _union(self, value: Any, hint: Any, path: Path) -> Any:
        members = members_of(hint)
        if value is None and len(members) < len(typing.get_args(hint)):
            return None
        if len(members) == 1:
            return self._convert(value, members[0], path)
        # JSON from outside may be meant for a model in the union, even if another member would take it as it is.
        is_open_to_choice = self._is_raw and not self._is_preparing and any(map(instances.has_fields, members))
        if isinstance(value, Tagged) or not is_open_to_choice or adapter(hint) is None:
            for member in sorted(members, key=lambda each: each in OPEN):
                if self._is_of(value, member) and (made := self._attempt(lambda: self._convert(value, member, path))):  # noqa: B023
                    return made[0]
        fitting = [
            (each, made[0])
            for each in members
            if (instances.has_fields(each) or adapter(hint) is None)
            and (made := self._attempt(lambda: self._convert(value, each, path)))  # noqa: B023
        ]
        shapes = [frozenset(instances.field_names(each)) for each, _ in fitting if instances.has_fields(each)]
        if len(shapes) > 1 and len(set(shapes)) == 1:
            names = " and ".join(each.__name__ for each, _ in fitting)
            self._fault(path, f"it fits both {names}. Give each a Literal field that tells them apart")
            return None
        if adapter(hint) is None:
            return fitting[0][1] if fitting else self._fault(path, "it fits no member of the union")
        if self._numbers_as_text and not self._attempt(lambda: self._other(value, hint, path)):
            for member in members:
                if made := self._attempt(lambda: self._convert(value, member, path)):  # noqa: B023
                    return made[0]
        return self._other(value, hint, path)

    def _sequence(self, value: list[Any], hint: Any, origin: Any, path: Path) -> Any:
        if (hints := member_hints(hint, len(value))) is None:
            return self._fault(path, f"Tuple should have {len(typing.get_args(hint))} items, not {len(value)}")
        members = [
            each if type(each) is own else self._convert(each, own, (*path, at))
            for at, (each, own) in enumerate(zip(value, hints, strict=True))
        ]
        return self._collected(members, value, hint, origin, path)

    def _mapping(self, value: dict[Any, Any], hint: Any, origin: Any, path: Path) -> Any:
        if origin is collections.defaultdict and tags.kind_of(value) == Kind.LOST:
            return self._revive(value, hint, path)
        key_hint, member_hint = typing.get_args(hint) or (Any, Any)
        members = {
            self._key(key, key_hint, (*path, key)): self._convert(each, member_hint, (*path, key))
            for key, each in value.items()
        }
        if len(members) < len(value) and not self._faults:
            self._fault(path, "two of its keys are the same once they are converted")
        return self._collected(members, value, hint, origin, path)

    def _key(self, key: Any, hint: Any, path: Path) -> Any:
        was = unquoted(key)
        is_wanted = not isinstance(was, Tagged) if hint in OPEN else self._is_of(was, hint)
        return self._convert(was if is_wanted else tags.untagged(key), hint, path)

    def _collected(self, members: Any, value: Any, hint: Any, origin: Any, path: Path) -> Any:
        is_collection = tags.kind_of(value) == Kind.COLLECTION
        had = self._reviver.type_of(value, ()) if is_collection else type(members)
        try:
            if had is not None and issubclass(had, origin):
                return self._reviver.collect(members, tags.tags_of(value)[0], had) if is_collection else members
            if origin is collections.defaultdict:
                return origin(self._validate({}, hint, path).default_factory, members)
            return _CONCRETE.get(origin, origin)(members)
        except TypeError as error:
            return self._fault(path, str(error))

    def _typed_dict(self, value: dict[Any, Any], cls: Any, path: Path) -> Any:
        for name in sorted(required_keys(cls) - value.keys()) if self._is_raw else ():
            self._fault((*path, name), "Field required")
        hints = field_hints(cls)
        return {str(key): self._convert(each, hints.get(key, Any), (*path, key)) for key, each in value.items()}

    def _instance(self, value: Any, hint: Any, cls: Any, path: Path) -> Any:
        """Make a model or a dataclass from JSON, or from an instance of another class."""
        is_instance = tags.kind_of(value) == Kind.INSTANCE
        had = self._reviver.type_of(value, classes_in(hint))
        if is_instance and had is not None and _differ_by_name_alone(had, cls):
            return self._fault(path, f"it is a {had.__name__}, not a {cls.__name__}")
        hints, before = field_hints(cls), len(self._faults)
        if not isinstance(value, dict) or instances.is_root_model(cls):
            made = self._validate(self._prepared(value, hints.get("root", Any), path), hint, path)
        elif adapter(hint) is None:
            made = self._dataclass(value, cls, path)
        else:
            hints = _with_aliases(cls, hints)
            fields = {str(key): self._prepared(each, hints.get(key, Any), (*path, key)) for key, each in value.items()}
            made = self._validate_either(fields, value, hint, path)
        if is_instance and had is None and len(self._faults) == before and not _holds(made, value):
            # Its own class is gone, and the hinted one is not simply that class under a new name.
            return self._revive(value, hint, path)
        return made

    def _validate_either(self, prepared: Any, value: Any, hint: Any, path: Path) -> Any:
        """Validate the rebuilt value, or else its JSON, since a validator that parses text may refuse a date."""
        with contextlib.suppress(TypeError, AttributeError):
            if isinstance(value, Tagged) and (made := self._attempt(lambda: self._validate(prepared, hint, path))):
                return made[0]
        return self._validate(tags.untagged(value) if isinstance(value, Tagged) else prepared, hint, path)

    def _dataclass(self, value: dict[Any, Any], cls: Any, path: Path) -> Any:
        """Make a dataclass that Pydantic cannot read, converting its fields one by one."""
        hints, before = field_hints(cls), len(self._faults)
        names = [name for name in instances.field_names(cls) if name in value and cls.__dataclass_fields__[name].init]
        fields = {name: self._convert(value[name], hints.get(name, Any), (*path, name)) for name in names}
        try:
            return cls(**fields) if len(self._faults) == before else None
        except (TypeError, ValueError) as error:
            return self._fault(path, str(error))

    def _other(self, value: Any, hint: Any, path: Path) -> Any:
        """Convert to a hint that only Pydantic understands, or from a value of a type other than the hinted one."""
        if isinstance(value, Tagged) and hint not in (str, int):
            try:
                if made := self._attempt(lambda: self._validate(self._revive(value, hint, path), hint, path)):
                    return made[0]
            except CannotRevive:
                # A scalar whose class is merely not loaded can go on as JSON. Any other failure to revive is final.
                if isinstance(value, list | dict) or self._reviver.type_of(value, classes_in(hint)) is not None:
                    raise
        return self._validate(tags.untagged(value), hint, path)

    def _field(self, value: Any, hint: Any, name: str) -> Any:
        if not self._is_of(value, hint):
            if self._is_raw:
                return self._convert(value, hint, (name,))
            with contextlib.suppress(PermanentError):
                if made := self._attempt(lambda: self._convert(value, hint, ())):
                    return made[0]
        return self._reviver.revive(value, classes_in(hint))


def _differ_by_name_alone(one: type, other: type) -> bool:
    """Whether two classes have the same fields. If so, converting would turn, say, a Refused into an Accepted."""
    return (
        generic_origin(one).__name__ != generic_origin(other).__name__
        and instances.has_fields(one)
        and instances.is_model(one) == instances.is_model(other)
        and set(instances.field_names(one)) == set(instances.field_names(other))
    )


def _with_aliases(cls: type, hints: dict[str, Any]) -> dict[str, Any]:
    fields = getattr(cls, "__pydantic_fields__", {})
    return {alias: hints[name] for name in fields if isinstance(alias := fields[name].validation_alias, str)} | hints


def _holds(made: Any, stored: Any) -> bool:
    now, before = values.decode(values.encode(made)), tags.untagged(stored)
    return bool(now | before == now if isinstance(before, dict) and isinstance(now, dict) else now == before)
