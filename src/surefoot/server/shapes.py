"""The JSON that routes answer with, as OpenAPI describes it. The console's types are generated from these."""

from typing import Any

from pydantic import BaseModel

from surefoot.engine.tokens import Role
from surefoot.model.states import RunState, StepState, TaskStatus, WaitKind


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str
    detail: str
    faults: list[str] = []


class UndoFailure(BaseModel):
    runId: str
    step: str
    message: str


class StoredError(BaseModel):
    type: str
    message: str | None
    traceback: str | None
    step: str | None = None
    undoFailures: list[UndoFailure] = []


class Usage(BaseModel):
    inputTokens: int | None
    outputTokens: int | None
    costUsd: float | None
    unknownCalls: int
    unpricedCalls: int


class Budget(BaseModel):
    tokens: int | None
    usd: float | None


class RunSummary(BaseModel):
    id: str
    flow: str
    version: str
    key: str | None
    priority: int
    state: RunState
    error: StoredError | None
    createdAt: str
    startedAt: str | None
    endedAt: str | None
    durationSeconds: float | None
    stepCount: int
    stepsSucceeded: int
    errorCount: int
    childCount: int
    parentId: str | None
    parentTaskId: str | None
    rootId: str
    item: int | None
    forkedFrom: str | None
    lastEvent: int
    usage: Usage
    budget: Budget


class Child(RunSummary):
    parentStep: str | None


class Step(BaseModel):
    id: str
    name: str
    state: StepState
    status: TaskStatus | None
    stage: str | None
    attempts: int
    output: Any
    error: StoredError | None
    signal: str | None
    held: bool
    undone: bool
    queue: str
    waitId: str | None
    waitingFor: str | None
    waitingInWords: str | None
    leaseOwner: str | None
    fencingToken: int
    startedAt: str | None
    endedAt: str | None


class Run(RunSummary):
    input: dict[str, Any] | None
    output: dict[str, Any] | None
    variables: dict[str, Any] | None
    endsParent: bool
    steps: list[Step]


class Note(BaseModel):
    at: str
    text: Any
    data: dict[str, Any]


class Record(BaseModel):
    at: str
    name: str
    value: Any


class Attempt(BaseModel):
    number: int
    outcome: str
    worker: str | None
    fencingToken: int
    stage: str | None
    input: dict[str, Any]
    notes: list[Note]
    records: list[Record]
    output: Any
    error: StoredError | None
    startedAt: str | None
    endedAt: str | None


class Event(BaseModel):
    seq: int
    at: str
    kind: str
    step: str | None
    data: dict[str, Any]


class Reason(BaseModel):
    code: str
    cause: str
    remedy: str | None
    advice: str | None
    runId: str
    step: str | None
    count: int


class Why(BaseModel):
    runId: str
    state: RunState
    summary: str
    reasons: list[Reason]


class Task(BaseModel):
    id: str
    runId: str
    rootId: str
    flow: str
    taskType: str
    idempotencyKey: str
    status: TaskStatus
    stage: str
    attempts: int
    createdAt: str
    updatedAt: str
    waitsFor: WaitKind | None
    payload: dict[str, Any] | None
    errorMessage: str | None
    leaseOwner: str | None
    fencingToken: int


class ListedTask(Task):
    retryable: bool


class TaskSummary(BaseModel):
    total: int
    counts: dict[TaskStatus, int]
    stageCounts: dict[str, int]
    byStatusAndStage: dict[TaskStatus, dict[str, int]]
    byWaitAndStage: dict[WaitKind, dict[str, int]]
    failedOrDeadLetter: int
    unresolved: dict[TaskStatus, int]
    latestCreatedAt: str | None


class Skipped(BaseModel):
    id: str
    reason: str


class Retried(BaseModel):
    retried: list[str]
    skipped: list[Skipped]


class GraphStep(BaseModel):
    name: str
    after: list[str]
    catch: list[str]
    use: str | None
    child: str | None
    stage: str | None
    when: str | None
    join: str
    loops: bool
    hasUndo: bool


class Version(BaseModel):
    flow: str
    version: str
    revision: str | None
    steps: list[GraphStep]
    source: str | None


class VersionSummary(BaseModel):
    version: str
    revision: str | None
    createdAt: str
    savedBy: str | None


class Schedule(BaseModel):
    id: str
    flow: str
    cron: str
    timezone: str
    input: dict[str, Any]
    nextAt: str


class FlowSummary(BaseModel):
    name: str
    version: str | None
    stepCount: int | None
    startable: bool
    editable: bool
    problem: str | None
    renamedTo: str | None


class Flow(FlowSummary):
    revision: str
    hasFile: bool
    inputSchema: dict[str, Any] | None
    steps: list[GraphStep]
    source: str | None
    versions: list[VersionSummary]
    schedules: list[Schedule]


class Fault(BaseModel):
    line: int
    message: str


class Checked(BaseModel):
    ok: bool
    faults: list[Fault]
    steps: list[GraphStep]


class Kind(BaseModel):
    name: str
    description: str | None
    arguments: dict[str, Any]


class SpendTotal(BaseModel):
    calls: int
    inputTokens: int
    outputTokens: int
    costUsd: float
    unknownCalls: int
    unpricedCalls: int
    savedCalls: int
    savedTokens: int
    savedUsd: float


class SpendRow(SpendTotal):
    flow: str | None = None
    model: str | None = None
    day: str | None = None


class Spend(BaseModel):
    rows: list[SpendRow]
    total: SpendTotal


class Worker(BaseModel):
    id: str
    alive: bool
    slots: int
    running: int
    flows: list[str]
    queues: list[str] | None
    startedAt: str
    aliveUntil: str


class Recovery(BaseModel):
    runId: str
    flow: str
    step: str
    at: str
    attempt: int
    cause: str
    stage: str | None
    message: str


class AuditEntry(BaseModel):
    id: str
    at: str
    by: str | None
    action: str
    subject: str


class Me(BaseModel):
    name: str
    role: Role
