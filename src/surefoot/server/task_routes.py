"""Tasks."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request

from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.tasks import retry
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import task_views
from surefoot.model.rows import StepRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, TaskStatus, WaitKind
from surefoot.server import shapes
from surefoot.server.paging import Limit, TimeCursor, link, page, time_cursor, time_key
from surefoot.store.base import Tx
from surefoot.store.queries import runs
from surefoot.store.queries import task_lists as stored
from surefoot.web import Operator, Router, Viewer
from surefoot.web.routing import Json

router = Router(prefix="/workflows", tags=["tasks"])


async def _filter(
    stage: str | None = None,
    type: Annotated[str | None, Query(description="The step's name.")] = None,
    flow: str | None = None,
    run: Annotated[str | None, Query(description="A run's id.")] = None,
    task_type: Annotated[str | None, Query(alias="taskType", description="The same as `type`.")] = None,
    run_id: Annotated[str | None, Query(alias="runId", description="The same as `run`.")] = None,
) -> dict[str, str | None]:
    return {
        "stage": stage or None,
        "name": type or task_type or None,
        "flow": flow or None,
        "run_id": run or run_id or None,
    }


Filter = Annotated[dict[str, Any], Depends(_filter)]


@router.get("", response_model=list[shapes.ListedTask])
def list_tasks(
    caller: Viewer,
    request: Request,
    wanted: Filter,
    status: TaskStatus | None = None,
    waits_for: Annotated[WaitKind | Literal["nothing"] | None, Query(alias="waitsFor")] = None,
    unresolved: Annotated[bool, Query(description="Only failures that their runs have not got past.")] = False,
    cursor: TimeCursor = None,
    limit: Limit = 100,
) -> Any:
    """Newest first, without payloads."""

    def read(tx: Tx) -> list[tuple[str, Any]]:
        chosen = stored.TaskFilter(status, **wanted, waits_for=waits_for and str(waits_for), unresolved=unresolved)
        found = stored.newest(tx, chosen, time_key(cursor), limit + 1)
        return [
            (
                time_cursor(step.turn_at, step.id),
                task_views.described(tx, step) | {"retryable": _is_retryable(tx, step)},
            )
            for step in found
        ]

    return page(request, caller._look(read), limit)


def _is_retryable(tx: Tx, step: StepRow) -> bool:
    """It put its run in error, and nothing above has absorbed that."""
    if step.state not in FAILED_STEP_STATES:
        return False
    line = runs.by_ids(tx, [step.run_id])
    while line[-1].parent_id:
        line += runs.by_ids(tx, [line[-1].parent_id])
    in_error = all(run.state is RunState.ERROR for run in line)
    return in_error and load(tx, step.root_id, line[0].error)["step"] == step.name


@router.get("/summary", response_model=shapes.TaskSummary)
def summarize_tasks(caller: Viewer) -> Any:
    return caller._look(task_views.summary)


@router.post("/retry", response_model=shapes.Retried)
def retry_dead_letters(
    caller: Operator, request: Request, wanted: Filter, cursor: TimeCursor = None, limit: Limit = 200
) -> Any:
    """Retry the dead letters that match, newest first. While there are more, the Link header gives the next request."""
    dead = stored.TaskFilter(TaskStatus.DEAD_LETTER, **wanted)
    found = caller._look(lambda tx: stored.newest(tx, dead, time_key(cursor), limit + 1))
    retried, skipped = caller._runtime.apply(lambda txn: retry.retry_all(txn, found[:limit]))
    following = link(request, time_cursor(found[-2].turn_at, found[-2].id)) if len(found) > limit else {}
    return Json({"retried": retried, "skipped": skipped}, headers=following)


@router.get("/{taskId}", response_model=shapes.Task)
def get_task(caller: Viewer, taskId: str) -> Any:
    return caller._look(lambda tx: task_views.whole(tx, taskId))


@router.post("/{taskId}/retry", response_model=shapes.Task)
def retry_task(caller: Operator, taskId: str) -> Any:
    """For a FAILED or DEAD_LETTER task that put its run in error. Any other, or one that has just changed, is a 409."""
    seen = caller._look(lambda tx: task_views.find(tx, taskId))

    def verb(txn: Transaction) -> Any:
        retry.retry(txn, seen)
        # As the retry left it: a worker may have taken it further by the time we could look again.
        now = txn.step(taskId) or seen
        return task_views.described(txn.sql, now if now.status else seen)

    return caller._runtime.apply(verb)
