"""What a type hint asks for."""

import collections
import datetime
import types
import typing
from collections import abc
from typing import Annotated, Any

from surefoot.model.classes import field_hints

OPEN = (Any, object)
SCALARS = (str, int, float, bool)
UNIONS = (typing.Union, types.UnionType)
SEQUENCES = (list, tuple, set, frozenset, abc.Sequence, abc.MutableSequence, abc.Set, abc.MutableSet, abc.Iterable)
MAPPINGS = (dict, abc.Mapping, abc.MutableMapping, collections.OrderedDict, collections.defaultdict)


def bare(hint: Any) -> Any:
    """The hint without wrappers that say nothing about the value, such as NewType and Required."""
    while True:
        if hint is None:
            return type(None)
        if isinstance(hint, typing.TypeVar):
            return hint.__bound__ or Any
        if (
            isinstance(hint, type)
            and hint.__module__ == "pydantic.types"
            and hint.__name__.endswith(("Datetime", "Date"))
        ):
            # AwareDatetime and its like are constraints that pass for classes.
            return Annotated[datetime.date if hint.__name__.endswith("Date") else datetime.datetime, hint()]
        if isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif typing.get_origin(hint) in (typing.Required, typing.NotRequired, typing.Final):
            (hint,) = typing.get_args(hint)
        else:
            return hint


def is_json(hint: Any) -> bool:
    """Whether it names only JSON's own types, and leaves no choice between them."""
    origin, args = typing.get_origin(hint), [each for each in typing.get_args(hint) if each is not type(None)]
    is_simple = origin in (list, dict) or (origin in UNIONS and len(args) == 1)
    return all(map(is_json, args)) if is_simple else hint in (*OPEN, *SCALARS, list, dict)


def is_typed_dict(cls: Any) -> bool:
    return isinstance(cls, type) and hasattr(cls, "__required_keys__")


def member_hints(hint: Any, count: int) -> list[Any] | None:
    """The hint for each of a sequence's `count` members. None if the hint is a tuple of another length."""
    args = typing.get_args(hint)
    if typing.get_origin(hint) is tuple and hint is not typing.Tuple and ... not in args:  # noqa: UP006
        return list(args) if len(args) == count else None
    return [args[0] if args else Any] * count


def required_keys(typed_dict: Any) -> set[str]:
    """A TypedDict's required keys. `__required_keys__` misses Required and NotRequired in hints written as text."""
    marks = {name: typing.get_origin(hint) for name, hint in field_hints(typed_dict).items()}
    required = typed_dict.__required_keys__ | {name for name in marks if marks[name] is typing.Required}
    return {name for name in required if marks.get(name) is not typing.NotRequired}


def members_of(hint: Any) -> list[Any]:
    """The members of a union, without None. Any other hint is its own only member."""
    members = typing.get_args(hint) if typing.get_origin(hint) in UNIONS else (hint,)
    return [each for each in members if each is not type(None)]
