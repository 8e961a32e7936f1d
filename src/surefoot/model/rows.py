"""The stored rows. Field order is column order. Values are held as stored: JSON text, or a reference to it.

`stored` is no column: it holds them all as they are in the database, so that only what differs is written.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from surefoot.model.states import RunState, StepState, TaskStatus

BY_OPERATOR = "An operator paused it."  # any other pause is a budget's


@dataclass(slots=True)
class RunRow:
    id: str
    root_id: str
    flow: str
    version: str
    key: str | None
    fingerprint: str
    input: str
    created_at: float
    step_count: int
    priority: int
    parent_id: str | None
    item: int | None  # its place in its loop
    depth: int
    forked_from: str | None
    replay: str | None  # OFFLINE or LIVE, for a batch of test cases
    # The rest changes as the run moves.
    state: RunState
    updated_at: float
    steps_open: int
    submitter: str | None = None
    awaited: bool = False  # `run` began it, so its submitter was waiting for the output
    ending: RunState | None = None  # the final state it takes once no step is in progress
    error: str | None = None
    steps_due: int = 0
    steps_running: int = 0
    steps_waiting: int = 0
    steps_held: int = 0
    last_event: int = 0
    started_at: float | None = None
    ended_at: float | None = None
    pause: str | None = None  # why it is paused
    debug: str | None = None
    undos: int = 0
    loop_id: str | None = None
    recalled: str | None = None  # a Recall
    children_open: int = 0
    # These include all its children.
    children: int = 0
    child_steps: int = 0
    steps_succeeded: int = 0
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
    revision: int = 0  # random, since after a restore or a failover a count could repeat
    scheduled_for: float | None = None  # the tick that started it, or that started the run that it is a fork of
    pins: str | None = None  # of a top-level run: the versions of the flows that it may call
    stored: Sequence[Any] = field(default=(), repr=False, compare=False)

    @property
    def is_replaced(self) -> bool:
        """A child that was terminated, and whose item a retry has given to another run."""
        return self.parent_id is not None and "/" not in (self.loop_id or "")

    @property
    def is_paused_by_budget(self) -> bool:
        return self.pause not in (None, BY_OPERATOR)


@dataclass(slots=True)
class StepRow:
    id: str
    run_id: str
    root_id: str
    position: int
    flow: str
    name: str
    queue_key: str
    priority: int
    # The rest changes as the step moves.
    state: StepState
    updated_at: float
    unknown_edges: int
    taken_edges: int = 0
    status: TaskStatus | None = None
    stage: str | None = None
    turn_at: float | None = None  # when it became a task
    queued_at: float | None = None  # set exactly while a worker may claim it
    wake_at: float | None = None
    wait_kind: str | None = None
    wait_key: str | None = None
    wait_reason: str | None = None
    wait_permits: int | None = None  # how many its key has
    has_permit: bool = False  # holds a permit, or the offer of one
    begun: bool = False  # its attempt is under way, though it may be waiting
    held: bool = False  # at a breakpoint
    undoing: bool = False
    undone: bool = False
    generation: int = 0  # rises when its work is undone, and renews its idempotency key
    reopened: int = 0
    throttles: int = 0
    calls_in_flight: int = 0
    token: int = 0
    attempts: int = 0
    attempts_forgiven: int = 0  # used before the last manual retry
    crashes: int = 0  # in a row
    suspect: bool = False  # may be what keeps killing its worker, and has one attempt left
    owner: str | None = None
    lease_until: float | None = None
    started_at: float | None = None  # of the latest attempt
    output: str | None = None
    error: str | None = None
    stored: Sequence[Any] = field(default=(), repr=False, compare=False)


@dataclass(slots=True)
class LoopRow:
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
    stored: Sequence[Any] = field(default=(), repr=False, compare=False)

    @property
    def is_over(self) -> bool:
        return not self.active and (self.halted or not self.unstarted)


class AttemptRow(NamedTuple):
    """Written once, when the attempt ends. The step's row describes an attempt in progress."""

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
