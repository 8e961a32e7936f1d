"""A copy of each model's vectors in pgvector's form, with an HNSW index. Widths differ, so each has a table."""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surefoot import Database
from surefoot.knowledge.storage import vectors
from surefoot.knowledge.storage.schema import among, has_pgvector_table, lock, pgvector_table, with_passages

# The widest that HNSW indexes. Wider vectors are searched in NumPy.
_MOST_DIMENSIONS = 2000
# Up to this many passages, comparing with each is as quick as the index, and misses nothing.
EXACT_PASSAGES = 5000


def prepare(db: Database, model: str) -> bool:
    """Whether pgvector can serve this model. It is switched on if the server has it and this user may."""
    lock(db)
    width = vectors.dimension(db, model)
    if db.dialect != "postgresql" or width is None or width > _MOST_DIMENSIONS:
        return False
    if db.execute(
        "SELECT 1 FROM pg_available_extensions WHERE name = 'vector' AND installed_version IS NULL"
    ).fetchone():
        db.execute("DO $$ BEGIN CREATE EXTENSION vector; EXCEPTION WHEN insufficient_privilege THEN NULL; END $$")
    if db.execute("SELECT 1 WHERE to_regtype('vector') IS NOT NULL").fetchone() is None:
        return False
    name = pgvector_table(model)
    # Once all of a model's vectors have been removed, its name may come back with another width.
    other_width = "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass(:name) AND attname = 'embedding'"
    if db.execute(f"{other_width} AND atttypmod <> :width", {"name": name, "width": width}).fetchone():
        db.execute(f"DROP TABLE {name}")
    if not has_pgvector_table(db, model):
        db.execute(f"CREATE TABLE {name} (text_hash TEXT PRIMARY KEY, model TEXT NOT NULL, embedding vector({width}))")
        db.execute(f"CREATE INDEX ON {name} USING hnsw (embedding vector_ip_ops)")
    return True


def copy(db: Database, model: str, hashes: Sequence[str]) -> None:
    lock(db)  # Or a sweep could delete a vector between the two statements, and its copy would stay.
    rows = db.execute(
        f"SELECT text_hash, vector FROM knowledge_vectors WHERE model = :model AND text_hash {among(db, 'of', 'TEXT')}",
        {"model": model, "of": json.dumps(hashes)},
    )
    db.executemany(
        f"""INSERT INTO {pgvector_table(model)} VALUES (:text_hash, :model, CAST(:vector AS vector))
            ON CONFLICT DO NOTHING""",
        [{"text_hash": row[0], "model": model, "vector": _text(np.frombuffer(row[1], vectors.FLOAT))} for row in rows],
    )


def nearest_of_all(db: Database, model: str, query: NDArray[np.float32], count: int) -> list[tuple[int, float]]:
    """Passages of any topic with their similarity, by the index."""
    # Sorting is turned off, or the planner would often compare with every vector instead of using the index.
    settings = "set_config('hnsw.ef_search', :count, true), set_config('enable_sort', 'off', true)"
    db.execute(f"SELECT {settings}", {"count": str(count)})
    rows = db.execute(
        f"""SELECT p.id, -n.distance FROM (
                SELECT text_hash, embedding <#> CAST(:query AS vector) AS distance FROM {pgvector_table(model)}
                ORDER BY distance LIMIT :count
            ) n JOIN knowledge_passages p ON p.text_hash = n.text_hash""",
        {"query": _text(query), "count": count},
    )
    db.execute("SET LOCAL enable_sort TO DEFAULT")
    return [(row[0], row[1]) for row in rows]


def nearest_in(
    db: Database, model: str, query: NDArray[np.float32], editions: list[int], count: int | None
) -> list[tuple[int, float]]:
    """Passages of these editions with their similarity, exactly. With no `count`, all of them."""
    # The planner's estimate grows with the whole table, and would trigger a JIT compilation slower than the query.
    db.execute("SET LOCAL jit = off")
    rows = db.execute(
        f"""SELECT p.id, (SELECT -(embedding <#> CAST(:query AS vector))
                          FROM {pgvector_table(model)} WHERE text_hash = p.text_hash) AS similarity
            FROM knowledge_editions e {with_passages(db, "e.id")} WHERE e.id {among(db, "editions")}
            ORDER BY similarity DESC NULLS LAST LIMIT :count""",
        {"query": _text(query), "editions": json.dumps(editions), "count": count},
    )
    return [(passage, similarity) for passage, similarity in rows if similarity is not None]


def _text(vector: NDArray[np.float32]) -> str:
    return json.dumps(vector.tolist())
