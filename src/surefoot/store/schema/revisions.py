"""The migration that gives saved flows and test cases their revisions, and runs their pins. Never edit it."""

import hashlib
import json
import secrets

from surefoot.model import values
from surefoot.model.credentials import found_in
from surefoot.model.database import Database
from surefoot.model.ids import step_id
from surefoot.store.schema.dialects import run_script

_TABLES = """
DROP TABLE sf_sources;
CREATE TABLE sf_sources (
    revision {id} PRIMARY KEY,
    flow TEXT NOT NULL,
    version {id} NOT NULL,
    saved_at {time} NOT NULL,
    saved_by TEXT NOT NULL,
    replaces {id},
    renamed_to TEXT,
    file_stamp {id},
    is_outdated BOOLEAN NOT NULL DEFAULT FALSE,
    has_ended BOOLEAN NOT NULL DEFAULT FALSE,
    number BIGINT NOT NULL,
    is_latest BOOLEAN NOT NULL,
    source TEXT
);
CREATE UNIQUE INDEX sf_sources_latest ON sf_sources (flow) WHERE is_latest;
CREATE INDEX sf_sources_history ON sf_sources (flow, number);
CREATE INDEX sf_sources_version ON sf_sources (version);
CREATE TABLE sf_files (flow TEXT NOT NULL, stamp {id} NOT NULL, last_start BIGINT NOT NULL, PRIMARY KEY (flow, stamp));
CREATE TABLE sf_batch_keys (key {id} PRIMARY KEY, run_id {id} NOT NULL, request {id} NOT NULL);
CREATE INDEX sf_batch_keys_run ON sf_batch_keys (run_id);
ALTER TABLE sf_cases ADD COLUMN revision TEXT NOT NULL DEFAULT '';
ALTER TABLE sf_runs ADD COLUMN pins TEXT
"""
_SAVE = (
    "INSERT INTO sf_sources (revision, flow, version, saved_at, saved_by, replaces, number, is_latest, source)"
    " VALUES (:revision, :flow, :version, :saved_at, :saved_by, :replaces, :number, :is_latest, :source)"
)
# A version that the database first saw after the save came from a file that has changed, and that file wins.
_IN_EFFECT = """
SELECT flow, version, revision FROM sf_sources s WHERE is_latest AND NOT EXISTS (
    SELECT 1 FROM sf_flows f WHERE f.name = s.flow AND NOT f.is_body AND f.created_at > s.saved_at
    AND f.version NOT IN (s.version, COALESCE(s.replaces, '')))
"""
_BATCHES = "SELECT id FROM sf_runs WHERE id = root_id AND replay IS NOT NULL"
_CASES_AS_RUN = """
SELECT COALESCE(v.body, r.value) FROM sf_records r LEFT JOIN sf_values v ON v.root_id = :root AND v.hash = r.value
WHERE r.step_id = :step AND r.name LIKE :cases
"""
_CREDENTIAL = "INSERT INTO sf_credentials VALUES (:root, :hash, :named) ON CONFLICT DO NOTHING"
_UNFINISHED = "ended_at IS NULL AND id = root_id"


def add_revisions(db: Database) -> None:
    saves = db.execute("SELECT * FROM sf_sources ORDER BY saved_at").fetchall()
    run_script(db, _TABLES)
    last = {save["flow"]: save for save in saves}
    for number, save in enumerate(saves, 1):
        added = {"revision": secrets.token_hex(8), "number": number, "is_latest": save is last[save["flow"]]}
        db.execute(_SAVE, dict(zip(save.keys(), save, strict=True)) | added)
    _name_cases_by_their_text(db)
    _pin_unfinished_runs(db)
    _note_credentials_of_batches(db)


def _name_cases_by_their_text(db: Database) -> None:
    """A batch keeps the text of each case that it ran, so the verdicts that it has still find their cases."""
    own = "WHERE flow = :flow AND name = :name"
    for flow, name in db.execute("SELECT flow, name FROM sf_cases").fetchall():
        key = {"flow": flow, "name": name}
        ((body,),) = db.execute(f"SELECT body FROM sf_cases {own}", key)
        revision = "@" + hashlib.sha256(body.encode()).hexdigest()
        db.execute(f"UPDATE sf_cases SET revision = :revision {own}", key | {"revision": revision})


def _pin_unfinished_runs(db: Database) -> None:
    """To the saved flows that they would call if they went on now."""
    if not (saved := {flow: [version, revision] for flow, version, revision in db.execute(_IN_EFFECT)}):
        return
    of_saved = f"{_UNFINISHED} AND version IN (SELECT version FROM sf_sources)"
    for flow, version in db.execute(f"SELECT DISTINCT flow, version FROM sf_runs WHERE {of_saved}").fetchall():
        pins, versions = {}, [version]
        for each in versions:
            for (graph,) in db.execute("SELECT graph FROM sf_flows WHERE version = :version", {"version": each}):
                for child in (step.get("child") for step in json.loads(graph)["steps"]):
                    if child in saved and child not in pins and child != flow:
                        pins[child] = saved[child]
                        versions.append(saved[child][0])
        if pins:
            given = {"pins": json.dumps(pins | {flow: [version, None]}), "version": version}
            db.execute(f"UPDATE sf_runs SET pins = :pins WHERE {_UNFINISHED} AND version = :version", given)


def _note_credentials_of_batches(db: Database) -> None:
    """A batch shows the cases that it ran, with the calls that their runs never came to."""
    for (root,) in db.execute(_BATCHES).fetchall():
        for (case,) in db.execute(_CASES_AS_RUN, {"root": root, "step": step_id(root, 0), "cases": '["case",%'}):
            steps = values.decode(case)["recordings"].values()
            calls = [call for step in steps for call in step.get("calls", ()) if call["kind"] == "http"]
            for value, name in found_in(calls).items():
                row = {"root": root, "hash": values.fingerprint(value), "named": values.encode([value, name])}
                db.execute(_CREDENTIAL, row)
