"""Reopening a run that ended in error."""

from surefoot.engine import compensation, planner
from surefoot.engine.display import require_shown
from surefoot.engine.history import signals
from surefoot.engine.lifecycle import advance, fatal
from surefoot.engine.lifecycle.preconditions import top_level
from surefoot.engine.saved_flows import withdrawn
from surefoot.engine.transaction import Transaction
from surefoot.engine.variables.provenance import Writes, set_again
from surefoot.model.errors import Conflict
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import REOPENED_BY_RETRY, RunState, Stage, StepState
from surefoot.store.queries import checkpoints, variables


def retry(txn: Transaction, run_id: str) -> None:
    """A compare-and-set on the run's state: of two retries at once, one gets a conflict."""
    run = top_level(txn, run_id, "retry")
    if run.state is not RunState.ERROR:
        raise Conflict(f'Run {run.id} is in state "{run.state}". Only a run in "error" can be retried.')
    withdrawn.require_flows(txn, run, "retried")
    reopen(txn, run)


def reopen(txn: Transaction, run: RunRow) -> None:
    require_shown(txn.sql, run.root_id, "retried")
    graph, steps = txn.graph(run), txn.all_steps(run)
    run.ending = run.error = run.recalled = None
    txn.move_run(run, RunState.RUNNING, "retried", **txn.by())
    # What was computed from an undone step is out of date.
    undone = {step.position for step in steps if step.undone}
    stale, summing = _stale(txn, run, steps, undone) if undone else (set(), {})
    if stale:
        variables.remove_written_by(txn.sql, run.id, [steps[position].id for position in stale])
        signals.drop_answers(txn, run.root_id, {steps[position].id for position in stale})
    resolved = {}
    for step in steps:
        spec = graph.steps[step.position]
        is_caught = fatal.is_caught(txn, graph, step.position, step)
        if step.undoing and step.position not in stale:
            step.undoing, step.error, step.stage = False, None, Stage.SUCCEEDED
            txn.move(run, step, StepState.SUCCESS, "step.kept")
            compensation.remember(txn, run, step.id)
        elif step.position in stale or (step.state in REOPENED_BY_RETRY and not is_caught):
            if step.position in stale:
                # Whoever answered it saw what has been undone since, so it must ask again.
                checkpoints.remove_starting(txn.sql, step.id, '["signal",')
            if step.position in stale and (spec.loops or spec.child):
                step.generation += 1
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


def _stale(txn: Transaction, run: RunRow, steps: list[StepRow], undone: set[int]) -> tuple[set[int], dict[int, str]]:
    """The steps to reopen; and of those that only added to a variable with `set`, the outputs, which still stand."""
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
