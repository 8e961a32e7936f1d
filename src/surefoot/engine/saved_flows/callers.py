"""Who needs a flow: the saved flows that call it, and the unfinished runs of other flows that still may.

A flow that is needed cannot be renamed or purged. Once it has been, a retry or a fork that needs it is refused, since
no worker would take that run.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping

from surefoot.engine.lifecycle import stopping
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict
from surefoot.model.graph import Graph
from surefoot.model.ids import batch_flow_name
from surefoot.model.pins import Pin, read_pins
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import OPEN_STEP_STATES, StepState
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, schedules, sources, steps

_RUNS_NAMED = 5


def require_none(tx: Tx, flow: str, action: str) -> None:
    """Raise a Conflict that names the flow's callers, if it has any. `action` is a word such as "purged"."""
    reasons = []
    if saved := _leading_to(flow, {name: graph.children for name, graph in saved_graphs(tx).items()}):
        named = [f'"{name}"' + (f' (through "{via}")' if via != flow else "") for name, via in saved.items()]
        reasons.append(f"These saved flows call it: {', '.join(named)}. First take the call out, or purge the caller.")
    if found := list(itertools.islice(_calling_runs(tx, flow), _RUNS_NAMED + 1)):
        named = [f'{run.id} of "{run.flow}"' for run in found[:_RUNS_NAMED]] + ["others"] * (len(found) > _RUNS_NAMED)
        reasons.append(f"These unfinished runs need it: {', '.join(named)}. First let them end, or terminate them.")
    if reasons:
        raise Conflict(f'Flow "{flow}" cannot be {action}. {" ".join(reasons)}')


def pinned_versions(tx: Tx, flow: str) -> list[str]:
    """Return the versions of the flow that an unfinished run may still start."""
    return [pin.version for text in runs.unfinished_pins(tx) if (pin := read_pins(text).get(flow))]


def saved_graphs(tx: Tx) -> dict[str, Graph]:
    """Return, by name, the saved flows that some server may offer."""
    return {
        name: graphs.load(tx, saved.version)
        for name, saved in sorted(sources.latest(tx).items())
        if saved.renamed_to is None and not saved.has_ended
    }


def _leading_to(flow: str, calls: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """Return the flows that call this one at any depth, nearest first, each with the child that leads to it."""
    found: dict[str, str] = {}
    reached = [flow]
    for child in reached:
        for name, children in calls.items():
            if child in children and name != flow and name not in found:
                found[name] = child
                reached.append(name)
    return found


def _calling_runs(tx: Tx, flow: str) -> Iterator[RunRow]:
    for text in runs.unfinished_pins(tx):
        # The version of a file is kept for such a run. A saved flow cannot run without its text.
        if flow not in (pins := read_pins(text)) or pins[flow].revision is None:
            continue
        stored = {name: pin.version for name, pin in pins.items() if sources.has_version(tx, pin.version)}
        leading = {flow, *_leading_to(flow, {name: graphs.load(tx, each).children for name, each in stored.items()})}
        for id in runs.unfinished_with_pins(tx, text, other_than=[flow, batch_flow_name(flow)]):
            yield from (run for run in runs.by_ids(tx, [id]) if _may_call(tx, run, flow, leading))


def _may_call(tx: Tx, root: RunRow, flow: str, leading: set[str]) -> bool:
    if root.replay is not None:
        return True  # Each case of a batch starts from the top.
    tree = [root, *runs.descendants(tx, root.id)]
    # A child that has finished is needed again if its work is undone.
    if any(run.flow == flow and (run.ended_at is None or run.undos) for run in tree):
        return True
    return any(
        step.state in OPEN_STEP_STATES and graphs.load(tx, run.version).steps[step.position].child in leading
        for run in tree
        if run.ended_at is None
        for step in steps.of_run(tx, run.id)
    )


def require_flows(txn: Transaction, run: RunRow, action: str) -> None:
    """Refuse to go on with a run whose flows are renamed or purged. `action` is a word such as "retried"."""
    if _uses_saved_flows(txn.sql, run):
        # A rename or a purge either comes first, or sees that this run is unfinished.
        sources.lock(txn.sql)
        if refusal := _refusal(txn.sql, run, txn.all_steps(run)):
            raise Conflict(f"The run cannot be {action}: {refusal}")


def lacking_flows(tx: Tx, roots: Collection[RunRow]) -> set[str]:
    """Return the ids of the stored runs that `require_flows` would refuse. It takes no lock."""
    kinds = {(run.version, run.pins): run for run in roots}
    saved = {kind for kind, run in kinds.items() if _uses_saved_flows(tx, run)}
    return {run.id for run in roots if (run.version, run.pins) in saved and _refusal(tx, run, steps.of_run(tx, run.id))}


def _uses_saved_flows(tx: Tx, run: RunRow) -> bool:
    return any(pin.revision for pin in read_pins(run.pins).values()) or bool(sources.of_version(tx, run.version))


def _refusal(tx: Tx, run: RunRow, own_steps: list[StepRow]) -> str | None:
    pins, is_saved = read_pins(run.pins), bool(sources.of_version(tx, run.version))
    if is_saved and (fate := _fate(tx, run.flow, None)):
        return f'its flow "{run.flow}" {fate}. Start a new run.'
    # Each case of a batch starts from the top.
    names = list(pins) if run.replay is not None else _still_called(tx, run, own_steps)
    for name in names:
        pin = pins.get(name)
        # A run that ended under an earlier release has no pins, and calls its children as they are now.
        if (pin.revision if pin else is_saved) and (fate := _fate(tx, name, pin)):
            return (
                f'it needs the flow "{name}", which {fate}. '
                "Start a new run, or fork this one onto the flow as it is now."
            )
        if (called := pin or sources.latest(tx, [name]).get(name)) and sources.has_version(tx, called.version):
            names += [child for child in graphs.load(tx, called.version).children if child not in names]
    return None


def _still_called(tx: Tx, run: RunRow, own_steps: list[StepRow]) -> list[str]:
    graph = graphs.load(tx, run.version)
    # A retry does again what was undone, and whatever was computed from that.
    is_undone = any(step.undone for step in own_steps)
    names = [
        child
        for step in own_steps
        if (child := graph.steps[step.position].child) is not None
        and (is_undone or step.state not in (StepState.SUCCESS, StepState.SKIPPED))
        and (is_undone or not stopping.is_caught(tx, graph, step.position, step))
    ]
    # A child that has finished is needed again if its work is undone.
    names += [child.flow for child in runs.descendants(tx, run.id) if child.undos and child.flow != run.flow]
    return list(dict.fromkeys(names))


def _fate(tx: Tx, name: str, pin: Pin | None) -> str | None:
    if pin is not None and not sources.has_version(tx, pin.version):
        return "has been purged"
    saved = sources.latest(tx, [name]).get(name)
    # Renaming and purging remove a name's declarations, so one that is there is of a file that has taken the name.
    if (saved and saved.renamed_to is None) or schedules.is_declared(tx, name):
        return None
    if saved is not None:
        return f'has been renamed to "{saved.renamed_to}"'
    return "has been purged" if pin or sources.last_purge(tx, values.encode(name)) else None
