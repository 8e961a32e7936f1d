"""Starting runs, and looking at them."""

from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from pydantic import AwareDatetime, Field

from surefoot.model import replies
from surefoot.model.errors import InputError
from surefoot.model.states import How, RunState
from surefoot.model.usage import Budget
from surefoot.server import streams
from surefoot.server.callers import Operator, Viewer
from surefoot.server.paging import IdCursor, Limit, TimeCursor, linked
from surefoot.service.declared import RunOptions
from surefoot.service.runs import CURSOR_PATTERN
from surefoot.web import Router, Shape
from surefoot.web.routing import Json

router = Router(prefix="/runs", tags=["runs"])

Search = Annotated[str, Query(max_length=2000, description="The start of an id, or part of a flow's name or a key.")]
ChildSearch = Annotated[
    str,
    Query(max_length=2000, description="Words, each part of an id, a flow, a state or the parent's step, or #item."),
]
Moment = Annotated[AwareDatetime | None, Query(description="ISO 8601, with a time zone.")]
LastSeen = Annotated[int, Query(ge=0, le=2**53, description="The `seq` of the last event seen.")]
_OR_A_STREAM: dict[str, Any] = {"content": {streams.MEDIA_TYPE: {}}}


class WithBudget(Shape):
    budgetTokens: int | None = None
    budgetUsd: float | None = None

    def budget(self) -> Budget:
        return Budget(self.budgetTokens, self.budgetUsd)


class Start(WithBudget):
    flow: str
    input: dict[str, Any] = Field(default_factory=dict)
    key: str | None = None
    priority: int = 0
    breakpoints: list[str] = Field(default_factory=list)
    singleStep: bool = False


@router.post("", status_code=201, response_model=replies.Run, responses={200: {"model": replies.Run}})
def submit_run(caller: Operator, body: Start) -> Response:
    """A `key` or an Idempotency-Key that has a run gives that run, with 200. With other input, it is a 409."""
    options = RunOptions(
        key=caller.key_or(body.key),
        priority=body.priority,
        budget_tokens=body.budgetTokens,
        budget_usd=body.budgetUsd,
        breakpoints=body.breakpoints,
        single_step=body.singleStep,
    )
    submitted = caller.service.runs.submit(caller.offer.library.get(body.flow), body.input, options)
    return Json(caller.service.runs.describe(submitted.run_id), 201 if submitted.how is How.CREATED else 200)


@router.get("", response_model=list[replies.RunSummary])
def list_runs(
    caller: Viewer,
    request: Request,
    flow: str | None = None,
    state: RunState | None = None,
    q: Search = "",
    since: Moment = None,
    until: Moment = None,
    cursor: TimeCursor = None,
    limit: Limit = 50,
) -> Response:
    """Top-level runs, newest first, without payloads: those created at or after `since`, and before `until`."""
    times = {"since": since.timestamp() if since else None, "until": until.timestamp() if until else None}
    page = caller.service.runs.newest(flow=flow or None, state=state, search=q, cursor=cursor, limit=limit, **times)
    return linked(request, *page)


@router.get("/{runId}")
def get_run(caller: Viewer, runId: str, payloads: bool = True) -> replies.Run:
    """The run and its steps. Without `payloads`, inputs, outputs and variables are null."""
    return caller.service.runs.describe(runId, payloads=payloads)


@router.get("/{runId}/children", response_model=list[replies.Child])
def list_children(
    caller: Viewer,
    request: Request,
    runId: str,
    state: RunState | None = None,
    q: ChildSearch = "",
    deep: Annotated[bool, Query(description="At any depth.")] = False,
    cursor: IdCursor = None,
    limit: Limit = 100,
) -> Response:
    """By id, ascending."""
    page = caller.service.runs.search_children(runId, q, deep=deep, after=cursor or "", state=state, limit=limit)
    return linked(request, *page)


@router.get("/{runId}/attempts")
def list_attempts(caller: Viewer, runId: str, step: str) -> list[replies.Attempt]:
    """Each attempt of one step, with its input, process data and output."""
    return caller.service.runs.attempts(runId, step)


@router.get("/{runId}/next")
def list_held_steps(caller: Viewer, runId: str) -> list[dict[str, Any]]:
    """What each step at a breakpoint is about to be given."""
    return caller.service.runs.held_steps(runId)


@router.get("/{runId}/why")
def explain_run(caller: Viewer, runId: str) -> replies.Why:
    """Why the run is not moving, and the remedy."""
    return caller.service.runs.why(runId)


@router.get("/{runId}/events", response_model=list[replies.Event], responses={200: _OR_A_STREAM})
def list_events(
    caller: Viewer,
    request: Request,
    runId: str,
    after: LastSeen = 0,
    limit: Limit = 1000,
    children: Annotated[bool, Query(description="In a stream, include the tokens of child runs at any depth.")] = False,
    cursor: Annotated[str | None, Query(pattern=CURSOR_PATTERN, description="Of the last streamed event seen.")] = None,
    last_event_id: Annotated[str | None, Header(pattern=CURSOR_PATTERN)] = None,
) -> Response:
    """The audit trail. With `Accept: text/event-stream` it is live, model tokens included, until the run ends."""
    seen = last_event_id or cursor or str(after)
    if streams.MEDIA_TYPE in request.headers.get("accept", ""):
        return streams.follow(caller.service.runs, request, runId, seen, children=children)
    if children or cursor:
        raise InputError(f"`children` and `cursor` are for a stream. Send the header Accept: {streams.MEDIA_TYPE}")
    return linked(request, *caller.service.runs.events(runId, after=int(seen.partition(".")[0]), limit=limit), "after")
