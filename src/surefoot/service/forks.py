"""Forking a run: checks the outputs and the input that a person has edited, and then stores the fork."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from surefoot.engine.display import Display
from surefoot.engine.runs.fork import Forking, pin_fork
from surefoot.engine.runs.fork import fork as fork_run
from surefoot.engine.runs.idempotency import once
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.flows.definition import Definition
from surefoot.flows.inputs import changed_by_checking, check_against_schema, plain_input, to_stored
from surefoot.model import values
from surefoot.model.errors import InputError, UnstorableValue
from surefoot.model.graph import Graph
from surefoot.model.masks import Mask
from surefoot.model.usage import Budget
from surefoot.service.declared import DeclaredFlow
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, large_values
from surefoot.worker.secrets import SecretUnavailable, masked_name, reveal


def storable(value: object, what: str) -> str:
    """The stored form of a value that a person gave."""
    try:
        return values.pack(value, what)
    except UnstorableValue as error:
        raise InputError(str(error)) from None


def fork(
    runtime: Runtime,
    run_id: str,
    redo: Iterable[str],
    outputs: Mapping[str, object],
    input: Mapping[str, object] | None,
    onto: DeclaredFlow | None,
    budget: Budget,
    key: str | None,
) -> str:
    def read(tx: Tx) -> tuple[Graph, str, Mask]:
        run = run_views.exactly(tx, run_id)
        input = large_values.get(tx, run.root_id, run.input) or "{}"
        return graphs.load(tx, run.version), input, Display(tx, run.root_id).mask

    graph, original, mask = runtime.core.store.read(read)
    if onto is not None and onto.name != graph.name:
        raise InputError(f'Run {run_id} is of flow "{graph.name}", not "{onto.name}".')
    definition = onto._definition() if onto else runtime.definition_of(graph.name)
    if definition is not None and onto is None and not (definition.has_input_model and input):
        definition = None  # so the input is checked against the run's own version
    changed = _changed_input(runtime, graph, original, mask, plain_input(graph.name, input), definition)
    graph = onto._definition().graph if onto else graph
    names = list(redo)
    if input and not names and not outputs:
        # Nobody has said which steps the new input affects, so all of them run again.
        names = [step.name for step in graph.steps if not step.after]
    how = Forking(
        names,
        {name: runtime.mask(_edited(f'The value for step "{name}"', value)) for name, value in outputs.items()},
        changed,
        None if onto is None else graph,
        budget,
        runtime.worker.id if runtime.worker else None,
    )
    request = ["fork", how.redo, how.outputs, how.input, how.onto and graph.version, budget.tokens, budget.usd]
    family = None if onto is None else runtime.catalog.family_of(onto._definition())

    def act(txn: Transaction) -> str:
        return once(txn, run_id, key, request, lambda: pin_fork(txn, fork_run(txn, run_id, how), family))

    return runtime.apply(act)


def _edited(what: str, value: object) -> str:
    text = storable(value, what)
    if name := masked_name(text):
        raise InputError(
            f'{what} has the mask of secret "{name}", and a step would get the mask. '
            "Write what it stands for, or leave that part out."
        )
    return text


def _changed_input(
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
        _edited("The new input", changes)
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
