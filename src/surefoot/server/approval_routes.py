"""The questions that steps have put to people. An answer that is repeated with its Idempotency-Key is given once."""

from typing import Annotated, Any, Literal

from fastapi import Body, Query, Request, Response
from pydantic import Field

from surefoot.model import replies
from surefoot.model.states import ApprovalState
from surefoot.server.callers import Operator, Viewer
from surefoot.server.paging import IdCursor, Limit, linked
from surefoot.web import Router, Shape

router = Router(prefix="/approvals", tags=["approvals"])

State = ApprovalState | Literal["all"]
OfRun = Annotated[str | None, Query(description="A run's id. A top-level run's approvals include its children's.")]


class Deciding(Shape):
    reason: str | None = None
    data: Any = Field(None, description="The step gets it as the decision's `data`.")


Answer = Annotated[Deciding, Body(default_factory=Deciding)]


@router.get("", response_model=list[replies.Approval])
def list_approvals(
    caller: Viewer,
    request: Request,
    state: State = ApprovalState.OPEN,
    flow: str | None = None,
    run: OfRun = None,
    step: str | None = None,
    order: Literal["oldest", "newest"] = "oldest",
    cursor: IdCursor = None,
    limit: Limit = 100,
) -> Response:
    """By default the open ones, oldest first. Each has its whole request."""
    page = caller.service.approvals.list(
        state=state,
        flow=flow or None,
        run=run or None,
        step=step or None,
        newest_first=order == "newest",
        cursor=cursor,
        limit=limit,
    )
    return linked(request, *page)


@router.get("/count")
def count_approvals(
    caller: Viewer, state: State = ApprovalState.OPEN, flow: str | None = None, run: OfRun = None
) -> replies.Count:
    """How many the list has."""
    return {"count": caller.service.approvals.count(state=state, flow=flow or None, run=run or None)}


@router.get("/{approvalId}")
def get_approval(caller: Viewer, approvalId: str) -> replies.Approval:
    """One approval, in any state."""
    return caller.service.approvals.get(approvalId)


@router.post("/{approvalId}/approve")
def approve_request(caller: Operator, approvalId: str, body: Answer) -> replies.Approval:
    """Say yes. If the approval is not open, or its request is withheld, it is a 409."""
    return caller.service.approvals.approve(approvalId, reason=body.reason, data=body.data, key=caller.idempotency_key)


@router.post("/{approvalId}/reject")
def reject_request(caller: Operator, approvalId: str, body: Answer) -> replies.Approval:
    """Say no. If the approval is not open, it is a 409."""
    return caller.service.approvals.reject(approvalId, reason=body.reason, data=body.data, key=caller.idempotency_key)
