"""Finding the failed items of `collect` loops, at any depth, and the steps that were computed from them.

A loop that has such items is *gathered again*: it keeps its finished children, and gives a new output once the others
have run. Whatever follows it is *outdated*, and starts over with no history.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from surefoot.engine.lifecycle import stopping
from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.transaction import Transaction
from surefoot.engine.variables import Writes
from surefoot.model import values
from surefoot.model.errors import Conflict
from surefoot.model.ids import loop_prefix
from surefoot.model.rows import LoopRow, RunRow, StepRow
from surefoot.model.states import REOPENED_BY_RETRY, Recall, RunState, StepState
from surefoot.store.queries import checkpoints, loops, reopening, runs, variables

# An item whose run is to be reopened has this prefix and the run's id in place of its input.
REOPEN = "!"
# A child that has failed items further down keeps this checkpoint until its loop has room for it.
_MARK = '["failed items",'


@dataclass
class Redo:
    """What a retry of failed items does in one run. Steps are given by position."""

    gathering: dict[int, LoopRow] = field(default_factory=dict)
    holders: dict[int, list[RunRow]] = field(default_factory=dict)  # children with failed items further down
    outdated: set[int] = field(default_factory=set)
    setting: dict[int, str] = field(default_factory=dict)  # outputs of the steps that need only their `set` again


def survey(txn: Transaction, run: RunRow) -> Redo | None:
    """Work out what to redo, or return None if no item has failed. Raises Conflict if it cannot be done rightly."""
    if not run.child_steps:
        return None
    steps, redo = txn.all_steps(run), Redo()
    rounds, refusals = _loops_by_step(txn, run, steps), dict[int, Conflict]()
    for step in (step for step in steps if step.id in rounds and _rests_on_its_children(txn, run, step)):
        try:
            _survey_step(txn, run, step, rounds[step.id], redo)
        except Conflict as refusal:
            refusals[step.position] = refusal
    if redo.gathering:
        _find_outdated(txn, run, steps, redo)
    # A step that starts over has new children, so nothing in its old ones is in the way.
    if left := refusals.keys() - redo.outdated:
        raise refusals[min(left)]
    if not redo.gathering:
        return None
    _require_no_undo(txn, run, steps, redo)
    return redo


def _loops_by_step(txn: Transaction, run: RunRow, steps: list[StepRow]) -> dict[str, list[LoopRow]]:
    prefixes, found = {step.id: loop_prefix(step.id, step.generation) for step in steps}, defaultdict(list)
    for loop in reopening.loops_of_run(txn.sql, run.id):
        if loop.id.startswith(prefixes[loop.step_id]):
            found[loop.step_id].append(loop)
    return found


def _rests_on_its_children(txn: Transaction, run: RunRow, step: StepRow) -> bool:
    """Whether its output is, or will be, made of theirs. A default or a caught failure stands as it is."""
    if step.state is StepState.SUCCESS:
        return step.error is None
    return step.state in REOPENED_BY_RETRY and not stopping.is_caught(txn.sql, txn.graph(run), step.position, step)


def _survey_step(txn: Transaction, run: RunRow, step: StepRow, rounds: list[LoopRow], redo: Redo) -> None:
    spec = txn.spec(step)
    for loop in rounds:
        children = runs.of_loop(txn.sql, loop.id)
        parents = txn.adopt_runs(each for each in children if each.children and each.state is not RunState.TERMINATED)
        holders = [each for each in parents if survey(txn, each)]
        if not holders and not (loop.collect and any(each.state is not RunState.FINISHED for each in children)):
            continue
        if not (spec.loops or spec.child):
            raise _refusal(run, step, "has failed items in a child run whose output its code has already acted on")
        if loop is not rounds[-1]:
            raise _refusal(run, step, "has failed items in an early round, and its later rounds were computed from it")
        redo.gathering[step.position], redo.holders[step.position] = loop, holders


def _find_outdated(txn: Transaction, run: RunRow, steps: list[StepRow], redo: Redo) -> None:
    graph, writes, positions = txn.graph(run), Writes(txn, run), {step.id: step.position for step in steps}
    following = graph.descendants({*redo.gathering, *(step.position for step in steps if step.undone)})
    # These keep their outputs or their items, but what their `set` wrote is out of date.
    summing = {at for at in redo.gathering if graph.steps[at].sets}
    while more := writes.outdated({steps[at].id for at in following | summing}):
        summing.update(positions[id] for id in more)
        following |= graph.descendants(summing)
    for at in summing & redo.gathering.keys() - following:
        others = writes.outdated({steps[each].id for each in (following | summing) - {at}})
        if not set(others.get(steps[at].id, ())) <= set(_written_by_set(txn, run, steps[at])):
            following.add(at)  # Its items, too, have computed variables from what is out of date.
    for at in summing - following - redo.gathering.keys():
        if steps[at].state is StepState.SUCCESS and writes.can_set_again(graph.steps[at], steps[at].id):
            redo.setting[at] = txn.load(run.root_id, steps[at].output) or "null"
        else:
            following.add(at)
    redo.outdated = following
    redo.gathering = {at: loop for at, loop in redo.gathering.items() if at not in following}


def _written_by_set(txn: Transaction, run: RunRow, step: StepRow) -> list[variables.Write]:
    """Return what a loop's own `set` wrote. Its items write under the same step, and earlier."""
    if not txn.spec(step).sets or step.state is not StepState.SUCCESS:
        return []
    written = variables.writes(txn.sql, run.id, step.id)
    return [each for each in written if each.seq == written[-1].seq]


