"""Jobs that a step gives to a thread pool. A time-out cannot stop one, so its calls finish with nobody waiting."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_own = threading.local()


class Job:
    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work
        self.abandoned_at: float | None = None

    def __call__(self, *args: Any, **options: Any) -> Any:
        _own.job = self
        try:
            return self._work(*args, **options)
        finally:
            _own.job = None

    def watch(self, future: Future[Any]) -> None:
        """Note when whoever waits for this future first gives up."""
        future.__class__ = _Watched
        vars(future)["job"] = self

    def abandon(self) -> None:
        self.abandoned_at = self.abandoned_at or time.monotonic()


class _Watched(Future[Any]):
    job: Job

    def cancel(self) -> bool:
        self.job.abandon()
        return super().cancel()

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(timeout)
        except TimeoutError:
            self.job.abandon()
            raise


def current_job() -> Job | None:
    return getattr(_own, "job", None)
