"""The event loop for async steps: the application's, or else one of our own."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any

from surefoot.worker import loop_hooks
from surefoot.worker.threads import start_thread

log = logging.getLogger("surefoot")

# A loop that has not answered in this long after a time-out is taken to be blocked by that step.
_ANSWER_SECONDS = 0.5
# At closing, canceled steps get this long to run their `finally`.
_LAST_TURNS_SECONDS = 0.1


class StepLoop:
    def __init__(self, borrowed: asyncio.AbstractEventLoop | None) -> None:
        self._loop = self._borrowed = borrowed
        self._own: list[asyncio.AbstractEventLoop] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._choosing = threading.Lock()
        self._seen_running = time.monotonic()
        self._closed = False
        self.blocked = False

    def start(self, jobs: list[Callable[[], Coroutine[Any, Any, None]]]) -> None:
        with self._choosing:
            loop = self._loop = self._loop or self._new_loop()

        def create_tasks() -> None:
            if not self._closed:
                loop_hooks.attach(loop, self)
            for job in jobs:
                self._tasks.add(loop.create_task(self._run(job)))

        loop.call_soon_threadsafe(create_tasks)

    async def _run(self, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        # A done-callback would cost the loop one more turn, just as the committer wants the interpreter.
        task = asyncio.current_task()
        try:
            await job()
        finally:
            self._tasks.discard(task)

    def check(self, on_recovery: Callable[[], None]) -> None:
        """After a time-out: if the step is blocking the loop, put no more steps on it."""
        loop, answered = self._loop, threading.Event()

        def answer() -> None:
            answered.set()
            self.blocked = False
            on_recovery()

        if loop is None:
            return
        self.blocked = loop is self._borrowed
        with contextlib.suppress(RuntimeError):  # it is closed, which `has_died` deals with
            loop.call_soon_threadsafe(answer)
        if loop is not self._borrowed and not answered.wait(_ANSWER_SECONDS):
            log.warning("worker.loop_blocked: an async step is blocking its event loop, so a new loop takes over")
            self._loop = None

    def has_died(self, patience: float) -> bool:
        """Whether the application's loop is closed, or has been stopped for this long. Our own never stops."""
        loop, now = self._borrowed, time.monotonic()
        if loop is None or loop.is_running():
            self._seen_running = now
            return False
        return loop.is_closed() or now - self._seen_running > patience

    def leave_if_closed(self) -> bool:
        """Later steps run on a loop of our own."""
        if (loop := self._borrowed) is None or not loop.is_closed():
            return False
        log.warning("worker.loop_closed: the application's event loop is closed, so a new loop takes over")
        self._loop = self._borrowed = None
        self.blocked = False
        self._tidy(loop)
        return True

    def close(self) -> None:
        self._closed = True
        if self._borrowed is not None:
            loop_hooks.detach(self._borrowed, self)
        for loop in self._own:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(loop.call_later, _LAST_TURNS_SECONDS, loop.stop)

    def _new_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        try:
            start_thread("loop", lambda: self._serve(loop))
        except BaseException:
            loop.close()
            raise
        self._own.append(loop)
        return loop

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.closing(loop):
            # A step may stop the loop, or exit from a callback whose context does not say whose it is.
            while True:
                try:
                    loop.run_forever()
                except BaseException:
                    log.exception("worker.loop_interrupted: a callback tried to end the event loop, which goes on")
                if self._closed:
                    break
        self._tidy(loop)

    def _tidy(self, closed: asyncio.AbstractEventLoop) -> None:
        """Its steps can never go on. Unwinding them frees what they hold."""
        loop_hooks.detach(closed, self)
        for task in [task for task in self._tasks.copy() if task.get_loop() is closed]:
            self._tasks.discard(task)
            with contextlib.suppress(Exception):
                task.get_coro().close()
