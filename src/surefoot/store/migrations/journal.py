"""The migration from one wide table of steps to tasks and a journal."""

from surefoot.model.database import Database
from surefoot.store.migrations.dialects import run_script

_RENAMES = """
ALTER TABLE sf_seats RENAME TO sf_permits;
ALTER TABLE sf_steps RENAME COLUMN lane TO queue_key;
ALTER TABLE sf_steps RENAME COLUMN wait_seats TO wait_permits;
ALTER TABLE sf_steps RENAME COLUMN seated TO has_permit
"""


def add_journal(db: Database) -> None:
    run_script(db, _RENAMES)
