"""The passages whose vectors are nearest to a question's."""

import numpy as np
from numpy.typing import NDArray

from surefoot import Database
from surefoot.knowledge.ranking.collection import Collection, Rows
from surefoot.knowledge.storage import pgvector

# The index knows no topics or filters, so it is asked for more than is wanted.
_SURPLUS, _MOST_FROM_INDEX = 4, 400

_Found = tuple[Rows, NDArray[np.float32]]


def nearest(db: Database, of: Collection, query: NDArray[np.float32], scope: NDArray[np.bool_], count: int) -> _Found:
    """The nearest rows in `scope`, each with its nearness: 1 for the best, and 0 for those left out."""
    editions = np.flatnonzero(np.bincount(of.edition_of[scope]))
    rows, similarities = (_in_pgvector if of.state["index"] == "pgvector" else _in_numpy)(
        db, of, query, scope, editions, count
    )
    floor = np.partition(similarities, -count - 1)[-count - 1] if len(rows) > count else 0
    near = similarities > floor
    nearness = (similarities[near] - floor) / (similarities.max(initial=0) - floor or 1)
    return rows[near], nearness.astype(np.float32)


def _in_numpy(
    db: Database, of: Collection, query: NDArray[np.float32], scope: NDArray[np.bool_], editions: Rows, _: int
) -> _Found:
    vectors, rows = of.vectors(db, editions), np.flatnonzero(scope)
    # Selecting rows copies them, which pays only for a few. We use einsum because, unlike BLAS, it starts no threads.
    if len(rows) < of.size // 4:
        similarities = np.einsum("ij,j->i", vectors[rows], query)
    else:
        similarities = np.einsum("ij,j->i", vectors, query)[rows]
    return rows[similarities > 0], similarities[similarities > 0]


def _in_pgvector(
    db: Database, of: Collection, query: NDArray[np.float32], scope: NDArray[np.bool_], editions: Rows, count: int
) -> _Found:
    def in_scope(found: list[tuple[int, float]]) -> _Found:
        rows, ours = of.rows(np.array([passage for passage, _ in found], np.int64))
        similarities = np.array([similarity for _, similarity in found], np.float32)[ours]
        kept = scope[rows] & (similarities > 0)
        return rows[kept], similarities[kept]

    model, share, size = of.state["model"], scope.mean(), of.sizes[editions].sum()
    if size > pgvector.EXACT_PASSAGES:
        asked = min(int(_SURPLUS * count / share), _MOST_FROM_INDEX)
        found = in_scope(pgvector.nearest_of_all(db, model, query, asked))
        if len(found[0]) >= count // _SURPLUS:
            return found
    # The database cannot stop at the best few if a section filter may then drop them.
    enough = count + 1 if scope.sum() == size else None
    return in_scope(pgvector.nearest_in(db, model, query, of.editions[editions].tolist(), enough))
