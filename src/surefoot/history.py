"""What past runs were given and gave, for an application's migration that has to fill a new column from them."""

from collections.abc import Iterator
from typing import Any

from surefoot.engine.lifecycle.outputs import load
from surefoot.model.database import Database
from surefoot.model.states import TaskStatus
from surefoot.store.queries import runs, task_lists
from surefoot.store.user_transaction import transaction_of

__all__ = ["input_of", "outputs_of"]

_PAGE = 100


def outputs_of(db: Database, flow: str, step: str) -> Iterator[Any]:
    """The output of this step in each stored run of the flow in which it succeeded, as plain JSON, newest first."""
    tx, wanted, before = transaction_of(db), task_lists.TaskFilter(TaskStatus.SUCCEEDED, name=step, flow=flow), None
    while page := task_lists.newest(tx, wanted, before, _PAGE):
        yield from (load(tx, each.root_id, each.output) for each in page)
        before = page[-1].turn_at or 0.0, page[-1].id


def input_of(db: Database, run_id: str) -> Any:
    """The run's input as plain JSON, or None if the run has been deleted."""
    tx = transaction_of(db)
    return next((load(tx, run.root_id, run.input) for run in runs.by_ids(tx, [run_id])), None)
