"""The deployment as a whole."""

import datetime
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from surefoot.model import replies
from surefoot.server.callers import Admin, Viewer
from surefoot.server.paging import IdCursor, Limit, linked
from surefoot.web import Router

router = Router(tags=["deployment"])


@router.get("/me")
async def get_caller(caller: Viewer) -> replies.Me:
    """The name and role of whoever asks."""
    return {"name": caller.name, "role": caller.role}


@router.get("/workers")
def list_workers(caller: Viewer) -> list[replies.Worker]:
    """The workers that have slots, whether alive or not."""
    return caller.service.workers()


@router.get("/recoveries")
def list_recoveries(caller: Viewer, limit: Limit = 50) -> list[replies.Recovery]:
    """The latest steps to be tried again after a crash or a time-out."""
    return caller.service.recoveries(limit)


@router.get("/spend")
def sum_spend(
    caller: Viewer,
    by: Annotated[list[Literal["flow", "model", "day"]] | None, Query(description="Default: all three.")] = None,
    flow: str | None = None,
    since: datetime.date | None = None,
) -> replies.Spend:
    """The tokens and cost of model calls, and what reuse saved. `since` is a day in UTC."""
    start = datetime.datetime.combine(since, datetime.time(), datetime.UTC).timestamp() if since else 0.0
    return caller.service.spend(list(dict.fromkeys(by or ("flow", "model", "day"))), start, flow)


@router.get("/audit", response_model=list[replies.AuditEntry])
def list_audit(caller: Admin, request: Request, cursor: IdCursor = None, limit: Limit = 100) -> Response:
    """Actions that belong to no run, newest first. Those on a run are in its events."""
    return linked(request, *caller.service.audit_trail(cursor, limit))
