"""The handle of a stored run."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from surefoot.engine.runs import control, removal
from surefoot.engine.runs.retry import retry
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.model.rows import RunRow
from surefoot.model.usage import Budget
from surefoot.service import operations
from surefoot.service.flow import Flow
from surefoot.service.runtime import Runtime, acting, local_user
from surefoot.store.base import Tx
from surefoot.worker.secrets import whole_output

T = TypeVar("T")


class Run:
    def __init__(self, runtime: Runtime, id: str) -> None:
        self._runtime = runtime
        self.id = id

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    async def result(self) -> dict[str, Any]:
        """Wait for the output, with any secret in it unmasked. Raises RunFailed if the run ends any other way.

        If the database is damaged meanwhile, it raises a SurefootError with the code "store", which names the damage.
        """
        return whole_output(await asyncio.wrap_future(self._runtime.results.output_of(self.id)), self._runtime.settings)

    async def describe(self) -> dict[str, Any]:
        """The run and its steps, as `surefoot show --json` prints them."""
        return await self._view(lambda tx, run: run_views.whole(tx, run))

    async def attempts(self, step: str) -> list[dict[str, Any]]:
        """Each attempt of a step, with its input, notes, records, output and error."""
        return await self._view(lambda tx, run: run_views.attempts(tx, run, step))

    async def events(self, *, after: int = 0, limit: int = 10_000) -> list[dict[str, Any]]:
        """The audit trail, from the event whose `seq` follows `after`."""
        return await self._view(lambda tx, run: run_views.events(tx, run, after=after, limit=limit))

    async def children(self, *, after: str = "", limit: int = 10_000) -> list[dict[str, Any]]:
        """Its child runs without their payloads, from the one whose id follows `after`."""
        return await self._view(lambda tx, run: run_views.children(tx, run, after=after, limit=limit))

    async def why(self) -> dict[str, Any]:
        """Why it is not moving, and the remedy."""
        return await asyncio.to_thread(operations.why, self._runtime, self.id)

    async def retry(self) -> None:
        """Reopen the failed and canceled steps of a run in `error`. Raises Conflict in any other state."""
        await self._apply(lambda txn: retry(txn, self.id))

    async def pause(self) -> None:
        """Steps in progress go on to their end, and nothing else starts."""
        await self._apply(lambda txn: control.pause(txn, self.id))

    async def resume(self, *, budget_tokens: int | None = None, budget_usd: float | None = None) -> None:
        """Go on from a pause or a breakpoint, with a new total budget if one is given."""
        budget = Budget(budget_tokens, budget_usd)
        await self._apply(lambda txn: control.resume(txn, self.id, budget))

    async def step(self, name: str | None = None) -> None:
        """Run one step that is at a breakpoint, and stop before those that follow it."""
        await self._apply(lambda txn: control.single_step(txn, self.id, name))

    async def terminate(self, *, skip_undo: bool = False) -> None:
        """Stop it and its children. It is `terminated` once its undos have run."""
        await self._apply(lambda txn: control.terminate(txn, self.id, skip_undo=skip_undo))

    async def signal(
        self,
        name: str,
        data: object = None,
        *,
        step: str | None = None,
        wait: str | None = None,
        key: str | None = None,
    ) -> None:
        """Answer a wait. If no step is waiting, the signal is kept for the first that does.

        With `step`, only that step's open wait takes it, and Conflict is raised if there is none. If the step asks
        more than once, `wait` says which question is meant: it is the step's `waitId` in `describe()`.
        With `key`, sending the same again does nothing.
        """
        await self._act(lambda: operations.signal(self._runtime, self.id, name, data, step=step, wait=wait, key=key))

    async def fork(
        self,
        from_step: str | Iterable[str] = (),
        *,
        outputs: Mapping[str, object] | None = None,
        input: Mapping[str, object] | None = None,
        onto: Flow | str | None = None,
        budget_tokens: int | None = None,
        budget_usd: float | None = None,
    ) -> "Run":
        """A new run that reuses every finished step, except `from_step` and what follows it or an edited output."""
        runtime, redo = self._runtime, [from_step] if isinstance(from_step, str) else from_step
        flow = None if onto is None else runtime.find_flow(onto)
        if flow is not None and not runtime.knows(flow):
            await asyncio.to_thread(runtime.register, flow)
        how = (redo, outputs or {}, input, flow, Budget(budget_tokens, budget_usd))
        return Run(runtime, await asyncio.to_thread(operations.fork, runtime, self.id, *how))

    async def delete(self) -> None:
        """Remove a run that has ended, with its children and its history."""
        await self._apply(lambda txn: removal.delete(txn, self.id))

    async def _apply(self, command: Callable[[Transaction], object]) -> None:
        await self._act(lambda: self._runtime.apply(command))

    async def _act(self, action: Callable[[], object]) -> None:
        def signed() -> None:
            # The thread has its own copy of the context, so the name does not outlive the action.
            acting.set(acting.get() or self._runtime.actor or local_user("Python"))
            action()

        await asyncio.to_thread(signed)

    async def _view(self, view: Callable[[Tx, RunRow], T]) -> T:
        return await asyncio.to_thread(
            self._runtime.core.store.read, lambda tx: view(tx, run_views.exactly(tx, self.id))
        )
