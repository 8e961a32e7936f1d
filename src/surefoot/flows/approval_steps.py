"""A step that follows an `approval` step and does not read its answer. After a no, it fails instead of running."""

import re
import types
from collections.abc import Iterator, Mapping
from typing import Any

from surefoot.flows import kinds
from surefoot.flows.definition import Definition
from surefoot.model.errors import PermanentError
from surefoot.model.graph import StepSpec
from surefoot.model.work import Hook, Scope


def gated(definition: Definition, spec: StepSpec, when: Hook | None) -> Hook | None:
    """Add the check to a step's condition, if it needs one."""
    asking = (name for name in spec.after if name not in spec.catch and _gives_a_decision(definition, name))
    if not (unread := [name for name in asking if not _reads(definition, spec, name)]):
        return when

    def check(scope: Scope) -> bool:
        if when and not when(scope):
            return False
        for name in unread:
            if _holds_a_no(scope.output_of(name, shared=True)) or scope.error_of(name):
                raise PermanentError(
                    f'Step "{name}" was not approved, and step "{spec.name}" does not read the answer, so it was not '
                    f"run. To go on after a no, give it a `when` that tests `approved` in the output of {name}. "
                    f"To ask again, fork the run from {name}."
                )
        return True

    return check


def _gives_a_decision(definition: Definition, name: str, above: tuple[str, ...] = ()) -> bool:
    graph = definition.graph
    if name not in graph.positions or graph.name in above:
        return False
    spec = graph.steps[graph.positions[name]]
    if (child := definition.children.get(spec.child or "")) is None:
        return spec.use == kinds.APPROVAL
    inner = child._definition()
    followed = {name for each in inner.graph.steps for name in each.after}
    last = (each.name for each in inner.graph.steps if each.name not in followed)
    return any(_gives_a_decision(inner, each, (*above, graph.name)) for each in last)


def _reads(definition: Definition, spec: StepSpec, step: str) -> bool:
    from surefoot.flows.names import templates_reading

    for option, callee in definition.callees.get(spec.name, {}).items():
        code = getattr(callee.signature.fn, "__code__", None)
        is_taken = any(each.name == step for each in callee.free(None, ()))
        if option != "undo" and not callee.is_kind and (is_taken or (code and _names_the_answer(code, step))):
            return True
    output = rf"steps(\.{re.escape(step)}\b|\[.{re.escape(step)}.\])"
    asking = definition.graph.steps[definition.graph.positions[step]]
    # The output of a loop or of a child flow holds its decisions further down.
    between = ".*" if asking.for_each is not None or asking.child else r"(\.|\[.|\.get\(.)"
    reading = re.compile(rf"{output}{between}(approved|expired)\b|^\s*\{{\{{\s*{output}\s*\}}\}}\s*$", re.DOTALL)
    return any(
        (found := reading.search(source)) and (option != "when" or re.search("approved|expired", found[0]))
        for option, source in templates_reading(spec, step)
    )


def _names_the_answer(code: types.CodeType, step: str) -> bool:
    """As in `ctx.results["sign"]["approved"]`."""
    return "results" in code.co_names and step in code.co_consts


def _holds_a_no(output: Any) -> bool:
    """An item of a `collect` loop that has failed is no yes either."""
    return any(
        (each.get("approved") is False and "expired" in each) or (each.keys() == {"output", "error"} and each["error"])
        for each in _mappings(output)
    )


def _mappings(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        yield value
    if isinstance(value, list) or (isinstance(value, Mapping) and "approved" not in value):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _mappings(each)
