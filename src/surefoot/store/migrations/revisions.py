"""The migration that gives saved flows and test cases their revisions, and runs their pins. Never edit it."""

import hashlib
import json
import secrets
from functools import cache

from surefoot.model import values
from surefoot.model.credentials import found_in
from surefoot.model.database import Database
from surefoot.model.ids import step_id
from surefoot.store.migrations.dialects import run_script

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
_REVISIONS = "SELECT version, revision FROM sf_sources ORDER BY number"
# The input of a batch is its plan.
_UNFINISHED = """
SELECT r.id, r.flow, r.version, CASE WHEN r.replay IS NOT NULL THEN COALESCE(v.body, r.input) END
FROM sf_runs r LEFT JOIN sf_values v ON v.root_id = r.id AND v.hash = r.input
WHERE r.ended_at IS NULL AND r.id = r.root_id
"""
_CALLED = """
SELECT r.flow, r.version FROM sf_runs r JOIN sf_flows f ON f.version = r.version
WHERE r.root_id = :root AND r.parent_id IS NOT NULL AND NOT f.is_body ORDER BY r.created_at
"""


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
    """Derive each case's revision from its text. A batch keeps that text, so its verdicts still match."""
    own = "WHERE flow = :flow AND name = :name"
    for flow, name in db.execute("SELECT flow, name FROM sf_cases").fetchall():
        key = {"flow": flow, "name": name}
        ((body,),) = db.execute(f"SELECT body FROM sf_cases {own}", key)
        revision = "@" + hashlib.sha256(body.encode()).hexdigest()
        db.execute(f"UPDATE sf_cases SET revision = :revision {own}", key | {"revision": revision})


def _pin_unfinished_runs(db: Database) -> None:
    """Pin runs and batches of saved flows to the versions that they have called, or else would call now."""
    if not (revisions := {save["version"]: save["revision"] for save in db.execute(_REVISIONS)}):
        return
    saved = {flow: [version, revision] for flow, version, revision in db.execute(_IN_EFFECT)}

    @cache
    def children(version: str) -> list[str]:
        graphs = db.execute("SELECT graph FROM sf_flows WHERE version = :version", {"version": version})
        return [step["child"] for (graph,) in graphs for step in json.loads(graph)["steps"] if step.get("child")]

    for root, flow, version, plan in db.execute(_UNFINISHED).fetchall():
        if plan is not None:
            flow, version = (values.decode(plan)[key] for key in ("flow", "version"))
        if version not in revisions:
            continue
        called = {name: [used, revisions.get(used)] for name, used in db.execute(_CALLED, {"root": root})}
        pins, versions = {flow: [version, None]}, [version]
        for each in versions:
            for child in children(each):
                if child not in pins and (pin := called.get(child) or saved.get(child)):
                    pins[child] = pin
                    versions.append(pin[0])
        if len(pins) > 1:
            db.execute("UPDATE sf_runs SET pins = :pins WHERE id = :root", {"pins": json.dumps(pins), "root": root})


def _note_credentials_of_batches(db: Database) -> None:
    """Have the credentials in each batch's cases masked, since it shows calls that were never replayed."""
    for (root,) in db.execute(_BATCHES).fetchall():
        for (case,) in db.execute(_CASES_AS_RUN, {"root": root, "step": step_id(root, 0), "cases": '["case",%'}):
            steps = values.decode(case)["recordings"].values()
            calls = [call for step in steps for call in step.get("calls", ()) if call["kind"] == "http"]
            for value, name in found_in(calls).items():
                row = {"root": root, "hash": values.fingerprint(value), "named": values.encode([value, name])}
                db.execute(_CREDENTIAL, row)
