"""The handle of a stored run, for async programs."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from surefoot.model.usage import Budget
from surefoot.service.blocking_run import BlockingRun
from surefoot.service.flow import Flow
from surefoot.service.runs import Runs
from surefoot.service.runtime import Runtime
from surefoot.worker.secrets import whole_output


class Run:
    """A stored run, from `Engine.submit` or `Engine.get`. `id` is its id.

    Every method raises NotFound if there is no such run, and an action raises Conflict if the run's state forbids it.
    """

    def __init__(self, runtime: Runtime, id: str) -> None:
        self._runtime, self._run, self.id = runtime, BlockingRun(lambda: runtime, id), id

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    async def result(self) -> dict[str, Any]:
        """Wait for the output, with any secret in it unmasked. Raises RunFailed if the run ends any other way.

        If the database is damaged meanwhile, it raises a SurefootError with the code "store", which names the damage.
        """
        return whole_output(await asyncio.wrap_future(self._runtime.results.output_of(self.id)), self._runtime.settings)

    async def describe(self) -> dict[str, Any]:
        """The run's `state`, `input`, `output`, `error`, `usage` and `steps`, as `surefoot show --json` prints them."""
        return await asyncio.to_thread(self._run.describe)

    async def attempts(self, step: str) -> list[dict[str, Any]]:
        """Each attempt of the step of this name, with its `input`, `notes`, `records`, `output` and `error`."""
        return await asyncio.to_thread(self._run.attempts, step)

    async def events(self, *, after: int = 0, limit: int = 10_000) -> list[dict[str, Any]]:
        """Up to `limit` events of the audit trail, oldest first, from the one whose `seq` follows `after`."""
        return await asyncio.to_thread(self._run.events, after=after, limit=limit)

    async def children(self, *, after: str = "", limit: int = 10_000) -> list[dict[str, Any]]:
        """Up to `limit` child runs without their payloads, from the one whose id follows `after`."""
        return await asyncio.to_thread(self._run.children, after=after, limit=limit)

    async def why(self) -> dict[str, Any]:
        """Why the run is not moving: a `summary`, and `reasons` that each have a `code`, `cause` and `remedy`."""
        return await asyncio.to_thread(self._run.why)

    async def retry(self, *, failed_items: bool = False) -> None:
        """Reopen the failed and canceled steps of a top-level run in `error`. Finished steps are kept.

        With `failed_items`, also redo the failed items of `collect` loops and what follows, even in a finished run.
        """
        await asyncio.to_thread(self._run.retry, failed_items=failed_items)

    async def pause(self) -> None:
        """Let the steps in progress go on to their end, and start no others until `resume`."""
        await asyncio.to_thread(self._run.pause)

    async def resume(
        self, *, budget_tokens: int | None = None, budget_usd: float | None = None, restart_step: bool = False
    ) -> list[str]:
        """Go on from a pause or a breakpoint. `budget_tokens` and `budget_usd`, if given, are the new totals.

        With `restart_step`, each step that has diverged starts over. Returns the effects that may then happen again.
        """
        return await asyncio.to_thread(
            self._run.resume, budget_tokens=budget_tokens, budget_usd=budget_usd, restart_step=restart_step
        )

    async def step(self, name: str | None = None) -> None:
        """Run the step `name`, or the first that is at a breakpoint, and stop before those that follow it."""
        await asyncio.to_thread(self._run.step, name)

    async def terminate(self, *, skip_undo: bool = False) -> None:
        """Stop the run and its children for good. It is `terminated` once its undos have run, unless `skip_undo`."""
        await asyncio.to_thread(self._run.terminate, skip_undo=skip_undo)

    async def signal(
        self,
        name: str,
        data: object = None,
        *,
        step: str | None = None,
        wait: str | None = None,
        key: str | None = None,
    ) -> None:
        """Give `data` to a step that waits for the signal `name`. If none does, it is kept for the first that does.

        With `step`, only that step's open wait takes it, and Conflict is raised if there is none. If the step asks
        more than once, `wait` says which question is meant: it is the step's `waitId` in `describe()`.
        With `key`, sending the same again does nothing.
        """
        await asyncio.to_thread(self._run.signal, name, data, step=step, wait=wait, key=key)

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
        """A new run that reuses every finished step, except `from_step` and what follows it or an edited output.

        `outputs` maps steps to values to take as their outputs, and `input` holds the inputs to change. `onto` is the
        flow as it is now, in place of the run's own version. The budgets are the new run's. Raises InputError.
        """
        flow = None if onto is None else self._runtime.find_flow(onto)
        if flow is not None:
            await asyncio.to_thread(self._runtime.ensure_registered, flow)
        how = (from_step, outputs or {}, input, flow, Budget(budget_tokens, budget_usd))
        return Run(self._runtime, await asyncio.to_thread(Runs(self._runtime).fork, self.id, *how))

    async def delete(self) -> None:
        """Remove a top-level run that has ended, with its children and its history."""
        await asyncio.to_thread(self._run.delete)
