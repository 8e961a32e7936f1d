"""Credentials that people give to a run. They are on show before any step has sent them."""

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.credentials import known_beforehand
from surefoot.model.pins import read_pins
from surefoot.model.rows import RunRow
from surefoot.store.queries import credentials, graphs, sources


def note_given(txn: Transaction, run: RunRow, given: str | None) -> None:
    """`given` is JSON: its input, a signal's data, or a fork's output. Only runs that may use HTTP are searched."""
    arguments = txn.graph(run).http_arguments
    if arguments or (given and _has_a_child_with_http(txn, run)):
        credentials.add(txn.sql, run.root_id, known_beforehand(arguments, values.decode(given)))


def _has_a_child_with_http(txn: Transaction, run: RunRow) -> bool:
    versions = (pin.version for pin in read_pins(run.pins).values())
    # A flow that is purged leaves the pins of the runs that no longer need it.
    stored = (each for each in versions if graphs.cached(each) or sources.has_version(txn.sql, each))
    return any(graphs.load(txn.sql, each).http_arguments for each in stored)
