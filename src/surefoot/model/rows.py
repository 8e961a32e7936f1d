"""The engine's rows. A value in one is in its stored form: JSON text, or a reference to a large value.

The rows that change at every step are structs, which are quick to build and to copy. They cannot be part of a cycle, so
the cycle collector need not track them.
"""

from typing import Any, NamedTuple

from msgspec import Struct

from surefoot.model.states import UNSETTLED_STATUSES, ApprovalState, RunState, StepState, TaskStatus, WaitKind

# The reasons for a pause. Any other is a budget's.
BY_OPERATOR = "An operator paused it."
DIVERGED = "A step no longer asks what it has acted on."


class RunRow(Struct, gc=False):
    id: str
    root_id: str
    flow: str
    version: str
    input: str
    created_at: float
    step_count: int
    key: str | None = None
    fingerprint: str = ""  # of the flow's name and the input; only a top-level run has one
    priority: int = 0
    parent_id: str | None = None
    item: int | None = None  # its place in its loop
    depth: int = 0
    forked_from: str | None = None
    replay: str | None = None  # OFFLINE or LIVE, for a batch of test cases
    scheduled_for: float | None = None  # the tick that started it, or that started the run that it is a fork of
    pins: str | None = None  # of a top-level run: the versions of the flows that it may call
    state: RunState = RunState.INIT
    submitter: str | None = None
    awaited: bool = False  # it was started by `run`, so its submitter is waiting for the output
    ending: RunState | None = None  # the final state that it will take once no step is in progress
    error: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    pause: str | None = None  # why it is paused
    debug: str | None = None
    undos: int = 0
    loop_id: str | None = None
    recalled: str | None = None  # a Recall
    is_inert: bool = False  # it is unfinished, and has nothing due, running or waiting: a sign of a bug
    children_open: int = 0
    steps_held: int = 0
    steps_waiting: int = 0
    # These include all its children.
    children: int = 0
    child_steps: int = 0
    errors: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unknown_calls: int = 0
    unpriced_calls: int = 0
    # Only a top-level run has these. At risk is the worst case of calls in flight, and of those that never reported.
    budget_tokens: int | None = None
    budget_usd: float | None = None
    calls_in_flight: int = 0
    tokens_at_risk: int = 0
    usd_at_risk: float = 0.0
    # From here on, the fields change with nearly every step. None of them is indexed.
    steps_due: int = 0
    steps_running: int = 0
    steps_open: int = 0
    steps_succeeded: int = 0  # its children's too
    last_event: int = 0
    updated_at: float = 0.0
    revision: int = 0  # random, since after a restore or a failover a count could repeat

    @property
    def is_replaced(self) -> bool:
        """Whether it is a child that was terminated, and whose item a retry has given to another run."""
        return self.parent_id is not None and "/" not in (self.loop_id or "")

    @property
    def open_tasks(self) -> int:
        return self.steps_due + self.steps_running + self.steps_waiting + self.steps_held

    @property
    def is_paused_by_budget(self) -> bool:
        return self.pause not in (None, BY_OPERATOR, DIVERGED)


class StepRow(Struct, gc=False):
    """A step as it is now. It is stored as a task or as a journal entry, or not at all until something moves it."""

    id: str
    run_id: str
    root_id: str
    position: int
    flow: str
    name: str
    queue_key: str
    priority: int
    updated_at: float
    state: StepState = StepState.PENDING
    stage: str | None = None
    token: int = 0  # the fencing token, which every claim raises
    turn_at: float | None = None  # when it became a task
    # These are set only while it is a task.
    status: TaskStatus | None = None
    queued_at: float | None = None  # set exactly while a worker may claim it
    wake_at: float | None = None
    wait_kind: str | None = None
    wait_key: str | None = None
    wait_permits: int | None = None  # how many permits the key that it waits for has
    owner: str | None = None
    lease_until: float | None = None
    task_row: tuple[Any, ...] = ()  # not itself stored: its row among the tasks, as the database has it
    # No query looks at the rest, so it is stored as one JSON object, without the defaults. Never rename a field.
    attempts: int = 0
    started_at: float | None = None  # of the latest attempt
    output: str | None = None
    error: str | None = None
    wait_reason: str | None = None
    has_permit: bool = False  # or the offer of one
    begun: bool = False  # its attempt is under way, though it may be waiting
    held: bool = False  # at a breakpoint
    undoing: bool = False
    undone: bool = False
    generation: int = 0  # rises when its work is undone, and renews its idempotency key
    reopened: int = 0
    throttles: int = 0
    calls_in_flight: int = 0
    attempts_forgiven: int = 0  # used before the last manual retry
    crashes: int = 0  # in a row
    suspect: bool = False  # it may be what keeps killing its worker, and has one attempt left
    waits: tuple[tuple[str, str | None], ...] = ()  # if it waits for the first of several things, their kinds and keys
    has_approvals: bool = False
    reach: int = 0  # how far its history went at its last error
    attempts_regained: int = 0  # used before it last got further than that
    times_regained: int = 0  # since it last waited

    def waits_for(self, kind: WaitKind) -> bool:
        return self.wait_kind == kind or any(each == kind for each, _ in self.waits)

    @property
    def is_task(self) -> bool:
        """Whether a worker or a person has yet to deal with it."""
        return self.status in UNSETTLED_STATUSES


