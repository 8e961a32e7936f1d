"""Commands and requests give up on a database that cannot be written. The committer never does."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from surefoot.model.errors import StoreError
from surefoot.service.runtime import Runtime
from surefoot.store import health
from surefoot.store.base import give_up_at
from surefoot.worker.threads import fulfil, start_thread

T = TypeVar("T")

PATIENCE_SECONDS = 10


def give_up_after(seconds: float) -> None:
    """From now, calls in this context wait this long for a database that is away or full, then raise StoreError."""
    give_up_at.set(time.monotonic() + seconds)


def stored_or_closed(runtime: Runtime, submit: Callable[[], T]) -> T:
    """For a command: call `submit`, which waits for the committer. If this gives up, the run will never be stored."""
    done, context = Future[T](), contextvars.copy_context()
    start_thread("submit", lambda: fulfil(done, lambda: context.run(submit)))
    store, deadline = runtime.core.store, time.monotonic() + PATIENCE_SECONDS
    while not wait([done], timeout=1).done:
        if time.monotonic() > deadline and (fault := health.first_fault(store, scan_seconds=0)):
            # Closing stops the committer's retries, so the run cannot be stored after we have said that it was not.
            store.close()
            if wait([done], timeout=1).done and not done.exception():
                break
            raise fault
    return done.result()


def stored_or_unknown(runtime: Runtime, answer: Future[T]) -> T:
    """For a request: wait for the committer. The store stays open, so if this gives up, the run may yet be stored."""
    while not wait([answer], timeout=1).done:
        try:
            health.ping(runtime.core.store)
            if time.monotonic() > give_up_at.get():
                health.try_writing(runtime.core.store)
        except StoreError as error:
            raise StoreError(f"{error} The run may yet start, so look for it, or repeat it by its key.") from None
    return answer.result()
