"""Reading the outputs of finished runs."""

from collections.abc import Sequence
from typing import Any

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.ids import step_id
from surefoot.model.rows import RunRow
from surefoot.model.states import RunState, StepState
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, large_values, steps


def load(tx: Tx, root_id: str, stored: str | None) -> Any:
    return values.decode(large_values.get(tx, root_id, stored))


def stored_outputs(tx: Tx, finished: Sequence[RunRow]) -> dict[str, dict[str, str | None]]:
    """Return, by run, the stored output of each successful step that nothing depends on."""
    outputs: dict[str, dict[str, str | None]] = {run.id: {} for run in finished}
    leaves = [step_id(run.id, position) for run in finished for position in graphs.load(tx, run.version).leaves]
    for leaf in sorted(steps.by_ids(tx, leaves), key=lambda step: step.id) if leaves else ():
        if leaf.state is StepState.SUCCESS:
            outputs[leaf.run_id][leaf.name] = large_values.get(tx, leaf.root_id, leaf.output)
    return outputs


def outputs_of(tx: Tx, finished: Sequence[RunRow]) -> dict[str, dict[str, Any]]:
    """Like `stored_outputs`, but with the values decoded."""
    found = stored_outputs(tx, finished)
    return {id: {name: values.decode(text) for name, text in output.items()} for id, output in found.items()}


def note_outputs(txn: Transaction) -> None:
    """Put the outputs of top-level runs that have just finished into the effects, if that needs no read."""
    for run in txn.effects.stopped:
        if run.state is RunState.FINISHED and run.parent_id is None and (graph := graphs.cached(run.version)):
            leaves = list(filter(None, map(txn.loaded_steps(run).get, graph.leaves)))
            if len(leaves) == len(graph.leaves) and not any(large_values.is_reference(each.output) for each in leaves):
                succeeded = (each for each in leaves if each.state is StepState.SUCCESS)
                txn.effects.outputs[run.id] = {each.name: each.output for each in succeeded}
