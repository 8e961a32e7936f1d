"""Tables for those outside a worker: clients that submit by name, streams that follow children, and notices."""

from surefoot.model.database import Database
from surefoot.store.migrations.dialects import run_script

_TABLES = """
CREATE TABLE sf_published (flow TEXT NOT NULL, version {id} NOT NULL, number BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (flow, version));
CREATE TABLE sf_intake (run_id {id} PRIMARY KEY, flow TEXT NOT NULL) {clustered};
CREATE TABLE sf_child_tokens (root_id {id} NOT NULL, run_id {id} NOT NULL, number BIGINT NOT NULL,
    follows BIGINT NOT NULL, child_id {id} NOT NULL, seq BIGINT NOT NULL,
    PRIMARY KEY (root_id, run_id, number)) {clustered};
CREATE TABLE sf_notices (id {id} PRIMARY KEY, root_id {id} NOT NULL, body TEXT NOT NULL, created_at {time} NOT NULL,
    due_at {time} NOT NULL, tries INTEGER NOT NULL, problem TEXT);
CREATE INDEX sf_notices_due ON sf_notices (due_at)
"""


def add_outside_tables(db: Database) -> None:
    run_script(db, _TABLES)
