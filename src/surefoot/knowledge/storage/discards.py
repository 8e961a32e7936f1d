"""Editions that no document points at, and their deletion, with the vectors that only they use.

A sync holds what it discards until it has read all of its files, since a later file may have the same text and so need
the same vectors. An edition that is still being stored is held too, so that it is not lost track of after a crash.
"""

from surefoot import Database
from surefoot.knowledge.analysis.edition import POSITION_BITS
from surefoot.knowledge.storage import vectors
from surefoot.knowledge.storage.keywords import BATCH_PASSAGES, delete_batch
from surefoot.knowledge.storage.schema import lock


def hold_if_unused(db: Database, edition: int, topic: str) -> None:
    key = {"edition": edition, "topic": topic}
    if db.execute("SELECT 1 FROM knowledge_documents WHERE edition = :edition", key).fetchone() is None:
        db.execute(
            """INSERT INTO knowledge_discards (edition, held_for) VALUES (:edition, :topic)
               ON CONFLICT (edition) DO UPDATE SET held_for = excluded.held_for""",
            key,
        )


def withdraw(db: Database, edition: int) -> None:
    db.execute("DELETE FROM knowledge_discards WHERE edition = :edition", {"edition": edition})


def held_for(db: Database, topic: str) -> list[int]:
    rows = db.execute("SELECT edition FROM knowledge_discards WHERE held_for = :topic", {"topic": topic})
    return [row[0] for row in rows]


def release(db: Database, topic: str) -> None:
    """Let sweeps delete what is held for this topic."""
    lock(db)
    db.execute("UPDATE knowledge_discards SET held_for = NULL WHERE held_for = :topic", {"topic": topic})


def next_to_sweep(db: Database) -> int | None:
    row = db.execute("SELECT edition FROM knowledge_discards WHERE held_for IS NULL LIMIT 1").fetchone()
    return row[0] if row else None


def sweep(db: Database) -> None:
    """Delete one batch of what has been released."""
    lock(db)
    if (edition := next_to_sweep(db)) is not None:
        _shorten(db, edition)


def sweep_held(db: Database, topic: str) -> None:
    """Delete all that is held for this topic, in this one transaction."""
    lock(db)
    for edition in held_for(db, topic):
        while _shorten(db, edition):
            pass


def _shorten(db: Database, edition: int) -> int:
    """Delete the last batch, and return how many passages are left. They are a prefix, so storing can resume."""
    ((stored,),) = db.execute("SELECT stored FROM knowledge_editions WHERE id = :edition", {"edition": edition})
    left: int = max(stored - 1, 0) // BATCH_PASSAGES * BATCH_PASSAGES
    vectors.delete_unused(db, delete_batch(db, (edition << POSITION_BITS) + left))
    key = {"edition": edition, "left": left}
    if left:
        db.execute("UPDATE knowledge_editions SET stored = :left WHERE id = :edition", key)
    else:
        db.execute("DELETE FROM knowledge_editions WHERE id = :edition", key)
        withdraw(db, edition)
    return left
