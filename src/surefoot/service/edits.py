"""Checks the outputs and the input that a person has edited for a fork."""

import contextlib
from typing import Any

from surefoot.flows.definition import Definition
from surefoot.flows.inputs import changed_by_checking, check_against_schema, storable, to_stored
from surefoot.model import values
from surefoot.model.errors import InputError
from surefoot.model.graph import Graph
from surefoot.model.masks import Mask
from surefoot.service.runtime import Runtime
from surefoot.worker.secrets import SecretUnavailable, masked_name, reveal


def packed(what: str, value: object) -> str:
    text = storable(value, what)
    if name := masked_name(text):
        raise InputError(
            f'{what} has the mask of secret "{name}", and a step would get the mask. '
            "Write what it stands for, or leave that part out."
        )
    return text


def changed_input(
    runtime: Runtime, graph: Graph, original: str, mask: Mask, given: dict[str, Any], definition: Definition | None
) -> str | None:
    """The fork's input in its stored form, or None if it is the same as the original's."""
    lacking: list[SecretUnavailable] = []
    whole, _ = reveal(original, runtime.settings, "The input", lacking)
    shown, stored = values.unpack(original), values.unpack(whole)
    masked = mask(values.decode(original))
    # A form sends back what it showed. That is no change, and must not lose its types or be validated again.
    changes = {
        name: value
        for name, value in given.items()
        if not any(name in each and _is_same(value, each[name]) for each in (shown, masked, stored))
    }
    if whole != original or mask:
        packed("The new input", changes)
    if lacking and masked_name(values.encode(stored | changes)):
        # Without the secret only the masked input can be checked, which is enough if nothing changes.
        with contextlib.suppress(InputError):
            if not changes and (definition is None or definition.check_changes(stored, {}) == stored):
                return None
        raise InputError(f"The fork's input cannot be checked. {lacking[0]}")
    checked = _checked(graph, stored, changes, sensitive := changed_by_checking(original), definition)
    text = to_stored(checked, changes if definition and definition.has_input_model else {}, sensitive)
    return None if values.pack(checked) == values.pack(stored) else runtime.mask(text)


def _is_same(given: object, stored: object) -> bool:
    return values.pack(given) in (values.pack(stored), values.encode(stored))


def _checked(
    graph: Graph, stored: dict[str, Any], changes: dict[str, Any], sensitive: list[str], definition: Definition | None
) -> dict[str, Any]:
    if definition is not None:
        return definition.check_changes(stored, changes)
    if name := next((name for name in sensitive if name in changes), None):
        needs = f'The flow\'s input model changes "{name}", so a new value needs the flow as it is now.'
        raise InputError(needs).with_command("Add --onto FILE.")
    if graph.input is not None:
        return check_against_schema(graph.name, values.decode(graph.input), stored | changes)
    return stored | changes
