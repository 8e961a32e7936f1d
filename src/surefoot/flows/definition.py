"""A flow as declared, in Python or YAML: checked whole, and made into a graph."""

import contextlib
import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from surefoot.flows import inputs, kinds
from surefoot.flows.binding import Callee
from surefoot.flows.options import Declared, unknown_key
from surefoot.flows.signatures import Defaults, Parameter, Signature, read_signature
from surefoot.model import values
from surefoot.model.cron import Schedule, next_tick
from surefoot.model.database import Schema
from surefoot.model.errors import InputError, UnstorableValue, ValidationIssue, did_you_mean
from surefoot.model.graph import COMPUTED, Graph, StepSpec
from surefoot.model.hints import UnusableHint, usable
from surefoot.model.pins import File
from surefoot.model.validation import graph_issues, step_issue

_SCHEDULE_KEYS = ("cron", "timezone", "input")


@dataclass
class Declaration:
    name: str
    input: Any = None  # a Pydantic model, or JSON Schema properties
    variables: Any = None
    schedule: Any = None
    schemas: Sequence[Schema] = ()
    steps: list[Declared] = field(default_factory=list)
    issues: list[ValidationIssue] = field(default_factory=list)
    description: str | None = None
    source: str | None = None  # of a YAML flow
    revision: str | None = None  # of a saved flow
    # For a flow whose author may not run code here: says why a step's `use` and arguments are refused, if they are.
    refuse: Callable[[str, Any], str | None] = lambda use, args: None
    describe: Callable[[Sequence[ValidationIssue]], list[str]] = list  # a file's loader adds lines


def names_for(spec: StepSpec, option: str) -> tuple[str, ...]:
    """What the function of an option may take, besides steps and inputs."""
    inner = spec.loop_names
    if option in ("when", "for_each"):
        return ()
    if option in ("use", "with", "until"):
        return ("index", "result") if option == "until" else inner
    per_item = () if spec.child else inner
    return (*per_item, "result") if option == "undo" else per_item


