"""Reading what runs gave."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from surefoot.model import values
from surefoot.model.ids import step_id
from surefoot.model.rows import RunRow
from surefoot.model.states import RunState, StepState
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, large_values, steps

if TYPE_CHECKING:
    from surefoot.engine.transaction import Transaction


def load(tx: Tx, root_id: str, stored: str | None) -> Any:
    return values.decode(large_values.get(tx, root_id, stored))


def stored_outputs(tx: Tx, finished: Sequence[RunRow]) -> dict[str, dict[str, str | None]]:
    """By run: the text of each successful step that nothing depends on."""
    outputs: dict[str, dict[str, str | None]] = {run.id: {} for run in finished}
    leaves = [step_id(run.id, position) for run in finished for position in graphs.load(tx, run.version).leaves]
    for leaf in sorted(steps.by_ids(tx, leaves), key=lambda step: step.id) if leaves else ():
        if leaf.state is StepState.SUCCESS:
            outputs[leaf.run_id][leaf.name] = large_values.get(tx, leaf.root_id, leaf.output)
    return outputs


def outputs_of(tx: Tx, finished: Sequence[RunRow]) -> dict[str, dict[str, Any]]:
    """As they are shown."""
    found = stored_outputs(tx, finished)
    return {id: {name: values.decode(text) for name, text in output.items()} for id, output in found.items()}


def output_at_hand(txn: "Transaction", run: RunRow) -> dict[str, str | None] | None:
    """Of a run that this committed change finished, unless some of it would have to be read."""
    if run.state is not RunState.FINISHED or not (graph := graphs.cached(run.version)):
        return None
    output = {}
    for position in sorted(graph.leaves):
        leaf = txn.loaded_step(step_id(run.id, position))
        if leaf is None or large_values.is_reference(leaf.output):
            return None
        if leaf.state is StepState.SUCCESS:
            output[leaf.name] = leaf.output
    return output
