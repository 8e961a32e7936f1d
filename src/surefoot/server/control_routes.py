"""An operator's actions on a run. Each answers with the run as it then is.

One that is repeated with its Idempotency-Key is not done again.
"""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Body
from pydantic import Field

from surefoot.engine.runs import control, removal
from surefoot.engine.runs.idempotency import once
from surefoot.engine.runs.retry import retry
from surefoot.engine.transaction import Transaction
from surefoot.model.usage import Budget
from surefoot.server import shapes
from surefoot.server.run_routes import Budgeted, key_of
from surefoot.service import operations
from surefoot.web import Caller, Operator, Router, Shape

router = Router(prefix="/runs/{runId}", tags=["control"])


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


class Fork(Budgeted):
    from_: list[str] | str = Field(default_factory=list, alias="from", description="Steps to run again.")
    outputs: dict[str, Any] = Field(default_factory=dict, description="By step, a value to take as its output.")
    input: dict[str, Any] = Field(default_factory=dict, description="Inputs to change.")
    current: bool = Field(False, description="Use the flow as this server has it now.")


def _act(caller: Caller, run_id: str, request: object, command: Callable[[Transaction], object]) -> Any:
    caller._runtime.apply(lambda txn: once(txn, run_id, caller._key, request, lambda: command(txn)))
    return caller.describe(run_id)


@router.post("/pause", response_model=shapes.Run)
def pause_run(caller: Operator, runId: str) -> Any:
    return _act(caller, runId, "pause", lambda txn: control.pause(txn, runId))


@router.post("/resume", response_model=shapes.Run)
def resume_run(caller: Operator, runId: str, body: Annotated[Budgeted, Body(default_factory=Budgeted)]) -> Any:
    """Go on from a pause or a breakpoint. A budget given here is the new total."""
    budget = Budget(body.budgetTokens, body.budgetUsd)
    return _act(caller, runId, ["resume", body.model_dump()], lambda txn: control.resume(txn, runId, budget))


@router.post("/step", response_model=shapes.Run)
def step_run(caller: Operator, runId: str, body: Annotated[Stepping, Body(default_factory=Stepping)]) -> Any:
    return _act(caller, runId, ["step", body.model_dump()], lambda txn: control.single_step(txn, runId, body.step))


@router.post("/terminate", response_model=shapes.Run)
def terminate_run(caller: Operator, runId: str, body: Annotated[Terminating, Body(default_factory=Terminating)]) -> Any:
    request = ["terminate", body.model_dump()]
    return _act(caller, runId, request, lambda txn: control.terminate(txn, runId, skip_undo=body.skipUndo))


@router.post("/retry", response_model=shapes.Run)
def retry_run(caller: Operator, runId: str) -> Any:
    return _act(caller, runId, "retry", lambda txn: retry(txn, runId))


@router.post("/signal", response_model=shapes.Run)
def signal_run(caller: Operator, runId: str, body: Signal) -> Any:
    key = key_of(caller, body.key)
    operations.signal(caller._runtime, runId, body.name, body.data, step=body.step, wait=body.wait, key=key)
    return caller.describe(runId)


@router.post("/fork", status_code=201, response_model=shapes.Run)
def fork_run(caller: Operator, runId: str, body: Annotated[Fork, Body(default_factory=Fork)]) -> Any:
    """Answers with the new run."""
    name = caller.describe(runId, payloads=False)["flow"]
    # An application checks the input of its own runs, and a fork must not be a way around that.
    flow = caller._library().get(name) if body.current or body.input or body.outputs else None
    how = ([body.from_] if isinstance(body.from_, str) else body.from_, body.outputs, body.input)
    budget = Budget(body.budgetTokens, body.budgetUsd)
    onto = flow if body.current else None
    return caller.describe(operations.fork(caller._runtime, runId, *how, onto, budget, caller._key))


@router.delete("", response_model=dict[str, int])
def delete_run(caller: Operator, runId: str) -> Any:
    """Only a run that has ended."""
    return {"deletedRuns": caller._runtime.apply(lambda txn: removal.delete(txn, runId))}
