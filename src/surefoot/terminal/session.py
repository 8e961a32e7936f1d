"""A command's link to the engine and to its two output streams."""

import contextlib
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, TextIO, TypeVar, Unpack

import typer
from rich.console import Console, Group, RenderableType
from rich.text import Text

from surefoot.engine.runs.submit import How
from surefoot.engine.views import run_views
from surefoot.extras import require_extra
from surefoot.model.database import Database, Schema
from surefoot.model.errors import SurefootError
from surefoot.model.rows import RunRow
from surefoot.model.settings import Settings, load_settings
from surefoot.model.states import STANDING_RUN_STATES, RunState
from surefoot.monitoring import logs
from surefoot.service.blocking import begin_run, catching_stop_signals
from surefoot.service.declared import RunOptions
from surefoot.service.flow import Flow
from surefoot.service.runtime import Runtime, local_user
from surefoot.store import health
from surefoot.store.base import give_up_at
from surefoot.store.migrations.runner import migrate
from surefoot.store.user_transaction import call_with_database
from surefoot.terminal.live import following
from surefoot.terminal.patience import PATIENCE_SECONDS, has_ended, once_stored
from surefoot.terminal.render import run_report

T = TypeVar("T")

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value; progress goes to standard error.")]
DbOption = Annotated[str | None, typer.Option("--db", metavar="URL", help="The database. Default: SUREFOOT_DB.")]

_SCAN_SECONDS = 3
_GREETINGS = {How.CREATED: "Started", How.EXISTING: "The key belongs to", How.PICKED_UP: "Picked up the interrupted"}


def plain_console(stream: TextIO | None = None) -> Console:
    """Users' text is never read as markup. With no stream: standard error."""
    console = Console(file=stream, stderr=True, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def _print(console: Console, shown: RenderableType) -> None:
    """Lines are left for the terminal to wrap, so that a command in one can be copied whole."""
    for part in shown.renderables if isinstance(shown, Group) else [shown]:
        console.print(part, soft_wrap=isinstance(part, str | Text))


class Session:
    def __init__(self, out: TextIO, as_json: bool, settings: dict[str, object]) -> None:
        self._out, self._as_json, self._settings = out, as_json, settings
        self.progress = plain_console()
        self._patience: float = PATIENCE_SECONDS

    @cached_property
    def settings(self) -> Settings:
        return load_settings(**self._settings)

    @property
    def _runtime(self) -> Runtime:
        """Each use of it has its own patience with a database that is away or full."""
        give_up_at.set(time.monotonic() + self._patience)
        return self._opened

    def _be_patient(self) -> None:
        """For a command that has become a worker."""
        self._patience = math.inf
        give_up_at.set(math.inf)

    @cached_property
    def _opened(self) -> Runtime:
        runtime = Runtime(self.settings)
        runtime.actor = local_user("command line")
        if self.settings.log_format == "json":
            logs.write_as_json()
        if self.settings.tracing:
            require_extra("tracing", "opentelemetry.exporter", "TRACING")
            from surefoot.monitoring.tracing import export_over_otlp

            export_over_otlp()
        return runtime

    def emit(self, value: object, for_people: RenderableType) -> None:
        """The command's one result."""
        if self._as_json:
            print(json.dumps(value, ensure_ascii=False, indent=2), file=self._out, flush=True)
        else:
            _print(plain_console(self._out), for_people)

    def read(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        migrate(self._runtime.core.store, schemas)
        return self._runtime.core.store.read(lambda tx: call_with_database(tx, fn), for_user=True)

    def write(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        migrate(self._runtime.core.store, schemas)
        return self._runtime.write(fn)

    def run(self, flow: Flow, input: object = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Work on a run, showing progress, and return it once finished. Otherwise print it and exit with status 1."""
        runtime = self._runtime
        submitted = once_stored(runtime, lambda: begin_run(runtime, flow, input, options))
        self.progress.print(f"{_GREETINGS[submitted.how]} run {submitted.run_id} of {flow.name}")
        run = self._follow(submitted.run_id, is_new=submitted.how is How.CREATED)
        if run["state"] != RunState.FINISHED:
            self._show(run)
            if run["endedAt"] is None and run["state"] not in STANDING_RUN_STATES:
                self.progress.print("Interrupted. The same command picks this run up where it stopped.")
            raise typer.Exit(1)
        return run

    def _follow(self, run_id: str, *, is_new: bool) -> dict[str, Any]:
        """Until the run ends or comes to a stand, or a signal says stop."""
        self._be_patient()
        runtime = self._runtime
        with catching_stop_signals(runtime) as stop, following(runtime.core, run_id, is_new, self.progress):
            ended = runtime.results.output_of(run_id, or_standing=True)
            while not stop.signals and not has_ended(runtime, ended):
                pass
            if stop.signals:
                self._say_stopping()
            runtime.stop_working(stop.hurry)
        return self._describe(run_id)

    def _show(self, run: dict[str, Any]) -> None:
        self.emit(run, "" if self._as_json else run_report(run))

    def _find(self, run_id: str) -> RunRow:
        return self._runtime.core.store.read(lambda tx: run_views.find(tx, run_id))

    def _refuse(self, code: str, message: str) -> None:
        if self._as_json:
            self.emit({"error": {"code": code, "message": message}}, "")

    def _root_cause(self, error: Exception) -> Exception:
        """Overwritten bytes can surface as any error, such as a stored value that does not parse."""
        if isinstance(error, SurefootError) or "_opened" not in vars(self):
            return error
        with contextlib.suppress(Exception):
            return health.first_fault(self._runtime.core.store, scan_seconds=_SCAN_SECONDS) or error
        return error

    def _say_stopping(self) -> None:
        grace = self._runtime.settings.grace_seconds
        self.progress.print(
            f"Stopping: steps in progress have {grace:g} s to finish. Ctrl-C again hands them back now."
        )

    def _describe(self, run_id: str) -> dict[str, Any]:
        core = self._runtime.core
        return core.store.read(lambda tx: run_views.whole(tx, run_views.find(tx, run_id)))

    def _close(self) -> None:
        if "_opened" in vars(self):
            self._runtime.close()
        give_up_at.set(math.inf)


@contextlib.contextmanager
def session(db: str | None = None, as_json: bool = False, **settings: object) -> Iterator[Session]:
    with _own_stdout() if as_json else contextlib.nullcontext(sys.stdout) as out:
        opened = Session(out, as_json, {"db": db, **settings})
        try:
            yield opened
        except typer.Exit:
            raise
        except KeyboardInterrupt:
            opened._refuse("interrupted", "Interrupted.")
            opened.progress.print("Interrupted.")
            raise typer.Exit(1) from None
        except Exception as raised:
            error = opened._root_cause(raised)
            opened._refuse(error.code if isinstance(error, SurefootError) else "internal", str(error))
            if error is raised:
                raise
            raise error from raised
        finally:
            opened._close()


@contextlib.contextmanager
def _own_stdout() -> Iterator[TextIO]:
    """Whatever steps and their subprocesses print goes to standard error, so that only JSON is on standard output.

    It is not put back: a step that outlives its deadline may print at any time until the process exits.
    """
    sys.stdout.flush()
    # Escaping turns a lone surrogate into its JSON form.
    with os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace") as out:
        os.dup2(2, 1)
        yield out
