"""Failures that are the flow's or the deployment's and not the step's. No default, catch or collect absorbs one.

Going on would give a wrong result: a total that lacks an update, or a fallback in place of a value that exists.
"""

import dataclasses
import itertools

from surefoot.engine import ending
from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.model.errors import Fault
from surefoot.model.graph import Graph
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import FAILED_STEP_STATES, StepState

TYPES = frozenset({"VariableConflict", "SecretUnavailable"})


def is_caught(change: Change, graph: Graph, position: int, step: StepRow) -> bool:
    """Whether the step has failed, and the run goes on by its `catch`."""
    if step.state not in FAILED_STEP_STATES or position not in graph.caught:
        return False
    return (values.decode(change.load(step.root_id, step.error)) or {}).get("type") not in TYPES


def fail_parents(change: Change, run: RunRow, fault: Fault) -> None:
    """Each parent fails at the step that started its child. That step is stopped, so a retry takes it up again."""
    lineage = change.lineage(run)
    if change.run(run.root_id).replay:
        lineage = lineage[:-1]  # A test case fails alone, and its batch goes on.
    fault = dataclasses.replace(fault, message=f"In child run {run.id}: {fault.message}")
    for child, parent in itertools.pairwise(lineage):
        starter = change.step(change.loop(child.loop_id).step_id)
        ending.fail_run(change, parent, starter.name if starter else None, fault)
        # Left running, it could fail with ChildFailed, which a retry would keep as a caught failure.
        if starter is not None and starter.state is StepState.RUNNING:
            ending.stop(change, parent, starter)
