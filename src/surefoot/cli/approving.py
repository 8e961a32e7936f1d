"""Commands that list approvals and answer them."""

import contextlib
import sys
from typing import Annotated

import typer
from rich.console import Group

from surefoot.cli.arguments import parse_json
from surefoot.model import replies
from surefoot.model.errors import InputError
from surefoot.terminal import approvals as shown
from surefoot.terminal.session import Terminal

IdArgument = Annotated[str, typer.Argument(metavar="ID", help="An approval's id, or the start of it.")]
ReasonOption = Annotated[str | None, typer.Option(metavar="TEXT", help="The step gets it as the decision's reason.")]
DataOption = Annotated[str, typer.Option(metavar="JSON", help="The step gets it as the decision's data.")]

# `why` and `show` quote only this much of a request.
_QUOTED_CHARS = 1_000


def approvals(
    terminal: Terminal,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one, with its whole request.")] = None,
    state: Annotated[str, typer.Option(help="open, approved, rejected, expired, withdrawn or all.")] = "open",
    flow: Annotated[str | None, typer.Option(help="Only this flow's.")] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Only this run's and its children's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="Default: 50, or all with --json.")] = None,
) -> None:
    """List what waits for a person's approval, oldest first."""
    service, most = terminal.service, limit or (10**9 if terminal.as_json else 50)
    if id is not None:
        _show(terminal, service.approvals.find(id))
        return
    run_id = None if run is None else service.runs.find(run)["id"]
    page = service.approvals.list(state=state.lower(), flow=flow, run=run_id, limit=most)
    none = "Nothing waits for approval." if state.lower() == "open" else "No approvals."
    terminal.emit(page.items, shown.listing(page.items) if page.items and not terminal.as_json else none)
    if page.cursor:
        terminal.progress.print(f"These are the first {most}. Use --limit for more.")


def approve(terminal: Terminal, id: IdArgument, reason: ReasonOption = None, data: DataOption = "null") -> None:
    """Say yes to a request. In a terminal, a long one is first shown whole."""
    given, found = parse_json(data, "--data"), terminal.service.approvals.find(id)
    is_long = found["state"] == "open" and len(shown.request_text(found["request"])) > _QUOTED_CHARS
    if is_long and not terminal.as_json and sys.stdin.isatty() and sys.stderr.isatty():
        _confirm(terminal, found)
    _show(terminal, terminal.service.approvals.approve(found["id"], reason=reason, data=given))


def reject(terminal: Terminal, id: IdArgument, reason: ReasonOption = None, data: DataOption = "null") -> None:
    """Say no to a request."""
    given, found = parse_json(data, "--data"), terminal.service.approvals.find(id)
    _show(terminal, terminal.service.approvals.reject(found["id"], reason=reason, data=given))


def _confirm(terminal: Terminal, approval: replies.Approval) -> None:
    terminal.progress.print(shown.request_text(approval["request"]), soft_wrap=True)
    terminal.progress.print("That is the whole request. Approve it? [y/N] ", end="")
    with contextlib.suppress(UnicodeError):
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise InputError(f"Approval {approval['id']} was not answered, and is still open.")


def _show(terminal: Terminal, approval: replies.Approval) -> None:
    terminal.emit(approval, "" if terminal.as_json else Group(*shown.report(approval)))
