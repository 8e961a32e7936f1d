"""For testing your own flows: an engine whose clock can be moved, and running one step alone."""

import asyncio
import datetime
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from surefoot.model.errors import InputError
from surefoot.service.engine import Engine, service_of
from surefoot.service.flow import Flow
from surefoot.service.rehearsal import Rehearsal
from surefoot.service.service import Service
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

    def _before_start(self, service: Service) -> None:
        if self._starts_at is not None:
            Rehearsal(service).start_at(self._starts_at.timestamp())

    @property
    def _rehearsal(self) -> Rehearsal:
        return Rehearsal(service_of(self))

    async def __aexit__(self, *details: object) -> None:
        await super().__aexit__(*details)
        self._folder.cleanup()

    @property
    def now(self) -> datetime.datetime:
        """The time on the engine's clock, in UTC."""
        return datetime.datetime.fromtimestamp(self._rehearsal.now(), datetime.UTC)

    async def settle(self) -> None:
        """Wait until all that can happen without time passing has happened."""
        while await asyncio.to_thread(self._rehearsal.sweep_if_busy):
            await asyncio.sleep(_POLL_SECONDS)

    async def advance(self, by: float | datetime.timedelta) -> None:
        """Skip ahead `by` so many seconds, stopping at each timer and tick on the way until its work is done.

        Raises InputError if that is negative.
        """
        left = by.total_seconds() if isinstance(by, datetime.timedelta) else by
        if not left >= 0:
            raise InputError("The clock cannot go back.")
        await self.settle()
        while left > 0:
            left -= await asyncio.to_thread(self._rehearsal.skip, left)
            await self.settle()


def run_step(
    flow: Flow, step: str, *, input: object = None, results: Mapping[str, object] | None = None, **settings: Any
) -> Any:
    """Run the `step` of `flow` alone on a real engine, and give its output. Any setting may be given by keyword.

    `input` is the run's input, and `results` maps the steps before this one to their outputs. Sleeps and back-offs are
    skipped. A skipped step gives None, a failure raises RunFailed, and a wait that nothing will end raises InputError.
    """

    async def work() -> Any:
        async with ClockedEngine(flows=[flow], **settings) as engine:
            rehearsal = engine._rehearsal
            run = engine.get(await asyncio.to_thread(rehearsal.submit_alone, flow, step, input, results or {}))
            await engine.settle()
            while (await run.describe())["endedAt"] is None:
                if (pause := rehearsal.next_timer()) is None:
                    raise InputError(f'Step "{step}" cannot end alone. {(await run.why())["summary"]}')
                await engine.advance(max(0.0, pause - engine.now.timestamp()))
            await run.result()
            return whole_output({step: rehearsal.stored_output(flow, step, run.id)}, engine.settings)[step]

    with ThreadPoolExecutor(1) as own_loop:  # so that async tests can call this too
        return own_loop.submit(asyncio.run, work()).result()
