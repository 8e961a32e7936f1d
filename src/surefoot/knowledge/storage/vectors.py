"""Vectors, by model and text hash. One is kept for as long as any passage has its text."""

import json
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence

from surefoot import Database, PermanentError
from surefoot.knowledge.analysis.edition import embedded_text
from surefoot.knowledge.storage import watermark
from surefoot.knowledge.storage.schema import among, has_pgvector_table, lock, pgvector_table, with_passages

# Vectors are stored as 32-bit floats.
FLOAT = "<f4"
_FLOAT_BYTES = 4
_EDITIONS_AT_ONCE = 16


def revision(db: Database, topic: str) -> str | None:
    row = db.execute("SELECT revision FROM knowledge_topics WHERE name = :topic", {"topic": topic}).fetchone()
    return row[0] if row else None


def lacking(db: Database, topic: str, model: str, table: str = "knowledge_vectors") -> dict[str, int]:
    """The hashes of the topic's texts that `table` has no vector for, each with the id of a passage."""
    rows = db.execute(
        f"""SELECT p.text_hash, p.id
            FROM knowledge_documents d {with_passages(db, "d.edition")}
            WHERE d.topic = :topic
              AND NOT EXISTS (SELECT 1 FROM {table} v WHERE v.model = :model AND v.text_hash = p.text_hash)""",
        {"topic": topic, "model": model},
    )
    return {row[0]: row[1] for row in rows}


def texts_to_embed(db: Database, model: str, passages: Sequence[int]) -> dict[str, str]:
    """Map each text's hash to the text. Passages that have since been deleted or embedded are left out."""
    rows = db.execute(
        f"""SELECT text_hash, heading, text FROM knowledge_passages p WHERE id {among(db, "ids")}
            AND NOT EXISTS (SELECT 1 FROM knowledge_vectors v WHERE v.model = :model AND v.text_hash = p.text_hash)
            ORDER BY id""",
        {"ids": json.dumps(passages), "model": model},
    )
    return {text_hash: embedded_text(heading, text) for text_hash, heading, text in rows}


def dimension(db: Database, model: str) -> int | None:
    sql = "SELECT length(vector) FROM knowledge_vectors WHERE model = :model LIMIT 1"
    row = db.execute(sql, {"model": model}).fetchone()
    return row[0] // _FLOAT_BYTES if row else None


def add(db: Database, model: str, vectors: Mapping[str, bytes]) -> None:
    """Store vectors, except those whose passages were deleted while they were being made."""
    lock(db)
    known, given = dimension(db, model), len(next(iter(vectors.values()))) // _FLOAT_BYTES
    if known not in (None, given):
        raise PermanentError(
            f'"{model}" gave vectors of {given} numbers, and earlier of {known}, so it is another model now. '
            "Give it another name in SUREFOOT_EMBEDDING_MODEL."
        )
    db.executemany(
        "INSERT INTO knowledge_vectors VALUES (:model, :text_hash, :vector) ON CONFLICT DO NOTHING",
        [{"model": model, "text_hash": text_hash, "vector": vector} for text_hash, vector in vectors.items()],
    )
    delete_unused(db, vectors)


def delete_unused(db: Database, hashes: Collection[str]) -> None:
    """Delete every model's vector of those of these texts that no passage has. The caller holds the write lock."""
    these = f"text_hash {among(db, 'hashes', 'TEXT')}"
    # Unlike NOT EXISTS, this subquery is never planned as a join with all of the passages.
    deleted = db.execute(
        f"""DELETE FROM knowledge_vectors AS v WHERE {these}
            AND (SELECT 1 FROM knowledge_passages p WHERE p.text_hash = v.text_hash LIMIT 1) IS NULL
            RETURNING model, text_hash""",
        {"hashes": json.dumps(list(hashes))},
    ).fetchall()
    unused = {"hashes": json.dumps([text_hash for _, text_hash in deleted])}
    for model in {model for model, _ in deleted}:
        if has_pgvector_table(db, model):
            db.execute(f"DELETE FROM {pgvector_table(model)} WHERE {these}", unused)


def adopt(db: Database, topic: str, seen: str, model: str, index: str) -> bool:
    """Switch the topic to these vectors, all at once. False if it has changed since revision `seen`."""
    lock(db)
    entry = {"topic": topic, "seen": seen, "model": model, "index": index, "dimension": dimension(db, model)}
    switched = db.execute(
        """UPDATE knowledge_topics SET revision = :new, embedded = :new, model = :model, dimension = :dimension,
           vector_index = :index WHERE name = :topic AND revision = :seen""",
        entry | {"new": secrets.token_hex(8)},
    )
    watermark.advance(db)
    return switched.rowcount == 1


def of_editions(db: Database, model: str, editions: Sequence[int]) -> Iterator[tuple[list[int], bytes]]:
    """Passages' ids with their vectors end to end, a few editions at a time."""
    step = max(_EDITIONS_AT_ONCE, len(editions) // 100)
    for start in range(0, len(editions), step):
        rows = db.execute(
            f"""SELECT p.id, v.vector FROM knowledge_editions e {with_passages(db, "e.id")}
                CROSS JOIN knowledge_vectors v WHERE e.id {among(db, "editions")}
                AND v.model = :model AND v.text_hash = p.text_hash""",
            {"editions": json.dumps(editions[start : start + step]), "model": model},
        ).fetchall()
        yield [passage for passage, _ in rows], b"".join(vector for _, vector in rows)
