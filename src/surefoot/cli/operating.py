"""Commands that act on a run."""

import contextlib
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from surefoot.cli.arguments import DollarsOption, RunArgument, TokensOption, parse_json
from surefoot.engine.runs import control, removal
from surefoot.engine.runs.retry import retry as reopen
from surefoot.engine.transaction import Transaction
from surefoot.model.errors import InputError
from surefoot.model.states import RunState
from surefoot.model.usage import Budget
from surefoot.service import operations
from surefoot.service.blocking import create_worker_for
from surefoot.service.files import load_flows
from surefoot.service.flow import Flow
from surefoot.terminal import DbOption, JsonOption, Session, render, session

WithOption = Annotated[
    str | None, typer.Option("--with", metavar="FILE", help="Then work on the run here, with this file's code.")
]


def _act(
    db: str | None, as_json: bool, run: str, file: str | None, action: Callable[[Session, str], str | None]
) -> None:
    """`action` returns an id if it is about another run from then on."""
    with session(db, as_json) as terminal:
        found = terminal._find(run)
        flows = load_flows(file, Flow) if file else []
        if flows and not any(found.flow == each.name for flow in flows for each in flow._family()):
            raise InputError(f'{file} has no flow "{found.flow}", which run {found.id} is of.')
        worker = create_worker_for(terminal._runtime, flows) if flows else None
        target = terminal._find(action(terminal, found.id) or found.id)
        if worker is None:
            terminal._show(terminal._describe(target.id))
            return
        worker.start(only_root=target.root_id)
        after = terminal._follow(target.root_id, is_new=False)
        terminal._show(after)
    raise typer.Exit(after["state"] == RunState.ERROR)


def _verb(verb: Callable[[Transaction, str], object]) -> Callable[[Session, str], None]:
    def action(terminal: Session, id: str) -> None:
        terminal._runtime.apply(lambda txn: verb(txn, id))

    return action


def retry(run: RunArgument, file: WithOption = None, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Reopen the failed and canceled steps of a run in error. Finished steps are kept."""
    _act(db, as_json, run, file, _verb(reopen))


def pause(run: RunArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Let steps in progress end, and start no others."""
    _act(db, as_json, run, None, _verb(control.pause))


def resume(
    run: RunArgument,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    file: WithOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Go on from a pause or a breakpoint. A budget given here is the new total."""
    _act(db, as_json, run, file, _verb(lambda txn, id: control.resume(txn, id, Budget(budget_tokens, budget_usd))))


def step(
    run: RunArgument,
    name: Annotated[str | None, typer.Argument(metavar="[STEP]", help="Default: the first that is held.")] = None,
    file: WithOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Run one step that is at a breakpoint, and stop again."""
    _act(db, as_json, run, file, _verb(lambda txn, id: control.single_step(txn, id, name)))


def terminate(
    run: RunArgument,
    skip_undo: Annotated[bool, typer.Option("--skip-undo", help="Leave what it has done as it is.")] = False,
    file: WithOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Stop a run and its children for good, and undo what declares an undo."""
    _act(db, as_json, run, file, _verb(lambda txn, id: control.terminate(txn, id, skip_undo=skip_undo)))


def signal(
    run: RunArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The signal that a step waits for.")],
    data: Annotated[str, typer.Option(metavar="JSON", help="What the wait gives.")] = "{}",
    step: Annotated[
        str | None,
        typer.Option("--step", metavar="STEP", help="Only this step's open wait takes it, or it is refused."),
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="K", help="Sending again with this key does nothing.")] = None,
    file: WithOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Answer a wait, such as an approval."""

    def send(terminal: Session, id: str) -> None:
        if not operations.signal(terminal._runtime, id, name, parse_json(data, "--data"), step=step, key=key):
            terminal.progress.print(
                render.text(f'No step is waiting for "{name}". It is kept for the first that does.')
            )

    _act(db, as_json, run, file, send)


def fork(
    run: RunArgument,
    redo: Annotated[
        list[str] | None, typer.Option("--from", metavar="STEP", help="Run this step again, and all that follows.")
    ] = None,
    edits: Annotated[
        list[str] | None, typer.Option("--set", metavar="STEP=JSON", help="Take this as the step's output.")
    ] = None,
    input: Annotated[str, typer.Option(metavar="JSON", help="Inputs to change.")] = "{}",
    onto: Annotated[str | None, typer.Option(metavar="FILE", help="Use the flow as this file has it now.")] = None,
    budget_tokens: TokensOption = None,
    budget_usd: DollarsOption = None,
    file: WithOption = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Start a new run that reuses this one's finished steps. The original is left alone."""

    def make(terminal: Session, id: str) -> str:
        if bad := [each for each in edits or () if "=" not in each]:
            raise InputError(f"""--set {bad[0]} has no value. Write it like: --set 'draft="new text"'""")
        outputs = {name: parse_json(text, "--set") for name, _, text in (each.partition("=") for each in edits or ())}
        flow, budget = Flow.load(onto) if onto else None, Budget(budget_tokens, budget_usd)
        return operations.fork(terminal._runtime, id, redo or (), outputs, parse_json(input, "--input"), flow, budget)

    _act(db, as_json, run, file, make)


def delete(run: RunArgument, as_json: JsonOption = False, db: DbOption = None) -> None:
    """Remove a run that has ended, with its children and its history."""
    with session(db, as_json) as terminal:
        id = terminal._find(run).id
        count = terminal._runtime.apply(lambda txn: removal.delete(txn, id))
        children = f" and its {count - 1:,} child runs" if count > 1 else ""
        terminal.emit({"id": id, "deletedRuns": count}, f"Deleted run {id}{children}.")


def purge(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="A flow's name.")],
    confirm: Annotated[str | None, typer.Option(metavar="FLOW", help="The name again, instead of typing it.")] = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Remove a flow's runs in any state, and its versions, schedules, test cases, cache and spend."""
    with session(db, as_json) as terminal:
        runtime = terminal._runtime
        runtime.core.store.read(lambda tx: removal.require_flow(tx, flow))
        if confirm is None:
            terminal.progress.print(render.text(f'This removes all of "{flow}" for good. Type its name: '), end="")
            with contextlib.suppress(UnicodeError):
                confirm = sys.stdin.readline().strip()
        removed = operations.purge(runtime, flow, confirm)
        counts = ", ".join(f"{name.replace('cachedResults', 'cached results')}: {n:,}" for name, n in removed.items())
        terminal.emit({"flow": flow, "removed": removed}, render.text(f'Purged "{flow}". Removed {counts}.'))
