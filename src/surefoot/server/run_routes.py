"""Starting runs, and looking at them."""

from typing import Annotated, Any

from fastapi import Header, Query, Request
from pydantic import AwareDatetime, Field

from surefoot.engine.runs.submit import How
from surefoot.engine.views import run_views
from surefoot.model.errors import InputError
from surefoot.model.states import RunState
from surefoot.server import children, shapes, streams
from surefoot.server.paging import IdCursor, Limit, TimeCursor, page, time_cursor, time_key
from surefoot.service import operations
from surefoot.service.declared import RunOptions
from surefoot.store.base import Tx
from surefoot.store.queries import runs
from surefoot.web import Caller, Operator, Router, Shape, Viewer
from surefoot.web.routing import Json

router = Router(prefix="/runs", tags=["runs"])

Search = Annotated[str, Query(max_length=2000, description="The start of an id, or part of a flow's name or a key.")]
ChildSearch = Annotated[str, Query(max_length=2000, description="Part of an id, a flow's name, a state, or #item.")]
Moment = Annotated[AwareDatetime | None, Query(description="ISO 8601, with a time zone.")]
LastSeen = Annotated[int, Query(ge=0, le=2**53, description="The `seq` of the last event seen.")]


class Budgeted(Shape):
    budgetTokens: int | None = None
    budgetUsd: float | None = None


class Start(Budgeted):
    flow: str
    input: dict[str, Any] = Field(default_factory=dict)
    key: str | None = None
    priority: int = 0
    breakpoints: list[str] = Field(default_factory=list)
    singleStep: bool = False


def key_of(caller: Caller, in_body: str | None) -> str | None:
    if in_body and caller._key and in_body != caller._key:
        raise InputError("The Idempotency-Key header and the body's key differ. Give one.")
    return caller._key or in_body


@router.post("", status_code=201, response_model=shapes.Run, responses={200: {"model": shapes.Run}})
def submit_run(caller: Operator, body: Start) -> Any:
    """A `key` or an Idempotency-Key that has a run gives that run, with 200. With other input, it is a 409."""
    options = RunOptions(
        key=key_of(caller, body.key),
        priority=body.priority,
        budget_tokens=body.budgetTokens,
        budget_usd=body.budgetUsd,
        breakpoints=body.breakpoints,
        single_step=body.singleStep,
    )
    submitted = caller._submit(caller._library().get(body.flow), body.input, options)
    return Json(caller.describe(submitted.run_id), 201 if submitted.how is How.CREATED else 200)


@router.get("", response_model=list[shapes.RunSummary])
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
) -> Any:
    """Top-level runs, newest first, without payloads: those created at or after `since`, and before `until`."""
    before = min(filter(None, [time_key(cursor), (until.timestamp(), "") if until else None]), default=None)

    def read(tx: Tx) -> list[tuple[str, Any]]:
        found = runs.newest(tx, flow=flow or None, state=state, search=q, before=before, limit=limit + 1)
        found = [run for run in found if since is None or run.created_at >= since.timestamp()]
        return [(time_cursor(run.created_at, run.id), run_views.summary(tx, run)) for run in found]

    return page(request, caller._look(read), limit)


@router.get("/{runId}", response_model=shapes.Run)
def get_run(caller: Viewer, runId: str, payloads: bool = True) -> Any:
    """The run and its steps. Without `payloads`, inputs, outputs and variables are null."""
    return caller.describe(runId, payloads=payloads)


@router.get("/{runId}/children", response_model=list[shapes.Child])
def list_children(
    caller: Viewer,
    request: Request,
    runId: str,
    state: RunState | None = None,
    q: ChildSearch = "",
    deep: Annotated[bool, Query(description="At any depth. Then `q` also finds the step that made a child.")] = False,
    cursor: IdCursor = None,
    limit: Limit = 100,
) -> Any:
    """By id, ascending."""

    def read(tx: Tx) -> list[tuple[str, Any]]:
        run = run_views.exactly(tx, runId)
        if deep:
            found = children.search(tx, run, q, state, after=cursor or "", limit=limit + 1)
        else:
            found = runs.children(tx, run, after=cursor or "", flow=None, state=state, search=q, limit=limit + 1)
        made_by = children.parent_steps(tx, found)
        return [(child.id, run_views.summary(tx, child) | {"parentStep": made_by.get(child.id)}) for child in found]

    return page(request, caller._look(read), limit)


@router.get("/{runId}/attempts", response_model=list[shapes.Attempt])
def list_attempts(caller: Viewer, runId: str, step: str) -> Any:
    """Each attempt of one step, with its input, process data and output."""
    return caller._look(lambda tx: run_views.attempts(tx, run_views.exactly(tx, runId), step))


@router.get("/{runId}/next", response_model=list[dict[str, Any]])
def list_held_steps(caller: Viewer, runId: str) -> Any:
    """What each step at a breakpoint is about to be given."""
    return caller._look(lambda tx: run_views.held_steps(tx, run_views.exactly(tx, runId)))


@router.get("/{runId}/why", response_model=shapes.Why)
def explain_run(caller: Viewer, runId: str) -> Any:
    return operations.why(caller._runtime, runId)


@router.get(
    "/{runId}/events", response_model=list[shapes.Event], responses={200: {"content": {streams.MEDIA_TYPE: {}}}}
)
def list_events(
    caller: Viewer,
    request: Request,
    runId: str,
    after: LastSeen = 0,
    limit: Limit = 1000,
    last_event_id: Annotated[int | None, Header(ge=0, le=2**53)] = None,
) -> Any:
    """The audit trail. With `Accept: text/event-stream` it is live, model tokens included, until the run ends."""
    seen = after if last_event_id is None else last_event_id
    if streams.MEDIA_TYPE in request.headers.get("accept", ""):
        return streams.follow(caller, request, runId, seen)
    found = caller._look(lambda tx: run_views.events(tx, run_views.exactly(tx, runId), after=seen, limit=limit + 1))
    return page(request, [(event["seq"], event) for event in found], limit, "after")
