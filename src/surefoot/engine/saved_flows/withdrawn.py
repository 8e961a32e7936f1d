"""Refusing a retry or a fork that needs a saved flow which has been renamed or purged. No worker would take it."""

from surefoot.engine.lifecycle import fatal
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict
from surefoot.model.pins import Pin, read_pins
from surefoot.model.rows import RunRow
from surefoot.model.states import StepState
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, schedules, sources


def require_flows(txn: Transaction, run: RunRow, action: str) -> None:
    """For a top-level run that is about to go on. `action` is as in "The run cannot be retried"."""
    tx, pins = txn.sql, read_pins(run.pins)
    is_saved = bool(sources.of_version(tx, run.version))
    if not is_saved and not any(pin.revision for pin in pins.values()):
        return
    # A rename or a purge either comes first, or sees that this run is unfinished.
    sources.lock(tx)
    if is_saved and (fate := _fate(tx, run.flow, None)):
        raise Conflict(f'The run cannot be {action}: its flow "{run.flow}" {fate}. Start a new run.')
    # Each case of a batch starts from the top.
    names = list(pins) if run.replay is not None else _still_called(txn, run)
    for name in names:
        pin = pins.get(name)
        # A run that ended under an earlier release has no pins, and calls its children as they are now.
        if (pin.revision if pin else is_saved) and (fate := _fate(tx, name, pin)):
            raise Conflict(
                f'The run cannot be {action}: it needs the flow "{name}", which {fate}. '
                "Start a new run, or fork this one onto the flow as it is now."
            )
        if (called := pin or sources.latest(tx, [name]).get(name)) and sources.has_version(tx, called.version):
            names += [child for child in graphs.load(tx, called.version).children if child not in names]


def _still_called(txn: Transaction, run: RunRow) -> list[str]:
    graph, steps = txn.graph(run), txn.all_steps(run)
    # A retry does again what was undone, and whatever was computed from that.
    is_undone = any(step.undone for step in steps)
    names = [
        child
        for step in steps
        if (child := graph.steps[step.position].child) is not None
        and (is_undone or step.state not in (StepState.SUCCESS, StepState.SKIPPED))
        and (is_undone or not fatal.is_caught(txn, graph, step.position, step))
    ]
    # A child that has finished is needed again if its work is undone.
    names += [child.flow for child in runs.descendants(txn.sql, run.id) if child.undos and child.flow != run.flow]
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
