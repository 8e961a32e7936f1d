"""Retrying a run that ended in error, one of its failed tasks, or its failed items. The whole run is reopened."""

import itertools
from collections.abc import Iterator, Sequence

from surefoot.engine import compensation, planner
from surefoot.engine.display import require_shown
from surefoot.engine.history import signals
from surefoot.engine.lifecycle import advance, stopping
from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.lifecycle.preconditions import top_level
from surefoot.engine.runs import failed_items
from surefoot.engine.runs.failed_items import Redo
from surefoot.engine.saved_flows import callers
from surefoot.engine.transaction import Transaction
from surefoot.engine.variables import Writes, set_again
from surefoot.model import replies
from surefoot.model.errors import Conflict, NotFound
from surefoot.model.rows import EventRow, RunRow, StepRow
from surefoot.model.states import FAILED_STEP_STATES, REOPENED_BY_RETRY, RunState, Stage, StepState, TaskStatus
from surefoot.model.work import Claim
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, graphs, journal, runs, variables, withholding

_EVENTS_PER_PAGE = 1_000
# Whoever answered a step saw what has been undone since, so it must ask again.
_VOID_AFTER_AN_UNDO = ('["signal",', '["timed out",', '["lost",', '["approval",', '["decision",')


def retry(txn: Transaction, run_id: str) -> None:
    """Reopen a run that is in error. Of two retries at once, one gets a conflict."""
    run = top_level(txn, run_id, "retry")
    if run.state is not RunState.ERROR:
        raise Conflict(f'Run {run.id} is in state "{run.state}". Only a run in "error" can be retried.')
    callers.require_flows(txn, run, "retried")
    reopen(txn, run)


def retry_failed_items(txn: Transaction, run_id: str) -> None:
    """Redo the failed items of `collect` loops, and what follows. A run in error is also retried as usual."""
    run = top_level(txn, run_id, "retry")
    if run.state not in (RunState.FINISHED, RunState.ERROR):
        raise Conflict(
            f'Run {run.id} is in state "{run.state}". Failed items are retried once it is "finished" or in "error".'
        )
    if run.replay is not None:
        raise Conflict(f"Run {run.id} is a batch of test cases. Start another instead.")
    if (redo := failed_items.survey(txn, run)) is None:
        raise failed_items.nothing_to_redo(txn, run)
    reopen(txn, run, redo)
    # This comes last, since it goes by the steps that are yet to run.
    callers.require_flows(txn, run, "retried")


def reopen(txn: Transaction, run: RunRow, redo: Redo | None = None) -> None:
    require_shown(txn.sql, run.root_id, "retried")
    failed_items.drop_undone(txn, run)
    if run.parent_id is not None:
        redo = failed_items.take_turn(txn, run)
    graph, steps = txn.graph(run), txn.all_steps(run)
    run.ending = run.error = run.recalled = None
    txn.move_run(run, RunState.RUNNING, "retried", **txn.by(), **({"failedItems": True} if redo else {}))
    if redo:
        stale, summing = redo.outdated | redo.setting.keys(), redo.setting
    else:
        # What was computed from an undone step is out of date.
        undone = {step.position for step in steps if step.undone}
        stale, summing = _stale(txn, run, steps, undone) if undone else (set(), {})
    if stale:
        variables.remove_written_by(txn.sql, run.id, [steps[position].id for position in stale])
        signals.drop_answers(txn, run.root_id, {steps[position].id for position in stale})
    resolved = {}
    for step in steps:
        spec = graph.steps[step.position]
        is_caught = stopping.is_caught(txn.sql, graph, step.position, step)
        is_gathering = redo is not None and step.position in redo.gathering
        if step.undoing and step.position not in stale:
            step.undoing, step.error, step.stage = False, None, Stage.SUCCEEDED
            txn.move(run, step, StepState.SUCCESS, "step.kept")
            compensation.remember(txn, run, step.id)
        elif step.position in stale or is_gathering or (step.state in REOPENED_BY_RETRY and not is_caught):
            if redo and is_gathering:
                failed_items.gather_again(txn, run, step, redo)
            elif redo and step.position in redo.outdated:
                _start_over(txn, step)
            elif not redo and step.position in stale:
                for prefix in _VOID_AFTER_AN_UNDO:
                    checkpoints.remove_starting(txn.sql, step.id, prefix)
                step.generation += bool(spec.loops or spec.child)
            step.attempts_forgiven, step.turn_at, step.stage, step.output = step.attempts, None, None, None
            step.undoing = step.undone = False
            step.reopened += 1
            if step.position in summing:
                set_again(txn, step, summing[step.position])
            txn.move(run, step, StepState.PENDING, "step.reopened")
            continue
        resolved[step.position] = step.state
    advance.carry_out(txn, run, graph, planner.from_states(graph, resolved))
    txn.mark_changed(run)


def _start_over(txn: Transaction, step: StepRow) -> None:
    """Drop all that a step made of its old input. It gets a new idempotency key, and new children."""
    checkpoints.remove_all(txn.sql, step.id)
    step.generation += bool(step.token)
    step.error, step.reach = None, 0


