"""Notices of what needs a person, or has failed for good. Each joins the outbox in the transaction of its event."""

from typing import Any

from surefoot.engine.display import Display
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.rows import BY_OPERATOR, EventRow, RunRow
from surefoot.model.times import iso
from surefoot.store.queries import approvals, journal, notices

_KINDS = frozenset({"approval.asked", "paused", "error"})
# Chat services cut or refuse long messages, and the console has the rest.
_QUOTED_CHARS = 500


def add_to_outbox(txn: Transaction) -> None:
    entries = [entry for entry in txn.effects.entries if any(event[0] in _KINDS for event in entry.events)]
    for event in (event for event in journal.events_in(entries) if event.kind in _KINDS):
        run = txn.run(event.run_id)
        root = txn.run(run.root_id)
        if root.replay is None and (about := _describe(txn, run, event)):
            id = f"{run.id}.{event.seq}"
            named = {"id": id, "at": iso(event.at), "flow": root.flow, "runId": run.id, "rootId": root.id}
            notices.add(txn.sql, notices.Notice(id, root.id, values.encode(named | about), txn.now, txn.now))
            txn.effects.has_notices = True


def _describe(txn: Transaction, run: RunRow, event: EventRow) -> dict[str, Any] | None:
    show, it = Display(txn.sql, run.root_id), f'Run {run.id} of flow "{run.flow}"'
    if event.kind == "approval.asked":
        (asked,) = approvals.by_ids(txn.sql, [show.given(event.data)["id"]])
        request = _quoted(values.encode(show(asked.request)))
        text = f'{it} needs an approval at step "{event.step}": {request}'
        return {"kind": "approval.asked", "step": event.step, "approvalId": asked.id, "text": text}
    if run.parent_id is not None:
        return None
    if event.kind == "error" and (error := show.report(run.error)):
        where = f' at step "{error["step"]}"' if error["step"] else ""
        undos = " An undo has failed, so someone must clean up." if error.get("undoFailures") else ""
        text = f"{it} has failed{where}.{undos} {_quoted(error['type'] + ': ' + error['message'])}"
        return {"kind": "run.failed", "step": error["step"], "text": text}
    if event.kind == "paused" and run.pause not in (None, BY_OPERATOR):
        kind = "run.over_budget" if run.is_paused_by_budget else "run.diverged"
        return {"kind": kind, "step": None, "text": f"{it} has paused. {run.pause}"}
    return None


def _quoted(text: str) -> str:
    """Shorten text that a model or a stranger may have written, and break the mentions and links that chats read."""
    short = text if len(text) <= _QUOTED_CHARS else text[:_QUOTED_CHARS] + "…"
    return short.replace("<", "<\u200b").replace("@", "@\u200b")
