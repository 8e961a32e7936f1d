"""The deployment as a whole: its workers, what they have recovered, and who did what."""

from surefoot.engine.display import Display
from surefoot.model import replies, values
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import access, journal, runs, task_lists, workers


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
