"""Reading type hints. Pydantic is loaded only when a hint needs it."""

import inspect
import typing
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from surefoot.model.errors import PermanentError

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

NO_HINT: Any = inspect.Parameter.empty
_ALREADY_JSON = (NO_HINT, None, type(None), Any, object, str, int, float, bool, dict, list)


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
