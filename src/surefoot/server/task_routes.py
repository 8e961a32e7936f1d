"""Tasks: the steps of all runs that have been dispatched."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request, Response

from surefoot.model import replies
from surefoot.model.states import TaskStatus, WaitKind
from surefoot.server.callers import Operator, Viewer
from surefoot.server.paging import Limit, TimeCursor, linked
from surefoot.web import Router

router = Router(prefix="/workflows", tags=["tasks"])


async def _filter(
    stage: str | None = None,
    type: Annotated[str | None, Query(description="The step's name.")] = None,
    flow: str | None = None,
    run: Annotated[str | None, Query(description="A run's id.")] = None,
    task_type: Annotated[str | None, Query(alias="taskType", description="The same as `type`.")] = None,
    run_id: Annotated[str | None, Query(alias="runId", description="The same as `run`.")] = None,
) -> dict[str, str | None]:
    given = {"stage": stage, "name": type or task_type, "flow": flow, "run_id": run or run_id}
    return {name: value or None for name, value in given.items()}


Filter = Annotated[dict[str, Any], Depends(_filter)]


@router.get("", response_model=list[replies.ListedTask])
def list_tasks(
    caller: Viewer,
    request: Request,
    wanted: Filter,
    status: TaskStatus | None = None,
    waits_for: Annotated[WaitKind | Literal["nothing"] | None, Query(alias="waitsFor")] = None,
    unresolved: Annotated[bool, Query(description="Only failures that their runs have not got past.")] = False,
    cursor: TimeCursor = None,
    limit: Limit = 100,
) -> Response:
    """Newest first, without payloads."""
    wanted |= {"status": status, "waits_for": waits_for and str(waits_for), "unresolved": unresolved}
    return linked(request, *caller.service.tasks.newest(cursor, limit, **wanted))


@router.get("/summary")
def summarize_tasks(caller: Viewer) -> replies.TaskSummary:
    """How many tasks there are, by status, stage and kind of wait."""
    return caller.service.tasks.summary()


@router.post("/retry", response_model=replies.Retried)
def retry_dead_letters(
    caller: Operator, request: Request, wanted: Filter, cursor: TimeCursor = None, limit: Limit = 200
) -> Response:
    """Retry the dead letters that match, newest first. While there are more, the Link header gives the next request."""
    return linked(request, *caller.service.tasks.retry_dead_letters(cursor, limit, **wanted))


@router.get("/{taskId}")
def get_task(caller: Viewer, taskId: str) -> replies.Task:
    """One task, with its payload."""
    return caller.service.tasks.describe(taskId)


@router.post("/{taskId}/retry")
def retry_task(caller: Operator, taskId: str) -> replies.Task:
    """For a FAILED or DEAD_LETTER task that put its run in error. Any other, or one that has just changed, is a 409."""
    return caller.service.tasks.retry(taskId)
