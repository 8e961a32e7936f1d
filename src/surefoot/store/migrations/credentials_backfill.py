"""A migration: finds the credentials in runs that were stored before any were noted."""

from collections.abc import Iterator

from surefoot.model import values
from surefoot.model.credentials import Credentials, found_in, known_beforehand
from surefoot.model.database import Database
from surefoot.model.graph import Graph

# Replies and inputs can be large, so few are read at once.
_CALLS = """
SELECT r.step_id, r.name, s.root_id, COALESCE(v.body, r.value) FROM sf_records r JOIN sf_steps s ON s.id = r.step_id
LEFT JOIN sf_values v ON v.root_id = s.root_id AND v.hash = r.value
WHERE (r.step_id, r.name) > (:step, :name) AND (r.name LIKE :answered OR r.name LIKE :failed)
ORDER BY r.step_id, r.name LIMIT 20
"""
_KINDS = {"answered": '["call","http",%', "failed": '["unusable","http",%'}
_INPUTS = """
SELECT r.id, r.root_id, r.version, COALESCE(v.body, r.input) FROM sf_runs r
JOIN sf_flows f ON f.version = r.version AND f.graph LIKE :http AND NOT f.is_body
LEFT JOIN sf_values v ON v.root_id = r.root_id AND v.hash = r.input WHERE r.id > :after ORDER BY r.id LIMIT 100
"""
# This finds each run that holds another's outputs: a fork, or one that was given a cached result.
_REUSES = """
SELECT id, forked_from FROM sf_runs WHERE forked_from IS NOT NULL UNION
SELECT s.root_id, origin.root_id FROM sf_records r JOIN sf_steps s ON s.id = r.step_id
JOIN sf_steps origin ON origin.id = TRIM(r.value, :quote) WHERE r.name = :cached
"""
_ADD = "INSERT INTO sf_credentials VALUES (:root, :hash, :named) ON CONFLICT DO NOTHING"
_COPY = """
INSERT INTO sf_credentials SELECT :root, hash, named FROM sf_credentials WHERE root_id = :source ON CONFLICT DO NOTHING
"""


def note_stored_credentials(db: Database) -> None:
    for search in (_in_calls, _in_inputs):
        for root_id, found in search(db):
            for value, name in found.items():
                named = values.encode([value, name])
                db.execute(_ADD, {"root": root_id, "hash": values.fingerprint(value), "named": named})
    if db.execute("SELECT 1 FROM sf_credentials LIMIT 1").fetchall():
        reuses = db.execute(_REUSES, {"quote": '"', "cached": '["cached"]'}).fetchall()
        for root_id, source_id in sorted(map(tuple, reuses)):  # oldest first, for a fork of a fork
            db.execute(_COPY, {"root": root_id, "source": source_id})


def _in_calls(db: Database) -> Iterator[tuple[str, Credentials]]:
    after = {"step": "", "name": ""}
    while page := db.execute(_CALLS, after | _KINDS).fetchall():
        yield from ((root_id, found_in(values.decode(call))) for _, _, root_id, call in page)
        after = {"step": page[-1][0], "name": page[-1][1]}


def _in_inputs(db: Database) -> Iterator[tuple[str, Credentials]]:
    """Search the runs' inputs too, since a call that never got a reply left no checkpoint."""
    wanted = {"http": "%http%", "after": ""}
    graphs = db.execute("SELECT version, graph FROM sf_flows WHERE graph LIKE :http", wanted).fetchall()
    arguments = {version: Graph.parse(text).http_arguments for version, text in graphs}
    while page := db.execute(_INPUTS, wanted).fetchall():
        for id, root_id, version, input in page:
            if arguments[version]:
                yield root_id, known_beforehand(arguments[version], values.decode(input) if id == root_id else None)
        wanted["after"] = page[-1][0]
