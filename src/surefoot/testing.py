"""For testing your own flows: an engine whose clock can be moved, and running one step alone."""

import asyncio
import datetime
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from surefoot.engine.lifecycle.creation import Given
from surefoot.engine.lifecycle.preconditions import position_of
from surefoot.model import values
from surefoot.model.errors import InputError
from surefoot.model.ids import step_id
from surefoot.model.states import StepState
from surefoot.service.engine import Engine
from surefoot.service.flow import Flow
from surefoot.service.run import Run
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.queries import large_values, permits, schedules, steps, tasks
from surefoot.worker.secrets import whole_output

__all__ = ["ClockedEngine", "run_step"]

_POLL_SECONDS = 0.005


class ClockedEngine(Engine):
    """An engine on a throw-away database, unless given one. Its clock runs, and `advance` moves it on.

    `now` is the moment at which the clock starts. `db`, `flows` and any setting are as for `Engine`.
    """

    def __init__(
        self,
        db: str | None = None,
        *,
        flows: Iterable[Flow] = (),
        now: datetime.datetime | None = None,
        **settings: Any,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="surefoot-")
        self._starts_at = now
        super().__init__(db or f"sqlite:///{self._folder.name}/test.db", flows=flows, **settings)

    def _open_runtime(self) -> Runtime:
        runtime = super()._open_runtime()
        if self._starts_at is not None:
            runtime.core.store.skew = self._starts_at.timestamp() - runtime.core.store.read(lambda tx: tx.now)
        return runtime

    async def __aexit__(self, *details: object) -> None:
        await super().__aexit__(*details)
        self._folder.cleanup()

    @property
    def now(self) -> datetime.datetime:
        """The time on the engine's clock, in UTC."""
        return datetime.datetime.fromtimestamp(self._runtime.core.store.read(lambda tx: tx.now), datetime.UTC)

    async def settle(self) -> None:
        """Wait until all that can happen without time passing has happened."""
        while await asyncio.to_thread(self._runtime.core.store.read, self._is_busy):
            if worker := self._runtime.worker:
                worker.sweep_now()
            await asyncio.sleep(_POLL_SECONDS)

    async def advance(self, by: float | datetime.timedelta) -> None:
        """Skip ahead `by` so many seconds, stopping at each timer and tick on the way until its work is done.

        Raises InputError if that is negative.
        """
        left = by.total_seconds() if isinstance(by, datetime.timedelta) else by
        if not left >= 0:
            raise InputError("The clock cannot go back.")
        store = self._runtime.core.store
        await self.settle()
        while left > 0:
            jump = max(0.0, min(left, await asyncio.to_thread(store.read, self._until_next)))
            store.skew, left = store.skew + jump, left - jump
            if worker := self._runtime.worker:
                await asyncio.to_thread(worker.beat)
            await self.settle()

    def _until_next(self, tx: Tx) -> float:
        worker = self._runtime.worker
        ticks = schedules.soonest(tx, worker.claimant.reach.flows, 1) if worker and worker.claimant.queue_keys else []
        moments = (tasks.next_timer(tx), permits.next_expiry(tx), *(each.next_at for each in ticks))
        return min(filter(None, moments), default=float("inf")) - tx.now

    def _is_busy(self, tx: Tx) -> bool:
        worker = self._runtime.worker
        if worker is None or not self.settings.slots:
            return False
        me = worker.claimant
        return bool(
            tasks.leases_of(tx, me.id)
            or any(map(me.serves, tasks.busy_queue_keys(tx)))
            or any(permits.line(tx, key, me.reach, 1) for key, _ in permits.wanted_and_free(tx))
            or tasks.waiting_in_vain_for_budget(tx, 1)
            or self._until_next(tx) <= 0
        )


def _stored_output(tx: Tx, run_id: str, position: int) -> str | None:
    return large_values.get(tx, run_id, steps.by_ids(tx, [step_id(run_id, position)])[0].output)


def run_step(
    flow: Flow, step: str, *, input: object = None, results: Mapping[str, object] | None = None, **settings: Any
) -> Any:
    """Run the `step` of `flow` alone on a real engine, and give its output. Any setting may be given by keyword.

    `input` is the run's input, and `results` maps the steps before this one to their outputs. Sleeps and back-offs are
    skipped. A skipped step gives None, a failure raises RunFailed, and a wait that nothing will end raises InputError.
    """
    graph = flow._definition().graph
    position = position_of(graph, step)
    outputs = {position_of(graph, name): values.pack(value) for name, value in (results or {}).items()}
    given = {at: Given(StepState.SKIPPED) for at in range(len(graph.steps)) if at != position}
    for at in {*graph.predecessors[position], *outputs} - {position}:
        failed = (at, position) in graph.error_edges
        error = values.encode({"type": "Error", "message": values.decode(outputs.get(at)), "traceback": None})
        given[at] = (
            Given(StepState.FAILED, error=error) if failed else Given(StepState.SUCCESS, outputs.get(at, "null"))
        )

    async def work() -> Any:
        async with ClockedEngine(flows=[flow], **settings) as engine:
            runtime = engine._runtime
            run = Run(runtime, (await asyncio.wrap_future(runtime.submit(flow, input, {}, given=given))).run_id)
            await engine.settle()
            while (await run.describe())["endedAt"] is None:
                if (pause := runtime.core.store.read(tasks.next_timer)) is None:
                    raise InputError(f'Step "{step}" cannot end alone. {(await run.why())["summary"]}')
                await engine.advance(max(0.0, pause - engine.now.timestamp()))
            await run.result()
            stored = runtime.core.store.read(lambda tx: _stored_output(tx, run.id, position))
            return whole_output({step: stored}, runtime.settings)[step]

    with ThreadPoolExecutor(1) as own_loop:  # so that async tests can call this too
        return own_loop.submit(asyncio.run, work()).result()
