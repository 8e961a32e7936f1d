"""The event loop for async steps, which is the application's or else one of our own, and the hooks that guard it.

asyncio lets SystemExit and KeyboardInterrupt out of any task or callback, which ends the loop and every step on it. The
loop may be the application's, so the exception must be caught on its way there. Every turn of a task is a callback too,
so it is enough to wrap the methods that take callbacks. They tell a step's from the application's by their context,
and pass the application's on as they are.
"""

import asyncio
import contextlib
import contextvars
import functools
import logging
import signal
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

from surefoot.worker.active_task import ActiveTask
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
                _attach_hooks(loop, self)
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
        """Check after a time-out whether the step is blocking the loop, and if so put no more steps on it."""
        loop, answered = self._loop, threading.Event()

        def answer() -> None:
            answered.set()
            self.blocked = False
            on_recovery()

        if loop is None:
            return
        self.blocked = loop is self._borrowed
        with contextlib.suppress(RuntimeError):  # The loop is closed, which `has_died` deals with.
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
        """If the application's loop is closed, move to a loop of our own and return True."""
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
            _detach_hooks(self._borrowed, self)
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
        """Unwind the steps of a closed loop to free what they hold, since they can never go on."""
        _detach_hooks(closed, self)
        for task in [task for task in self._tasks.copy() if task.get_loop() is closed]:
            self._tasks.discard(task)
            with contextlib.suppress(Exception):
                task.get_coro().close()


class Owner(NamedTuple):
    active: ActiveTask
    fail: Callable[[BaseException], None]


# An async step sets this, and all that it starts inherits it.
owner: contextvars.ContextVar[Owner | None] = contextvars.ContextVar("surefoot_loop_owner", default=None)

# This is the position of each method's callback. Only the standard loop has the last two, for its transports.
_CALLBACK_AT = {
    **dict.fromkeys(("call_soon", "call_soon_threadsafe"), 0),
    **dict.fromkeys(("call_at", "call_later", "add_reader", "add_writer", "_add_reader", "_add_writer"), 1),
}


class _Hooked(NamedTuple):
    users: set[object]
    before: dict[str, Any]  # what the loop object itself had under each name, or None


_hooked: dict[asyncio.AbstractEventLoop, _Hooked] = {}
_hooking = threading.Lock()


def _attach_hooks(loop: asyncio.AbstractEventLoop, user: object) -> None:
    """Hook the loop's methods. Several engines may share a loop, which is restored when the last detaches."""
    with _hooking:
        if loop not in _hooked and hasattr(loop, "__dict__"):
            hooks = {
                name: _scheduler(getattr(loop, name), at) for name, at in _CALLBACK_AT.items() if hasattr(loop, name)
            }
            hooks["run_in_executor"] = functools.partial(_run_in_executor, loop.run_in_executor)
            hooks["create_task"] = functools.partial(_create_task, loop.create_task)
            _hooked[loop] = _Hooked(set(), {name: vars(loop).get(name) for name in hooks})
            vars(loop).update(hooks)
        if loop in _hooked:
            _hooked[loop].users.add(user)


def _detach_hooks(loop: asyncio.AbstractEventLoop, user: object) -> None:
    with _hooking:
        if (hooked := _hooked.get(loop)) is None:
            return
        hooked.users.discard(user)
        if hooked.users:
            return
        for name, before in _hooked.pop(loop).before.items():
            vars(loop).pop(name, None)
            if before is not None:
                vars(loop)[name] = before


def _scheduler(schedule: Callable[..., Any], at: int) -> Callable[..., Any]:
    def hook(*args: Any, **options: Any) -> Any:
        context = options.get("context")
        step = owner.get() if context is None else context.get(owner)
        if step is not None and len(args) > at:
            args = (*args[:at], functools.partial(_call_back, step, args[at]), *args[at + 1 :])
        return schedule(*args, **options)

    return hook


def _call_back(step: Owner, callback: Callable[..., object], *args: object) -> None:
    try:
        callback(*args)
    except (Exception, asyncio.CancelledError):
        raise  # The loop reports these, and goes on.
    except BaseException as error:
        if is_from_a_signal(error):
            raise
        step.fail(error)


def _create_task(create: Callable[..., asyncio.Task[Any]], *args: Any, **options: Any) -> asyncio.Task[Any]:
    """Note a step's tasks, so that one of them that must wait knows whether others can go on."""
    task, step = create(*args, **options), owner.get()
    if step is not None and (started := step.active.started) is not None:
        started.add(task)
        task.add_done_callback(started.discard)
    return task


def is_hooked(loop: asyncio.AbstractEventLoop) -> bool:
    return loop in _hooked


def _run_in_executor(run: Callable[..., Any], executor: Executor | None, func: Callable[..., Any], *args: Any) -> Any:
    """Canceling a step does not stop its `asyncio.to_thread`, so that thread counts as the step's code.

    One that is still awaited does not: it serves a task that was meant to outlive the step.
    """
    step = owner.get()
    if step is None or not (executor is None or isinstance(executor, ThreadPoolExecutor)):
        return run(executor, func, *args)

    futures: list[asyncio.Future[Any]] = []

    def counted() -> Any:
        with step.active.executing(lambda: any(each.cancelled() for each in futures)):
            return func(*args)

    futures.append(run(executor, counted))
    return futures[0]


def is_from_a_signal(error: BaseException) -> bool:
    """Whether a signal handler raised this. Such an exit is the application's, whichever step it interrupted."""
    if isinstance(error, Exception) or threading.current_thread() is not threading.main_thread():
        return False
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(each, "func", each), "__code__", None) for each in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))
