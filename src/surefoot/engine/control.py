"""What an operator does to a run that is under way. The command line, Python and HTTP all come here."""

from collections.abc import Iterable

from surefoot.engine import admit, ending, pausing
from surefoot.engine.change import Change
from surefoot.engine.display import require_shown
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, did_you_mean
from surefoot.model.graph import Graph
from surefoot.model.records import BY_OPERATOR, RunRow
from surefoot.model.states import FINAL_RUN_STATES
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.store import steps


def top_level(change: Change, run_id: str, verb: str) -> RunRow:
    run = change.lock_run(run_id)
    if run.parent_id is not None:
        raise Conflict(f"Run {run.id} is a child run. Use its top-level run, {run.root_id}.").with_command(
            f"Run: surefoot {verb} {run.root_id}"
        )
    return run


def require_unfinished(run: RunRow, done_to_it: str) -> RunRow:
    if run.state in FINAL_RUN_STATES:
        raise Conflict(f'Run {run.id} has ended in state "{run.state}", so it cannot be {done_to_it}.')
    return run


def pause(change: Change, run_id: str) -> None:
    """Steps in progress go on to their end, and nothing else starts. It takes the place of a budget's pause."""
    run = require_unfinished(top_level(change, run_id, "pause"), "paused")
    if run.pause != BY_OPERATOR:
        change.log_action(run, "pausing")
        pausing.set_pause(change, run, BY_OPERATOR)


def resume(change: Change, run_id: str, budget: Budget = NO_BUDGET) -> None:
    """From a pause; or else from a breakpoint, to the next one."""
    run = require_unfinished(top_level(change, run_id, "resume"), "resumed")
    if run.pause is None and not run.steps_held and budget == NO_BUDGET:
        raise Conflict(f'Run {run.id} is in state "{run.state}", and is neither paused nor at a breakpoint.')
    require_shown(change.tx, run.id, "resumed")
    was_paused = run.pause is not None
    set_budget(change, run, budget)
    if run.pause is not None:
        _unpause(change, run)
    elif run.steps_held and not was_paused:
        _set_single_step(run, False)
        change.log_action(run, "resumed")
        for step in (step for step in change.all_steps(run) if step.held):
            change.hold(run, step, False)


def _unpause(change: Change, run: RunRow) -> None:
    change.log_action(run, "resumed")
    pausing.lift(change, run)


def set_budget(change: Change, run: RunRow, budget: Budget) -> None:
    """A run that its budget had paused tries again."""
    tokens = run.budget_tokens if budget.tokens is None else budget.tokens
    usd = run.budget_usd if budget.usd is None else budget.usd
    if (tokens, usd) != (run.budget_tokens, run.budget_usd):
        run.budget_tokens, run.budget_usd = tokens, usd
        change.log_action(run, "budget_set", tokens=tokens, usd=usd)
        if run.is_paused_by_budget:
            _unpause(change, run)


def terminate(change: Change, run_id: str, *, skip_undo: bool = False) -> None:
    """Of a run that has ended, all that may be left to stop is its hold on seats."""
    run = change.lock_run(run_id)
    if left := admit.left_under(change.tx, run):
        change.log_action(run, "seats_freed", keys=sorted({seat.key for seat in left}))
        change.free_left_seats(left)
        if run.state in FINAL_RUN_STATES:
            return
    change.log_action(require_unfinished(run, "terminated"), "terminating")
    for above in change.lineage(run)[1:]:
        change.log_action(above, "child_terminating", runId=run.id, flow=run.flow, item=run.item)
    ending.terminate_tree(change, run, skip_undo=skip_undo)


def debug_settings(graph: Graph, breakpoints: Iterable[str], single_step: bool) -> str | None:
    names = [breakpoints] if isinstance(breakpoints, str) else list(breakpoints)
    for name in names:
        position_of(graph, name)
    return values.encode({"breakpoints": names, "singleStep": single_step}) if names or single_step else None


def position_of(graph: Graph, name: str) -> int:
    if name not in graph.positions:
        raise InputError(f'Flow "{graph.name}" has no step "{name}".{did_you_mean(name, graph.positions)}')
    return graph.positions[name]


def single_step(change: Change, run_id: str, name: str | None = None) -> None:
    """Let one held step run, and hold whatever it readies."""
    run = require_unfinished(top_level(change, run_id, "step"), "stepped")
    held = [step for step in change.adopt(steps.of_run(change.tx, run.id)) if step.held]
    if not held:
        raise Conflict(f'Run {run.id} is in state "{run.state}", and no step is at a breakpoint.')
    if run.pause is not None:
        raise Conflict(f"Run {run.id} is paused. Resume it first.").with_command(f"Run: surefoot resume {run.id}")
    require_shown(change.tx, run.id, "stepped")
    chosen = [step for step in held if name in (None, step.name)]
    if not chosen:
        raise Conflict(f'Step "{name}" is not at a breakpoint. These are: {", ".join(step.name for step in held)}.')
    _set_single_step(run, True)
    change.log_action(run, "stepped", name=chosen[0].name)
    change.hold(run, chosen[0], False)


def _set_single_step(run: RunRow, on: bool) -> None:
    run.debug = values.encode(values.decode(run.debug) | {"singleStep": on})
