"""The handle of a stored run, for blocking programs. The async `Run` calls it on a thread."""

import contextvars
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import wait
from typing import Any, TypeVar

from surefoot.model.errors import InputError, NotFound
from surefoot.model.usage import Budget
from surefoot.model.validation import name_fault
from surefoot.service.callers import acting, give_up_after, local_user
from surefoot.service.paging import require_paging
from surefoot.service.runs import Runs
from surefoot.service.runtime import Runtime
from surefoot.worker.secrets import whole_output

T = TypeVar("T")

_EVENTS_AT_ONCE = 500
_BUSY_POLL_SECONDS, _QUIET_POLL_SECONDS = 0.05, 0.5


def on_behalf(runtime: Runtime, work: Callable[[], T], patience: float | None, by: str | None = None) -> T:
    """Call `work` under the caller's name. With `patience`, wait only so long for a database that is away."""

    if by is not None and (fault := name_fault("`by`", by)):
        raise InputError(fault)

    def signed() -> T:
        acting.set(by or acting.get() or runtime.actor or local_user("Python"))
        if patience is not None:
            give_up_after(patience)
        return work()

    # In a copy of the context, neither setting outlives the call.
    return contextvars.copy_context().run(signed)


class BlockingRun:
    """A stored run, from `Client.submit` or `Client.get`. `id` is its id. It is `Run` for programs that are not async.

    Every method raises NotFound if there is no such run, and an action raises Conflict if the run's state forbids it.
    """

    def __init__(self, runtime: Callable[[], Runtime], id: str, patience: float | None = None) -> None:
        if not isinstance(id, str):
            raise InputError(f"A run's id is text, not {id!r:.60}.")
        self._runtime, self.id, self._patience = runtime, id, patience

    def __repr__(self) -> str:
        return f"BlockingRun({self.id!r})"

    def result(self, timeout: float | None = None) -> dict[str, Any]:
        """Wait for the output, with any secret in it unmasked. Raises RunFailed if the run ends any other way.

        After `timeout` seconds it raises TimeoutError, and the run goes on.
        """
        runtime = self._runtime()
        output = runtime.results.output_of(self.id)
        try:
            # With little time given, a run that has already ended must still be answered for.
            if not wait([output], timeout).done and self._call(lambda runs: runs.summary(self.id))["endedAt"]:
                wait([output], runtime.settings.sweep_seconds + 1)
            if not output.done():
                raise TimeoutError(f"Run {self.id} has not ended within {timeout:g} s. It goes on.")
        finally:
            runtime.results.give_up(self.id, output)
        return whole_output(output.result(), runtime.settings)

    def stream(
        self, *, after: str | int = 0, children: bool = False, timeout: float | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yield the run's events as they happen, until it ends. Streamed text is `data["text"]` of "step.tokens".

        Each names its `runId` and `step`, and has a `cursor` to give as `after` to go on from there. With `children`,
        the tokens of the runs below are included. After `timeout` seconds with no event it raises TimeoutError.
        """
        pause, heard_at = _BUSY_POLL_SECONDS, time.monotonic()

        def read(runs: Runs) -> Any:
            return runs.progress(self.id, after=after, limit=_EVENTS_AT_ONCE, children=children)

        self._call(lambda runs: runs.summary(self.id))
        while now := self._call(read):
            if now.events:
                after = now.events[-1]["cursor"]
                yield from now.events
                pause, heard_at = _BUSY_POLL_SECONDS, time.monotonic()
            elif now.has_ended:
                return
            elif time.monotonic() - heard_at >= (math.inf if timeout is None else timeout):
                raise TimeoutError(f"Run {self.id} has had no event for {timeout:g} s. It goes on.")
            if len(now.events) < _EVENTS_AT_ONCE and not now.has_ended:
                time.sleep(pause)
                pause = min(pause * 1.2, _QUIET_POLL_SECONDS)
        raise NotFound(f"Run {self.id} has been deleted.")

    def describe(self) -> dict[str, Any]:
        """The run's `state`, `input`, `output`, `error`, `usage` and `steps`, as `surefoot show --json` prints them."""
        return dict(self._call(lambda runs: runs.describe(self.id)))

    def attempts(self, step: str) -> list[dict[str, Any]]:
        """Each attempt of the step of this name, with its `input`, `notes`, `records`, `output` and `error`."""
        return list(map(dict, self._call(lambda runs: runs.attempts(self.id, step))))

    def events(self, *, after: int = 0, limit: int = 10_000) -> list[dict[str, Any]]:
        """Up to `limit` events of the audit trail, oldest first, from the one whose `seq` follows `after`."""
        require_paging(limit, numbers=[after])
        return list(map(dict, self._call(lambda runs: runs.events(self.id, after=after, limit=limit)).items))

    def children(self, *, after: str = "", limit: int = 10_000) -> list[dict[str, Any]]:
        """Up to `limit` child runs without their payloads, from the one whose id follows `after`."""
        require_paging(limit, texts=[after])
        return list(map(dict, self._call(lambda runs: runs.children(self.id, after=after, limit=limit)).items))

    def why(self) -> dict[str, Any]:
        """Why the run is not moving: a `summary`, and `reasons` that each have a `code`, `cause` and `remedy`."""
        return dict(self._call(lambda runs: runs.why(self.id)))

    def retry(self, *, failed_items: bool = False) -> None:
        """Reopen a run in `error`, or with `failed_items` redo the failures of `collect` loops. See `Run.retry`."""
        self._call(lambda runs: runs.retry(self.id, failed_items=failed_items))

    def pause(self) -> None:
        """Let the steps in progress go on to their end, and start no others until `resume`."""
        self._call(lambda runs: runs.pause(self.id))

    def resume(
        self, *, budget_tokens: int | None = None, budget_usd: float | None = None, restart_step: bool = False
    ) -> list[str]:
        """Go on from a pause or a breakpoint, and return the effects that may happen again. See `Run.resume`."""
        return self._call(
            lambda runs: runs.resume(self.id, Budget(budget_tokens, budget_usd), restart_step=restart_step)
        )

    def step(self, name: str | None = None) -> None:
        """Run the step `name`, or the first that is at a breakpoint, and stop before those that follow it."""
        self._call(lambda runs: runs.step(self.id, name))

    def terminate(self, *, skip_undo: bool = False) -> None:
        """Stop the run and its children for good. It is `terminated` once its undos have run, unless `skip_undo`."""
        self._call(lambda runs: runs.terminate(self.id, skip_undo=skip_undo))

    def signal(
        self,
        name: str,
        data: object = None,
        *,
        step: str | None = None,
        wait: str | None = None,
        key: str | None = None,
    ) -> None:
        """Give `data` to a step that waits for the signal `name`, now or later. See `Run.signal`."""
        self._call(lambda runs: runs.signal(self.id, name, data, step, wait, key))

    def fork(
        self,
        from_step: str | Iterable[str] = (),
        *,
        outputs: Mapping[str, object] | None = None,
        budget_tokens: int | None = None,
        budget_usd: float | None = None,
    ) -> "BlockingRun":
        """A new run on the same input and version, which reuses the steps before `from_step`. See `Run.fork`."""
        budget = Budget(budget_tokens, budget_usd)
        id = self._call(lambda runs: runs.fork(self.id, from_step, outputs or {}, None, None, budget))
        return BlockingRun(self._runtime, id, self._patience)

    def delete(self) -> None:
        """Remove a top-level run that has ended, with its children and its history."""
        self._call(lambda runs: runs.delete(self.id))

    def _call(self, action: Callable[[Runs], T]) -> T:
        runtime = self._runtime()
        return on_behalf(runtime, lambda: action(Runs(runtime)), self._patience)
