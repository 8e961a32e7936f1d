"""Where step code runs. Every thread is a daemon: a hung step must not stop the process from exiting."""

import asyncio
import contextlib
import contextvars
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")
log = logging.getLogger("surefoot")


def start_thread(name: str, target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=target, name=f"surefoot-{name}", daemon=True)
    thread.start()
    return thread


def contained(work: Callable[[*Args], object], *args: *Args) -> None:
    """Run work that follows a commit, and only log a failure, which must not cut short what else follows."""
    try:
        work(*args)
    except BaseException:
        log.exception("after_commit.failed: the commit stands, and work goes on")


class Doorbell:
    """Wakes one thread. It does what an Event that is cleared after each wait does, at a fifth of the cost."""

    def __init__(self) -> None:
        self._silent = threading.Lock()
        self._silent.acquire()

    def ring(self) -> None:
        if self._silent.locked():
            with contextlib.suppress(RuntimeError):  # Another thread has just rung.
                self._silent.release()

    def wait(self) -> None:
        self._silent.acquire()


class MaintenanceTask:
    """Calls `work` again and again on its own thread. `work` returns the seconds until it is next due."""

    def __init__(self, name: str, work: Callable[[], float], first_in: float = 0.0) -> None:
        self._name, self._work = name, work
        self._nudged = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._repeat, args=[first_in], name=f"surefoot-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def nudge(self) -> None:
        self._nudged.set()

    def stop(self) -> None:
        self._stopped = True
        self._nudged.set()

    def _repeat(self, pause: float) -> None:
        while True:
            self._nudged.wait(pause)
            self._nudged.clear()
            if self._stopped:
                return
            try:
                pause = self._work()
            except Exception:
                if not self._stopped:
                    log.exception("%s.failed: it will be tried again", self._name)
                pause = 1.0


class ThreadPool:
    """A pool of daemon threads that grows as needed. The worker's slots are what bound it."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._idle: list[None] = []  # one entry for each thread that waits for a job

    def run(self, job: Callable[[], object]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            start_thread("step", self._serve)
        self._jobs.put(job)

    async def call(self, function: Callable[[], T]) -> T:
        result: Future[T] = Future()
        context = contextvars.copy_context()
        self.run(lambda: fulfil(result, lambda: context.run(function)))
        return await asyncio.wrap_future(result)

    def _serve(self) -> None:
        while job := self._jobs.get():
            # Each job gets a fresh context, so that one step's context variables do not reach the next.
            contextvars.Context().run(job)
            del job
            self._idle.append(None)
        self._jobs.put(None)

    def close(self) -> None:
        self._jobs.put(None)


def fulfil(future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
