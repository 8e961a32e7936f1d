"""The shapes of replies about cases and batches. `surefoot.model.replies` has the others."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field
from typing_extensions import TypedDict

from surefoot.model import replies

if TYPE_CHECKING:
    Verdict = str
else:
    from surefoot.worker.replay.case_runs import Verdict


class CaseSummary(TypedDict):
    flow: str
    name: str
    expects: list[str]
    calls: int
    signals: int
    standIns: list[str]


class Place(TypedDict):
    runId: str
    step: str | None
    path: str | None


class CaseResult(TypedDict):
    name: str
    verdict: Verdict | None
    message: str | None
    runId: str | None
    failedAt: Place | None
    durationSeconds: float | None
    updated: bool
    current: Annotated[bool, Field(description="Whether the stored case of this name is still the one that was run.")]


class Batch(TypedDict):
    id: str
    flow: str
    version: str
    live: bool
    state: replies.RunState
    error: replies.StoredError | None
    passed: bool | None
    counts: dict[str, int]
    cases: list[CaseResult]
    usage: replies.Usage
    createdAt: str
    endedAt: str | None
    durationSeconds: float | None
