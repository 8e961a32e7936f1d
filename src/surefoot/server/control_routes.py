"""An operator's actions on a run. Each answers with the run as it then is.

One that is repeated with its Idempotency-Key is not done again.
"""

from typing import Annotated, Any

from fastapi import Body
from pydantic import Field

from surefoot.model.replies import Run
from surefoot.server.callers import Operator
from surefoot.server.run_routes import WithBudget
from surefoot.web import Router, Shape

router = Router(prefix="/runs/{runId}", tags=["control"])


# Clients that are generated from the OpenAPI document know the body of `resume` by this name.
class Budgeted(WithBudget):
    restartStep: bool = Field(False, description="Start each step that has diverged over, with no history.")


class Resumed(Run):
    repeats: list[str]


class Retrying(Shape):
    failedItems: bool = Field(False, description="Redo the failed items of `collect` loops, and what follows them.")


class Stepping(Shape):
    step: str | None = None


class Terminating(Shape):
    skipUndo: bool = False


class Signal(Shape):
    name: str
    data: Any = Field(default_factory=dict)
    step: str | None = Field(None, description="Only this step's open wait takes it. If it has none, it is a 409.")
    wait: str | None = Field(None, description="The step's `waitId`. If another wait is open by now, it is a 409.")
    key: str | None = Field(None, description="The same as the Idempotency-Key header.")


class Fork(WithBudget):
    from_: list[str] | str = Field(default_factory=list, alias="from", description="Steps to run again.")
    outputs: dict[str, Any] = Field(default_factory=dict, description="By step, a value to take as its output.")
    input: dict[str, Any] = Field(default_factory=dict, description="Inputs to change.")
    current: bool = Field(False, description="Use the flow as this server has it now.")


@router.post("/pause")
def pause_run(caller: Operator, runId: str) -> Run:
    """Let steps in progress end, and start no others."""
    caller.service.runs.pause(runId, key=caller.idempotency_key)
    return caller.service.runs.describe(runId)


@router.post("/resume")
def resume_run(caller: Operator, runId: str, body: Annotated[Budgeted, Body(default_factory=Budgeted)]) -> Resumed:
    """Go on from a pause or a breakpoint. A budget given here is the new total.

    `repeats` lists the effects that a restarted step may do again.
    """
    runs = caller.service.runs
    repeats = runs.resume(runId, body.budget(), restart_step=body.restartStep, key=caller.idempotency_key)
    return {**runs.describe(runId), "repeats": repeats}


@router.post("/step")
def step_run(caller: Operator, runId: str, body: Annotated[Stepping, Body(default_factory=Stepping)]) -> Run:
    """Run one step that is at a breakpoint, and stop again."""
    caller.service.runs.step(runId, body.step, key=caller.idempotency_key)
    return caller.service.runs.describe(runId)


@router.post("/terminate")
def terminate_run(caller: Operator, runId: str, body: Annotated[Terminating, Body(default_factory=Terminating)]) -> Run:
    """Stop the run and its children for good, and undo what declares an undo."""
    caller.service.runs.terminate(runId, skip_undo=body.skipUndo, key=caller.idempotency_key)
    return caller.service.runs.describe(runId)


@router.post("/retry")
def retry_run(caller: Operator, runId: str, body: Annotated[Retrying, Body(default_factory=Retrying)]) -> Run:
    """Reopen the failed and canceled steps of a run in error. With `failedItems`, it may also be finished."""
    caller.service.runs.retry(runId, failed_items=body.failedItems, key=caller.idempotency_key)
    return caller.service.runs.describe(runId)


@router.post("/signal")
def signal_run(caller: Operator, runId: str, body: Signal) -> Run:
    """Answer a wait. If no step is waiting, the signal is kept for the first that does."""
    caller.service.runs.signal(runId, body.name, body.data, body.step, body.wait, caller.key_or(body.key))
    return caller.service.runs.describe(runId)


@router.post("/fork", status_code=201)
def fork_run(caller: Operator, runId: str, body: Annotated[Fork, Body(default_factory=Fork)]) -> Run:
    """Start a new run that reuses this one's finished steps, and answer with the new run."""
    runs = caller.service.runs
    name = runs.summary(runId)["flow"]
    # An application checks the input of its own runs, and a fork must not be a way around that.
    flow = caller.offer.library.get(name) if body.current or body.input or body.outputs else None
    how = (body.from_, body.outputs, body.input, flow if body.current else None, body.budget())
    return runs.describe(runs.fork(runId, *how, caller.idempotency_key))


@router.delete("")
def delete_run(caller: Operator, runId: str) -> dict[str, int]:
    """Remove a run that has ended, with its children and its history."""
    return {"deletedRuns": caller.service.runs.delete(runId)}
