"""Follows the work that a step starts beside itself: jobs for pools, threads and processes.

None of it stops when the step times out, so the step's key must stay taken. And a file that it reads is one that a
cached step's output depends on. Python has no hook for starting such work, so importing this module wraps the methods
that do. The wrappers also tell a thread whose step it works for. A call from outside a step passes straight through.
"""

import asyncio
import contextvars
import functools
import importlib.util
import multiprocessing.pool
import multiprocessing.process
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from types import FrameType
from typing import Any

from surefoot.cache import files_read
from surefoot.cache.ownership import Ownership, package_of
from surefoot.worker.attempt import running_attempt
from surefoot.worker.history import flights
from surefoot.worker.history.jobs import Job

_LEAST_BEFORE_PRUNING = 100

_current: contextvars.ContextVar["Background | None"] = contextvars.ContextVar("surefoot_background", default=None)
_INHERITED: tuple[contextvars.ContextVar[Any], ...] = (_current, files_read.watcher, running_attempt, flights.innermost)


class Background:
    """The jobs, threads and processes that one attempt has started."""

    def __init__(self, step: Callable[..., Any]) -> None:
        self._ownership = Ownership(step)
        self._work: list[Callable[[], bool]] = []  # for each, whether it is still running
        self._prune_at = _LEAST_BEFORE_PRUNING
        self._guard = threading.RLock()

    def follow(self) -> Callable[[], bool]:
        """Follow all work started from this context. Return a function that says whether any is running."""
        _current.set(self)
        return lambda: any(is_running() for is_running in list(self._work))

    def add(self, is_running: Callable[[], bool]) -> None:
        with self._guard:
            if len(self._work) >= self._prune_at:
                self._work = [each for each in self._work if each()]
                self._prune_at = _LEAST_BEFORE_PRUNING + 2 * len(self._work)
            self._work.append(is_running)

    def add_if_own(self, caller: FrameType | None, is_running: Callable[[], bool]) -> None:
        """Follow work that the user's code started. A library's thread or process usually never ends."""
        if caller and self._ownership.owns_namespace(caller.f_globals):
            self.add(is_running)

    def inherited_by(self, job: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a job so that its thread gets our context variables, which threads do not inherit."""
        inherited = [(variable, variable.get()) for variable in _INHERITED]

        def run(*args: Any, **options: Any) -> Any:
            tokens = [variable.set(value) for variable, value in inherited]
            try:
                return job(*args, **options)
            finally:
                for token in tokens:
                    token.var.reset(token)

        return run


class _Unfollowed(Background):
    """For a step that is neither guarded nor cached. Its threads inherit from it, and nothing waits for them."""

    def __init__(self) -> None:
        pass

    def add(self, is_running: Callable[[], bool]) -> None:
        pass

    def add_if_own(self, caller: FrameType | None, is_running: Callable[[], bool]) -> None:
        pass


def _submit(step: Background, submit: Any, pool: Any, job: Any, /, *args: Any, **options: Any) -> Future[Any]:
    job = Job(step.inherited_by(job)) if isinstance(pool, ThreadPoolExecutor) else job
    future: Future[Any] = submit(pool, job, *args, **options)
    if isinstance(job, Job):
        job.watch(future)
    step.add(lambda: not future.done())
    return future


def _await_result(step: Background, create: Any, result: Any, /, *args: Any, **options: Any) -> None:
    create(result, *args, **options)
    pool = result._pool
    step.add(lambda: not result.ready() and pool._state != multiprocessing.pool.TERMINATE)


def _give_to_threads(step: Background, give: Any, pool: Any, func: Any, *args: Any, **options: Any) -> Any:
    """Wrap a thread pool's job. The parameter must be named `func`, since callers may pass it by keyword."""
    return give(pool, step.inherited_by(func), *args, **options)


def _start_thread(step: Background, start: Any, thread: threading.Thread) -> None:
    caller = sys._getframe(2)
    # These packages keep their threads for later steps, so those threads must not belong to this one.
    if package_of(caller.f_globals.get("__name__")) not in ("concurrent", "anyio", "surefoot"):
        vars(thread)["run"] = step.inherited_by(thread.run)
    start(thread)
    step.add_if_own(caller, thread.is_alive)


def _start_process(step: Background, start: Any, process: multiprocessing.process.BaseProcess) -> None:
    start(process)
    # `is_alive` raises once the process has been closed.
    step.add_if_own(sys._getframe(2), lambda: process in multiprocessing.active_children())


def _open_process(step: Background, create: Any, process: Any, /, *args: Any, **options: Any) -> None:
    create(process, *args, **options)
    step.add_if_own(sys._getframe(2), lambda: process.poll() is None)


def _open_async_process(step: Background, create: Any, process: Any, /, *args: Any, **options: Any) -> None:
    """Follow an async process whoever starts it, since canceling the task that awaits it leaves it running."""
    create(process, *args, **options)
    loop = asyncio.get_running_loop()
    step.add(lambda: process.returncode is None and not loop.is_closed())


def _run_on_anyio_thread(step: Background, run: Any, job: Any, /, *args: Any, **options: Any) -> Any:
    def followed(*given: Any) -> Any:
        ended = threading.Event()
        step.add(lambda: not ended.is_set())
        try:
            return job(*given)
        finally:
            ended.set()

    return run(followed, *args, **options)


def _wrap(owner: type, name: str, inside_a_step: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **options: Any) -> Any:
        step = _current.get() or (running_attempt.get() and _Unfollowed())
        return original(*args, **options) if step is None else inside_a_step(step, original, *args, **options)

    setattr(owner, name, wrapper)


_wrap(ThreadPoolExecutor, "submit", _submit)
_wrap(ProcessPoolExecutor, "submit", _submit)
_wrap(multiprocessing.pool.ApplyResult, "__init__", _await_result)
for _name in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
    _wrap(multiprocessing.pool.ThreadPool, _name, _give_to_threads)
_wrap(threading.Thread, "start", _start_thread)
_wrap(multiprocessing.process.BaseProcess, "start", _start_process)
_wrap(subprocess.Popen, "__init__", _open_process)
_wrap(asyncio.subprocess.Process, "__init__", _open_async_process)
# The slim distribution does not install anyio.
if importlib.util.find_spec("anyio"):
    # It has no public name for its backend until a loop is running.
    from anyio._backends._asyncio import AsyncIOBackend

    _wrap(AsyncIOBackend, "run_sync_in_worker_thread", _run_on_anyio_thread)
