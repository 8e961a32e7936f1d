"""What `surefoot.testing` needs of an engine: a clock that can be moved, and a run of one step with its answers."""

from collections.abc import Mapping

from surefoot.engine.lifecycle.creation import Given
from surefoot.engine.lifecycle.preconditions import position_of
from surefoot.model import values
from surefoot.model.decision import Decision
from surefoot.model.ids import step_id
from surefoot.model.states import StepState
from surefoot.service.callers import acting, local_user
from surefoot.service.declared import DeclaredFlow
from surefoot.service.service import Service
from surefoot.store.base import Tx
from surefoot.store.queries import large_values, permits, runs, schedules, steps, tasks


class Rehearsal:
    """Every method blocks. Times are in seconds, on the database's clock."""

    def __init__(self, service: Service) -> None:
        self._runtime, self._store = service._runtime, service._store
        self._approvals = service.approvals

    def now(self) -> float:
        return self._store.read(lambda tx: tx.now)

    def next_timer(self) -> float | None:
        return self._store.read(tasks.next_timer)

    def start_at(self, moment: float) -> None:
        self._store.skew += moment - self.now()

    def skip(self, most: float) -> float:
        """Move the clock to the next timer or tick, but by no more than `most`. Returns how far it moved."""
        jump = max(0.0, min(most, self._store.read(self._until_next)))
        self._store.skew += jump
        if worker := self._runtime.worker:
            worker.beat()
        return jump

    def sweep_if_busy(self) -> bool:
        """Whether something can still happen without time passing. If so, the worker is told to look for it."""
        if (is_busy := self._store.read(self._is_busy)) and (worker := self._runtime.worker):
            worker.sweep_now()
        return is_busy

    def _until_next(self, tx: Tx) -> float:
        worker = self._runtime.worker
        ticks = schedules.soonest(tx, worker.claimant.reach.flows, 1) if worker and worker.claimant.queue_keys else []
        moments = (tasks.next_timer(tx), permits.next_expiry(tx), *(each.next_at for each in ticks))
        return min(filter(None, moments), default=float("inf")) - tx.now

    def _is_busy(self, tx: Tx) -> bool:
        worker = self._runtime.worker
        if worker is None or not self._runtime.settings.slots:
            return False
        me = worker.claimant
        return bool(
            tasks.leases_of(tx, me.id)
            or any(map(me.serves, tasks.busy_queue_keys(tx)))
            or any(permits.line(tx, key, me.reach, 1) for key, _ in permits.wanted_and_free(tx))
            or tasks.waiting_in_vain_for_budget(tx, 1)
            or self._until_next(tx) <= 0
        )

    def submit_alone(self, flow: DeclaredFlow, step: str, input: object, results: Mapping[str, object]) -> str:
        """Store a run in which only `step` is left to do, after steps that gave these `results`. Returns its id."""
        graph = flow._definition().graph
        position = position_of(graph, step)
        outputs = {position_of(graph, name): values.pack(value) for name, value in results.items()}
        given = {at: Given(StepState.SKIPPED) for at in range(len(graph.steps)) if at != position}
        for at in {*graph.predecessors[position], *outputs} - {position}:
            failed = (at, position) in graph.error_edges
            error = values.encode({"type": "Error", "message": values.decode(outputs.get(at)), "traceback": None})
            given[at] = (
                Given(StepState.FAILED, error=error) if failed else Given(StepState.SUCCESS, outputs.get(at, "null"))
            )
        return self._runtime.submit(flow, input, {}, given=given).result().run_id

    def open_approvals(self, run_id: str) -> list[str]:
        """The ids of those that have waited longest, in the order of asking. A loop's items ask in their order."""
        asked = self._approvals.list(run=run_id).items
        found = self._store.read(lambda tx: runs.by_ids(tx, list({each["runId"] for each in asked})))
        items = {run.id: run.item or 0 for run in found}
        return [each["id"] for each in sorted(asked, key=lambda each: items[each["runId"]])]

    def decide(self, id: str, decision: Decision) -> None:
        """Answer an approval as `decision.by` would. One that is to expire is left alone."""
        if not decision.expired:
            acting.set(decision.by or local_user("Python"))
            answer = self._approvals.approve if decision else self._approvals.reject
            answer(id, reason=decision.reason, data=decision.data)

    def stored_output(self, flow: DeclaredFlow, step: str, run_id: str) -> str | None:
        id = step_id(run_id, position_of(flow._definition().graph, step))
        return self._store.read(lambda tx: large_values.get(tx, run_id, steps.by_ids(tx, [id])[0].output))
