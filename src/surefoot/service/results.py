"""Waiting for runs to end, wherever they are being worked on."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future

from surefoot.engine.core import Core
from surefoot.engine.effects import Effects
from surefoot.engine.lifecycle.outputs import load, stored_outputs
from surefoot.model.errors import NotFound, RunFailed, StoreError
from surefoot.model.states import FINAL_RUN_STATES, STANDING_RUN_STATES, RunState
from surefoot.store import health
from surefoot.store.base import Tx
from surefoot.store.damage import Damaged, MissingTables
from surefoot.store.queries import runs, tasks
from surefoot.worker.threads import MaintenanceTask

# By step, its output as it is stored: with secrets masked.
Output = dict[str, str | None]


class Results:
    def __init__(self, core: Core, poll_seconds: float) -> None:
        self._core, self._poll_seconds = core, poll_seconds
        self._waiters: dict[str, list[Future[Output]]] = defaultdict(list)
        self._suspects: set[str] = set()
        self._until_standing: set[str] = set()
        # Runs that this process has just created, and that nothing shows to have ended. A new waiter need not read one.
        self._unfinished: set[str] = set()
        self._next_full_look = 0.0
        self._closed = False
        self._guard = threading.Lock()
        self._checks = MaintenanceTask("endings", self._check, poll_seconds)
        self._checks.start()

    def output_of(self, run_id: str, *, or_standing: bool = False) -> Future[Output]:
        """With `or_standing`, a pause or a breakpoint also ends the wait."""
        future: Future[Output] = Future()
        with self._guard:
            if self._closed:
                raise StoreError("The engine is closed.")
            self._waiters[run_id].append(future)
            if or_standing:
                self._until_standing.add(run_id)
            if run_id in self._unfinished:
                return future
        self.may_have_ended([run_id])
        return future

    def give_up(self, run_id: str, future: Future[Output]) -> None:
        """Stop waiting, so that a program which polls with a timeout does not pile up waiters."""
        with self._guard:
            if future in self._waiters.get(run_id, ()):
                self._waiters[run_id].remove(future)
                if not self._waiters[run_id]:
                    del self._waiters[run_id]

    def committed(self, effects: Effects) -> None:
        if effects.created or effects.stopped:
            with self._guard:
                self._unfinished.update(effects.created)
                self._unfinished.difference_update(run.id for run in effects.stopped)
        for run in (run for run in effects.stopped if run.id in self._waiters):
            if (output := effects.outputs.get(run.id)) is None:
                self.may_have_ended([run.id])
            else:
                self._answer(run.id, output)

    def may_have_ended(self, run_ids: Iterable[str] | None = None) -> None:
        """Look at these runs soon. With no ids, look at every run that is waited for."""
        with self._guard:
            if run_ids is None:
                self._unfinished.clear()
            self._suspects.update(self._waiters if run_ids is None else filter(self._waiters.__contains__, run_ids))
            if self._suspects:
                self._checks.nudge()

    def close(self) -> None:
        self._checks.stop()
        with self._guard:
            self._closed = True
            ids = list(self._waiters)
        for id in ids:
            self._answer(id, StoreError(f"The engine was closed before run {id} ended. The run is stored."))

    def _check(self) -> float:
        with self._guard:
            # Hints may be lost, so every waiter's run is looked at on a clock, however many hints come in between.
            if is_full_look := time.monotonic() >= self._next_full_look:
                self._next_full_look = time.monotonic() + self._poll_seconds
                self._suspects.update(self._waiters)
                self._unfinished.clear()
            # List the waiters now. One that comes during the read may follow a retry, and must not get the old error.
            waiting = {id: list(self._waiters[id]) for id in self._suspects if id in self._waiters}
            ids, self._suspects = list(waiting), set()
        try:
            for id, answer in (self._core.store.read(lambda tx: self._read(tx, ids)) if ids else {}).items():
                self._answer(id, answer, waiting[id])
            if is_full_look and self._waiters:
                health.require_sound(self._core.store)
        except (Damaged, MissingTables) as error:
            # No worker can store the end of these runs.
            for id in ids:
                self._answer(id, error)
        return max(0.0, self._next_full_look - time.monotonic())

    def _read(self, tx: Tx, ids: list[str]) -> dict[str, Output | Exception]:
        # All are read at once, so one id that the database refuses must not fail the others.
        states = runs.states(tx, [id for id in ids if id.isascii() and id.isalnum()])
        answers: dict[str, Output | Exception] = {
            id: NotFound(f"There is no run {id}.") for id in ids if id not in states
        }
        for id in self._until_standing.intersection(states):
            # Wait for the steps in progress first, since the waiter stops its worker and would cut them short.
            if states[id] in STANDING_RUN_STATES and not tasks.any_leased(tx, id):
                answers[id] = RunFailed(id, states[id].value, None)
        over = [id for id, state in states.items() if state in FINAL_RUN_STATES]
        ended = runs.by_ids(tx, over) if over else []
        for run in (run for run in ended if run.state is not RunState.FINISHED):
            answers[run.id] = RunFailed(run.id, run.state.value, load(tx, run.root_id, run.error))
        return answers | stored_outputs(tx, [run for run in ended if run.state is RunState.FINISHED])

    def _answer(self, run_id: str, answer: Output | Exception, only: list[Future[Output]] | None = None) -> None:
        """Answer those who wait for the run. With `only`, answer no others."""
        with self._guard:
            chosen = set(self._waiters[run_id] if only is None else only)
            futures = [each for each in self._waiters[run_id] if each in chosen]
            self._waiters[run_id] = [each for each in self._waiters[run_id] if each not in chosen]
            if not self._waiters[run_id]:
                del self._waiters[run_id]
                self._until_standing.discard(run_id)
        for future in futures:
            if not future.set_running_or_notify_cancel():
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