def _require_no_undo(txn: Transaction, run: RunRow, steps: list[StepRow], redo: Redo) -> None:
    undos = reopening.undos_of(txn.sql, run.id) if run.undos else []
    anywhere, own = {id for id, _ in undos}, {id for id, child in undos if child is None}
    for step in steps:
        if step.position in redo.outdated:
            stands = step.undoing or step.id in anywhere
        else:
            stands = step.position in redo.gathering and (step.undoing or step.id in own)
        if stands:
            raise _refusal(run, step, "would run again, but it has an undo, and what it did the first time stands")


def _refusal(run: RunRow, step: StepRow, why: str) -> Conflict:
    return Conflict(
        f'The failed items cannot be retried alone. Step "{step.name}" of run {run.id} {why}. '
        f"Nothing was changed. Fork run {run.root_id}, or start a new run for those items."
    )


def nothing_to_redo(txn: Transaction, run: RunRow) -> Conflict:
    for step in txn.all_steps(run):
        output = load(txn.sql, run.root_id, step.output) if txn.spec(step).collect else None
        has_errors = isinstance(output, list) and any(isinstance(each, dict) and each.get("error") for each in output)
        if has_errors and run.forked_from:
            return Conflict(
                f'Run {run.id} is a fork, and was given the output of step "{step.name}" without its items. '
                f"Retry the failed items of run {run.forked_from}, and fork that."
            )
    refusal = Conflict(f"Run {run.id} has no failed item in a loop with `collect`.")
    return refusal.with_command(f"Run: surefoot retry {run.id}") if run.state is RunState.ERROR else refusal


def gather_again(txn: Transaction, run: RunRow, step: StepRow, redo: Redo) -> None:
    """Prepare a loop's step, which is about to be reopened. When it runs, it reopens its failed children itself."""
    for each in _written_by_set(txn, run, step):
        reopening.remove_write(txn.sql, run.id, each.name, each.seq)
    if txn.spec(step).when:
        # Its condition has held, and variables that have changed since must not skip it now.
        held = values.encode(["condition", "held", step.reopened + 1])
        checkpoints.add(txn.sql, step.id, held, step.attempts + 1, "true")
    loop, holders = txn.adopt_loop(redo.gathering[step.position]), redo.holders[step.position]
    for child in holders:
        checkpoints.replace(txn.sql, _owner(child), _MARK + "0]", 0, "true")
    unqueued = [child for child in holders if child.recalled != Recall.RETRY]
    for child in unqueued:
        child.recalled = Recall.RETRY
        txn.touch_run(child)
    loops.add_items(txn.sql, loop.id, [(child.item or 0, REOPEN + child.id) for child in unqueued])
    loop.unstarted += len(unqueued)


def take_turn(txn: Transaction, child: RunRow) -> Redo | None:
    """Return what to redo in a child that is being reopened, if that is for its failed items."""
    if not child.children or not checkpoints.remove_starting(txn.sql, _owner(child), _MARK):
        return None
    if child.state is RunState.FINISHED and child.undos:
        # It goes on its parent's stack again when it has finished again.
        parent = txn.run(child.parent_id or "")
        parent.undos -= reopening.remove_undo_of_child(txn.sql, parent.id, child.id)
        txn.touch_run(parent)
    return survey(txn, child)


def drop_undone(txn: Transaction, run: RunRow) -> None:
    """Take out of line the finished children that were undone while they waited to be reopened."""
    for loop in map(txn.adopt_loop, loops.unfinished_of_run(txn.sql, run.id) if run.child_steps else ()):
        queued = {input.removeprefix(REOPEN): at for at, input in reopening.items_starting(txn.sql, loop.id, REOPEN)}
        txn.load_runs(queued)
        for child in (child for child in map(txn.run, queued) if child.recalled != Recall.RETRY):
            reopening.remove_item(txn.sql, loop.id, queued[child.id])
            checkpoints.remove_all(txn.sql, _owner(child))
            loop.unstarted -= 1


def _owner(child: RunRow) -> str:
    """The mark belongs to no step. This id is in the range of the run's steps, so it is deleted with them."""
    return f"{child.id}-items"
