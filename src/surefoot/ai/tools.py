"""`@ai.tool`: a function whose calls are checkpointed, and may need a person's approval."""

import contextlib
import datetime
import functools
import inspect
import typing
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from surefoot import PermanentError
from surefoot.model import values
from surefoot.model.errors import UnstorableValue
from surefoot.model.hints import UNIONS, resolve
from surefoot.worker.current import current_context, follow_threads
from surefoot.worker.tools.calling import ToolUse, acall_tool, call_tool

F = TypeVar("F", bound=Callable[..., Any])

# An argument whose type comes from one of these is the framework's context or state, and no choice of the model's.
_FRAMEWORKS = frozenset({"surefoot", "pydantic_ai", "agents", "langchain", "langchain_core", "langgraph"})


@dataclass(frozen=True, eq=False)
class Tool:
    function: Callable[..., Any]
    needs_approval: bool = False
    timeout: float | datetime.timedelta | None = None

    @property
    def name(self) -> str:
        return str(getattr(getattr(self.function, "func", self.function), "__name__", type(self.function).__name__))

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        """These are read at the first call, when all that they name exists. One that still does not is left out."""
        found = {}
        for name, parameter in self.signature.parameters.items():
            with contextlib.suppress(NameError, AttributeError):
                found[name] = resolve(parameter.annotation, self.function)
        return found

    def is_supplied(self, name: str) -> bool:
        """Whether a parameter is filled by whoever runs the agent, and not by the model."""
        is_receiver = name in ("self", "cls") and name == next(iter(self.signature.parameters))
        return is_receiver or not _FRAMEWORKS.isdisjoint(_packages_in(self.hints.get(name)))

    def use(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> ToolUse:
        passed = self.signature.bind(*args, **keywords).arguments
        given, defaults, subjects = dict[str, Any](), dict[str, Any](), _bound_into(self.function)
        surrounding = dict(cells := _closure_of(self.function))
        for name, parameter in self.signature.parameters.items():
            if (value := passed.get(name, parameter.default)) is parameter.empty:
                continue
            if self.is_supplied(name) or _package_of(type(value)) in _FRAMEWORKS:
                subjects |= _users_part(name, value)
                surrounding |= _graphs_part(value)
            # Frameworks pass defaults or leave them out, and a parameter that is added later has one.
            elif value is parameter.default or (type(value) is type(parameter.default) and value == parameter.default):
                with contextlib.suppress(UnstorableValue):  # A client, say, which a person could not be shown.
                    defaults[name] = values.decode(values.encode(value))
            else:
                given[name] = value
        return ToolUse(
            *(self.name, self.function, args, keywords, given, defaults, subjects, surrounding, cells),
            *(self.needs_approval, self.timeout),
        )

    def require_no_approval(self) -> None:
        if self.needs_approval:
            raise PermanentError(f'Tool "{self.name}" needs a person\'s approval, which only a step can wait for.')


_tools = weakref.WeakKeyDictionary[Callable[..., Any], Tool]()


@overload
def tool(function: F, /) -> F: ...


@overload
def tool(*, approval: bool = False, timeout: float | datetime.timedelta | None = None) -> Callable[[F], F]: ...


def tool(function: Any = None, /, *, approval: bool = False, timeout: float | datetime.timedelta | None = None) -> Any:
    """Checkpoint each call of a sync or async function inside a step, by its name and arguments.

    It keeps its signature and docstring, so any framework takes it. Outside a step it is the plain function.
    With `approval`, a person first sees its name and arguments. If they reject it, or `timeout` seconds pass, it is
    not called, and its result is a sentence that says so. Such a tool raises PermanentError outside a step.
    """
    if function is None:
        return functools.partial(tool, approval=approval, timeout=timeout)
    if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"@ai.tool takes a function that returns its result, not {function!r:.60}. Put it lowest.")
    if type(approval) is not bool or (timeout is not None and not approval):
        raise TypeError("`approval` is True or False, and `timeout` is the time that a person has to give it.")
    follow_threads()
    made = Tool(function, approval, timeout)

    def call(*args: Any, **keywords: Any) -> Any:
        if (ctx := current_context()) is not None:
            return call_tool(ctx, made.use(args, keywords))
        made.require_no_approval()
        return function(*args, **keywords)

    async def acall(*args: Any, **keywords: Any) -> Any:
        if (ctx := current_context()) is not None:
            return await acall_tool(ctx, made.use(args, keywords))
        made.require_no_approval()
        return await function(*args, **keywords)

    wrapper = functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
    _tools[wrapper] = made
    return wrapper


def tool_of(function: Callable[..., Any]) -> Tool:
    """The tool behind a decorated function or method. Any other function becomes one that needs no approval."""
    if inspect.ismethod(function) and (unbound := _tools.get(function.__func__)):
        return Tool(unbound.function.__get__(function.__self__), unbound.needs_approval, unbound.timeout)
    return (_tools.get(function) if inspect.isfunction(function) else None) or Tool(function)


def _users_part(name: str, supplied: Any) -> dict[str, Any]:
    """The user's own object in what a framework supplies. The rest of that is new in every pass."""
    if _package_of(type(supplied)) in _FRAMEWORKS:
        field = next((each for each in ("deps", "context") if hasattr(supplied, each)), None)
        return {"context": own} if field and (own := getattr(supplied, field)) is not None else {}
    return {} if isinstance(supplied, dict) and "configurable" in supplied else {name: supplied}


def _graphs_part(supplied: Any) -> dict[str, Any]:
    """What LangGraph's configuration and runtime say of the branch. A thread's id may be new in every pass."""
    is_runtime = _package_of(type(supplied)) in _FRAMEWORKS
    config = getattr(supplied, "config", None) if is_runtime else supplied
    options = config.get("configurable") if isinstance(config, dict) else None
    if not isinstance(options, dict):
        return {}
    own = {key: each for key, each in options.items() if not key.startswith(("_", "checkpoint"))}
    return {"config": own, "state": getattr(supplied, "state", None)}


def _bound_into(function: Callable[..., Any]) -> dict[str, Any]:
    if isinstance(function, functools.partial):
        bound = {f"argument {number}": each for number, each in enumerate(function.args, 1)}
        return _bound_into(function.func) | bound | function.keywords
    return {"self": function.__self__} if inspect.ismethod(function) else {}


def _closure_of(function: Callable[..., Any]) -> dict[str, Any]:
    inner = inspect.unwrap(getattr(function, "func", function))
    if not inspect.isfunction(inner):
        return {}
    return dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))


def _packages_in(hint: Any) -> Iterator[str]:
    """The packages of a hint's outer type, of its alternatives and of its annotations."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    yield _package_of(origin or hint)
    if origin is typing.Annotated:
        yield from _packages_in(parts[0])
        yield from (_package_of(each if isinstance(each, type) else type(each)) for each in parts[1:])
    elif origin in UNIONS:
        yield from (package for part in parts for package in _packages_in(part))


def _package_of(kind: object) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]
