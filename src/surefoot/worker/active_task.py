"""A task that a worker is running: its deadline, its code's threads and tasks, and the one outcome that ends it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from surefoot.model.errors import ErrorInfo, Stopped
from surefoot.model.work import Claim, Failed, HandedBack, Outcome, StepCode


class ActiveTask:
    def __init__(self, claim: Claim, code: StepCode) -> None:
        self.claim, self.code, self.is_async = claim, code, code.is_async
        self.began = self.progressed = time.monotonic()
        self._tasks: list[asyncio.Task[Any]] = []
        self.outcome: Outcome | None = None
        self._ended = threading.Lock()
        self._executing: list[Callable[[], bool]] = []  # for each thread or task in the step's code, whether it counts
        self.has_background_work: Callable[[], bool] = lambda: False
        self.thread: int | None = None  # of a sync step
        self.main_task: asyncio.Task[Any] | None = None  # of an async one
        self.started: set[asyncio.Task[Any]] | None = None  # its other unfinished tasks, if the loop lets us see them

    @property
    def ended(self) -> bool:
        return self._ended.locked()

    def end(self) -> bool:
        """End the task, and return True to the first caller only. Its return races its deadline and shutdown."""
        return self._ended.acquire(blocking=False)

    @property
    def is_executing(self) -> bool:
        """Whether its code is running. That can outlast the attempt, since a thread cannot be interrupted."""
        is_in_its_code = any(counts() for counts in list(self._executing))
        return is_in_its_code or (self._was_cut_short() and self.has_background_work())

    @property
    def has_jobs(self) -> bool:
        """Whether a job that it gave to an executor is running."""
        return len(self._executing) > 1

    def _was_cut_short(self) -> bool:
        """Whether it timed out or was handed back. Otherwise, what it left running is meant to outlive it."""
        if isinstance(self.outcome, Failed):
            return "Timeout" in self.outcome.error.type
        return isinstance(self.outcome, HandedBack)

    @contextlib.contextmanager
    def executing(self, counts: Callable[[], bool] = lambda: True) -> Iterator[None]:
        self._executing.append(counts)
        try:
            yield
        finally:
            self._executing.remove(counts)

    def interrupt(self) -> None:
        """Cancel an async step. A sync step cannot be canceled, and meets `Stopped` when it next uses `ctx`."""
        for task in dict.fromkeys(self._tasks.copy()):
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """The current task is canceled if the step is stopped meanwhile."""
        task = asyncio.current_task()
        assert task is not None
        self._tasks.append(task)
        try:
            self.require_live()
            yield
        finally:
            self._tasks.remove(task)

    def require_live(self) -> None:
        if self.ended:
            raise Stopped(f'Step "{self.claim.spec.name}" of run {self.claim.run_id} was stopped.')

    def note_progress(self) -> None:
        self.progressed = time.monotonic()

    def overdue(self, now: float, quiet_limit: float) -> ErrorInfo | None:
        spec = self.claim.spec
        if spec.timeout is not None and now - self.began > spec.timeout:
            return ErrorInfo(
                "StepTimeout",
                f'Step "{spec.name}" timed out: it ran past its timeout of {spec.timeout:g} s. '
                "To allow longer, raise the step's `timeout`. That applies to new runs; a retry keeps this limit.",
            )
        if spec.timeout is None and now - self.progressed > quiet_limit:
            return ErrorInfo(
                "StepTimeout",
                f'Step "{spec.name}" timed out: it showed no progress for {quiet_limit:g} s. To allow longer, raise '
                "SUREFOOT_RUNNING_TIMEOUT_SECONDS or call ctx.note() as it goes, and retry. For new runs, you can "
                "also give the step a `timeout`.",
            )
        return None