def _stale(txn: Transaction, run: RunRow, steps: list[StepRow], undone: set[int]) -> tuple[set[int], dict[int, str]]:
    """Return the steps to reopen, and the outputs of those among them that need only their `set` again."""
    graph, positions = txn.graph(run), {step.id: step.position for step in steps}
    following, summing, writes = graph.descendants(undone), set[int](), Writes(txn, run)
    while more := {positions[id] for id in writes.outdated({steps[at].id for at in following | summing})}:
        summing |= more
        following |= graph.descendants(more)
    outputs = {
        at: txn.load(run.root_id, steps[at].output) or "null"
        for at in summing - following
        if steps[at].state is StepState.SUCCESS and writes.can_set_again(graph.steps[at], steps[at].id)
    }
    return following | summing, outputs


def retry_task(txn: Transaction, seen: StepRow) -> None:
    """Reopen a failed task's run. Raises Conflict if the task has changed since it was `seen`."""
    txn.lock([seen.root_id])
    if (step := txn.step(seen.id)) is None:
        raise NotFound(f"There is no task {seen.id!r}.")
    if (step.state, step.token) != (seen.state, seen.token):
        raise Conflict(f"Task {step.id} changed just now, and is {step.status}.")
    line = txn.lineage(txn.run(step.run_id))
    if refusal := _refusal(txn.sql, step, line):
        raise Conflict(refusal)
    callers.require_flows(txn, line[-1], "retried")
    reopen(txn, line[-1])


def retryable(tx: Tx, tasks: Sequence[StepRow]) -> set[str]:
    """Return the ids of those that `retry_task` would accept. It reads what they share once."""
    if not (failed := [step for step in tasks if step.state in FAILED_STEP_STATES]):
        return set()
    own = runs.by_ids(tx, [step.run_id for step in failed])
    lines = {run.id: runs.lineage(tx, run.id) if run.parent_id else [run] for run in own}
    causes = [step for step in failed if _refusal(tx, step, lines[step.run_id]) is None]
    roots = {step.root_id: lines[step.run_id][-1] for step in causes}
    refused = callers.lacking_flows(tx, roots.values()) | withholding.withheld_among(tx, list(roots))
    return {step.id for step in causes if step.root_id not in refused}


def _refusal(tx: Tx, step: StepRow, line: Sequence[RunRow]) -> str | None:
    """Say why a task cannot be retried. It must have put its run, and every run above (`line`), in error."""
    if step.state not in FAILED_STEP_STATES:
        what = "was terminated" if step.status is TaskStatus.FAILED else f"is {step.status}"
        return f"Task {step.id} {what}. Only a task that failed or is a dead letter can be retried."
    if other := next((run for run in line if run.state is not RunState.ERROR), None):
        return f'Run {other.id} is in state "{other.state}". A task is retried once its run is in "error".'
    if (cause := load(tx, step.root_id, line[0].error)["step"]) != step.name:
        instead = f'step "{cause}" did' if cause else "it ended for another reason"
        return f"Task {step.id} did not put its run in error: {instead}. Retrying the run reopens both."
    return None


def retry_tasks(txn: Transaction, seen: Sequence[StepRow]) -> replies.Retried:
    """Retry each task that can be retried, and give the reason for each that is skipped."""
    txn.lock(step.root_id for step in seen)
    reopened: set[str] = set()
    refusals = {}
    for step in seen:
        try:
            if step.root_id not in reopened:
                retry_task(txn, step)
                reopened.add(step.root_id)
        except (Conflict, NotFound) as refusal:
            refusals[step.id] = str(refusal)
    skipped = [replies.Skipped(id=step.id, reason=refusals[step.id]) for step in seen if step.root_id not in reopened]
    return {"retried": [step.id for step in seen if step.root_id in reopened], "skipped": skipped}


def was_retried_for(tx: Tx, claim: Claim) -> bool:
    """Whether the error that the top-level run was last retried from came from this step."""
    if claim.row.undoing:
        return True  # The error lists the undos that failed.
    line = runs.lineage(tx, claim.run_id)
    cause = _cause_before_retry(tx, line[0])
    if cause is None or cause.step != claim.spec.name:
        return False
    for child, parent in itertools.pairwise(line):
        cause = _cause_before_retry(tx, parent)
        # A loop's failure gives the id of the child that cut it short.
        if cause is None or child.id not in (cause.data or ""):
            return False
    return True


def _cause_before_retry(tx: Tx, run: RunRow) -> EventRow | None:
    """Find the failure that the run was last retried from. A retry clears the error, so this reads events."""
    graph = graphs.load(tx, run.version)
    cause = first = None
    for event in _events(tx, run.id):
        if event.kind == "retried":
            cause, first = first, None
        elif (
            event.kind in ("step.failed", "step.dead_letter") and graph.positions[event.step or ""] not in graph.caught
        ):
            first = first or event
    return cause


def _events(tx: Tx, run_id: str) -> Iterator[EventRow]:
    after = 0
    while page := journal.events_of(tx, run_id, after=after, limit=_EVENTS_PER_PAGE):
        yield from page
        after = page[-1].seq
