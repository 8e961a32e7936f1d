"""The deployment as a whole."""

import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request

from surefoot.engine.views import fleet, spending
from surefoot.server import shapes
from surefoot.server.paging import IdCursor, Limit, page
from surefoot.web import Admin, Router, Viewer

router = Router(tags=["deployment"])


@router.get("/me", response_model=shapes.Me)
async def get_caller(caller: Viewer) -> Any:
    return {"name": caller.name, "role": caller.role}


@router.get("/workers", response_model=list[shapes.Worker])
def list_workers(caller: Viewer) -> Any:
    return caller._look(fleet.listed_workers)


@router.get("/recoveries", response_model=list[shapes.Recovery])
def list_recoveries(caller: Viewer, limit: Limit = 50) -> Any:
    """The latest steps to be tried again after a crash or a time-out."""
    return caller._look(lambda tx: fleet.recoveries(tx, limit))


@router.get("/spend", response_model=shapes.Spend)
def sum_spend(
    caller: Viewer,
    by: Annotated[list[Literal["flow", "model", "day"]] | None, Query(description="Default: all three.")] = None,
    flow: str | None = None,
    since: datetime.date | None = None,
) -> Any:
    start = datetime.datetime.combine(since, datetime.time(), datetime.UTC).timestamp() if since else 0.0
    return caller._look(lambda tx: spending.summed(tx, list(dict.fromkeys(by or spending.GROUPINGS)), start, flow))


@router.get("/audit", response_model=list[shapes.AuditEntry])
def list_audit(caller: Admin, request: Request, cursor: IdCursor = None, limit: Limit = 100) -> Any:
    """Actions that belong to no run, newest first. Those on a run are in its events."""
    found = caller._look(lambda tx: fleet.audit(tx, cursor or "~", limit + 1))
    return page(request, [(entry["id"], entry) for entry in found], limit)
