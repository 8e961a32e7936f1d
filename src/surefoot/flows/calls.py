"""What can be told, before it runs, about the input that a step gives its child flow."""

from collections.abc import Mapping
from typing import Any

from surefoot.flows.code import has_templates
from surefoot.flows.definition import Definition
from surefoot.flows.inputs import plain_input
from surefoot.model import values
from surefoot.model.errors import InputError
from surefoot.model.graph import StepSpec


def input_faults(spec: StepSpec, child: Definition) -> list[str]:
    """The faults that the child's input is sure to have. Values from templates or functions are not checked."""
    faults: list[str] = []
    for given, computed in _inputs(spec):
        try:
            child.check_input(plain_input(child.graph.name, given))
        except InputError as error:
            unsure = tuple(f"{name}{mark}" for name in computed for mark in ":.")
            faults += (fault for fault in error.faults if not fault.startswith(unsure))
    return list(dict.fromkeys(faults))


def _inputs(spec: StepSpec) -> list[tuple[Mapping[str, Any], list[str]]]:
    """The inputs that the step will give its child, each with the names whose values are known only in a run."""
    written, items = values.unpack(spec.args), values.unpack(spec.for_each)
    if written is not None:
        each = [written]
    elif spec.for_each is None:
        return [(dict.fromkeys(spec.loop_names), list(spec.loop_names))]
    else:
        each = [
            item if isinstance(item, Mapping) or has_templates(item) else {"item": item, "index": index}
            for index, item in enumerate(items if isinstance(items, list) else ())
        ]
    return [
        (given, [name for name, value in given.items() if has_templates(value)])
        for given in each
        if isinstance(given, Mapping)
    ]
