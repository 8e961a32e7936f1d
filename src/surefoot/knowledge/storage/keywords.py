"""Which passages hold a term. Scoring is not left to the database, so that both give the same order."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from surefoot import Database

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Passages written or deleted per transaction. On SQLite every other writer waits for it.
# On PostgreSQL a term's passages in one batch are the bits of one number.
BATCH_PASSAGES = 64

_IN_BATCH = f"FROM knowledge_passages WHERE id >= :first AND id < :first + {BATCH_PASSAGES}"


def add_batch(db: Database, first: int) -> None:
    """Index one batch of stored passages. `first` is the id of its first passage."""
    if db.dialect == "sqlite":
        db.execute(f"INSERT INTO knowledge_keywords (rowid, terms) SELECT id, terms {_IN_BATCH}", {"first": first})
        return
    members = _members(db, first)
    db.execute(
        """INSERT INTO knowledge_keywords SELECT term, :first, CAST(CAST('x' || members AS BIT(64)) AS BIGINT)
           FROM unnest(string_to_array(:terms, ' '), string_to_array(:members, ' ')) AS given (term, members)""",
        {"first": first, "terms": " ".join(members), "members": " ".join(f"{bits:016x}" for bits in members.values())},
    )


def add_all(db: Database) -> None:
    """Fill an empty index from the stored passages."""
    following, start = "SELECT min(id) FROM knowledge_passages WHERE id >= :start", 0
    while (first := db.execute(following, {"start": start}).fetchall()[0][0]) is not None:
        add_batch(db, first)
        start = first + BATCH_PASSAGES


def delete_batch(db: Database, first: int) -> set[str]:
    """Delete one batch of passages, and its entries in the index. Returns the hashes of their texts."""
    if db.dialect == "sqlite":
        columns = "knowledge_keywords, rowid, terms"
        sql = f"INSERT INTO knowledge_keywords ({columns}) SELECT 'delete', id, terms {_IN_BATCH}"
        db.execute(sql, {"first": first})
    else:
        sql = "DELETE FROM knowledge_keywords WHERE term = ANY(string_to_array(:terms, ' ')) AND batch = :first"
        db.execute(sql, {"first": first, "terms": " ".join(_members(db, first))})
    return {row[0] for row in db.execute(f"DELETE {_IN_BATCH} RETURNING text_hash", {"first": first})}


def _members(db: Database, first: int) -> dict[str, int]:
    members: defaultdict[str, int] = defaultdict(int)
    for passage, terms in db.execute(f"SELECT id, terms {_IN_BATCH}", {"first": first}):
        for term in set(terms.split()):
            members[term] |= 1 << (passage - first)
    return members


def holders(db: Database, terms: Sequence[str], first: int, last: int) -> dict[str, "NDArray[np.int64]"]:
    """For each term, the ids from `first` to `last` of the passages that hold it."""
    import numpy as np

    found = {term: np.empty(0, np.int64) for term in terms}
    span = {"first": first, "last": last}
    if db.dialect == "sqlite":
        sql = "SELECT group_concat(rowid) FROM knowledge_keywords(:term) WHERE rowid BETWEEN :first AND :last"
        for term in terms:
            ((ids,),) = db.execute(sql, {**span, "term": f'"{term}"'})
            found[term] = np.fromstring(ids or "", np.int64, sep=",")
        return found
    for term, packed in db.execute(
        """SELECT term, (SELECT string_agg(int8send(batch) || int8send(members), '') FROM knowledge_keywords k
                         WHERE k.term = wanted.term AND batch BETWEEN :first AND :last)
           FROM unnest(string_to_array(:terms, ' ')) AS wanted (term)""",
        {**span, "terms": " ".join(terms)},
    ):
        batches, members = np.frombuffer(packed or b"", ">i8").reshape(-1, 2).T
        bits = np.flatnonzero(np.unpackbits(members.astype("<i8").view(np.uint8), bitorder="little").view(bool))
        found[term] = batches.astype(np.int64)[bits // BATCH_PASSAGES] + bits % BATCH_PASSAGES
    return found
