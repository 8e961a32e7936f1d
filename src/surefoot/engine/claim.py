"""Handing ready steps to a worker."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from surefoot.engine import sharing
from surefoot.engine.change import Change
from surefoot.engine.scheduling import tick_of
from surefoot.model import values
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.ids import step_id
from surefoot.model.lanes import parse_lane
from surefoot.model.records import StepRow
from surefoot.model.states import STAGE_OF_WAIT, RunState, Stage, StepState
from surefoot.model.work import Claim
from surefoot.store import seats, steps

log = logging.getLogger("surefoot")


@dataclass
class Claimant:
    id: str
    lease_seconds: float
    lanes: set[str]  # of its flows as they are today
    queues: frozenset[str] | None  # None for all
    has_code: Callable[[Graph, StepSpec, bool], bool]
    only_root: str | None = None
    lacking: set[str] = field(default_factory=set)  # `version:step`, learnt while claiming
    has_suspect: bool = False
    declared: dict[str, str] = field(default_factory=dict)  # by flow, the id of its declaration of schedules
    files: list[str] = field(default_factory=list)  # the stamps of its YAML files
    turns: sharing.Turns = field(default_factory=sharing.Turns)
    _serves: dict[str, bool] = field(default_factory=dict)

    def serves(self, lane: str) -> bool:
        """By flow and queue rather than by `lanes`, since an older version may have used another queue."""
        if lane not in self._serves:
            flow, queue, _ = parse_lane(lane)
            has_flow = any(known.startswith(f"{flow}\t") for known in self.lanes)
            self._serves[lane] = has_flow and (self.queues is None or queue in self.queues)
        return self._serves[lane]

    @property
    def reach(self) -> seats.Reach:
        flows = sorted({parse_lane(lane).flow for lane in self.lanes})
        return seats.Reach(flows, None if self.queues is None else sorted(self.queues), self.only_root)

    def described(self) -> str:
        serves = {"flows": self.reach.flows, "queues": self.queues, "lacking": self.lacking, "onlyRoot": self.only_root}
        return values.encode(serves | {"declared": list(self.declared.values()), "files": self.files})

    def learn(self, lanes: set[str]) -> None:
        self.lanes, self.lacking, self._serves = lanes, set(), {}


def claim(change: Change, worker: Claimant, slots: int, *, look: bool) -> tuple[list[Claim], bool]:
    """Claim up to `slots` steps, and say whether more may be waiting.

    Steps that this transaction readied need no query; with `look`, the stored queue competes with them.
    """

    def read(lane: str, limit: int) -> list[StepRow]:
        found = steps.queued(
            change.tx,
            lane,
            root_id=worker.only_root,
            lacking=worker.lacking,
            suspects=not worker.has_suspect,
            limit=limit,
        )
        change.lock(root_id for _, root_id in found)
        # Read again under the lock: the query may have seen a step that another worker has since claimed.
        change.load_steps(id for id, _ in found)
        return [step for id, _ in found if (step := change.step(id))]

    at_hand = [
        step for step in change.queued.values() if worker.serves(step.lane) and worker.only_root in (None, step.root_id)
    ]
    lanes = {lane: rank for lane, rank in (steps.busy_lanes(change.tx) if look else {}).items() if worker.serves(lane)}
    chosen, more = sharing.choose(at_hand, lanes, read, slots, worker.turns)
    change.load_runs(step.run_id for step in chosen)
    runnable = [step for step in chosen if _can_run(change, worker, step)]
    # Steps that crashed together take their last attempts apart, so that only the guilty one is a dead letter.
    held_back = {step.id for step in [step for step in runnable if step.suspect][0 if worker.has_suspect else 1 :]}
    runnable = [step for step in runnable if step.id not in held_back]
    change.load_steps(
        step_id(step.run_id, before)
        for step in runnable
        for before in change.graph(change.run(step.run_id)).predecessors[step.position]
    )
    return [_start(change, worker, step) for step in runnable], more


def _can_run(change: Change, worker: Claimant, step: StepRow) -> bool:
    run = change.run(step.run_id)
    graph = change.graph(run)
    if worker.has_code(graph, graph.steps[step.position], step.undoing):
        return True
    log.warning('step.no_code: step "%s" of run %s needs the flow as it was when the run began', step.name, run.id)
    worker.lacking = worker.lacking | {f"{run.version}:{step.name}"}  # a new set: the heartbeat may be reading this one
    return False


def _start(change: Change, worker: Claimant, step: StepRow) -> Claim:
    run = change.run(step.run_id)
    graph = change.graph(run)
    spec = graph.steps[step.position]
    if run.started_at is None:
        run.started_at = change.now
        change.move(run, None, RunState.RUNNING, "started")
    step.token += 1
    step.owner, step.lease_until = worker.id, change.now + worker.lease_seconds
    if step.begun:
        if step.stage in STAGE_OF_WAIT.values():
            step.stage = Stage.LEASE_ACQUIRED
        change.move(run, step, StepState.RUNNING, "step.continued", attempt=step.attempts, worker=worker.id)
    else:
        step.attempts += 1
        step.started_at = change.now
        step.stage = Stage.LEASE_WAIT if spec.is_guarded and not step.undoing else spec.stage or Stage.LEASE_ACQUIRED
        change.move(run, step, StepState.RUNNING, "step.started", attempt=step.attempts, worker=worker.id)
    return claim_of(change, step, worker.lease_seconds)


def claim_of(change: Change, step: StepRow, lease_seconds: float) -> Claim:
    run, root = change.run(step.run_id), change.run(step.root_id)
    graph = change.graph(run)
    scope = change.run(run.parent_id) if graph.body_of and run.parent_id else run
    scope_graph = change.graph(scope)
    position = scope_graph.positions[step.name]
    before = change.steps_at(scope, scope_graph.predecessors[position])
    return Claim(
        *(step.id, run.id, run.root_id, step.token, step.attempts, lease_seconds, graph, graph.steps[step.position]),
        row=step,
        scheduled_for=tick_of(root),
        replay=root.replay,
        pins=root.pins,
        scope_id=scope.id,
        scope_step_id=step_id(scope.id, position),
        scope_graph=scope_graph,
        input=scope.input,
        results={each.name: each.output for each in before},
        errors={each.name: each.error for each in before if each.error},
        item=None if scope is run else run.input,
    )
