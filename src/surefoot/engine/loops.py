"""Loops of child runs: starting one, keeping it topped up, and reading what it gave."""

from collections.abc import Callable
from typing import Any

from surefoot.engine import compensation, fencing
from surefoot.engine.diagnosis import deadlock
from surefoot.engine.lifecycle import stopping
from surefoot.engine.lifecycle.creation import create
from surefoot.engine.lifecycle.outputs import load, stored_outputs
from surefoot.engine.runs import fork, retry
from surefoot.engine.transaction import Transaction
from surefoot.model import tags, values
from surefoot.model.errors import ChildFailed, ErrorInfo, PermanentError
from surefoot.model.graph import Graph
from surefoot.model.ids import loop_id, loop_prefix
from surefoot.model.limits import MAX_DEPTH, MAX_ITEMS, MAX_STEPS, MAX_TREE_STEPS
from surefoot.model.rows import LoopRow, RunRow
from surefoot.model.states import Recall, RunState, WaitKind
from surefoot.model.work import Claim, Round, Wait
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, loops, runs

# This keeps many workers busy, and one transaction can still start that many children.
_DEFAULT_CONCURRENCY = 500
# An item whose failed run is to be reopened has this prefix and the run's id in place of its input.
_REOPEN = "!"


def latest(tx: Tx, claim: Claim) -> LoopRow | None:
    prefix = loop_prefix(claim.step_id, claim.row.generation)
    return loops.last_between(tx, prefix, prefix + "~")


def wait_for(id: str) -> Wait:
    return Wait(WaitKind.CHILDREN, "Its child runs are unfinished.", id)