class LoopRow(Struct, gc=False):
    """The child runs that a step has asked for at one time."""

    id: str
    root_id: str
    run_id: str
    step_id: str
    version: str
    concurrency: int
    collect: bool
    # The rest changes as the children move.
    unstarted: int
    reopened: int  # of its step, when the loop last began
    active: int = 0
    halted: bool = False
    cause: str | None = None  # the child whose failure halted it

    @property
    def is_over(self) -> bool:
        return not self.active and (self.halted or not self.unstarted)


class AttemptRow(NamedTuple):
    """An attempt that has ended. The step's row describes one that is in progress."""

    step_id: str
    number: int
    worker: str | None
    token: int
    outcome: str
    stage: str | None
    output: str | None
    error: str | None
    started_at: float | None
    ended_at: float | None


class EventRow(NamedTuple):
    run_id: str
    seq: int
    at: float
    kind: str
    step: str | None
    data: str | None


class ApprovalRow(NamedTuple):
    id: str
    root_id: str
    run_id: str
    step_id: str
    flow: str
    step: str
    request: str
    asked_at: float
    deadline: float | None
    state: str = ApprovalState.OPEN.value
    closed_at: float | None = None
    decision: str | None = None  # the fields of a Decision

    def state_at(self, now: float) -> ApprovalState:
        """It expires at its deadline, though that is stored only when a worker next runs its step."""
        is_late = self.state == ApprovalState.OPEN and self.deadline is not None and self.deadline <= now
        return ApprovalState.EXPIRED if is_late else ApprovalState(self.state)


class Permit(NamedTuple):
    key: str
    number: int
    step_id: str | None  # None for a start that a rate still counts, and for a permit that an attempt has left
    ticket: str | None  # from the gate, if there is one
    expires_at: float | None  # of such a start, or of an offer to a step that was waiting
    # The step, the claim and the worker of an attempt that has ended while its code is still running.
    left_by: str | None = None
    token: int | None = None
    worker: str | None = None

    @property
    def left_in_run(self) -> str:
        return (self.left_by or "").rpartition("-")[0]


class SpendRow(NamedTuple):
    """A line of the ledger. It is never changed: a late bill adds a line that takes back the `unknown` one."""

    id: str
    root_id: str
    run_id: str
    step_id: str
    flow: str
    model: str
    at: float
    kind: str  # billed; unknown, with the worst case; reused, with what that saved
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class ScheduleRow(NamedTuple):
    id: str
    flow: str
    version: str
    cron: str
    timezone: str
    input: str
    next_at: float
    seq: int  # of the newest declaration that has had it
    dormant: bool  # it fell due while no live worker declared it


class DeclarationRow(NamedTuple):
    """A flow's version together with its schedules, as a worker or a save has stated them."""

    id: str
    flow: str
    seq: int  # rises in the order in which the flow's declarations were first seen
    version: str
    replaces: str | None  # for a saved flow, the id of its file's declaration; from earlier releases, the version
    schedules: str  # JSON: the cron expression, time zone and input of each, by id


class WorkerRow(NamedTuple):
    id: str
    serves: str  # JSON: its flows, queues and declarations, and the steps that it has found it lacks
    slots: int
    started_at: float
    alive_until: float
