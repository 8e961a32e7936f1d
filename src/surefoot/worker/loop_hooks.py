"""Follows what an async step leaves with its event loop: tasks, callbacks, and jobs for threads.

asyncio lets SystemExit and KeyboardInterrupt out of any task or callback, which ends the loop and every step on it. The
loop may be the application's, so the exception must be caught on its way there. Every turn of a task is a callback too,
so it is enough to wrap the methods that take callbacks. They tell a step's from the application's by their context,
and pass the application's on as they are.
"""

import asyncio
import contextvars
import functools
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

from surefoot.worker.active_task import ActiveTask


class Owner(NamedTuple):
    active: ActiveTask
    fail: Callable[[BaseException], None]


# Set by an async step, and inherited by all that it starts.
owner: contextvars.ContextVar[Owner | None] = contextvars.ContextVar("surefoot_loop_owner", default=None)

# Where each method takes its callback. The standard loop's transports use the last two, which other loops may lack.
_CALLBACK_AT = {
    **dict.fromkeys(("call_soon", "call_soon_threadsafe"), 0),
    **dict.fromkeys(("call_at", "call_later", "add_reader", "add_writer", "_add_reader", "_add_writer"), 1),
}


class _Hooked(NamedTuple):
    users: set[object]
    before: dict[str, Any]  # what the loop object itself had under each name, or None


_hooked: dict[asyncio.AbstractEventLoop, _Hooked] = {}
_hooking = threading.Lock()


def attach(loop: asyncio.AbstractEventLoop, user: object) -> None:
    """Several engines may share a loop. It is as it was once the last has detached."""
    with _hooking:
        if loop not in _hooked and hasattr(loop, "__dict__"):
            hooks = {
                name: _scheduler(getattr(loop, name), at) for name, at in _CALLBACK_AT.items() if hasattr(loop, name)
            }
            hooks["run_in_executor"] = functools.partial(_run_in_executor, loop.run_in_executor)
            _hooked[loop] = _Hooked(set(), {name: vars(loop).get(name) for name in hooks})
            vars(loop).update(hooks)
        if loop in _hooked:
            _hooked[loop].users.add(user)


def detach(loop: asyncio.AbstractEventLoop, user: object) -> None:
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
        raise  # the loop reports these, and goes on
    except BaseException as error:
        if is_from_a_signal(error):
            raise
        step.fail(error)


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
    """A signal's handler runs inside whatever code the main thread is in. An exit from there is the application's."""
    if isinstance(error, Exception) or threading.current_thread() is not threading.main_thread():
        return False
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = {getattr(getattr(each, "func", each), "__code__", None) for each in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))
