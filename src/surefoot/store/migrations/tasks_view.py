"""The view workflow_tasks. It is only a convenience, so it gives way to anything of the user's with that name."""

from surefoot.model.database import Database
from surefoot.store.base import Tx

_UPDATED_AT = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%fZ', updated_at, 'unixepoch')",
    "postgresql": "to_timestamp(updated_at)",
}
_VIEW = """
CREATE VIEW workflow_tasks AS
    SELECT id, status, stage, token AS fencing_token, {} AS updated_at FROM sf_steps WHERE status IS NOT NULL
"""
_OVER_THE_JOURNAL = """
{} VIEW workflow_tasks AS SELECT id, status, stage, token AS fencing_token, {} AS updated_at FROM (
    SELECT id, status, stage, token, updated_at FROM sf_tasks UNION ALL
    SELECT step_id, 'SUCCEEDED', 'SUCCEEDED', token, at FROM sf_journal j
    WHERE state IS NOT NULL AND name IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM sf_journal later WHERE later.state IS NOT NULL AND later.step_id = j.step_id AND later.seq > j.seq
    )
) tasks
"""
_TAKEN = {
    "sqlite": "SELECT 1 FROM sqlite_master WHERE lower(name) = 'workflow_tasks'",
    "postgresql": "SELECT 1 WHERE coalesce(to_regclass('workflow_tasks')::oid, to_regtype('workflow_tasks')) > 0",
}
_DEFINITION = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE name = 'workflow_tasks' AND type = 'view'",
    "postgresql": "SELECT definition FROM pg_views WHERE viewname = 'workflow_tasks' AND schemaname = current_schema()",
}


def create(db: Database) -> None:
    if db.execute(_TAKEN[db.dialect]).fetchone() is None:
        db.execute(_VIEW.format(_UPDATED_AT[db.dialect]))


def replace(db: Database) -> None:
    """Redefine the view over the tasks and the journal. On PostgreSQL, users' views and grants on it stay."""
    if any("sf_steps" in definition for (definition,) in db.execute(_DEFINITION[db.dialect])):
        if db.dialect == "sqlite":
            db.execute("DROP VIEW workflow_tasks")
        keyword = "CREATE" if db.dialect == "sqlite" else "CREATE OR REPLACE"
        db.execute(_OVER_THE_JOURNAL.format(keyword, _UPDATED_AT[db.dialect]))


def is_ours(tx: Tx) -> bool:
    return any("sf_journal" in definition for (definition,) in tx.all(_DEFINITION[tx.dialect]))
