"""Cutting a run short. It takes its final state once nothing is in progress and its undos are done.

A *fatal* error is a failure of the flow or the deployment, and no default, catch or collect absorbs one. Going on would
give a wrong result: a total that lacks an update, or a fallback in place of a value that exists.
"""

import dataclasses
import itertools

from surefoot.engine.lifecycle import pausing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph
from surefoot.model.rows import BY_OPERATOR, LoopRow, RunRow, StepRow
from surefoot.model.states import (
    ENGINE_STAGES,
    FAILED_STEP_STATES,
    OPEN_STEP_STATES,
    Recall,
    RunState,
    Stage,
    StepState,
)
from surefoot.model.work import AttemptOutcome
from surefoot.store.base import Tx
from surefoot.store.queries import large_values, loops, runs

FATAL_ERRORS = frozenset({"VariableConflict", "SecretUnavailable"})


def fail_run(txn: Transaction, run: RunRow, step: str | None, error: ErrorInfo) -> None:
    """Begin to end a run in error. Steps that are running may finish, since their work is being paid for."""
    if run.ending is not None:
        return
    run.ending = RunState.ERROR
    # An undo may already have failed in a child.
    earlier = values.decode(txn.load(run.root_id, run.error)) or {}
    kept = {"undoFailures": earlier["undoFailures"]} if "undoFailures" in earlier else {}
    run.error = txn.put(run.root_id, values.encode({"step": step, **error.as_json(), **kept}))
    for each in txn.all_steps(run):
        if each.state in (StepState.PENDING, StepState.WAITING):
            stop(txn, run, each)
    halt_loops(txn, run)
    if run.parent_id is None and run.pause not in (None, BY_OPERATOR):
        # What the pause held back will not run now, so there is nothing for anyone to resume.
        pausing.lift(txn, run)
    txn.mark_changed(run)


def terminate_tree(txn: Transaction, top: RunRow, *, skip_undo: bool) -> None:
    for run in txn.open_tree(top):
        run.ending, run.pause = RunState.TERMINATED, None
        if skip_undo and run.undos:
            run.undos = 0
            runs.clear_undos(txn.sql, run.id)
        for step in (step for step in txn.all_steps(run) if step.state in OPEN_STEP_STATES):
            if skip_undo or not step.undoing:
                stop(txn, run, step)
            elif step.state is StepState.PENDING:
                txn.requeue(run, step)
        halt_loops(txn, run)
        txn.mark_changed(run)


def stop(txn: Transaction, run: RunRow, step: StepRow) -> None:
    if step.state is StepState.RUNNING or step.begun:
        txn.effects.wants_sweep = True  # A sweep is what makes the worker stop the step's code.
        step.error = None
        txn.close_attempt(step, AttemptOutcome.TERMINATED)
    elif not step.undoing:
        cancel(txn, run, step)
        return
    if step.stage in ENGINE_STAGES:
        step.stage = Stage.FAILED
    txn.move(run, step, StepState.TERMINATED, "step.terminated")


def cancel(txn: Transaction, run: RunRow, step: StepRow) -> None:
    step.stage = None
    txn.move(run, step, StepState.CANCELED, "step.canceled")


def halt_loops(txn: Transaction, run: RunRow, only: StepRow | None = None) -> None:
    if run.child_steps:
        for loop in map(txn.adopt_loop, loops.unfinished_of_run(txn.sql, run.id)):
            if not loop.is_over and (only is None or loop.step_id == only.id):
                halt(txn, loop)


def halt(txn: Transaction, loop: LoopRow) -> None:
    if loop.halted:
        return
    loop.halted = True
    for child in txn.open_children(txn.run(loop.run_id)):
        if child.loop_id == loop.id:
            child.recalled = Recall.HALT
            txn.mark_changed(child)


def is_caught(tx: Tx, graph: Graph, position: int, step: StepRow) -> bool:
    """Whether the step has failed, and the run goes on by its `catch`."""
    if step.state not in FAILED_STEP_STATES or position not in graph.caught:
        return False
    return (values.decode(large_values.get(tx, step.root_id, step.error)) or {}).get("type") not in FATAL_ERRORS


def fail_parents(txn: Transaction, run: RunRow, error: ErrorInfo) -> None:
    """Fail each parent at the step that started its child. That step is stopped, so a retry takes it up again."""
    lineage = txn.lineage(run)
    if txn.run(run.root_id).replay:
        lineage = lineage[:-1]  # A test case fails alone, and its batch goes on.
    error = dataclasses.replace(error, message=f"In child run {run.id}: {error.message}")
    for child, parent in itertools.pairwise(lineage):
        starter = txn.step(txn.loop(child.loop_id).step_id)
        fail_run(txn, parent, starter.name if starter else None, error)
        # If it were left running, it could fail with ChildFailed, which a retry would keep as caught.
        if starter is not None and starter.state is StepState.RUNNING:
            stop(txn, parent, starter)
