"""Commands that start runs and work on them."""

import logging
from concurrent.futures import Future
from typing import Annotated

import typer

from surefoot.cli.arguments import DollarsOption, FileArgument, TokensOption, parse_json
from surefoot.model.errors import InputError
from surefoot.service.blocking import catching_stop_signals, wait_for
from surefoot.service.declared import RunOptions
from surefoot.service.engine import distinct_flows
from surefoot.service.files import load_flows
from surefoot.service.flow import Flow
from surefoot.terminal import DbOption, JsonOption, render, session
from surefoot.terminal.patience import once_stored

InputOption = Annotated[str, typer.Option("--input", metavar="JSON", help="The run's input.")]
KeyOption = Annotated[str | None, typer.Option("--key", help="Submitting a key again gives the same run.")]
SlotsOption = Annotated[int | None, typer.Option("--slots", min=1, help="Steps in progress at once. Default: 64.")]


BreakOption = Annotated[
    list[str] | None, typer.Option("--break", metavar="STEP", help="Stop before this step. May be repeated.")
]
SingleStepOption = Annotated[bool, typer.Option("--single-step", help="Stop before every step.")]


def run(
    file: FileArgument,
    input: InputOption = "{}",
    key: KeyOption = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    breakpoints: BreakOption = None,
    single_step: SingleStepOption = False,
    slots: SlotsOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Submit a run and work on it until it ends or pauses. After an interruption, the same command picks it up."""
    options = _options(key, budget_tokens, budget_usd, breakpoints, single_step)
    with session(db, as_json, slots=slots) as terminal:
        terminal._show(terminal.run(Flow.load(file), parse_json(input, "--input"), **options))


def submit(
    file: FileArgument,
    input: InputOption = "{}",
    key: KeyOption = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    breakpoints: BreakOption = None,
    single_step: SingleStepOption = False,
    priority: Annotated[int, typer.Option(help="Steps of higher priority are claimed first.")] = 0,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Store a run for a worker to do."""
    options = _options(key, budget_tokens, budget_usd, breakpoints, single_step, priority)
    with session(db, as_json) as terminal:
        flow, given = Flow.load(file), parse_json(input, "--input")
        runtime = terminal._runtime
        submitted = once_stored(runtime, lambda: runtime.submit(flow, given, options).result())
        terminal._show(terminal._describe(submitted.run_id))


def _options(
    key: str | None, tokens: int | None, usd: float | None, stops: list[str] | None, single: bool, priority: int = 0
) -> RunOptions:
    return RunOptions(
        key=key, priority=priority, budget_tokens=tokens, budget_usd=usd, breakpoints=stops or (), single_step=single
    )


def worker(
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...", help="The flows to work on.")] = None,
    slots: SlotsOption = None,
    queue: Annotated[
        list[str] | None, typer.Option(help="Serve only this queue. May be repeated. Default: all.")
    ] = None,
    for_server: Annotated[
        bool, typer.Option("--for-server", help="Also saved flows, applications' flows and batches of test cases.")
    ] = False,
    metrics_port: Annotated[int | None, typer.Option(min=1, max=65_535, help="Serve Prometheus metrics here.")] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for those. They need no token.")] = "127.0.0.1",
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Work on these flows' runs until stopped."""
    with session(db, as_json, slots=slots, queues=queue or None) as terminal:
        if not files and not for_server:
            raise InputError("Name the files whose flows it should work on.")
        flows = distinct_flows(flow for file in files or () for flow in load_flows(file, Flow))
        terminal._be_patient()
        runtime = terminal._runtime
        if not runtime.settings.slots:
            raise InputError("With 0 slots nothing would run. Give 1 or more.")
        for flow in flows:
            runtime.register(flow)
        if for_server:
            from surefoot.server.offer import Offer

            Offer(runtime, flows)
        if metrics_port is not None:
            runtime.metrics().serve(metrics_host, metrics_port)
        logging.getLogger("surefoot").setLevel(logging.INFO)
        with catching_stop_signals(runtime) as stop:
            hired, names = runtime.work(), [flow.name for flow in flows]
            terminal.progress.print(render.text(f"Worker {hired.id} is working on: {', '.join(names)}"))
            wait_for(Future(), stop)
            terminal._say_stopping()
            runtime.stop_working(stop.hurry)
        terminal.emit({"worker": hired.id, "flows": names}, f"Worker {hired.id} has stopped.")
