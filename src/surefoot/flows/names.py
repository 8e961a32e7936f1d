"""The names that templates can use: checked when a flow loads, and supplied when a step runs."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from surefoot.flows.expressions import as_template, compiled, is_template, templates_in
from surefoot.flows.sandbox import Names
from surefoot.model import values
from surefoot.model.errors import ValidationIssue, did_you_mean
from surefoot.model.graph import COMPUTED, Graph, StepSpec
from surefoot.model.validation import step_issue
from surefoot.model.work import Scope

_EVERYWHERE = ("input", "steps", "errors", "vars", "secrets", "run")
_EXPRESSIONS = ("when", "until", "for_each")


def variables(scope: Scope) -> Names:
    def is_set(name: object) -> bool:
        return isinstance(name, str) and scope.has_variable(name)

    return Names("variable", scope.variable_names, scope.variable, is_set)


def _list_secrets() -> Collection[str]:
    raise TypeError("secrets cannot be listed")


def supplied(scope: Scope) -> dict[str, Any]:
    """The names for a step's templates, which cache what they fetch. `vars` is left out, since it can change."""
    claim = scope.claim

    @cache
    def earlier() -> dict[str, None]:
        graph = claim.scope_graph
        found = graph.ancestors(graph.positions[claim.spec.name])
        own = [claim.spec.name] if claim.row.undoing else []
        return dict.fromkeys([*(graph.steps[at].name for at in sorted(found)), *own])

    def is_earlier(name: object) -> bool:
        # A direct predecessor, the usual case, needs no walk of the graph.
        return name in claim.results or name in earlier()

    tick = scope.context.scheduled_for
    return {
        "input": Names("input", cache(scope.input_names), lambda name: scope.input_named(name, shared=True)[0]),
        "steps": Names("earlier step", earlier, lambda name: scope.output_of(name, shared=True), is_earlier),
        "errors": Names("earlier step", earlier, scope.error_of, is_earlier),
        "secrets": Names("secret", _list_secrets, scope.secret, lambda name: True),
        "run": {"id": claim.scope_id, "scheduled_for": tick and tick.isoformat()},
    }


def _written(spec: StepSpec, verbatim: Mapping[str, Collection[str]]) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    """Each option that may hold templates, with the names that it may use besides the usual."""
    inner = spec.loop_names
    for option, source, more in (("when", spec.when, ()), ("until", spec.until, ("index", "result"))):
        if source not in (None, COMPUTED):
            yield option, as_template(source or ""), more
    per_item = inner if spec.has_body else ()
    for option, key in (("single_flight", spec.single_flight), ("limit", spec.limit_key), ("rate", spec.rate_key)):
        yield option, key, per_item
    items, args, undo = (values.decode(text) for text in (spec.for_each, spec.args, spec.undo))
    yield "for_each", as_template(items) if isinstance(items, str) and items != COMPUTED else items, ()
    yield "set", values.decode(spec.sets), ("result",)
    yield "with", _without(args, verbatim.get("with", ())), inner
    if isinstance(undo, dict):
        yield "undo", {"with": _without(undo.get("with"), verbatim.get("undo", ()))}, (*per_item, "result")


def templates_reading(spec: StepSpec, step: str) -> Iterator[tuple[str, str]]:
    """The templates of `spec` that read the output of this step, each with its option."""
    for option, value, _ in _written(spec, {}):
        sources = (source for _, source in templates_in(value) if option != "undo" and step in source)
        yield from ((option, source) for source in sources if ("steps", step) in compiled(source).keys)


def _without(args: Any, names: Collection[str]) -> Any:
    return {name: value for name, value in args.items() if name not in names} if isinstance(args, dict) else args


def _mixes_text_in(source: str) -> bool:
    """Whether a condition wrongly gives text, where "False" is true, or has a template inside quotes."""
    if not is_template(source):
        return False
    try:
        return not compiled(source).keeps_type or bool(re.search(r"\{\{[^{}]+\}\}", source.strip()[2:-2]))
    except ValueError:
        return False


def _templated_keys(value: Any, *path: str | int) -> Iterator[tuple[str | int, ...]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and is_template(key):
                yield (*path, key)
            yield from _templated_keys(each, *path, key)


class NameCheck:
    def __init__(self, graph: Graph, inputs: Collection[str]) -> None:
        self._graph, self._inputs = graph, inputs
        self._is_whole = all(name in graph.positions for step in graph.steps for name in step.after)
        self._following = cache(lambda name: graph.descendants({graph.positions[name]}))

    def issues(self, spec: StepSpec, verbatim: Mapping[str, Collection[str]]) -> Iterator[ValidationIssue]:
        for option, value, more in _written(spec, verbatim):
            if option in _EXPRESSIONS and isinstance(value, str) and _mixes_text_in(value):
                fault = f'{option} must be one expression, with no braces inside it, as in: input.a == "x" and input.b'
                yield step_issue(spec.name, fault, option)
                continue
            for path in _templated_keys(value):
                fault = f"in {option}, a key cannot be a template. Build the mapping in one: {{{{ {{name: value}} }}}}"
                yield step_issue(spec.name, fault, option, *path)
            for path, source in templates_in(value):
                for fault in self._faults(spec, option, source, more):
                    yield step_issue(spec.name, fault, option, *path)

    def _faults(self, spec: StepSpec, option: str, source: str, more: tuple[str, ...]) -> Iterator[str]:
        try:
            template = compiled(source)
        except ValueError as error:
            yield f"{option} is not a valid template: {error}."
            return
        for name in sorted(template.names - {*_EVERYWHERE, *more}):
            yield f'{option} uses "{name}", which is unknown.{self._advice(spec, name, more)}'
        if "secrets" in template.names and (option == "for_each" or (option == "with" and spec.child)):
            yield f"{option} cannot pass a secret to a child run. Read it where it is used."
        for owner, key in sorted(template.keys):
            if owner in ("steps", "errors") and (fault := self._step_fault(spec, option, key)):
                yield f"{option} uses {owner}.{key}, {fault}"
            elif owner == "input" and key not in self._inputs and (meant := did_you_mean(key, self._inputs, 0.8)):
                yield f"{option} uses input.{key}, which is not declared.{meant}"

    def _advice(self, spec: StepSpec, name: str, more: tuple[str, ...]) -> str:
        if name in self._graph.positions or name in self._inputs:
            return f" Write {'steps' if name in self._graph.positions else 'input'}.{name}"
        if name in ("null", "nil"):
            return " Write none"
        if name in spec.loop_names:
            return " This option belongs to the whole loop. To leave items out, filter them in for_each."
        return did_you_mean(name, [*_EVERYWHERE, *more]) or f" The names are: {', '.join([*_EVERYWHERE, *more])}."

    def _step_fault(self, spec: StepSpec, option: str, name: str) -> str | None:
        graph = self._graph
        if name not in graph.positions:
            if hyphenated := next((each for each in graph.positions if each.startswith(f"{name}-")), None):
                return f"which does not exist. Write steps['{hyphenated}']"
            return f"which does not exist.{did_you_mean(name, graph.positions)}"
        if name in spec.after or not self._is_whole or (option == "undo" and name == spec.name):
            return None
        if name == spec.name:
            return "which is this step itself." + (" Write result" if option in ("set", "until") else "")
        if graph.positions[spec.name] not in self._following(name):
            return f'which may not have run by then. Add "{name}" to after.'
        return None
