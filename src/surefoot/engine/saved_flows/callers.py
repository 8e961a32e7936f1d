"""Who needs a flow: the saved flows that call it, and the unfinished runs of other flows that still may."""

import itertools
from collections.abc import Iterator, Mapping

from surefoot.model.errors import Conflict
from surefoot.model.graph import Graph
from surefoot.model.ids import batch_flow_name
from surefoot.model.pins import read_pins
from surefoot.model.rows import RunRow
from surefoot.model.states import OPEN_STEP_STATES
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, sources, steps

_RUNS_NAMED = 5


def require_none(tx: Tx, flow: str, action: str) -> None:
    """Raises Conflict, naming them. `action` is as in "cannot be purged"."""
    reasons = []
    if saved := _saved_callers(tx, flow):
        named = [f'"{name}"' + (f' (through "{via}")' if via != flow else "") for name, via in saved.items()]
        reasons.append(f"These saved flows call it: {', '.join(named)}. First take the call out, or purge the caller.")
    if found := list(itertools.islice(_calling_runs(tx, flow), _RUNS_NAMED + 1)):
        named = [f'{run.id} of "{run.flow}"' for run in found[:_RUNS_NAMED]] + ["others"] * (len(found) > _RUNS_NAMED)
        reasons.append(f"These unfinished runs need it: {', '.join(named)}. First let them end, or terminate them.")
    if reasons:
        raise Conflict(f'Flow "{flow}" cannot be {action}. {" ".join(reasons)}')


def pinned_versions(tx: Tx, flow: str) -> list[str]:
    """Those that an unfinished run may still start."""
    return [pin.version for text in runs.unfinished_pins(tx) if (pin := read_pins(text).get(flow))]


def saved_graphs(tx: Tx) -> dict[str, Graph]:
    """By name, the saved flows that some server may offer."""
    return {
        name: graphs.load(tx, saved.version)
        for name, saved in sorted(sources.latest(tx).items())
        if saved.renamed_to is None and not saved.has_ended
    }


def _saved_callers(tx: Tx, flow: str) -> dict[str, str]:
    return _leading_to(flow, {name: graph.children for name, graph in saved_graphs(tx).items()})


def _leading_to(flow: str, calls: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """The other flows that call it at any depth, nearest first, each with the child through which it does."""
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
        return True  # each case of a batch starts from the top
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
