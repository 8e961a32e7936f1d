"""Submitting a flow by its name alone, in our own transaction or in the caller's."""

import dataclasses

from surefoot.engine.core import Core
from surefoot.engine.intake import UNCHECKED
from surefoot.engine.lifecycle import creation
from surefoot.engine.runs.submit import Submission, Submissions
from surefoot.engine.transaction import Transaction
from surefoot.flows.inputs import plain_input, to_stored
from surefoot.model.errors import Conflict, InputError
from surefoot.model.validation import name_fault
from surefoot.service import published
from surefoot.service.declared import RunOptions
from surefoot.service.runtime import Runtime
from surefoot.store.base import Store
from surefoot.store.queries import graphs, sources
from surefoot.store.sqlite.store import SqliteStore


def submit_by_name(runtime: Runtime, name: str, input: object, options: RunOptions, connection: object) -> str:
    """Return the run's id. With a `connection`, the run is stored once its caller commits."""
    if not isinstance(name, str) or name_fault("A flow's name", name):
        raise InputError(f"Give the name of a flow, not {name!r:.60}.")
    store = runtime.core.store
    borrowed = None if connection is None else _borrow(store, connection)
    flow, given = store.read(lambda tx: published.find(tx, name, runtime.is_dead)), plain_input(name, input)
    graph = flow.family.top
    submission = dataclasses.replace(
        runtime.submission_of(graph, given, lambda: to_stored(flow.check(given), {}), options),
        submitter=UNCHECKED if flow.needs_code else None,
        family=flow.family if graph.children else None,
    )
    if borrowed is not None:
        submission = _with_flows_stored(runtime, submission)

    def submit(txn: Transaction) -> str:
        if isinstance(answer := Submissions(txn, [submission], runtime.is_dead).submit(submission), Conflict):
            raise answer
        return answer.run_id

    return runtime.apply(submit) if borrowed is None else Core(borrowed).apply(submit)[0]


def _with_flows_stored(runtime: Runtime, submission: Submission) -> Submission:
    """Store the versions apart. In the caller's transaction, they would hold up other submitters until its end."""
    graph, family, pins = submission.graph, submission.family, None
    if family is not None:
        pins = runtime.apply(lambda txn: creation.pin_flows(txn, family))
    elif not runtime.core.store.read(lambda tx: sources.has_version(tx, graph.version)):
        runtime.core.store.write(lambda tx: graphs.save(tx, graph))
    return dataclasses.replace(submission, family=None, pins=pins, has_stored_flows=True)


def _borrow(store: Store, connection: object) -> Store:
    if isinstance(store, SqliteStore):
        raise InputError(
            "`connection` needs Surefoot to be on PostgreSQL, and this client is on SQLite. "
            "Submit after your commit instead, with a key."
        )
    from surefoot.store.postgres.borrowed import BorrowedStore
    from surefoot.store.postgres.store import PostgresStore

    assert isinstance(store, PostgresStore)
    return BorrowedStore(store, connection)
