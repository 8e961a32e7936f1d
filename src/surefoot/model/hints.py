"""Reading type hints, and what they ask for. Pydantic is loaded only when a hint needs it."""

import collections
import datetime
import inspect
import types
import typing
from collections import abc
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.model.classes import field_hints
from surefoot.model.errors import PermanentError

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

NO_HINT: Any = inspect.Parameter.empty
_ALREADY_JSON = (NO_HINT, None, type(None), Any, object, str, int, float, bool, dict, list)

OPEN = (Any, object)
SCALARS = (str, int, float, bool)
UNIONS = (typing.Union, types.UnionType)
SEQUENCES = (list, tuple, set, frozenset, abc.Sequence, abc.MutableSequence, abc.Set, abc.MutableSet, abc.Iterable)
MAPPINGS = (dict, abc.Mapping, abc.MutableMapping, collections.OrderedDict, collections.defaultdict)


class UnusableHint(PermanentError):
    pass


def resolve(hint: Any, fn: Callable[..., Any]) -> Any:
    """A hint written as text, evaluated where `fn` was defined. Raises whatever evaluating it does."""
    if hint is NO_HINT or isinstance(hint, type):
        return hint
    plain = inspect.unwrap(getattr(fn, "func", fn))
    home = plain if inspect.isroutine(plain) else type(plain).__call__
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    return typing.get_type_hints(holder, getattr(home, "__globals__", {}), include_extras=True)["hint"]


def return_hint(fn: Callable[..., Any]) -> Any:
    hint = getattr(getattr(fn, "func", fn), "__annotations__", {}).get("return", NO_HINT)
    try:
        hint = resolve(hint, fn)
    except (NameError, AttributeError):
        return NO_HINT
    return typing.get_args(hint)[0] if typing.get_origin(hint) is Awaitable else hint


@lru_cache(maxsize=1024)
def _cached_adapter(hint: Any) -> "TypeAdapter[Any] | None":
    from pydantic import PydanticUserError, TypeAdapter

    try:
        made: TypeAdapter[Any] = TypeAdapter(hint)
        made.rebuild()
    except (PydanticUserError, NameError) as error:
        if getattr(error, "code", None) == "typed-dict-version":
            return None
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise UnusableHint(f"JSON cannot be converted to the type {hint!r}: {reason}.") from None
    return made


def adapter(hint: Any) -> "TypeAdapter[Any] | None":
    """Pydantic's adapter for a hint. None if it holds a typing.TypedDict, which Pydantic reads only from 3.12."""
    try:
        hash(hint)
    except TypeError:
        return _cached_adapter.__wrapped__(hint)
    return _cached_adapter(hint)


def is_plain(hint: Any) -> bool:
    return hint in _ALREADY_JSON


def usable(hint: Any) -> Any:
    """Return the hint, or raise now if Pydantic cannot use it, before any step is paid for."""
    if not is_plain(hint):
        adapter(hint)
    return hint


def faults_of(error: "ValidationError", *root: object) -> Iterator[str]:
    """Yield a message for each fault. None quotes the value, which may be large or secret."""
    for fault in error.errors(include_url=False, include_input=False):
        where = ".".join(map(str, (*root, *fault["loc"])))
        yield f"{where}: {fault['msg']}" if where else fault["msg"]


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
