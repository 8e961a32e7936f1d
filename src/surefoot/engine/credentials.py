"""Credentials that people give to a run. They are on show before any step has sent them."""

from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.model.credentials import known_beforehand
from surefoot.model.pins import read_pins
from surefoot.model.records import RunRow
from surefoot.store import credentials, sources


def note_given(change: Change, run: RunRow, given: str | None) -> None:
    """`given` is JSON: its input, a signal's data, or a fork's output. Only runs that may use HTTP are searched."""
    arguments = change.graph(run).http_arguments
    if arguments or (given and _has_a_child_with_http(change, run)):
        credentials.add(change.tx, run.root_id, known_beforehand(arguments, values.decode(given)))


def _has_a_child_with_http(change: Change, run: RunRow) -> bool:
    versions = (pin.version for pin in read_pins(run.pins).values())
    # A flow that is purged leaves the pins of the runs that no longer need it.
    stored = (each for each in versions if change.core.known_graph(each) or sources.has_version(change.tx, each))
    return any(change.core.graph(change.tx, each).http_arguments for each in stored)
