"""Builds the code that runs a stored step, of any version, from the flow as it is defined today."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from surefoot.flows import kinds
from surefoot.flows.approval_steps import gated
from surefoot.flows.binding import Bound, Callee
from surefoot.flows.definition import Definition
from surefoot.flows.loops import Evaluator, Loop
from surefoot.flows.versions import Child
from surefoot.model import tags, values
from surefoot.model.conversion import Unfaithful, convert
from surefoot.model.errors import PermanentError
from surefoot.model.graph import COMPUTED, OWN_KEY, StepSpec
from surefoot.model.work import Guard, Scope, StepCode

Names = Mapping[str, Any]
_LOOP_NAMES = ("item", "index", "previous", "result")
_ONLY_A_NAME = re.compile(r"\s*\{\{\s*(steps|vars|input|previous|result)\b[\w.\[\]'\"-]*\s*\}\}\s*")


class _NoCode(Exception):
    pass


def code_for(
    definition: Definition, spec: StepSpec, *, undoing: bool, child: Callable[[str], Child | None]
) -> StepCode | None:
    """The code for a step or its undo. None if a function is gone, or needs an edge that the stored graph lacks."""
    try:
        builder = _Builder(definition, spec)
        return builder.undo() if undoing else builder.step(child)
    except _NoCode:
        return None


def _render(written: Any, scope: Scope, more: Names) -> Any:
    from surefoot.flows.expressions import render
    from surefoot.flows.names import supplied, variables

    if scope.template_names is None:
        scope.template_names = supplied(scope)
    return render(written, {**scope.template_names, "vars": variables(scope), **more}, scope.claim.spec.name)


class _Builder:
    def __init__(self, definition: Definition, spec: StepSpec) -> None:
        self._definition, self._spec = definition, spec

    def step(self, child: Callable[[str], Child | None]) -> StepCode:
        spec = self._spec
        when = self._expression("when", spec.when)
        sets = {name: self._written("set", each) for name, each in (values.unpack(spec.sets) or {}).items()}
        code = self._loop(child) if spec.loops or spec.child else self._call("use", spec.use, values.unpack(spec.args))
        return dataclasses.replace(
            code,
            when=gated(self._definition, spec, when and (lambda scope: tags.untagged(when(scope, {})))),
            guards=self._guards() if spec.is_guarded else None,
            sets={str(name): partial(_set, each) for name, each in sets.items()} or None,
            check_output=self._check_output,
        )

    def _check_output(self, output: Any, what: str) -> None:
        spec, definition = self._spec, self._definition
        today = definition.graph.steps[definition.graph.positions[spec.name]] if spec.name in definition.names else spec
        if today.for_each is not None and spec.for_each is None:  # this is one item of the loop
            output = tags.container([tags.container({"output": output}) if today.collect else output])
        for hint in definition.receivers.get(spec.name, ()):
            try:
                convert(output, hint, what)
            except Unfaithful:
                raise
            except PermanentError:
                continue  # a wrong hint is the other step's fault, and mending that keeps this output

    def undo(self) -> StepCode:
        written = values.unpack(self._spec.undo)
        code = self._call("undo", written["use"], written["with"])
        return dataclasses.replace(code, cache_basis=None, reads=True)

    def _call(self, option: str, use: str | None, written: Any) -> StepCode:
        spec = self._spec

        def more(scope: Scope) -> Names:
            return scope.loop_names() | ({"result": scope.output_of(spec.name)} if option == "undo" else {})

        if use == kinds.VALUE:
            value = self._written("with", written)
            return StepCode(lambda scope: value(scope, more(scope)), is_async=False)
        callee = self._callee(option, use)
        bound = self._bind(option, callee, written)
        kept = {name: written[name] for name in callee.verbatim if isinstance(written, dict) and name in written}
        templates = {k: v for k, v in written.items() if k not in kept} if kept else written or {}
        rendered = self._written("with", templates)
        # Keep the arguments for people if the graph cannot show them: they are rendered, or they are an undo's.
        is_kept = written is not None and (option == "undo" or has_templates(templates)) and written != COMPUTED

        def given(scope: Scope, names: Names) -> Names:
            arguments = {**_mapping(rendered(scope, names), spec), **kept} if written else {}
            if is_kept:
                scope.note_arguments(written, arguments)
            return arguments

        def call(scope: Scope) -> Any:
            names = more(scope)
            return bound(scope, names, given(scope, names))

        def basis(scope: Scope) -> Any:
            names = more(scope)
            arguments = bound.arguments(scope, given(scope, names), names)
            return [scope.claim.graph.name, spec.name, use, spec.cache_version, spec.cache_ttl, arguments]

        fn, is_async = callee.signature.fn, callee.signature.is_async
        return StepCode(call, is_async, fn, reads=bool(written), cache_basis=basis if spec.cache else None)

    def _loop(self, find: Callable[[str], Child | None]) -> StepCode:
        spec, items = self._spec, values.unpack(self._spec.for_each)
        child = find(spec.child) if spec.child else None
        if spec.child and child is None:
            raise _NoCode
        written = values.unpack(spec.args)
        child_input = self._written("with", written) if child and written is not None else None
        if child_input and not spec.loops and has_templates(written):
            child_input = partial(_noting, written, child_input)
        loop = Loop(
            spec,
            child,
            items=self._expression("for_each", items) if isinstance(items, str) else self._written("for_each", items),
            until=self._expression("until", spec.until),
            child_input=child_input,
        )
        return StepCode(loop.run, is_async=False)

    def _guards(self) -> Callable[[Scope], list[Guard]]:
        spec = self._spec
        declared = (
            ("single_flight", "", spec.single_flight, 1, None),
            ("limit", "limit:", spec.limit_key, spec.limit_max, None),
            ("rate", "rate:", spec.rate_key, spec.rate_max, spec.rate_per),
        )
        ready = [
            (option, prefix, self._written(option, key), permits or 1, per)
            for option, prefix, key, permits, per in declared
            if key
        ]

        def guards(scope: Scope) -> list[Guard]:
            found = []
            for option, prefix, key_of, permits, per in ready:
                if (key := key_of(scope, scope.loop_names())) is None:
                    raise PermanentError(f'The {option} of step "{spec.name}" gave None, not a key.')
                key = f"{scope.claim.graph.name}.{spec.name}" if key == OWN_KEY else key
                found.append(Guard(prefix + values.encode(key, f'A key of step "{spec.name}"'), permits, per))
            return found

        return guards

    def _expression(self, option: str, source: str | None) -> Evaluator | None:
        if source is None or source == COMPUTED:
            return None if source is None else self._written(option, source)
        from surefoot.flows.expressions import as_template

        return self._written(option, as_template(source))

    def _written(self, option: str, written: Any) -> Evaluator:
        if written == COMPUTED:
            return self._bind(option, self._callee(option, None), None)
        if has_templates(written):
            return lambda scope, more: _render(written, scope, more)
        text = values.pack(written)
        return lambda scope, more: values.unpack(text)

    def _callee(self, option: str, use: str | None) -> Callee:
        today = self._definition.callees.get(self._spec.name, {}).get(option)
        if today is not None and today.use == use:
            return today
        try:
            if use is not None:
                return self._definition.callee(use)
        except ValueError:
            pass
        raise _NoCode

    def _bind(self, option: str, callee: Callee, written: Any) -> Bound:
        spec, edges, inputs = self._spec, set(), set()
        for parameter in callee.free(written, ()):
            name = parameter.name
            if self._definition.keeps_default(parameter):
                continue
            if name in spec.after or name in spec.sees or (option == "undo" and name == spec.name):
                edges.add(name)
            elif parameter.required and name in self._definition.names and name not in (spec.name, *_LOOP_NAMES):
                raise _NoCode
            else:
                inputs.add(name)
        has_model = self._definition.has_input_model
        passed_on = frozenset(
            name
            for name, each in (written.items() if isinstance(written, dict) else ())
            if (named := _ONLY_A_NAME.fullmatch(str(each))) and (named[1] != "input" or has_model)
        )
        return Bound(callee.signature, frozenset(edges), frozenset(inputs), not callee.is_kind, has_model, passed_on)


def has_templates(written: Any) -> bool:
    text = values.pack(written)
    return "{{" in text or "{%" in text


def _noting(written: Any, evaluate: Evaluator, scope: Scope, more: Names) -> Any:
    scope.note_arguments(written, rendered := evaluate(scope, more))
    return rendered


def _set(sets: Evaluator, scope: Scope, output: Any) -> Any:
    return sets(scope, {"result": output})


def _mapping(given: Any, spec: StepSpec) -> Names:
    if not isinstance(given, Mapping):
        raise PermanentError(f'The arguments of step "{spec.name}" must be a mapping, not {type(given).__name__}.')
    return given
