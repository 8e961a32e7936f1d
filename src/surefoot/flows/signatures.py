"""Reads a function's parameters as a step's edges and its run's inputs."""

import functools
import inspect
import typing
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from surefoot.model.hints import NO_HINT, resolve


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    hint: Any
    required: bool
    positional: bool
    default: Any


@dataclass(frozen=True, slots=True)
class Signature:
    fn: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    context: str | None  # the parameter that receives the Context
    is_async: bool
    takes_any: bool  # has **kwargs
    others_are_text: bool  # has **kwargs: str

    @property
    def wanted(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.name != self.context]


def read_signature(fn: Any, context_type: type) -> Signature:
    """Read a function's parameters. Raise ValueError, saying why, if it cannot be a step."""
    if not callable(fn):
        raise ValueError(f"{fn!r:.60} is not a function.")
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise ValueError("it is a generator. A step returns its output.")
    parameters, context = [], None
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    declared = inspect.signature(fn).parameters.values()
    for each in declared:
        # What a partial has bound stays bound, whatever the run's input holds.
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or each.name in bound:
            continue
        hint = _hint(each, fn, context_type)
        if context_type in (hint, *typing.get_args(hint)) or (each.name == "ctx" and hint in (NO_HINT, Any)):
            context = each.name
        positional = each.kind is each.POSITIONAL_ONLY
        parameters.append(Parameter(each.name, hint, each.default is each.empty, positional, each.default))
    is_async = any(map(inspect.iscoroutinefunction, (fn, type(fn).__call__)))
    others = [each.annotation for each in declared if each.kind is each.VAR_KEYWORD]
    return Signature(fn, tuple(parameters), context, is_async, bool(others), others in ([str], ["str"]))


def _hint(parameter: inspect.Parameter, fn: Callable[..., Any], context_type: type) -> Any:
    try:
        return resolve(parameter.annotation, fn)
    except Exception as error:
        # Context is often imported only for the type checker.
        if str(parameter.annotation).rpartition(".")[2] == context_type.__name__:
            return context_type
        raise ValueError(
            f'the type hint of "{parameter.name}" cannot be read: {error}. Define it at the top of the module.'
        ) from None


class Defaults:
    """The steps' default arguments. A name whose default differs between steps is not treated as an input.

    It is taken for a value that was bound into the step, as in `lambda to=person: ...`.
    """

    def __init__(self, functions: Iterable[tuple[str, Signature]], declared: Collection[str]) -> None:
        self.differing: dict[str, tuple[str, str]] = {}  # by name, two steps that disagree
        self.bound_in_a_loop: set[str] = set()  # of those, the names on which one function's copies disagree
        first: dict[str, tuple[str, Any]] = {}
        first_in_code: dict[tuple[str, int], Any] = {}
        for step, signature in functions:
            for parameter in (each for each in signature.wanted if not each.required):
                name, default = parameter.name, parameter.default
                other, its_default = first.setdefault(name, (step, default))
                if other != step and not _are_same(default, its_default):
                    self.differing.setdefault(name, (other, step))
                if not _are_same(default, first_in_code.setdefault((name, _code_of(signature.fn)), default)):
                    self.bound_in_a_loop.add(name)
        # The flow says outright that these are inputs.
        for name in {*declared} - self.bound_in_a_loop:
            self.differing.pop(name, None)

    def faults(self, names: Collection[str]) -> Iterator[str]:
        """Yield a fault for each of these input names whose default differs, since the steps would not get it."""
        for name in sorted((self.differing.keys() - self.bound_in_a_loop) & {*names}):
            one, other = self.differing[name]
            yield (
                f'{name}: steps "{one}" and "{other}" have different defaults for it, so it is not an input. '
                "Give both the same default, rename one, or declare it in the flow's `input`."
            )


def _code_of(fn: Any) -> int:
    plain = inspect.unwrap(fn)
    return id(getattr(plain, "__code__", plain))


def _are_same(one: Any, other: Any) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # comparing arrays raises
        return False
