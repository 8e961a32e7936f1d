"""Commands that start runs and work on them."""

import logging
from typing import Annotated

import typer

from surefoot.cli.arguments import DollarsOption, FileArgument, TokensOption, parse_json
from surefoot.model.errors import InputError
from surefoot.service.declared import RunOptions
from surefoot.service.engine import distinct_flows
from surefoot.service.flow import Flow, load_flows
from surefoot.terminal import render
from surefoot.terminal.session import Terminal

InputOption = Annotated[str, typer.Option("--input", metavar="JSON", help="The run's input.")]
KeyOption = Annotated[str | None, typer.Option("--key", help="Submitting a key again gives the same run.")]
SlotsOption = Annotated[int | None, typer.Option("--slots", min=1, help="Steps in progress at once. Default: 64.")]
BreakOption = Annotated[
    list[str] | None, typer.Option("--break", metavar="STEP", help="Stop before this step. May be repeated.")
]
SingleStepOption = Annotated[bool, typer.Option("--single-step", help="Stop before every step.")]


def run(
    terminal: Terminal,
    file: FileArgument,
    input: InputOption = "{}",
    key: KeyOption = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    breakpoints: BreakOption = None,
    single_step: SingleStepOption = False,
    slots: SlotsOption = None,
) -> None:
    """Submit a run and work on it until it ends or pauses. After an interruption, the same command picks it up."""
    options = _options(key, budget_tokens, budget_usd, breakpoints, single_step)
    terminal.given_settings.update(slots=slots)
    terminal.show(terminal.run(Flow.load(file), parse_json(input, "--input"), options))


def submit(
    terminal: Terminal,
    file: FileArgument,
    input: InputOption = "{}",
    key: KeyOption = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    breakpoints: BreakOption = None,
    single_step: SingleStepOption = False,
    priority: Annotated[int, typer.Option(help="Steps of higher priority are claimed first.")] = 0,
) -> None:
    """Store a run for a worker to do."""
    options = _options(key, budget_tokens, budget_usd, breakpoints, single_step, priority)
    flow, given = Flow.load(file), parse_json(input, "--input")
    submitted = terminal.service.foreground.submit(flow, given, options)
    terminal.show(terminal.service.runs.describe(submitted.run_id))


def _options(
    key: str | None, tokens: int | None, usd: float | None, stops: list[str] | None, single: bool, priority: int = 0
) -> RunOptions:
    return RunOptions(
        key=key, priority=priority, budget_tokens=tokens, budget_usd=usd, breakpoints=stops or (), single_step=single
    )


def worker(
    terminal: Terminal,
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
) -> None:
    """Work on these flows' runs until stopped."""
    terminal.given_settings.update(slots=slots, queues=queue or None)
    if not files and not for_server:
        raise InputError("Name the files whose flows it should work on.")
    flows = distinct_flows(flow for file in files or () for flow in load_flows(file))
    terminal.be_patient()
    service = terminal.service
    service.foreground.take_up(flows)
    if for_server:
        from surefoot.server.applications import open_offer

        open_offer(service, flows)
    if metrics_port is not None:
        service.metrics().serve(metrics_host, metrics_port)
    logging.getLogger("surefoot").setLevel(logging.INFO)
    with service.foreground.catching_signals():
        id, names = service.foreground.work(), [flow.name for flow in flows]
        terminal.progress.print(render.text(f"Worker {id} is working on: {', '.join(names)}"))
        terminal.wait()
        service.foreground.drain()
    terminal.emit({"worker": id, "flows": names}, f"Worker {id} has stopped.")
