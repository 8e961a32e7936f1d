"""A migration: finds the credentials in runs that were stored before any were noted."""

from surefoot.model import values
from surefoot.model.credentials import found_in
from surefoot.model.database import Database

# Replies can be large, so few are read at once.
_CALLS = """
SELECT r.step_id, r.name, s.root_id, COALESCE(v.body, r.value) FROM sf_records r JOIN sf_steps s ON s.id = r.step_id
LEFT JOIN sf_values v ON v.root_id = s.root_id AND v.hash = r.value
WHERE (r.step_id, r.name) > (:step, :name) AND (r.name LIKE :answered OR r.name LIKE :failed)
ORDER BY r.step_id, r.name LIMIT 20
"""
_KINDS = {"answered": '["call","http",%', "failed": '["unusable","http",%'}
# Each run that holds another's outputs: a fork, or one that was given a cached result.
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
    after, has_any = {"step": "", "name": ""}, False
    while page := db.execute(_CALLS, after | _KINDS).fetchall():
        for _, _, root_id, call in page:
            for value, name in found_in(values.decode(call)).items():
                has_any = True
                db.execute(
                    _ADD, {"root": root_id, "hash": values.fingerprint(value), "named": values.encode([value, name])}
                )
        after = {"step": page[-1][0], "name": page[-1][1]}
    reuses = db.execute(_REUSES, {"quote": '"', "cached": '["cached"]'}).fetchall() if has_any else []
    for root_id, source_id in sorted(map(tuple, reuses)):  # oldest first, for a fork of a fork
        db.execute(_COPY, {"root": root_id, "source": source_id})
