"""Reads a function's parameters as a step's edges and its run's inputs."""

import functools
import inspect
import typing
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.model import tags
from surefoot.model.conversion import convert, convert_input, convert_item, fit
from surefoot.model.hints import NO_HINT, resolve
from surefoot.model.work import Scope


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

    def arguments(
        self,
        scope: Scope,
        given: Mapping[str, Any],
        edges: Mapping[str, str],
        more: Mapping[str, Any],
        inputs: Container[str],
        input_is_validated: bool,
        passed_on: Container[str],
    ) -> dict[str, Any]:
        """Each parameter gets what was given for it, or a name of the loop, or a step's output, or the run's input."""
        found = {name: tags.untagged(value) for name, value in given.items()}
        for name in given if self.others_are_text else ():
            found[name] = convert_item(given[name], str, f'Argument "{name}"')
        for parameter in self.parameters:
            name, hint = parameter.name, parameter.hint
            if name in given:
                what = f'Argument "{name}" of step "{scope.claim.spec.name}"'
                found[name] = fit(given[name], hint, what, is_raw=name not in passed_on)
            elif name in more:
                found[name] = (convert_item if name == "item" else convert)(more[name], hint, f'"{name}"')
            elif name in edges:
                found[name] = convert(scope.output_of(edges[name]), hint, f'The output of step "{edges[name]}"')
            elif name in inputs and (value := scope.input_named(name)):
                found[name] = (convert if input_is_validated else convert_input)(value[0], hint, f'Input "{name}"')
        return found

    def call(self, scope: Scope, arguments: dict[str, Any]) -> Any:
        if self.context is not None:
            arguments[self.context] = scope.context
        leading = [
            arguments.pop(each.name, each.default)
            for each in self.parameters
            if each.positional and (each.name in arguments or not each.required)
        ]
        return self.fn(*leading, **arguments)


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
