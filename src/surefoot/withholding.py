"""Lets an application take back what its runs have read, such as a column that an admin hides afterwards.

A step says which subjects it reads. While one of them is withheld, nobody is shown the run's values, and the run is not
retried, resumed, forked or made into a case. Nothing is erased, so releasing the subject brings it all back.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from surefoot.engine.display import WITHHELD
from surefoot.model import values
from surefoot.model.database import Database
from surefoot.store.queries import conversations
from surefoot.store.queries.withholding import holder_of_case, steps_still_shown
from surefoot.store.user_transaction import transaction_of
from surefoot.worker.context import Context

__all__ = ["WITHHELD", "calls_in_cases", "is_withheld", "note_reading", "note_reading_of", "recorded_calls", "update"]

Subject = Sequence[str]

_CALLS = """
SELECT r.step_id, r.name, s.root_id, COALESCE(v.body, r.value) FROM sf_checkpoints r
JOIN sf_runs s ON s.id = SUBSTR(r.step_id, 1, LENGTH(r.step_id) - 6)
LEFT JOIN sf_values v ON v.root_id = s.root_id AND v.hash = r.value
WHERE (r.step_id, r.name) > (:step, :name) AND r.name LIKE :kind ORDER BY r.step_id, r.name LIMIT 50
"""
# A batch keeps each case as it was when it was run.
_CASES = """
SELECT NULL, body FROM sf_cases WHERE body LIKE :kind UNION ALL
SELECT batch.id, COALESCE(v.body, r.value) FROM sf_runs batch
JOIN sf_checkpoints r ON r.step_id = batch.id || '-00000' AND r.name LIKE :record
LEFT JOIN sf_values v ON v.root_id = batch.id AND v.hash = r.value
WHERE batch.replay IS NOT NULL AND COALESCE(v.body, r.value) LIKE :kind
"""


def _hashed(subjects: Iterable[Subject]) -> set[str]:
    """A run may read hundreds, so they are kept short."""
    return {values.fingerprint(list(each))[:16] for each in subjects}


async def note_reading(ctx: Context, subjects: Iterable[Subject], *, spares: Collection[str]) -> None:
    """Call it before the values are stored. The outputs, notes and errors of the steps in `spares` hold none."""
    row = _reading(subjects, spares)
    await ctx.atransact(f"reading {row['hash']}", lambda db: _add(db, ctx._claim.root_id, row))


def note_reading_of(db: Database, holders: Iterable[str], subjects: Iterable[Subject], spares: Collection[str]) -> None:
    """For the holders that `recorded_calls` and `calls_in_cases` give."""
    row = _reading(subjects, spares)
    for holder in holders:
        _add(db, holder, row)


def _reading(subjects: Iterable[Subject], spares: Collection[str]) -> dict[str, str]:
    row = {"subjects": values.encode(sorted(_hashed(subjects))), "spares": values.encode(sorted(spares))}
    return row | {"hash": values.fingerprint(row)[:16]}


def _add(db: Database, root_id: str, row: dict[str, str]) -> None:
    sql = "INSERT INTO sf_readings VALUES (:root, :hash, :subjects, :spares) ON CONFLICT DO NOTHING"
    db.execute(sql, row | {"root": root_id})


def update(db: Database, *, withheld: Iterable[Subject], released: Iterable[Subject]) -> bool:
    """Whether any is newly withheld. A subject in neither stays as it is."""
    now = {subject for (subject,) in db.execute("SELECT subject FROM sf_withheld")}
    db.executemany("DELETE FROM sf_withheld WHERE subject = :it", [{"it": each} for each in _hashed(released) & now])
    added = [{"it": each} for each in _hashed(withheld) - now]
    db.executemany("INSERT INTO sf_withheld VALUES (:it) ON CONFLICT DO NOTHING", added)
    return bool(added)


async def is_withheld(ctx: Context, step: str) -> bool:
    """Whether this step of the run is."""
    attempt = ctx._attempt
    shown = await attempt.services.threads.call(
        lambda: attempt.read(lambda tx: steps_still_shown(tx, attempt.claim.root_id))
    )
    return shown is not None and step not in shown


def recorded_calls(db: Database, kind: str) -> Iterator[tuple[list[str], Any]]:
    """Each stored call of this kind, with the top-level runs that hold its reply: its own, and that one's forks."""
    forks: dict[str, list[str]] = {}
    for id, source_id in db.execute("SELECT id, forked_from FROM sf_runs WHERE forked_from IS NOT NULL"):
        forks.setdefault(source_id, []).append(id)
    place = {"step": "", "name": "", "kind": values.encode(["call", kind])[:-1] + ",%"}
    while page := db.execute(_CALLS, place).fetchall():
        for _, _, root_id, call in page:
            holders = [root_id]
            for each in holders:
                holders += forks.get(each, [])
            yield holders, conversations.put_back(transaction_of(db), root_id, values.decode(call))
        place |= {"step": page[-1][0], "name": page[-1][1]}


def calls_in_cases(db: Database, kind: str) -> Iterator[tuple[list[str], Any]]:
    """The same for stored test cases and their batches. A replay runs no call, and so notes no reading."""
    wanted = {"kind": f'%"kind":{values.encode(kind)}%', "record": '["case",%'}
    for batch_id, body in db.execute(_CASES, wanted).fetchall():
        case = values.decode(body)
        holders = [batch_id or holder_of_case(case)]
        for step in case["recordings"].values():
            yield from ((holders, call) for call in step.get("calls", ()) if call["kind"] == kind)
