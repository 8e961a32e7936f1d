"""The `surefoot db` commands."""

import math
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from surefoot.cli.arguments import group
from surefoot.cli.inspecting import application_schemas
from surefoot.service.moving import CopyReport, copy_database, reopen_database, schemas_in
from surefoot.terminal import render
from surefoot.terminal.session import Terminal

_PROGRESS_SECONDS = 2


def copy(
    terminal: Terminal,
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database.")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="Flows whose Schema migrations make their tables.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Leave this table of yours behind. May be repeated.")
    ] = None,
) -> None:
    """Copy everything to PostgreSQL, check each row, and make the SQLite file read-only. Stop the workers first."""
    shown_at = -math.inf

    def progress(verb: str, name: str, done: int, total: int) -> None:
        nonlocal shown_at
        if (done == total and verb != "Checking") or time.monotonic() > shown_at + _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            terminal.progress.print(f"{verb} {name}" + (f": {done:,} of {total:,} rows" if total else ""))

    schemas = [*application_schemas(), *schemas_in(files or ())]
    report = copy_database(terminal.settings, to, schemas=schemas, skip=skip or (), progress=progress)
    terminal.emit(report, render.text("\n".join(_in_words(report))))


def _in_words(report: CopyReport) -> Iterator[str]:
    if tables := report["tables"]:
        yield f"Copied and checked {sum(tables.values()):,} rows of {len(tables)} tables."
    else:
        yield "The interrupted copy had been checked and committed, so nothing was left to copy."
    if report["translated"]:
        yield f"Made from their definitions in SQLite, as no FILE has their Schema: {', '.join(report['translated'])}"
    for each in report["notMoved"]:
        yield f'Not moved: "{each["name"]}". {each["reason"]}'
    yield f"The SQLite file is read-only now. Set SUREFOOT_DB to the URL of {report['target']}, and start the workers."


def reopen(terminal: Terminal) -> None:
    """Let a copied SQLite file take writes again. Stop using the copy first: what was done there is done again here."""
    target = reopen_database(terminal.settings)
    said = f"The file takes writes again. Start no worker on {target}, or runs will go on in both places."
    terminal.emit({"abandoned": target}, render.text(said))


app = group("Move from SQLite to PostgreSQL.", copy, reopen)
