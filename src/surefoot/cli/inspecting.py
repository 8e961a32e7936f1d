"""Commands that only look."""

import dataclasses
import datetime
from typing import Annotated

import typer
from rich.console import Group

from surefoot.cli.arguments import RunArgument
from surefoot.engine.schedules import scheduling
from surefoot.engine.views import run_views, spending
from surefoot.extras import is_slim
from surefoot.model.database import Schema
from surefoot.model.states import RunState
from surefoot.monitoring.doctor import examine
from surefoot.service import operations
from surefoot.store.base import Tx
from surefoot.terminal import DbOption, JsonOption, render, session


def runs(
    flow: Annotated[str | None, typer.Option(help="Only this flow's runs.")] = None,
    state: Annotated[RunState | None, typer.Option(case_sensitive=False, help="Only runs in this state.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="RUN", help="This run's children, oldest first.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="Default: 50, or all with --json.")] = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """List runs, newest first."""
    with session(db, as_json) as terminal:
        most = limit or (10**9 if as_json else 50)

        def read(tx: Tx) -> list[run_views.Json]:
            if parent is None:
                return run_views.newest(tx, flow=flow, state=state, limit=most + 1)
            return run_views.children(tx, run_views.find(tx, parent), flow=flow, state=state, limit=most + 1)

        found = terminal._runtime.core.store.read(read)
        terminal.emit(found[:most], "" if as_json else render.runs_table(found[:most]))
        if len(found) > most:
            terminal.progress.print(f"These are the first {most}. Use --limit for more.")


def show(
    run: RunArgument,
    step: Annotated[str | None, typer.Option(help="Show this step's attempts instead.")] = None,
    events: Annotated[bool, typer.Option("--events", help="Show the audit trail instead.")] = False,
    next_: Annotated[bool, typer.Option("--next", help="Show the input of the steps at a breakpoint.")] = False,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Show one run and its steps."""
    with session(db, as_json) as terminal:
        core = terminal._runtime.core
        if step is not None:
            attempts = core.store.read(lambda tx: run_views.attempts(tx, run_views.find(tx, run), step))
            terminal.emit(attempts, render.attempts_report(attempts))
        elif next_:
            held = core.store.read(lambda tx: run_views.held_steps(tx, run_views.find(tx, run)))
            terminal.emit(held, render.value(held) if held else "No step is at a breakpoint.")
        elif events:
            trail = core.store.read(lambda tx: run_views.events(tx, run_views.find(tx, run), after=0, limit=10**9))
            terminal.emit(trail, Group(*(render.event_line(each) for each in trail if each["kind"] != "step.tokens")))
        else:
            terminal._show(terminal._describe(run))


def why(run: RunArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Say why a run is not moving, and the remedy."""
    with session(db, as_json) as terminal:
        found = operations.why(terminal._runtime, terminal._find(run).id)
        terminal.emit(found, render.why_report(found))


def schedules(as_json: JsonOption = False, db: DbOption = None) -> None:
    """List the schedules that workers have declared."""
    with session(db, as_json) as terminal:
        found = terminal._runtime.core.store.read(scheduling.listed)
        rows = render.table("Flow", "Cron", "Time zone", "Next (UTC)")
        for each in found:
            rows.add_row(*(render.text(each[name]) for name in ("flow", "cron", "timezone", "nextAt")))
        terminal.emit(found, rows if found else "No schedules. A worker declares those of its flows when it starts.")


def spend(
    by: Annotated[str, typer.Option(help="Any of flow, model and day, separated by commas.")] = "flow,model,day",
    flow: Annotated[str | None, typer.Option(help="Only this flow's runs.")] = None,
    since: Annotated[
        datetime.datetime | None, typer.Option(formats=["%Y-%m-%d"], help="From this day, in UTC.")
    ] = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Sum the tokens and cost of model calls, and what reuse saved."""
    with session(db, as_json) as terminal:
        names = [name.strip().lower() for name in by.split(",") if name.strip()]
        start = since.replace(tzinfo=datetime.UTC).timestamp() if since else 0.0
        found = terminal._runtime.core.store.read(lambda tx: spending.summed(tx, names, start, flow))
        terminal.emit(found, render.spend_table(found, names))


def application_schemas() -> list[Schema]:
    if is_slim():
        return []
    from surefoot.server import offer

    return offer.application_schemas()


def doctor(as_json: JsonOption = False, db: DbOption = None) -> None:
    """Check the settings and each configured service, and say what to fix."""
    with session(db, as_json) as terminal:
        checks = [dataclasses.asdict(finding) for finding in examine(db, application_schemas)]
        healthy = all(check["status"] != "failed" for check in checks)
        terminal.emit({"ok": healthy, "checks": checks}, render.checks_table(checks))
    raise typer.Exit(0 if healthy else 1)
