"""`surefoot kb`."""

import os
import shlex
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from surefoot import InputError, PermanentError, knowledge, terminal
from surefoot.knowledge.caching import caches
from surefoot.knowledge.models import choice
from surefoot.knowledge.models.errors import ModelUnavailable
from surefoot.knowledge.readers.reading import ocr_remedy
from surefoot.knowledge.storage import catalogue, discards
from surefoot.knowledge.syncing.files import SUFFIXES, find_files
from surefoot.model.errors import command_of
from surefoot.terminal import DbOption, JsonOption

app = typer.Typer(help="Topics of documents, and search over them.", no_args_is_help=True)

_SCHEMAS = [knowledge.SCHEMA]
_SHOWN_CHARS, _SHOWN_NAMES = 1200, 5
_READ = ("added", "replaced", "reread", "unchanged")

Topic = Annotated[str, typer.Argument(help="A topic's name, or one of its keys.", show_default=False)]
Pairs = Annotated[list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="Metadata. May be repeated.")]


def _day_option(name: str, purpose: str) -> Any:
    return typer.Option(name, metavar="YYYY-MM-DD", help=purpose)


@app.command()
def add(
    topic: Topic,
    paths: Annotated[list[Path] | None, typer.Argument(help="Files and folders.")] = None,
    day: Annotated[str | None, _day_option("--date", "The documents' date. Default: the one each shows.")] = None,
    meta: Pairs = None,
    key: Annotated[list[str] | None, typer.Option(help="A resource key for the topic. May be repeated.")] = None,
    prune: Annotated[bool, typer.Option("--prune", help="Remove documents that are not among the paths.")] = False,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Read PDFs, scans, Office files, HTML, CSV and text into a topic, and embed what is new.

    Keyword search works as soon as a file is read. Run it again after an interruption and it goes on.
    A file is read again if it has changed or its reader has improved. With no path, the topic's files are read again
    where the reader has improved.
    """
    with terminal.session(db, as_json) as session:
        given = [os.path.abspath(path.expanduser()) for path in paths or ()]  # noqa: PTH100 (a link keeps its name)
        for name in (topic, *(key or ())):
            catalogue.checked_name(name)
        try:
            if given and not find_files(given)[0]:
                raise InputError(f"There is no document in {', '.join(given)}. These are read: {' '.join(SUFFIXES)}")
        except PermanentError as error:
            raise InputError(str(error)) from None
        if not given:
            session.read(lambda database: catalogue.existing(database, topic), schemas=_SCHEMAS)
        options = {"date": _day("--date", day), "metadata": _pairs(meta), "resource_keys": key or [], "prune": prune}
        run = session.run(knowledge.sync, {"topic": topic, "paths": given, **options})
        report = {"runId": run["id"], **run["output"]["refresh"]}
        command = _model_command(session.settings) if report["notice"] else ""
        session.emit(report, _summary(report, command, had_paths=bool(given)))
        if given and report["skipped"] and not any(report[outcome] for outcome in _READ):
            raise typer.Exit(1)


@app.command()
def search(
    topic: Topic,
    query: Annotated[str, typer.Argument(help="A question or some words.", show_default=False)],
    document: Annotated[list[str] | None, typer.Option(metavar="FILENAME", help="Only here. May be repeated.")] = None,
    section: Annotated[str | None, typer.Option(help="Only in sections whose name holds this.")] = None,
    since: Annotated[str | None, _day_option("--since", "Only documents of this day or later.")] = None,
    until: Annotated[str | None, _day_option("--until", "Only documents of this day or earlier.")] = None,
    meta: Pairs = None,
    limit: Annotated[int, typer.Option(help="How many passages.")] = 5,
    rerank: Annotated[bool, typer.Option(help="Use SUREFOOT_RERANK_MODEL, if it is set.")] = True,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Find the passages that best answer a question."""
    with terminal.session(db, as_json) as session:
        options: dict[str, Any] = {"since": _day("--since", since), "until": _day("--until", until)}
        options |= {"document": document or None, "section": section, "metadata": _pairs(meta), "limit": limit}
        results = session.read(
            lambda database: knowledge.search(
                database, topic, query, settings=session.settings, rerank=rerank, **options
            ),
            schemas=_SCHEMAS,
        )
        if results.notice:
            session.progress.print(_text(f"{results.notice} {results.command}".strip(), "yellow"), soft_wrap=True)
        shown = [_passage(rank, hit) for rank, hit in enumerate(results, 1)]
        session.emit(results.as_json(), Group(*shown) if shown else "Nothing matches.")


@app.command("list")
def list_(
    topic: Annotated[str | None, typer.Argument(help="List this topic's documents.", show_default=False)] = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """List the topics, or one topic's documents."""
    with terminal.session(db, as_json) as session:
        if topic is None:
            rows = [each.as_json() for each in session.read(knowledge.topics, schemas=_SCHEMAS)]
            table = _table(rows, "name", "documents", "passages", "model", "index", "embedded", "keys")
        else:
            stored = session.read(lambda database: knowledge.documents(database, topic), schemas=_SCHEMAS)
            rows = [each.as_json() for each in stored]
            outdated = ["outdated"] if any(each.outdated for each in stored) else []
            table = _table(rows, "name", "date", "pages", "passages", "metadata", *outdated)
        session.emit(rows, table if rows else "Nothing yet. Add files with: surefoot kb add TOPIC PATH")


@app.command()
def remove(
    topic: Topic,
    documents: Annotated[list[str] | None, typer.Argument(help="With none, the whole topic goes.")] = None,
    as_json: JsonOption = False,
    db: DbOption = None,
) -> None:
    """Remove documents, or a topic, with the vectors that nothing else uses. The files are not touched."""
    with terminal.session(db, as_json) as session:
        removed = session.write(
            lambda database: catalogue.discard(database, topic, documents or None), schemas=_SCHEMAS
        )
        while session.read(discards.next_to_sweep):
            session.write(discards.sweep)
        what = _count(len(removed), "document")
        said = f'Removed {what} from "{topic}".' if documents else f'Removed "{topic}" and its {what}.'
        session.emit({"topic": topic, "removed": removed}, _text(said))


@app.command()
def refresh(as_json: JsonOption = False, db: DbOption = None) -> None:
    """Rebuild the cached maps and raise the watermark, so that no process serves an earlier result."""
    with terminal.session(db, as_json) as session:
        state = session.write(lambda database: caches.refresh(database, session.settings), schemas=_SCHEMAS)
        said = Text(f"Build {state['build']} took {state['durationMs']} ms.")
        # Without Redis the counts are this command's own, and all zero.
        counts = _table([{"cache": name, **each} for name, each in state["caches"].items()], "cache", "hits", "misses")
        session.emit(state, Group(said, counts) if state["backend"] == "redis" else said)


def _model_command(settings: Any) -> str:
    """The command that would make the embedding model available. A run's output omits it, for the console's sake."""
    try:
        choice.embedder(settings)
    except ModelUnavailable as error:
        return command_of(error)
    return ""


def _day(option: str, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f'{option} "{text}" is not a date. Write it as YYYY-MM-DD, such as 2024-12-31.') from None


def _pairs(given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given or ():
        key, sign, value = (part.strip() for part in pair.partition("="))
        if not key or not sign:
            raise InputError(f'--meta "{pair}" is not KEY=VALUE, such as team=legal.')
        if pairs.setdefault(key, value) != value:
            raise InputError(f'--meta gives "{key}" two values. A key has one.')
    return pairs


def _text(value: object, style: str = "") -> Text:
    """A value that is safe to print. Documents and their names may hold terminal escape codes."""
    return Text("".join(each if each.isprintable() or each.isspace() else "\ufffd" for each in str(value)), style)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else ""
    return ", ".join(names[:_SHOWN_NAMES]) + more


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _table(rows: list[dict[str, Any]], *columns: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column.capitalize(), overflow="fold")
    for row in rows:
        table.add_row(*(_text(_cell(row[column])) for column in columns))
    return table


def _passage(rank: int, hit: knowledge.Hit) -> RenderableType:
    marks = [f"page {hit.page}" if hit.page else "", "recognised by OCR" * hit.recognised, hit.section[:80]]
    place = " · ".join(filter(None, [*marks, f"{hit.score:.2f}"]))
    title = Text.assemble(_text(f"{rank}. {hit.document}", "bold"), _text(f" · {place}", "dim"))
    # Not inside a figure.
    text = hit.text if len(hit.text) <= _SHOWN_CHARS else hit.text[:_SHOWN_CHARS].rstrip("0123456789,. \t") + " …"
    parts = [_cells(part) if "\t" in part else _text(part) for part in text.split("\n\n")]
    return Group(title, Padding(Group(*parts), (0, 0, 1, 3), expand=False))


def _cells(text: str) -> Table:
    """A table's text with its columns lined up, since a blank cell would otherwise not show."""
    rows = [line.split("\t") for line in text.split("\n")]
    table = Table.grid(padding=(0, 2))
    for _ in max(rows, key=len):
        table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _summary(report: dict[str, Any], command: str, *, had_paths: bool) -> RenderableType:
    sizes = f"{_count(report['documents'], 'document')} and {_count(report['passages'], 'passage')}"
    lines = [_text(f'"{report["topic"]}" has {sizes}.', "bold")]
    for outcome in (*_READ, "removed"):
        if names := report[outcome]:
            label = "Read again, with a newer reader" if outcome == "reread" else outcome.capitalize()
            lines.append(_text(f"{label}: {_some(names)}"))
    for each in report["recognisedPages"]:
        lines.append(_text(f"Recognised {_count(len(each['pages']), 'page')} of {each['document']} by OCR."))
    if report["model"]:
        lines.append(_text(f"Embedded {_count(report['embedded'], 'new passage')} with {report['model']}."))
    warnings = [skipped["reason"] for skipped in report["skipped"]]
    for each in report["scannedPages"]:
        warnings.append(f"{each['document']}: scanned pages are not indexed: {', '.join(map(str, each['pages']))}")
    if report["scannedPages"]:
        warnings.append(ocr_remedy())
    if report["outdated"]:
        again = f"Run: surefoot kb add {shlex.quote(report['topic'])}"
        remedy = again if had_paths else "Add or upload their files again."
        warnings.append(f"These still have the text that an older reader gave: {_some(report['outdated'])}. {remedy}")
    if report["otherFiles"]:
        warnings.append(
            f"Passed over {_count(report['otherFiles'], 'file')} of other types. Name one to read it as text."
        )
    return Group(*lines, *(_text(warning, "yellow") for warning in [*warnings, report["notice"], command] if warning))
