"""Handing ready steps to a worker."""

import copy
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from surefoot.engine.scheduler import tick_of
from surefoot.engine.tasks import fairness
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.ids import split_step_id, step_id
from surefoot.model.queue_keys import parse_queue_key
from surefoot.model.rows import StepRow
from surefoot.model.states import STAGE_OF_WAIT, RunState, Stage, StepState
from surefoot.model.work import Claim
from surefoot.store.queries import permits, tasks

log = logging.getLogger("surefoot")


@dataclass
class Claimant:
    id: str
    lease_seconds: float
    queue_keys: set[str]  # of its flows as they are today
    queues: frozenset[str] | None  # None for all
    has_code: Callable[[Graph, StepSpec, bool], bool]
    only_root: str | None = None
    lacking: set[str] = field(default_factory=set)  # `version:step`, learnt while claiming
    has_suspect: bool = False
    declared: dict[str, str] = field(default_factory=dict)  # by flow, the id of its declaration of schedules
    files: list[str] = field(default_factory=list)  # the stamps of its YAML files
    turns: fairness.Turns = field(default_factory=fairness.Turns)
    _serves: dict[str, bool] = field(default_factory=dict)

    def serves(self, queue_key: str) -> bool:
        """Whether the worker takes this key. Flow and queue decide, since old versions may use other queues."""
        if queue_key not in self._serves:
            flow, queue, _ = parse_queue_key(queue_key)
            has_flow = any(known.startswith(f"{flow}\t") for known in self.queue_keys)
            self._serves[queue_key] = has_flow and (self.queues is None or queue in self.queues)
        return self._serves[queue_key]

    @property
    def reach(self) -> permits.Reach:
        flows = sorted({parse_queue_key(queue_key).flow for queue_key in self.queue_keys})
        return permits.Reach(flows, None if self.queues is None else sorted(self.queues), self.only_root)

    def described(self) -> str:
        serves = {"flows": self.reach.flows, "queues": self.queues, "lacking": self.lacking, "onlyRoot": self.only_root}
        return values.encode(serves | {"declared": list(self.declared.values()), "files": self.files})

    def learn(self, queue_keys: set[str]) -> None:
        self.queue_keys, self.lacking, self._serves = queue_keys, set(), {}


def claim(txn: Transaction, worker: Claimant, slots: int, *, look: bool) -> tuple[list[Claim], bool]:
    """Claim up to `slots` steps, and say whether more may be waiting.

    Steps that this transaction readied need no query; with `look`, the stored queue competes with them.
    """

    def read(queue_key: str, limit: int) -> list[StepRow]:
        found = tasks.queued(
            txn.sql,
            queue_key,
            root_id=worker.only_root,
            lacking=worker.lacking,
            suspects=not worker.has_suspect,
            limit=limit,
        )
        txn.lock(root_id for _, root_id in found)
        # The steps are read again under the lock, since another worker may have claimed one after the query.
        txn.load_steps(split_step_id(id) for id, _ in found)
        return [step for id, _ in found if (step := txn.step(id))]

    at_hand = [
        step
        for step in txn.effects.queued.values()
        if worker.serves(step.queue_key) and worker.only_root in (None, step.root_id)
    ]
    stored = {key: rank for key, rank in tasks.busy_queue_keys(txn.sql).items() if worker.serves(key)} if look else {}
    chosen, more = fairness.choose(at_hand, stored, read, slots, worker.turns)
    runnable = [step for step in chosen if _can_run(txn, worker, step)]
    # Steps that crashed together take their last attempts apart, so that only the guilty one is a dead letter.
    for step in [step for step in runnable if step.suspect][0 if worker.has_suspect else 1 :]:
        runnable.remove(step)
    if len(runnable) > 1:
        graphs = ((step, txn.graph(txn.run(step.run_id))) for step in runnable)
        txn.load_steps((step.run_id, at) for step, graph in graphs for at in graph.predecessors[step.position])
    return [_start(txn, worker, step) for step in runnable], more


def _can_run(txn: Transaction, worker: Claimant, step: StepRow) -> bool:
    run = txn.run(step.run_id)
    graph = txn.graph(run)
    if worker.has_code(graph, graph.steps[step.position], step.undoing):
        return True
    log.warning('step.no_code: step "%s" of run %s needs the flow as it was when the run began', step.name, run.id)
    worker.lacking = worker.lacking | {f"{run.version}:{step.name}"}  # The heartbeat may be reading the old set.
    return False


def _start(txn: Transaction, worker: Claimant, step: StepRow) -> Claim:
    run = txn.run(step.run_id)
    graph = txn.graph(run)
    spec = graph.steps[step.position]
    if run.started_at is None:
        run.started_at = txn.now
        txn.move_run(run, RunState.RUNNING, "started")
    step.token += 1
    step.owner, step.lease_until = worker.id, txn.now + worker.lease_seconds
    if step.begun:
        if step.stage in STAGE_OF_WAIT.values():
            step.stage = Stage.LEASE_ACQUIRED
        txn.move(run, step, StepState.RUNNING, "step.continued", attempt=step.attempts, worker=worker.id)
    else:
        step.attempts += 1
        step.started_at = txn.now
        step.stage = Stage.LEASE_WAIT if spec.is_guarded and not step.undoing else spec.stage or Stage.LEASE_ACQUIRED
        txn.move(run, step, StepState.RUNNING, "step.started", attempt=step.attempts, worker=worker.id)
    return claim_of(txn, step, worker.lease_seconds)


def claim_of(txn: Transaction, step: StepRow, lease_seconds: float) -> Claim:
    run, root = txn.run(step.run_id), txn.run(step.root_id)
    graph = txn.graph(run)
    scope = txn.run(run.parent_id) if graph.body_of and run.parent_id else run
    scope_graph = txn.graph(scope)
    position = scope_graph.positions[step.name]
    before = txn.steps_at(scope, scope_graph.predecessors[position])
    return Claim(
        *(step.id, run.id, run.root_id, step.token, step.attempts, lease_seconds, graph, graph.steps[step.position]),
        row=copy.copy(step),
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
