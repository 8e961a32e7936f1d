"""Replies about the deployment as a whole: its workers, recoveries, audit log and spend."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from surefoot.engine.display import Display
from surefoot.model import replies, values
from surefoot.model.errors import InputError
from surefoot.model.times import iso
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import access, journal, runs, spend, task_lists, workers

GROUPINGS = ("flow", "model", "day")
_COUNTS = ("calls", "inputTokens", "outputTokens", "costUsd", "unknownCalls", "unpricedCalls")
_SAVINGS = ("savedCalls", "savedTokens", "savedUsd")


def listed_workers(tx: Tx) -> list[replies.Worker]:
    held = task_lists.held_by_workers(tx)
    return [
        {
            "id": each.id,
            "alive": each.alive_until > tx.now,
            "slots": each.slots,
            "running": held.get(each.id, 0),
            "flows": values.decode(each.serves)["flows"],
            "queues": values.decode(each.serves)["queues"],
            "startedAt": iso(each.started_at),
            "aliveUntil": iso(each.alive_until),
        }
        for each in sorted(workers.known(tx))
        if each.slots
    ]


def recoveries(tx: Tx, limit: int) -> list[replies.Recovery]:
    events = journal.recoveries(tx, limit)
    found = {run.id: run for run in runs.by_ids(tx, [event.run_id for event in events])} if events else {}
    shown = []
    for event in events:
        run = found[event.run_id]
        details = Display(tx, run.root_id).report(event.data, event.step)
        shown.append({"runId": run.id, "flow": run.flow, "step": event.step, "at": iso(event.at)} | details)
    return shown


def audit(tx: Tx, before: str, limit: int) -> list[replies.AuditEntry]:
    return [
        {"id": row.id, "at": iso(row.at), "by": row.actor, "action": row.action, "subject": values.decode(row.subject)}
        for row in access.audit_before(tx, before, limit)
    ]


def spending(tx: Tx, by: Sequence[str], since: float, flow: str | None) -> replies.Spend:
    """Sum the ledger by the given groupings. A child run's calls count under its top-level run's flow."""
    if not set(by) <= set(GROUPINGS):
        raise InputError(f"Spend can be summed by {', '.join(GROUPINGS)}, not by {min(set(by) - set(GROUPINGS))!r}.")
    groups: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: dict.fromkeys(_COUNTS + _SAVINGS, 0))
    lines = [] if flow is not None and name_fault("", flow) else spend.totals(tx, by, since, flow)
    for *key, kind, priced, calls, sent, received, cost in lines:
        calls, sent, received, cost = int(calls), int(sent), int(received), cost or 0
        if kind == "billed":
            added = dict(zip(_COUNTS, (calls, sent, received, cost, 0, 0 if priced else calls), strict=True))
        elif kind == "reused":
            added = dict(zip(_SAVINGS, (calls, sent + received, cost), strict=True))
        else:
            added = {"calls": calls, "unknownCalls": calls}
        for name, amount in added.items():
            groups[tuple(key)][name] += amount
    total = {name: round(sum(group[name] for group in groups.values()), 10) for name in _COUNTS + _SAVINGS}
    rows = [
        dict(zip(by, key, strict=True)) | {name: round(amount, 10) for name, amount in groups[key].items()}
        for key in sorted(groups)
    ]
    return cast(replies.Spend, {"rows": rows, "total": total})
