"""Which failure a person saw before retrying a run. Several steps may have failed, and the run's error names one."""

from collections.abc import Iterator

from surefoot.model.rows import EventRow, RunRow
from surefoot.model.work import Claim
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, journal, runs

_PAGE = 1_000


def was_named(tx: Tx, claim: Claim) -> bool:
    """Whether the error that the top-level run was last retried from came from this step."""
    if claim.row.undoing:
        return True  # The error lists the undos that failed.
    (run,) = runs.by_ids(tx, [claim.run_id])
    cause = _cause_before_retry(tx, run)
    if cause is None or cause.step != claim.spec.name:
        return False
    while run.parent_id is not None:
        child, (run,) = run, runs.by_ids(tx, [run.parent_id])
        cause = _cause_before_retry(tx, run)
        # A loop's failure gives the id of the child that cut it short.
        if cause is None or child.id not in (cause.data or ""):
            return False
    return True


def _cause_before_retry(tx: Tx, run: RunRow) -> EventRow | None:
    """The failure that the run was last retried from. A retry clears the error, so it is found in the events."""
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
    while page := journal.events_of(tx, run_id, after=after, limit=_PAGE):
        yield from page
        after = page[-1].seq
