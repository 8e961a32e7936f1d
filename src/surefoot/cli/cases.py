"""The `surefoot case` commands."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.cases import Batches, Cases, as_junit, read_cases, write_cases
from surefoot.cli import case_reports
from surefoot.cli.arguments import DollarsOption, FileArgument, TokensOption, parse_json
from surefoot.model.errors import InputError
from surefoot.model.usage import Budget
from surefoot.service import operations
from surefoot.service.blocking import catching_stop_signals, create_worker_for
from surefoot.service.flow import Flow
from surefoot.terminal import DbOption, JsonOption, Session, render, session
from surefoot.terminal.patience import has_ended, once_stored

app = typer.Typer(help="A flow's test cases, replayed offline from real runs.", no_args_is_help=True)

FlowArgument = Annotated[str, typer.Argument(metavar="FILE", help="A flow's file, or the flow's name.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The case's name.")]
NamesArgument = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: every case.")]
JunitOption = Annotated[Path | None, typer.Option(metavar="PATH", help="Also write the verdicts here as JUnit XML.")]

_LOOK_EVERY_SECONDS = 0.25
# A report grows with its batch, and reading it must leave the cases most of the time.
_REST_PER_LOOK = 10


def _flow_name(given: str) -> str:
    is_file = any(Path(part).suffix.lower() in (".py", ".yaml", ".yml") for part in (given, given.rpartition(":")[0]))
    return Flow.load(given).name if is_file else given


@app.command()
def add(
    file: FileArgument,
    name: NameArgument,
    input: Annotated[str | None, typer.Option(metavar="JSON", help="The input to start with.")] = None,
    from_run: Annotated[
        str | None, typer.Option(metavar="RUN", help="Take this run's input, recordings, path and output.")
    ] = None,
    path: Annotated[
        list[str] | None, typer.Option("--expect-step", metavar="STEP", help="Repeat it for each step that is to run.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--expect-output", metavar="JSON", help="The output that the run is to give.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a case of this name.")] = False,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Store a case, from an input or from a real run."""
    with session(db, as_json) as terminal:
        if (input is None) == (from_run is None):
            raise InputError("Give either --input JSON or --from-run RUN.")
        flow, cases = Flow.load(file).name, Cases(terminal._runtime)
        case: dict[str, Any] = {"name": name, "input": parse_json(input or "{}", "--input"), "expect": {}}
        if from_run is not None:
            case = cases.from_run(flow, name, from_run)
        if path:
            case["expect"]["path"] = path
        if output is not None:
            case["expect"]["output"] = parse_json(output, "--expect-output")
        (added,) = cases.put(flow, [case], replace=replace)
        expects = f"this {' and '.join(added['expects'])}" if added["expects"] else "only that the run finishes"
        told = f'Added case "{name}" to flow "{flow}". It expects {expects}. Recorded calls: {added["calls"]:,}.'
        if stand_ins := added["standIns"]:
            told += (
                f"\nThese steps did not run there, and their calls are not to be had: {', '.join(stand_ins[:10])}"
                f"{', …' * (len(stand_ins) > 10)}. Their outputs stand in for them, so the case does not test them."
            )
        terminal.emit(added, render.text(told))


