"""Working in the foreground, until a run ends or a signal says stop."""

import concurrent.futures
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from surefoot.engine.runs.submit import Submitted
from surefoot.model.errors import InputError
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.runtime import Runtime
from surefoot.worker.secrets import whole_output
from surefoot.worker.worker import Worker

log = logging.getLogger("surefoot")

_TICK_SECONDS = 0.1


class StopRequests:
    """The first SIGTERM or Ctrl-C asks for a drain; the second cuts it short."""

    def __init__(self) -> None:
        self.signals: list[int] = []

    def hurry(self) -> bool:
        return len(self.signals) > 1


@contextlib.contextmanager
def catching_stop_signals(runtime: Runtime) -> Iterator[StopRequests]:
    requests = StopRequests()
    # Only the main thread may set handlers. Elsewhere, signals are the application's business.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def handle(number: int, _: object) -> None:
        requests.signals.append(number)
        runtime.stop_claiming(signalled=True)

    _replaced_handlers.update({number: signal.signal(number, handle) for number in numbers})
    try:
        yield requests
    finally:
        if numbers:
            _restore_handlers()


def _restore_handlers() -> None:
    while _replaced_handlers:
        signal.signal(*_replaced_handlers.popitem())


_replaced_handlers: dict[int, Any] = {}
# A step's child processes must still die of SIGTERM, as a multiprocessing pool expects.
os.register_at_fork(after_in_child=_restore_handlers)


def create_worker_for(runtime: Runtime, flows: Iterable[DeclaredFlow]) -> Worker:
    if not runtime.settings.slots:
        raise InputError("With 0 slots nothing would run. Give 1 or more.")
    for flow in flows:
        runtime.register(flow)
    return runtime.create_worker()


def begin_run(runtime: Runtime, flow: DeclaredFlow, input: object, options: RunOptions) -> Submitted:
    """Submit or pick up a run, and start a worker that takes that run's steps and no others."""
    worker = create_worker_for(runtime, [flow])
    submitted = runtime.submit(flow, input, options, pick_up=True).result()
    if submitted.passed_over:
        log.warning(
            "run.passed_over: run %s has this input and is unfinished, but the flow's steps or options have changed "
            "since, so a new run starts. A worker can still finish the old one.",
            submitted.passed_over,
        )
    worker.start(only_root=submitted.run_id)
    return submitted


def wait_for(future: concurrent.futures.Future[Any], stop: StopRequests) -> None:
    while not future.done() and not stop.signals:
        concurrent.futures.wait([future], _TICK_SECONDS)


def run_to_end(flow: DeclaredFlow, input: object, db: str | None, options: RunOptions) -> dict[str, Any]:
    from surefoot.model.settings import load_settings  # Pydantic is slow to import

    with contextlib.closing(Runtime(load_settings(db=db))) as runtime:
        output = runtime.results.output_of(begin_run(runtime, flow, input, options).run_id)
        with catching_stop_signals(runtime) as stop:
            wait_for(output, stop)
            runtime.stop_working(stop.hurry)
    if stop.signals:
        # The steps are safe. Now the signal does what it would have done without us.
        signal.raise_signal(stop.signals[0])
    return whole_output(output.result(), runtime.settings)
