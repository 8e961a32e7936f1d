"""Sources and results, for a terminal."""

import json
import re
import unicodedata

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from surefoot.apps.data.asking.envelopes import UNKNOWN
from surefoot.apps.data.questions import HIDDEN_SINCE
from surefoot.apps.data.shape import Json, code_of

_CELL_CHARS = 300
# Control characters could drive the terminal, and direction marks could disguise a request.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def text(value: object, style: str = "") -> Text:
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], "" if value is None else str(value)), style)


def table(headers: list[str], rows: list[list[object]]) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        made.add_column(text(header), overflow="fold")
    for row in rows:
        made.add_row(*(text(cell if len(str(cell)) <= _CELL_CHARS else f"{cell!s:.{_CELL_CHARS}}…") for cell in row))
    return made


def rows(result: Json) -> RenderableType:
    def cell(value: object, labels: Json | None) -> object:
        return f"{value} ({labels[code_of(value)]})" if labels and code_of(value) in labels else value

    count, total = len(result["rows"]), result["totalRows"]
    said = f"{count} row{'s' * (count != 1)}"
    said += f": truncated, {total or f'more than {count}'} rows in all" if result["truncated"] else ""
    shown = [list(map(cell, row, result["labels"])) for row in result["rows"]]
    return Group(table(result["columns"], shown), text(said, "dim"))


def request(asked: Json) -> Text:
    sent = asked["request"]
    parts = [
        f"{part}: {json.dumps(sent[part], ensure_ascii=False, indent=2)}"
        for part in ("query", "json", "form")
        if sent.get(part) not in (None, {})
    ]
    whole = "\n".join([sent["summary"] or sent["operation"], f"{sent['method']} {sent['url']}", *parts])
    # Characters that take no room could hide part of what is approved.
    return text("".join(ascii(each)[1:-1] if unicodedata.category(each) == "Cf" else each for each in whole))


def answer(asked: Json) -> RenderableType:
    run, waiting = asked["runId"], asked["waitingFor"]
    if asked["withheld"]:
        return text(f"{HIDDEN_SINCE} {UNKNOWN * (asked['change'] == 'unknown')}".strip(), "yellow")
    if waiting and waiting["type"] == "approval":
        how = f"surefoot data reply {run} --approve {asked['request']['digest']}"
        return Group(
            request(asked), text(f"Nothing is sent until you approve it: {how}\nOr: surefoot data reply {run} --reject")
        )
    if waiting:
        return text(f'{waiting["question"]}\nAnswer with: surefoot data reply {run} "..."')
    if asked["state"] != "finished":
        cause = asked["error"]["message"] if asked["error"] else f"The run is {asked['state']}."
        cause = f"{UNKNOWN} {cause.removeprefix(UNKNOWN).strip()}" if asked["change"] == "unknown" else cause
        return Group(text(cause, "red"), text(f"See: surefoot show {run}", "dim"))
    parts: list[RenderableType] = [text(asked["answer"], "bold")]
    if asked["sql"]:
        parts += ["", rows(asked | {"labels": [None] * len(asked["columns"])}), "", text(asked["sql"], "cyan")]
    if asked["response"]:
        parts.append(text(json.dumps(asked["response"]["body"], ensure_ascii=False)[:2_000]))
    return Group(*parts, *(text(f"  ? {each}", "dim") for each in asked["followUps"]))


def built(source: Json, refresh: Json) -> RenderableType:
    coded = sum(bool(column["labels"]) for each in source["tables"] for column in each["columns"])
    lines = [
        text(
            f"{source['name']}: {len(source['tables'])} tables ({len(refresh['changed'])} new or changed), "
            f"{len(source['relations'])} relations, {coded} columns with labels, {len(source['operations'])} operations"
        )
    ]
    return Group(*lines, hidden(source), *(text(each, "yellow") for each in refresh["warnings"]))


def hidden(source: Json) -> Text:
    return text(f"Hidden: {', '.join(source['hidden']) or 'nothing'}")


def catalogue(source: Json) -> RenderableType:
    def values(column: Json) -> str:
        labels = column["labels"] or {}
        return ", ".join([f"{code}={label}" for code, label in labels.items()] or map(str, column["samples"]))

    parts: list[RenderableType] = []
    for each in source["tables"]:
        columns: list[list[object]] = [[c["name"], c["type"], c["comment"], values(c)] for c in each["columns"]]
        parts += [
            text(f"{each['name']}  {each['comment']}", "bold"),
            table(["Column", "Type", "Comment", "Values"], columns),
        ]
        parts += [
            text(f"{', '.join(r['columns'])} → {r['target']}.{', '.join(r['to'])} ({r['origin']})", "cyan")
            for r in source["relations"]
            if r["table"] == each["name"]
        ]
        parts += [
            text(f"{o['method']} {o['path']}  {o['summary']}", "green")
            for o in source["operations"]
            if each["name"] in o["tables"]
        ]
        parts.append("")
    return Group(*parts, hidden(source))
