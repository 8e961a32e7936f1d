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


def is_ours(tx: Tx) -> bool:
    return any("sf_steps" in definition for (definition,) in tx.all(_DEFINITION[tx.dialect]))
