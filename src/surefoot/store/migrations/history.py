"""The migration that adds approvals, and the order and marks of a step's history. Never edit it once released."""

from typing import Any

from surefoot.model import dialogue, values
from surefoot.model.database import Database
from surefoot.store.migrations.dialects import run_script
from surefoot.store.queries import conversations, large_values
from surefoot.store.user_transaction import transaction_of

_TABLES = """
ALTER TABLE sf_checkpoints ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sf_checkpoints ADD COLUMN is_concurrent BOOLEAN NOT NULL DEFAULT FALSE;
CREATE TABLE sf_approvals (
    id {id} PRIMARY KEY,
    root_id {id} NOT NULL,
    run_id {id} NOT NULL,
    step_id {id} NOT NULL,
    flow TEXT NOT NULL,
    step TEXT NOT NULL,
    request TEXT NOT NULL,
    asked_at {time} NOT NULL,
    deadline {time},
    state TEXT NOT NULL,
    closed_at {time},
    decision TEXT
);
CREATE INDEX sf_approvals_open ON sf_approvals (id) WHERE state = 'open';
CREATE INDEX sf_approvals_step ON sf_approvals (step_id)
"""
# The steps with a model call, in the runs that can still go on.
_STEPS = """
SELECT DISTINCT c.step_id, r.root_id FROM sf_runs r CROSS JOIN sf_checkpoints c
WHERE r.state NOT IN ('finished', 'terminated') AND c.step_id > r.id || '-' AND c.step_id < r.id || '.'
AND c.name > :calls AND c.name < :calls || '~'
"""
_CALLS = '["call","model",'
_IS_WAITING = "SELECT 1 FROM sf_tasks WHERE id = :step AND key IN (:step, :shared) AND wait_kind = 'signal'"
_CHECKPOINTS = "SELECT name, attempt, value FROM sf_checkpoints WHERE step_id = :step ORDER BY at, seq"
_MARK = """
INSERT INTO sf_checkpoints (step_id, name, attempt, at, value, seq) VALUES (:step, '["acted",0,0]', 0, :at, :marks, 0)
"""


def add_history(db: Database) -> None:
    run_script(db, _TABLES)
    for step_id, root_id in db.execute(_STEPS, {"calls": _CALLS}).fetchall():
        if marks := _marks(db, root_id, _acted_on(db, step_id)):
            tx = transaction_of(db)
            stored = large_values.put(tx, root_id, values.encode(marks))
            db.execute(_MARK, {"step": step_id, "at": tx.now, "marks": stored})


def _acted_on(db: Database, step_id: str) -> list[tuple[str, str]]:
    """The model calls that an effect or a wait followed. Those that a fork was given may never have been read."""
    calls: list[tuple[str, str]] = []
    followed = 0
    for name, attempt, stored in db.execute(_CHECKPOINTS, {"step": step_id}).fetchall():
        if name.startswith(_CALLS):
            calls += [(name, stored)] if attempt and values.decode(name)[3] > 0 else []
        elif name.startswith(('"', '["call",', '["timer",', '["timeout",', '["signal",')):
            followed = len(calls)
    is_waiting = db.execute(_IS_WAITING, {"step": step_id, "shared": f"{step_id[:-6]}-*"}).fetchall()
    return calls if is_waiting else calls[:followed]


def _marks(db: Database, root_id: str, calls: list[tuple[str, str]]) -> list[dict[str, Any]]:
    tx, marks, times_asked = transaction_of(db), [], dict[str, int]()
    for name, stored in calls:
        call = conversations.put_back(tx, root_id, values.decode(large_values.get(tx, root_id, stored)))
        if digests := dialogue.digests(dialogue.split_request(call["request"])[0]):
            follows = next((each for each in reversed(digests[:-1]) if each in times_asked), None)
            nth = times_asked[digests[-1]] = times_asked.get(digests[-1], 0) + 1
            marks.append({"key": name, "dialogue": digests[-1], "nth": nth, "follows": follows})
    return marks