@app.command()
def run(
    file: FileArgument,
    names: NamesArgument = None,
    live: Annotated[bool, typer.Option("--live", help="Really make the outside calls, and pay for them.")] = False,
    record: Annotated[bool, typer.Option("--record", help="With --live: keep the new replies.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Expect from now on the path and output of today.")] = False,
    junit: JunitOption = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Run today's code against the cases, one after another. After an interruption, the same command goes on."""
    with session(db, as_json) as terminal:
        flow, runtime = Flow.load(file), terminal._runtime
        batches, budget = Batches(runtime), Budget(budget_tokens, budget_usd)
        worker = create_worker_for(runtime, [flow, batches.serve(flow)])
        started = once_stored(
            runtime, lambda: batches.start(flow, names or (), live=live, record=record, accept=accept, budget=budget)
        )
        greeting = "Started" if started.is_new else "Picked up the unfinished"
        terminal.progress.print(render.text(f"{greeting} batch {started.id} of {flow.name}"))
        worker.start(only_root=started.id)
        _follow(terminal, batches, started.id)
        report = batches.report(started.id)
        if report["state"] == "paused":
            terminal.progress.print(render.text(operations.why(runtime, started.id)["summary"]))
        if report["endedAt"] is None:
            terminal.progress.print("The batch has not ended. The same command goes on with it.")
        _show(terminal, report, junit)
    raise typer.Exit(not report["passed"])


def _follow(terminal: Session, batches: Batches, id: str) -> None:
    terminal._be_patient()
    runtime, told, next_look = terminal._runtime, set(), 0.0
    ended = runtime.results.output_of(id, or_standing=True)
    with catching_stop_signals(runtime) as stop:
        while not has_ended(runtime, ended) and not stop.signals:
            if (began := time.monotonic()) < next_look:
                continue
            cases = batches.report(id)["cases"]
            next_look = began + max(_LOOK_EVERY_SECONDS, _REST_PER_LOOK * (time.monotonic() - began))
            for number, case in enumerate(cases, 1):
                if (case["runId"] or case["verdict"]) and (number, case["verdict"]) not in told:
                    told.add((number, case["verdict"]))
                    line = render.text(f"{number}/{len(cases)} {case['name']}: ") + case_reports.verdict(case)
                    terminal.progress.print(line + render.text(case["runId"] and f"  {case['runId']}", "dim"))
        if stop.signals:
            terminal._say_stopping()
        runtime.stop_working(stop.hurry)


def _show(terminal: Session, report: dict[str, Any], junit: Path | None) -> None:
    if junit is not None:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(as_junit(report))
        except OSError as error:
            again = f"surefoot case report {report['id']} --junit PATH"
            raise InputError(f"{junit} cannot be written: {error.strerror}. The verdicts are kept: {again}") from None
    terminal.emit(report, case_reports.batch_report(report))


@app.command()
def report(
    batch: Annotated[str, typer.Argument(metavar="BATCH", help="A batch's id, or the start of it.")],
    junit: JunitOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Show a batch's verdicts so far."""
    with session(db, as_json) as terminal:
        _show(terminal, Batches(terminal._runtime).report(batch), junit)


@app.command()
def cancel(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A case's run, or a batch for the case in progress.")],
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """End one case, and let its batch go on. `surefoot terminate` stops the batch too."""
    with session(db, as_json) as terminal:
        batches = Batches(terminal._runtime)
        id = batches.cancel(run)
        terminal.emit(batches.report(id), f"Canceled the case. Batch {id} goes on.")


@app.command("list")
def list_cases(file: FlowArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """List a flow's cases."""
    with session(db, as_json) as terminal:
        flow = _flow_name(file)
        summaries = Cases(terminal._runtime).summaries(flow)
        terminal.emit(summaries, case_reports.cases_table(flow, summaries))


@app.command()
def show(file: FlowArgument, name: NameArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Print a case, as its file would hold it."""
    with session(db, as_json) as terminal:
        (case,) = Cases(terminal._runtime).get(_flow_name(file), [name])
        terminal.emit(case, render.text(json.dumps(case, ensure_ascii=False, indent=2)))


@app.command()
def remove(
    file: FlowArgument,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The cases' names.")],
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Remove cases."""
    with session(db, as_json) as terminal:
        Cases(terminal._runtime).remove(flow := _flow_name(file), *names)
        terminal.emit({"flow": flow, "removed": names}, render.text(f"Removed: {', '.join(names)}"))


@app.command()
def export(
    file: FlowArgument,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="It gets a file for each case.")],
    names: NamesArgument = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Write cases to files that can live in git."""
    with session(db, as_json) as terminal:
        flow = _flow_name(file)
        if not (cases := Cases(terminal._runtime).get(flow, names or ())):
            raise InputError(f'Flow "{flow}" has no cases to export.')
        paths = [str(path) for path in write_cases(cases, folder)]
        terminal.emit({"flow": flow, "files": paths}, render.text("\n".join(paths)))


@app.command("import")
def import_cases(
    file: FlowArgument,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="JSON or YAML files, or folders of them.")],
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Read cases from files. Each replaces the stored case of its name."""
    with session(db, as_json) as terminal:
        flow = _flow_name(file)
        summaries = Cases(terminal._runtime).put(flow, read_cases(flow, paths), replace=True)
        terminal.emit(summaries, case_reports.cases_table(flow, summaries))
