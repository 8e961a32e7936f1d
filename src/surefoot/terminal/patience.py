"""A command gives up on a database that cannot be written. The committer, which workers share, never does."""

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from surefoot.model.errors import StoreError
from surefoot.service.runtime import Runtime
from surefoot.store import health
from surefoot.worker.threads import fulfil, start_thread

T = TypeVar("T")

PATIENCE_SECONDS = 10
_TICK_SECONDS = 0.1


def once_stored(runtime: Runtime, submit: Callable[[], T]) -> T:
    """Call `submit`, which waits for the committer."""
    done, context = Future[T](), contextvars.copy_context()
    start_thread("submit", lambda: fulfil(done, lambda: context.run(submit)))
    store, deadline = runtime.core.store, time.monotonic() + PATIENCE_SECONDS
    while not wait([done], timeout=1).done:
        if time.monotonic() > deadline and (fault := health.first_fault(store, scan_seconds=0)):
            # Closing ends the repeats, so the run cannot be stored after we have said that it was not.
            store.close()
            if wait([done], timeout=1).done and not done.exception():
                break
            raise fault
    return done.result()


def has_ended(runtime: Runtime, ending: Future[Any]) -> bool:
    """Waits a moment. A full disk is waited out, since a finished step may be unsaved. Damage does not pass."""
    if damage := health.known_damage(runtime.core.store):
        raise StoreError(damage)
    is_done = bool(wait([ending], _TICK_SECONDS).done)
    if is_done and isinstance(error := ending.exception(), StoreError):
        raise error
    return is_done
