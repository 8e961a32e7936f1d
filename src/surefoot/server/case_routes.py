"""Test cases, and batches of them."""

from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field

from surefoot.cases import as_junit
from surefoot.cases.replies import Batch, CaseSummary
from surefoot.model.errors import InputError
from surefoot.server.callers import Operator, Viewer
from surefoot.server.run_routes import WithBudget
from surefoot.web import Router, Shape
from surefoot.web.routing import Json

router = Router(tags=["test cases"])


class NewCase(Shape):
    flow: str
    name: str
    fromRun: str | None = Field(None, description="Take everything else from this run.")
    input: dict[str, Any] | None = None
    expect: dict[str, Any] | None = Field(None, description="`path` and `output`.")
    recordings: dict[str, Any] | None = None
    replace: bool = False


class NewBatch(WithBudget):
    flow: str
    cases: list[str] = Field(default_factory=list, description="Default: all.")
    live: bool = False
    record: bool = False
    accept: bool = False


@router.get("/cases")
def list_cases(caller: Viewer, flow: str) -> list[CaseSummary]:
    """By name, without payloads."""
    return caller.offer.cases.summaries(flow)


@router.post("/cases", status_code=201)
def add_case(caller: Operator, body: NewCase) -> CaseSummary:
    """Store a case. A name that is taken is a 409, unless `replace` is set."""
    cases = caller.offer.cases
    parts = {"input": body.input, "expect": body.expect, "recordings": body.recordings}
    written = {name: value for name, value in parts.items() if value is not None}
    if body.fromRun is None:
        # An application checks the input of its own runs, and a case must not be a way around that.
        case = {"name": body.name, "flow": caller.offer.library.get(body.flow).name, **written}
    elif written:
        raise InputError(f"A case that is made from a run takes its {min(written)} from that run.")
    else:
        case = cases.from_run(body.flow, body.name, body.fromRun)
    (summary,) = cases.put(body.flow, [case], replace=body.replace, may_repeat=bool(caller.idempotency_key))
    caller.audit("case.saved", f"{body.flow}: {body.name}")
    return summary


@router.get("/cases/{name:path}")
def get_case(caller: Viewer, name: str, flow: str) -> dict[str, Any]:
    """As an exported file holds it."""
    return caller.offer.cases.get(flow, [name])[0]


@router.delete("/cases/{name:path}", status_code=204)
def remove_case(caller: Operator, name: str, flow: str) -> Response:
    """Remove one of the flow's cases."""
    caller.offer.cases.remove(flow, name)
    caller.audit("case.removed", f"{flow}: {name}")
    return Response(status_code=204)


@router.post("/batches", status_code=201, response_model=Batch, responses={200: {"model": Batch}})
def start_batch(caller: Operator, body: NewBatch) -> Response:
    """A batch is a run, so it is paused, terminated and deleted as one.

    A known Idempotency-Key gives its batch with 200, and so does a request that is like an unfinished one.
    """
    offer, how = caller.offer, {"live": body.live, "record": body.record, "accept": body.accept}
    started = offer.batches.start(offer.to_test(body.flow), body.cases, body.budget(), caller.idempotency_key, **how)
    return Json(offer.batches.report(started.id), 201 if started.is_new else 200)


@router.get("/batches")
def list_batches(
    caller: Viewer, flow: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> list[Batch]:
    """A flow's newest. With no flow: those of any flow that have not ended."""
    batches = caller.offer.batches
    return batches.newest(flow, limit) if flow else batches.unfinished()


@router.get("/batches/{batchId}")
def get_batch(caller: Viewer, batchId: str) -> Batch:
    """The batch's verdicts so far."""
    return caller.offer.batches.report(batchId)


@router.get("/batches/{batchId}/junit", response_class=Response, responses={200: {"content": {"application/xml": {}}}})
def get_batch_as_junit(caller: Viewer, batchId: str) -> Response:
    """The batch's verdicts as JUnit XML."""
    return Response(as_junit(caller.offer.batches.report(batchId)), media_type="application/xml")


@router.post("/batches/{batchId}/cancel")
def cancel_case(caller: Operator, batchId: str) -> Batch:
    """End the case in progress. The batch goes on."""
    batches = caller.offer.batches
    return batches.report(batches.cancel(batchId))
