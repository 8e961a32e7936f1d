"""Checks that several commands begin with."""

from surefoot.engine.transaction import Transaction
from surefoot.model.errors import Conflict, InputError, did_you_mean
from surefoot.model.graph import Graph
from surefoot.model.rows import RunRow
from surefoot.model.states import FINAL_RUN_STATES


def top_level(txn: Transaction, run_id: str, command: str) -> RunRow:
    run = txn.lock_run(run_id)
    if run.parent_id is not None:
        raise Conflict(f"Run {run.id} is a child run. Use its top-level run, {run.root_id}.").with_command(
            f"Run: surefoot {command} {run.root_id}"
        )
    return run


def require_unfinished(run: RunRow, done_to_it: str) -> RunRow:
    if run.state in FINAL_RUN_STATES:
        raise Conflict(f'Run {run.id} has ended in state "{run.state}", so it cannot be {done_to_it}.')
    return run


def position_of(graph: Graph, name: str) -> int:
    if name not in graph.positions:
        raise InputError(f'Flow "{graph.name}" has no step "{name}".{did_you_mean(name, graph.positions)}')
    return graph.positions[name]
