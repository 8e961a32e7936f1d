"""Replies, as text and tables for people."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from surefoot.model import replies
from surefoot.model.times import span

Json = Mapping[str, Any]

_COLOURS = {
    "green": ("finished", "success", "ok", "approved"),
    "red": ("error", "failed", "terminated", "crash", "timeout", "permanent", "rejected"),
    "cyan": ("running",),
    "yellow": ("waiting", "paused", "debugging", "warning", "open"),
}
_STYLES = {state: colour for colour, states in _COLOURS.items() for state in states}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_STEPS_SHOWN = 60
_VALUE_CHARS = 4_000
# Which steps keep their row when there are too many to show.
_INTEREST = {"error": 0, "failed": 0, "terminated": 1, "running": 1, "waiting": 2}


def text(value: object, style: str = "") -> Text:
    """Control characters and direction overrides are shown as escapes, so that no text can drive the terminal."""
    return Text(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], "" if value is None else str(value)), style)


def state(name: str) -> Text:
    return Text(name, _STYLES.get(name, "dim"))


def duration(seconds: float | None) -> str:
    return "" if seconds is None else span(seconds)


def table(*headers: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        made.add_column(header, overflow="fold")
    return made


def value(shown: object) -> Text:
    whole = json.dumps(shown, ensure_ascii=False, indent=2)
    left = len(whole) - _VALUE_CHARS
    return text(whole[:_VALUE_CHARS] + (f"\n… {left:,} more characters; --json gives them all" if left > 0 else ""))


def headline(error: replies.StoredError | None, limit: int = 100) -> Text:
    line = f"{error['type']}: {error['message']}".partition("\n")[0] if error else ""
    return text(line if len(line) <= limit else line[: limit - 1] + "…", "red")


def runs_table(runs: list[replies.RunSummary]) -> RenderableType:
    if not runs:
        return Text("No runs.")
    rows = table("Run", "Flow", "State", "Steps", "Errors", "Took", "Created (UTC)")
    rows.columns[0].no_wrap = True
    for run in runs:
        progress, created = f"{run['stepsSucceeded']}/{run['stepCount']}", run["createdAt"][:19].replace("T", " ")
        took = duration(run["durationSeconds"])
        rows.add_row(run["id"], text(run["flow"]), state(run["state"]), progress, str(run["errorCount"]), took, created)
    return rows


def checks_table(checks: Iterable[Json]) -> RenderableType:
    rows = table("Service", "Status", "")
    for check in checks:
        said = "\n".join(filter(None, [check["detail"], check["fix"]]))
        rows.add_row(check["service"], state(check["status"]), text(said))
    return rows


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}" if amount >= 0.001 else f"${amount:.6f}"


def usage(used: Json) -> str:
    known = (used["inputTokens"] or 0) + (used["outputTokens"] or 0)
    parts = [f"{known:,} tokens" if known else "", dollars(used["costUsd"]) if used["costUsd"] else ""]
    parts.append(f"calls of unknown usage: {used['unknownCalls']}" if used["unknownCalls"] else "")
    parts.append(f"calls with no price: {used['unpricedCalls']}" if used["unpricedCalls"] else "")
    return ", ".join(filter(None, parts))


def spend_table(spend: Json, by: list[str]) -> RenderableType:
    if not spend["rows"]:
        return Text("No model calls have been made.")
    rows = table(*(name.capitalize() for name in by), "Calls", "Tokens in", "Tokens out", "Cost", "Saved by reuse", "")
    for column in rows.columns[len(by) : -1]:
        column.justify = "right"
    total = [spend["total"] | dict.fromkeys(by, "") | {by[0]: "Total"}] if by else []
    for row in spend["rows"] + total:
        counts = (f"{row[name]:,}" for name in ("calls", "inputTokens", "outputTokens"))
        saved = f"{row['savedTokens']:,} tokens, {dollars(row['savedUsd'])}" if row["savedCalls"] else ""
        gaps = usage(row | {"inputTokens": 0, "outputTokens": 0, "costUsd": 0})
        cost = dollars(row["costUsd"]) if row["costUsd"] or not gaps else "unknown"
        rows.add_row(*(text(row[name]) for name in by), *counts, cost, saved, Text(gaps, "yellow"))
    return rows


def why_report(found: replies.Why) -> RenderableType:
    parts: list[RenderableType] = [Text.assemble(f"Run {found['runId']}: ", state(found["state"]))]
    for reason in found["reasons"]:
        where = "" if reason["runId"] == found["runId"] else f" of child run {reason['runId']}"
        more = f" (and {reason['count'] - 1:,} like it)" if reason["count"] > 1 else ""
        subject = f'Step "{reason["step"]}"{where}{more}: ' if reason["step"] else ""
        parts.append(text(subject + reason["cause"]))
        parts += [text(f"  {reason['remedy']}", "yellow")] if reason["remedy"] else []
    return Group(*parts)


def run_report(run: replies.Run) -> RenderableType:
    facts = [f"{run['stepsSucceeded']} of {run['stepCount']} steps succeeded", duration(run["durationSeconds"])]
    facts.append(f"failed attempts: {run['errorCount']}" if run["errorCount"] else "")
    facts += [f"child runs: {run['childCount']:,}" if run["childCount"] else ""]
    facts.append(usage(run["usage"]) if run["metered"] else "no metered calls")
    title = Text.assemble(f"Run {run['id']} of ", text(run["flow"], "bold"), ": ", state(run["state"]))
    parts: list[RenderableType] = [title, Text(", ".join(filter(None, facts)), "dim"), "", *_steps(run["steps"])]
    for reason, count in Counter(step["waitingFor"] for step in run["steps"] if step["waitingFor"]).most_common(5):
        first = next(step["name"] for step in run["steps"] if step["waitingFor"] == reason)
        parts.append(text(f"{first}{f' and {count - 1:,} more' if count > 1 else ''}: {reason}", "yellow"))
    if run["output"] is not None:
        parts += ["", Text("Output", "bold"), value(run["output"])]
    if error := run["error"]:
        where = f'Step "{error["step"]}" failed: ' if error["step"] else ""
        parts += ["", text(f"{where}{error['type']}: {error['message']}", "red")]
        for each in error.get("undoFailures", ()):
            parts.append(text(f'Not undone: step "{each["step"]}" of run {each["runId"]}: {each["message"]}', "red"))
        if error["step"]:
            parts.append(text(f"See its attempts with: surefoot show {run['id']} --step {shlex.quote(error['step'])}"))
    if run["state"] == "error":
        parts.append(Text(f"Once the cause is mended: surefoot retry {run['rootId']}"))
    return Group(*parts)


def _steps(steps: list[replies.Step]) -> list[RenderableType]:
    kept = {step["name"] for step in sorted(steps, key=lambda step: _INTEREST.get(step["state"], 3))[:_STEPS_SHOWN]}
    rows = table("Step", "State", "Status", "Stage", "Attempts", "")
    for step in (step for step in steps if step["name"] in kept):
        cells = (step["status"] or "", text(step["stage"]), str(step["attempts"]), headline(step["error"], 60))
        rows.add_row(text(step["name"]), state("undone" if step["undone"] else step["state"]), *cells)
    rest = Counter(step["state"] for step in steps if step["name"] not in kept)
    more = Text("and " + ", ".join(f"{n:,} more {name}" for name, n in rest.items()), "dim")
    return [rows, more] if rest else [rows]


def attempts_report(attempts: list[replies.Attempt]) -> RenderableType:
    if not attempts:
        return Text("No attempts yet.")
    parts: list[RenderableType] = [Text("Input", "bold"), value(attempts[0]["input"])]
    for attempt in attempts:
        where = f" at {attempt['stage']}, on {attempt['worker']}, from {attempt['startedAt']}"
        parts += ["", Text.assemble((f"Attempt {attempt['number']}: ", "bold"), state(attempt["outcome"]), text(where))]
        parts += (text(f"  note: {note['text']} {note['data'] or ''}") for note in attempt["notes"])
        parts += (text(f"  recorded: {record['name']} ({record['id']})") for record in attempt["records"])
        if error := attempt["error"]:
            parts.append(text((error["traceback"] or f"{error['type']}: {error['message']}").rstrip(), "red"))
        elif attempt["endedAt"]:
            parts.append(value(attempt["output"]))
    return Group(*parts)


def event_line(event: replies.Event) -> Text:
    data = event["data"]
    details = [data.get("text"), data.get("name"), data.get("stage"), data.get("message")]
    if "delay" in data:
        details.append(f"next attempt in {duration(data['delay'])}")
    if event["kind"] == "step.started" and data["attempt"] > 1:
        details.append(f"attempt {data['attempt']}")
    what = event["kind"].removeprefix("step.").replace("_", " ")
    line = f"{event['step'] or 'run'}: {what}" + "".join(f" · {detail}" for detail in details if detail)
    return Text.assemble((event["at"][11:19] + " ", "dim"), text(line, "red" if "cause" in data else ""))
