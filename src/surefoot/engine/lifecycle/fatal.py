"""Failures that are the flow's or the deployment's and not the step's. No default, catch or collect absorbs one.

Going on would give a wrong result: a total that lacks an update, or a fallback in place of a value that exists.
"""

import dataclasses
import itertools

from surefoot.engine.lifecycle import stopping
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import FAILED_STEP_STATES, StepState

TYPES = frozenset({"VariableConflict", "SecretUnavailable"})


def is_caught(txn: Transaction, graph: Graph, position: int, step: StepRow) -> bool:
    """Whether the step has failed, and the run goes on by its `catch`."""
    if step.state not in FAILED_STEP_STATES or position not in graph.caught:
        return False
    return (values.decode(txn.load(step.root_id, step.error)) or {}).get("type") not in TYPES


def fail_parents(txn: Transaction, run: RunRow, fault: ErrorInfo) -> None:
    """Each parent fails at the step that started its child. That step is stopped, so a retry takes it up again."""
    lineage = txn.lineage(run)
    if txn.run(run.root_id).replay:
        lineage = lineage[:-1]  # A test case fails alone, and its batch goes on.
    fault = dataclasses.replace(fault, message=f"In child run {run.id}: {fault.message}")
    for child, parent in itertools.pairwise(lineage):
        starter = txn.step(txn.loop(child.loop_id).step_id)
        stopping.fail_run(txn, parent, starter.name if starter else None, fault)
        # Left running, it could fail with ChildFailed, which a retry would keep as a caught failure.
        if starter is not None and starter.state is StepState.RUNNING:
            stopping.stop(txn, parent, starter)
