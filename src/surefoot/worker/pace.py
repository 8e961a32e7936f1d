"""One implementation for sync and async steps: the code is a coroutine, and its `Pace` says how it waits."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, Protocol, TypeVar

from surefoot.worker.active_task import ActiveTask
from surefoot.worker.threads import ThreadPool

T = TypeVar("T")

# This is enough for a result to pass through a few tasks and gathers, and for whoever wanted it to cancel the others.
_TURNS = 12
# Nothing tells when another thread has acted on a result, so it is given this long.
THREAD_SECONDS = 0.002

# This is set for work on another thread that an event loop is blocked on.
holds_up_a_loop = contextvars.ContextVar("surefoot_holds_up_a_loop", default=False)


class Pace(Protocol):
    async def result(self, future: Future[T]) -> T: ...

    async def until(self, future: Future[Any], seconds: float) -> None:
        """Wait for a future that others share, but no longer than this."""

    async def call(self, blocking: Callable[[], T]) -> T: ...

    async def sleep(self, seconds: float) -> None: ...

    async def give_way(self) -> None:
        """Let the step's other branches act on what they have just been given."""


class Blocking:
    """Never suspends, so `run_now` can take a coroutine to its end on the caller's own thread."""

    async def result(self, future: Future[T]) -> T:
        return future.result()

    async def until(self, future: Future[Any], seconds: float) -> None:
        wait([future], seconds)

    async def call(self, blocking: Callable[[], T]) -> T:
        return blocking()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def give_way(self) -> None:
        time.sleep(THREAD_SECONDS)


class Awaiting:
    def __init__(self, threads: ThreadPool) -> None:
        self._threads = threads

    async def result(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    async def until(self, future: Future[Any], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def call(self, blocking: Callable[[], T]) -> T:
        return await self._threads.call(blocking)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def give_way(self) -> None:
        for _ in range(_TURNS):
            await asyncio.sleep(0)


BLOCKING = Blocking()


def run_now(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine whose pace is BLOCKING."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    except RuntimeError as error:
        # Python wraps a StopIteration that leaves a coroutine, and the step's code may be waiting to catch it.
        if error.args == ("coroutine raised StopIteration",) and error.__cause__:
            raise error.__cause__ from None
        raise
    raise AssertionError("a blocking call was suspended")


def interruptible(active: ActiveTask, pace: Pace) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if pace is BLOCKING else active.interruptible()


def blocks_a_loop(pace: Pace) -> bool:
    """Whether waiting here would hold up the other tasks of an event loop, which it may be waiting for."""
    return holds_up_a_loop.get() or (pace is BLOCKING and asyncio._get_running_loop() is not None)
