"""Test cases and their verdicts, for people."""

import shlex

from rich.console import Group, RenderableType
from rich.text import Text

from surefoot.cases.replies import Batch, CaseResult, CaseSummary
from surefoot.terminal import render
from surefoot.worker.replay.recordings import RECORD_AGAIN

_STYLES = {"passed": "green", "not_run": "dim", "canceled": "yellow", "terminated": "yellow"}
_DIFF_STYLES = {"- ": "red", "+ ": "green", "@ ": "cyan"}


def verdict(case: CaseResult) -> Text:
    if case["verdict"] is None:
        return Text("running", "cyan") if case["runId"] else Text("to come", "dim")
    return Text(case["verdict"].replace("_", " "), _STYLES.get(case["verdict"], "red"))


def cases_table(flow: str, summaries: list[CaseSummary]) -> RenderableType:
    if not summaries:
        return render.text(f'Flow "{flow}" has no cases.')
    rows = render.table("Case", "Expects", "Calls", "Signals", "Stand-ins")
    for case in summaries:
        counts = (case["calls"], case["signals"], len(case["standIns"]))
        rows.add_row(render.text(case["name"]), " and ".join(case["expects"]) or "to finish", *map(str, counts))
    return rows


def batch_report(report: Batch) -> RenderableType:
    rows = render.table("Case", "Verdict", "Step", "Took", "Run")
    for case in report["cases"]:
        shown = verdict(case) + Text(", updated" * case["updated"])
        step, took = case["failedAt"] and case["failedAt"]["path"], render.duration(case["durationSeconds"])
        rows.add_row(render.text(case["name"]), shown, render.text(step), took, case["runId"] or "")
    causes = [line for case in report["cases"] if case["message"] for line in _cause(case)]
    if report["error"]:
        causes += [Text(), Text("The batch itself failed: ") + render.headline(report["error"], 400)]
    counts = [f"{count} {name.replace('_', ' ')}" for name, count in report["counts"].items()]
    state = "" if report["endedAt"] else f" ({report['state']})"
    cost = render.usage(report["usage"]) if report["live"] else ""
    totals = f"Batch {report['id']}{state}: {', '.join(counts) or 'no verdict yet'}." + (cost and f" Spent: {cost}.")
    return Group(rows, *causes, Text(), Text(totals))


def _cause(case: CaseResult) -> list[Text]:
    lines = [Text(), render.text(f"{case['name']}: ", "bold") + verdict(case)]
    for line in (message := case["message"] or "").split("\n"):
        lines.append(render.text(f"  {line}", _DIFF_STYLES.get(line[:2], "")))
    if RECORD_AGAIN in message:
        lines.append(render.text("  To do that, add: --live --record", "dim"))
    if where := case["failedAt"]:
        step = f" --step {shlex.quote(where['step'])}" if where["step"] else ""
        lines.append(render.text(f"  See: surefoot show {where['runId']}{step}", "dim"))
    return lines
