"""A run's progress, from its events: a line for each, and in a terminal the steps now running."""

import contextlib
import threading
import time
from collections.abc import Iterator
from functools import partial

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from surefoot.model import replies
from surefoot.service.runs import Progress, Runs, StreamedEvent
from surefoot.terminal import render
from surefoot.worker.threads import MaintenanceTask

_EVENTS_AT_ONCE = 5_000
_RUNNING_SHOWN = 12
_QUIET_SECONDS = 2
# Past this many steps, only trouble gets a line of its own.
_STEPS_NARRATED = 200
_TROUBLE = {
    *("step.retrying", "step.recovering", "step.failed", "step.dead_letter", "step.handed_back", "step.waiting"),
    *("step.defaulted", "step.undone", "step.held", "paused", "deadlock"),
}


class _Follower:
    def __init__(self, runs: Runs, run_id: str, is_new: bool, console: Console) -> None:
        self._runs, self._run_id, self._console = runs, run_id, console
        self._seen, self._shows_tokens = "0", console.is_terminal
        self._running: dict[str, tuple[float, str]] = {}
        self._below: dict[tuple[str, str], tuple[float, float, str]] = {}  # first token, last token, and the text
        self._spinner = Spinner("dots")
        self._reading = threading.Lock()
        run = runs.summary(run_id)
        self._progress = Progress([], False, 0, run["stepCount"], run["stepsSucceeded"], 0)
        if not is_new:
            self._seen = runs.end_of_stream(run_id, children=self._shows_tokens)
            console.print(f"{run['stepsSucceeded']} of {run['stepCount']} steps are done already.")

    def catch_up(self) -> float:
        with self._reading:
            read = partial(self._runs.progress, self._run_id, limit=_EVENTS_AT_ONCE, children=self._shows_tokens)
            while progress := read(after=self._seen):
                self._progress = progress
                if not progress.events:
                    break
                self._seen = progress.events[-1]["cursor"]
                if lines := [render.event_line(event) for event in progress.events if self._wants(event)]:
                    self._console.print(Group(*lines))
        return 0.1

    def _wants(self, event: StreamedEvent) -> bool:
        if event["runId"] == self._run_id:
            return self._track(event)
        # A child's other events are not streamed, so its line stays for as long as its tokens keep coming.
        key, now = (event["runId"], event["step"] or ""), time.monotonic()
        since, _, latest = self._below.get(key, (now, now, ""))
        fresh = {each: row for each, row in self._below.items() if now - row[1] < _QUIET_SECONDS}
        self._below = fresh | {key: (since, now, _tail(latest, event))}
        return False

    def _track(self, event: replies.Event) -> bool:
        """Update the steps that are running, and say whether the event deserves a line."""
        kind, step, data = event["kind"], event["step"] or "", event["data"]
        if kind == "step.tokens":
            since, latest = self._running.get(step, (time.monotonic(), ""))
            self._running[step] = since, _tail(latest, event)
            return False
        if data.get("waitsFor") in ("budget", "children"):
            self._running.pop(step, None)
            return False  # neither is trouble, and a budget that does run out pauses the run
        passing = kind in ("step.started", "step.stage", "step.note")
        if passing:
            since = self._running.get(step, (time.monotonic(), ""))[0]
            self._running[step] = since, data.get("stage") or data.get("text") or ""
        elif kind not in ("step.recorded", "step.admitted", "step.signaled"):
            self._running.pop(step, None)
        narrated = kind in ("step.succeeded", "step.skipped") or (passing and not self._console.is_terminal)
        return kind in _TROUBLE or (narrated and self._progress.own_steps <= _STEPS_NARRATED)

    def __rich__(self) -> RenderableType:
        now, rows = time.monotonic(), render.table("", "", "", "")
        rows.show_header = False
        below = [
            (f"  {step}", (since, text))
            for (_, step), (since, at, text) in self._below.items()
            if now - at < _QUIET_SECONDS
        ]
        for step, (since, latest) in [*self._running.items(), *below][:_RUNNING_SHOWN]:
            rows.add_row(
                self._spinner, render.text(step), render.duration(now - since), render.text(latest[:100], "dim")
            )
        counts = self._progress
        return Group(rows, Text(f"{counts.done} of {counts.total} done, {counts.running} running", "dim"))


def _tail(before: str, event: replies.Event) -> str:
    return " ".join((before + event["data"]["text"]).split("\n"))[-80:]


@contextlib.contextmanager
def following(runs: Runs, run_id: str, is_new: bool, console: Console) -> Iterator[None]:
    # On its own thread, so that a database that is away cannot keep the command from hearing Ctrl-C.
    follower = _Follower(runs, run_id, is_new, console)
    reader = MaintenanceTask("progress", follower.catch_up)
    live = Live(follower, console=console, transient=True, refresh_per_second=8, redirect_stdout=False)
    with live if console.is_terminal else contextlib.nullcontext():
        reader.start()
        try:
            yield
        finally:
            reader.stop()
        follower.catch_up()
