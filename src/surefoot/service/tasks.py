"""Listing tasks across runs, and retrying them."""

from typing import Any

from surefoot.engine.runs import retry
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import task_views
from surefoot.model import replies
from surefoot.model.rows import StepRow
from surefoot.model.states import TaskStatus
from surefoot.service.paging import Page, page_of, time_cursor, time_key
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.queries import task_lists


class Tasks:
    """`wanted` holds the fields of a `TaskFilter`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.core.store

    def newest(self, cursor: str | None, limit: int, **wanted: Any) -> Page[replies.ListedTask]:
        def read(tx: Tx) -> Page[replies.ListedTask]:
            found = task_lists.newest(tx, task_lists.TaskFilter(**wanted), time_key(cursor), limit + 1)
            retryable = retry.retryable(tx, found)

            def show(step: StepRow) -> replies.ListedTask:
                return {**task_views.described(tx, step), "retryable": step.id in retryable}

            return page_of(found, limit, _key, show)

        return self._store.read(read)

    def summary(self) -> replies.TaskSummary:
        return self._store.read(task_views.summary)

    def describe(self, task_id: str) -> replies.Task:
        return self._store.read(lambda tx: task_views.whole(tx, task_id))

    def retry(self, task_id: str) -> replies.Task:
        """Returns the task as the retry left it, since a worker may take it further before we could look again."""
        seen = self._store.read(lambda tx: task_views.find(tx, task_id))

        def command(txn: Transaction) -> replies.Task:
            retry.retry_task(txn, seen)
            now = txn.step(task_id) or seen
            return task_views.described(txn.sql, now if now.status else seen)

        return self._runtime.apply(command)

    def retry_dead_letters(self, cursor: str | None, limit: int, **wanted: Any) -> tuple[replies.Retried, str | None]:
        """Retries one page of them, and also returns the cursor of the next."""
        dead = task_lists.TaskFilter(TaskStatus.DEAD_LETTER, **wanted)
        found = self._store.read(lambda tx: task_lists.newest(tx, dead, time_key(cursor), limit + 1))
        page = page_of(found, limit, _key, lambda step: step)
        return self._runtime.apply(lambda txn: retry.retry_tasks(txn, page.items)), page.cursor


def _key(step: StepRow) -> str:
    return time_cursor(step.turn_at, step.id)