def start(txn: Transaction, claim: Claim, number: int, graph: Graph, inputs: list[str]) -> Wait | PermanentError:
    step, run = fencing.locked(txn, claim), txn.run(claim.run_id)
    root, planned = txn.run(run.root_id), len(inputs) * len(graph.steps)
    if passed := _limit_passed(run, root, len(inputs), planned):
        # The top-level run ends, or a flow that calls itself could catch this and go on for ever.
        error = ErrorInfo("LimitExceeded", f'Step "{step.name}" of flow "{run.flow}" {passed}')
        top = txn.lineage(run)[-2] if root.replay and run is not root else root  # A test case fails alone.
        deadlock.end(txn, top, error, step.name if run is top else None)
        return PermanentError(error.message)
    graphs.save(txn.sql, graph)
    graphs.remember(graph)
    concurrency = min(claim.spec.concurrency or _DEFAULT_CONCURRENCY, max(1, MAX_STEPS // len(graph.steps)))
    id = loop_id(step.id, step.generation, number)
    loop = LoopRow(
        *(id, root.id, run.id, step.id, graph.version, concurrency, claim.spec.collect),
        unstarted=len(inputs),
        reopened=step.reopened,
        halted=run.ending is not None,
    )
    loops.add(txn.sql, loop)
    loops.add_items(txn.sql, id, enumerate(txn.put(root.id, text) for text in inputs))
    for each in txn.lineage(run):
        each.child_steps += planned
    txn.log(run, step, "step.spawned", values.encode({"children": len(inputs), "round": number}))
    txn.mark_loop_changed(txn.adopt_loop(loop))
    return wait_for(id)


def _limit_passed(run: RunRow, root: RunRow, items: int, planned: int) -> str | None:
    if run.depth >= MAX_DEPTH:
        return f"would nest child runs more than {MAX_DEPTH} deep. If the flow calls itself, check when it stops."
    if items > MAX_ITEMS:
        return f"has more than {MAX_ITEMS:,} items. Give each child several."
    if root.step_count + root.child_steps + planned > MAX_TREE_STEPS:
        return f"would take the run past {MAX_TREE_STEPS:,} steps, its children's included. Split the work into runs."
    return None


def resume(txn: Transaction, claim: Claim, id: str) -> Wait:
    """Go on after a manual retry. Finished children stay, failed ones reopen, and terminated ones are replaced."""
    step, loop = fencing.locked(txn, claim), txn.loop(id)
    if txn.run(claim.run_id).ending is not None:
        return wait_for(loop.id)
    loop.halted, loop.cause, loop.reopened = False, None, step.reopened
    again = []
    for child in txn.adopt_runs(runs.of_loop(txn.sql, loop.id)):
        if child.state is RunState.ERROR and child.recalled != Recall.RETRY:
            child.recalled = Recall.RETRY
            txn.touch_run(child)
            again.append((child.item or 0, _REOPEN + child.id))
        elif child.state is RunState.TERMINATED:
            child.loop_id = step.id  # It leaves the loop, but still belongs to the step.
            txn.touch_run(child)
            again.append((child.item or 0, child.input))
    loops.add_items(txn.sql, loop.id, again)
    loop.unstarted += len(again)
    txn.mark_loop_changed(loop)
    return wait_for(loop.id)


def go_on(txn: Transaction, loop: LoopRow) -> None:
    parent, step = txn.run(loop.run_id), txn.step(loop.step_id)
    assert step is not None
    if not loop.halted and (room := min(loop.unstarted, loop.concurrency - loop.active)) > 0:
        graph = graphs.load(txn.sql, loop.version)
        priority = parent.priority if graph.body_of else step.priority
        for item, input in loops.take_items(txn.sql, loop.id, room):
            if input.startswith(_REOPEN):
                child = txn.run(input.removeprefix(_REOPEN))
                child.pause = parent.pause
                child.started_at = child.started_at or txn.now  # It may have been halted before it began.
                retry.reopen(txn, child)
            else:
                child = create(txn, graph, input, parent=parent, item=item, loop_id=loop.id, priority=priority)
                for each in txn.lineage(parent):
                    each.children += 1
                if txn.run(loop.root_id).forked_from:
                    fork.hand_down_replies(txn, loop, child, graph)
            txn.child_opened(child)
        loop.unstarted -= room
        loop.active += room
    if loop.is_over and (step.wait_key == loop.id or (step.waits and step.waits_for(WaitKind.CHILDREN))):
        txn.wake(step)


def child_ended(txn: Transaction, child: RunRow, parent: RunRow) -> None:
    parent.children_open -= 1
    txn.mark_changed(parent)
    if child.recalled == Recall.UNDO:
        return
    loop = txn.loop(child.loop_id)
    loop.active -= 1
    if child.state is RunState.FINISHED and child.undos:
        txn.log(parent, None, "child_finished", values.encode({"runId": child.id}))
        compensation.remember(txn, parent, loop.step_id, child)
    elif child.state is not RunState.FINISHED and not (loop.collect or loop.halted):
        loop.cause = child.id
        stopping.halt(txn, loop)
    txn.mark_loop_changed(loop)


def gather(tx: Tx, loop: LoopRow, claim: Claim, read: Callable[[str | None], Any]) -> Round:
    """Collect the children's results through `read`. Raises ChildFailed if a child cut the loop short."""
    if loop.halted or loop.cause is not None:
        which = "Item {item}" if claim.spec.for_each else "The child"
        raise ChildFailed(why_halted(tx, loop, which, names_step=bool(claim.spec.child)))
    children = runs.of_loop(tx, loop.id)
    stored = stored_outputs(tx, [child for child in children if child.state is RunState.FINISHED])
    outputs = {id: tags.container({name: read(text) for name, text in each.items()}) for id, each in stored.items()}
    name = claim.spec.name if claim.spec.has_body else None
    results = [
        (None, _error(tx, child))
        if child.id not in outputs
        else (outputs[child.id][name] if name else outputs[child.id], None)
        for child in children
    ]
    return Round(int(loop.id.rpartition("/")[2]), results)


def why_halted(tx: Tx, loop: LoopRow | None, which: str, *, names_step: bool) -> str:
    if loop is None or loop.cause is None:
        return "Its child runs were stopped before they had all finished."
    (child,) = runs.by_ids(tx, [loop.cause])
    error = _error(tx, child)
    where = f' at step "{error["step"]}"' if error["step"] and names_step else ""
    return f"{which.format(item=child.item)} (run {child.id}) failed{where}: {error['type']}: {error['message']}"


def _error(tx: Tx, child: RunRow) -> dict[str, Any]:
    error = load(tx, child.root_id, child.error) or {
        "step": None,
        "type": "Terminated",
        "message": "It was terminated.",
    }
    return {"runId": child.id, **{name: error[name] for name in ("step", "type", "message")}}