class Definition:
    def __init__(self, declaration: Declaration, context_type: type) -> None:
        self._declaration, self._context_type = declaration, context_type
        self.revision, self.description = declaration.revision, declaration.description
        self.names = {step.spec.name for step in declaration.steps}
        self.callees: dict[str, dict[str, Callee]] = {}
        self.children = {step.child.name: step.child for step in declaration.steps if step.child is not None}
        self.schemas = list(declaration.schemas)
        self.has_functions = any(step.functions for step in declaration.steps)
        self.has_input_model = hasattr(declaration.input, "model_fields")
        self.receivers: dict[str, list[Any]] = defaultdict(list)  # by step, the hints of those who take its output
        self._inputs: dict[str, list[tuple[str, Parameter]]] = defaultdict(list)
        self._signatures: dict[int, Signature] = {}  # one function often serves thousands of steps
        self._issues = list(declaration.issues)
        self._schema = inputs.schema_of(declaration.input, self._issues)
        self._defaults = Defaults(self._python_functions(), inputs.fields_of(declaration.input) or ())
        specs = tuple(map(self._connect, declaration.steps))
        schema = None if self._schema is None else values.encode(self._schema)
        self.graph = Graph(declaration.name, specs, schema, self._variables())
        self._issues += map(ValidationIssue, self._defaults.faults(self._inputs))
        self._issues += graph_issues(self.graph)
        self._issues += self._template_issues()
        self.schedules = _read_schedules(declaration.schedule, self.check_input, self._issues)
        if self._issues:
            raise InputError(f'Flow "{declaration.name}" is not valid:', declaration.describe(self._issues))

    @cached_property
    def file(self) -> File:
        stated = [self.graph.version, sorted(map(list, self.schedules)), self._declaration.description]
        return File(self.graph, self._declaration.source, values.fingerprint(stated)[:16])

    def _python_functions(self) -> Iterator[tuple[str, Signature]]:
        for step in self._declaration.steps:
            for fn in step.functions.values():
                with contextlib.suppress(ValueError):  # it is reported when the step is connected
                    yield step.spec.name, self.callee(fn).signature

    def _variables(self) -> str | None:
        given = self._declaration.variables
        try:
            if isinstance(given, Mapping | None):
                return values.pack(given, "variables") if given else None
            self._issues.append(ValidationIssue("variables must map names to their first values.", "variables"))
        except UnstorableValue as error:
            self._issues.append(ValidationIssue(str(error), "variables"))
        return None

    def callee(self, given: Any) -> Callee:
        """Resolve a step's function or `use`. Raise ValueError, saying why, if it cannot be called."""
        use = given if isinstance(given, str) else None
        fn = given if use is None else kinds.resolve(use)
        if id(fn) not in self._signatures:
            self._signatures[id(fn)] = read_signature(fn, self._context_type)
            self.schemas += [each for each in getattr(fn, "schemas", ()) if each not in self.schemas]
        return Callee(self._signatures[id(fn)], use, kinds.is_kind(use))

    def _connect(self, step: Declared) -> StepSpec:
        spec, undo = step.spec, values.unpack(step.spec.undo) or {}
        self._issues += step.issues
        written = {"use": values.unpack(spec.args), "undo": undo.get("with")}
        named = {option: use for option, use in (("use", spec.use), ("undo", undo.get("use"))) if use}
        edges: list[str] = []
        self.callees[spec.name] = {}
        for option, given in (named | step.functions).items():
            if given == kinds.VALUE:
                continue
            try:
                if given == kinds.FLOW:
                    raise ValueError("an undo cannot be a flow." if option == "undo" else "give the Flow itself.")
                if isinstance(given, str) and (refusal := self._declaration.refuse(given, written[option])):
                    raise ValueError(refusal)
                callee = self.callees[spec.name][option] = self.callee(given)
            except ValueError as error:
                self._issues.append(step_issue(spec.name, str(error), option))
                continue
            if option in written and (callee.use or written[option] is not None):
                place = ("with",) if option == "use" else ("undo", "with")
                faults = callee.argument_faults(written[option])
                self._issues += (step_issue(spec.name, fault, *place, name) for name, fault in faults)
            elif option not in written and callee.signature.is_async:
                self._issues.append(step_issue(spec.name, f"the function of {option} must not be async.", option))
            if written.get(option) != COMPUTED:
                edges += self._edges(spec, option, callee, callee.free(written.get(option), names_for(spec, option)))
            else:
                edges += (each.name for each in callee.free(None, ()) if each.name in self.names - {spec.name})
        return dataclasses.replace(spec, after=tuple(dict.fromkeys((*edges, *spec.after))))

    def _edges(self, spec: StepSpec, option: str, callee: Callee, free: list[Parameter]) -> Iterator[str]:
        fields = inputs.fields_of(self._declaration.input)
        for parameter in free:
            name = parameter.name
            if self.keeps_default(parameter):
                continue
            if name in self.names and (name != spec.name or option == "undo"):
                if parameter.hint not in self.receivers[name]:
                    self.receivers[name].append(parameter.hint)
                if name == spec.name:
                    continue
                yield name
            else:
                self._inputs[name].append((spec.name, parameter))
                if fields is not None and parameter.required and name not in fields:
                    owner = getattr(self._declaration.input, "__name__", "the input")
                    meant = did_you_mean(name, [*self.names, *fields]) or (" Give it in with." if callee.use else "")
                    fault = f'"{name}" is neither a step nor a field of {owner}.{meant}'
                    self._issues.append(step_issue(spec.name, fault, option))
            try:
                if parameter.required or name in self.names:
                    usable(parameter.hint)
            except UnusableHint as error:
                self._issues.append(step_issue(spec.name, f'"{name}": {error}', option))

    def keeps_default(self, parameter: Parameter) -> bool:
        """Whether the parameter's default is a value bound into the step, which nothing in the run replaces."""
        bound = self._defaults.bound_in_a_loop if parameter.name in self.names else self._defaults.differing
        return not parameter.required and parameter.name in bound

    def _template_issues(self) -> Iterator[ValidationIssue]:
        if written := [spec for spec in self.graph.steps if spec.may_have_templates]:
            # Jinja takes a while to import, and many flows never need it.
            from surefoot.flows.names import NameCheck

            check = NameCheck(self.graph, inputs.fields_of(self._declaration.input) or ())
            for spec in written:
                verbatim = {
                    "with" if option == "use" else option: each.verbatim
                    for option, each in self.callees[spec.name].items()
                }
                yield from check.issues(spec, verbatim)

    def input_schema(self) -> dict[str, Any]:
        """The flow's input as JSON Schema, for a form or a tool's description."""
        return self._schema or inputs.described(self._declaration.input, self._inputs)

    def stored_input(self, given: dict[str, Any]) -> str:
        return inputs.to_stored(self.check_input(given), given if self.has_input_model else {})

    def check_changes(self, stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        """Check changes to an input that was checked before, perhaps by an earlier version of the flow."""
        if self.has_input_model:
            return inputs.check_again(self._declaration.name, self._declaration.input, stored, changes)
        return self.check_input(stored | changes)

    def check_input_of(self, graph: Graph, given: dict[str, Any]) -> dict[str, Any]:
        """Check an input for another version: by its stored schema, or else by today's model or parameters."""
        if graph.input is not None:
            return inputs.check_against_schema(graph.name, values.decode(graph.input), given)
        if self.has_input_model:
            return self.check_input(given)
        wanted = {name: [use for use in uses if use[0] in graph.positions] for name, uses in self._inputs.items()}
        return inputs.check_against_parameters(graph.name, {name: uses for name, uses in wanted.items() if uses}, given)

    def check_input(self, given: dict[str, Any]) -> dict[str, Any]:
        name, declared = self._declaration.name, self._declaration.input
        if faults := list(self._defaults.faults(given)):
            raise inputs.invalid_input(name, faults)
        if self._schema is not None:
            return inputs.check_against_schema(name, self._schema, given)
        if self.has_input_model:
            return inputs.check_against_model(name, declared, given)
        return inputs.check_against_parameters(name, self._inputs, given)


def _read_schedules(
    given: Any, check_input: Callable[[dict[str, Any]], dict[str, Any]], issues: list[ValidationIssue]
) -> list[Schedule]:
    """Read a flow's `schedule`, which is a cron expression, a mapping, or a list of either."""
    schedules = []
    for number, each in enumerate([] if given is None else given if isinstance(given, list | tuple) else [given]):
        path: tuple[str | int, ...] = ("schedule", number) if each is not given else ("schedule",)
        parts = each if isinstance(each, Mapping) else {"cron": each}
        issues += (
            ValidationIssue(f"schedule: {unknown_key(key, _SCHEDULE_KEYS)}", *path, key)
            for key in parts
            if key not in _SCHEDULE_KEYS
        )
        cron, zone = str(parts.get("cron") or ""), str(parts.get("timezone") or "UTC")
        try:
            next_tick(cron, zone, time.time())
            schedules.append(Schedule(cron, zone, values.pack(check_input(inputs.plain_input("", parts.get("input"))))))
        except ValueError as error:
            issues.append(ValidationIssue(f"schedule: {error}", *path))
        except InputError as error:
            issues += (ValidationIssue(f"schedule: input {fault}", *path, "input") for fault in error.faults)
    return schedules
