"""Test cases, and batches of them."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from surefoot.cases import Cases, as_junit
from surefoot.model.errors import InputError
from surefoot.model.states import RunState
from surefoot.model.usage import Budget
from surefoot.server import shapes
from surefoot.server.offer import Offer
from surefoot.server.run_routes import Budgeted
from surefoot.web import Operator, Router, Shape, Viewer
from surefoot.web.routing import Json
from surefoot.worker.replay.case_runs import Verdict

router = Router(tags=["test cases"])


class NewCase(Shape):
    flow: str
    name: str
    fromRun: str | None = Field(None, description="Take everything else from this run.")
    input: dict[str, Any] | None = None
    expect: dict[str, Any] | None = Field(None, description="`path` and `output`.")
    recordings: dict[str, Any] | None = None
    replace: bool = False


class NewBatch(Budgeted):
    flow: str
    cases: list[str] = Field(default_factory=list, description="Default: all.")
    live: bool = False
    record: bool = False
    accept: bool = False


class CaseSummary(BaseModel):
    flow: str
    name: str
    expects: list[str]
    calls: int
    signals: int
    standIns: list[str]


class Place(BaseModel):
    runId: str
    step: str | None
    path: str | None


class CaseResult(BaseModel):
    name: str
    verdict: Verdict | None
    message: str | None
    runId: str | None
    failedAt: Place | None
    durationSeconds: float | None
    updated: bool
    current: bool = Field(description="Whether the stored case of this name is still the one that was run.")


class Batch(BaseModel):
    id: str
    flow: str
    version: str
    live: bool
    state: RunState
    error: shapes.StoredError | None
    passed: bool | None
    counts: dict[str, int]
    cases: list[CaseResult]
    usage: shapes.Usage
    createdAt: str
    endedAt: str | None
    durationSeconds: float | None


def _offer(request: Request) -> Offer:
    offer: Offer = request.app.state.offer()
    return offer


@router.get("/cases", response_model=list[CaseSummary])
def list_cases(caller: Viewer, flow: str) -> Any:
    """By name, without payloads."""
    return Cases(caller._runtime).summaries(flow)


@router.post("/cases", status_code=201, response_model=CaseSummary)
def add_case(caller: Operator, body: NewCase) -> Any:
    cases = Cases(caller._runtime)
    parts = {"input": body.input, "expect": body.expect, "recordings": body.recordings}
    written = {name: value for name, value in parts.items() if value is not None}
    if body.fromRun is None:
        # An application checks the input of its own runs, and a case must not be a way around that.
        case = {"name": body.name, "flow": caller._library().get(body.flow).name, **written}
    elif written:
        raise InputError(f"A case that is made from a run takes its {min(written)} from that run.")
    else:
        case = cases.from_run(body.flow, body.name, body.fromRun)
    (summary,) = cases.put(body.flow, [case], replace=body.replace, may_repeat=bool(caller._key))
    caller.audit("case.saved", f"{body.flow}: {body.name}")
    return summary


@router.get("/cases/{name:path}", response_model=dict[str, Any])
def get_case(caller: Viewer, name: str, flow: str) -> Any:
    """As an exported file holds it."""
    return Cases(caller._runtime).get(flow, [name])[0]


@router.delete("/cases/{name:path}", status_code=204)
def remove_case(caller: Operator, name: str, flow: str) -> Response:
    Cases(caller._runtime).remove(flow, name)
    caller.audit("case.removed", f"{flow}: {name}")
    return Response(status_code=204)


@router.post("/batches", status_code=201, response_model=Batch, responses={200: {"model": Batch}})
def start_batch(caller: Operator, request: Request, body: NewBatch) -> Any:
    """A batch is a run, so it is paused, terminated and deleted as one.

    A known Idempotency-Key gives its batch with 200, and so does a request that is like an unfinished one.
    """
    offer, budget = _offer(request), Budget(body.budgetTokens, body.budgetUsd)
    flow = offer.to_test(body.flow)
    started = offer.batches.start(
        flow,
        body.cases,
        live=body.live,
        record=body.record,
        accept=body.accept,
        budget=budget,
        key=caller._key or None,
    )
    return Json(offer.batches.report(started.id), 201 if started.is_new else 200)


@router.get("/batches", response_model=list[Batch])
def list_batches(
    caller: Viewer, request: Request, flow: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> Any:
    """A flow's newest. With no flow: those of any flow that have not ended."""
    batches = _offer(request).batches
    return batches.newest(flow, limit) if flow else batches.unfinished()


@router.get("/batches/{batchId}", response_model=Batch)
def get_batch(caller: Viewer, request: Request, batchId: str) -> Any:
    return _offer(request).batches.report(batchId)


@router.get("/batches/{batchId}/junit", response_class=Response, responses={200: {"content": {"application/xml": {}}}})
def get_batch_as_junit(caller: Viewer, request: Request, batchId: str) -> Response:
    return Response(as_junit(_offer(request).batches.report(batchId)), media_type="application/xml")


@router.post("/batches/{batchId}/cancel", response_model=Batch)
def cancel_case(caller: Operator, request: Request, batchId: str) -> Any:
    """End the case in progress. The batch goes on."""
    batches = _offer(request).batches
    return batches.report(batches.cancel(batchId))
