"""A topic at one revision, as arrays with a row for each passage. Text stays in the database."""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from surefoot import Database
from surefoot.knowledge.analysis.edition import LAYOUT, POSITION_BITS
from surefoot.knowledge.analysis.profile import Profile
from surefoot.knowledge.characters import folded
from surefoot.knowledge.ranking.subjects import Subjects
from surefoot.knowledge.storage import keywords, vectors

# The memory for the most recently searched topics. A topic that is larger than this is the only one kept.
MAX_COLLECTION_BYTES = 768 * 1024 * 1024
_POSTINGS_BYTES_PER_PASSAGE, _BYTES_PER_PASSAGE = 800, 900

Rows = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Entry:
    name: str
    day: str | None
    metadata: dict[str, str]


class Collection:
    """One topic's passages as arrays. Documents with equal content share an edition, and therefore share rows."""

    def __init__(self, db: Database, topic: str, state: dict[str, Any]) -> None:
        self.state = state
        key = {"topic": topic}
        sql = "SELECT name, day, metadata, profile, edition FROM knowledge_documents WHERE topic = :topic"
        documents = sorted(db.execute(sql, key), key=lambda row: row[0])
        editions = db.execute(
            """SELECT id, size, layout, sections FROM knowledge_editions
               WHERE id IN (SELECT edition FROM knowledge_documents WHERE topic = :topic) ORDER BY id""",
            key,
        ).fetchall()
        self.documents = [Entry(row[0], row[1], json.loads(row[2])) for row in documents]
        self.subjects = Subjects([Profile(**json.loads(row[3])) for row in documents], [row[1] for row in documents])
        self.editions = np.array([row[0] for row in editions], np.int64)
        self.edition_of_document = np.searchsorted(self.editions, [row[4] for row in documents])
        self.sizes = np.array([row[1] for row in editions], np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.edition_of = np.repeat(np.arange(len(editions)), self.sizes)
        layout = np.frombuffer(b"".join(row[2] for row in editions), LAYOUT)
        self.size = len(layout)
        self.lengths = layout["length"].astype(np.float32)
        self.statements, self.minor = layout["statement"].copy(), layout["minor"].copy()
        self._section_of, self._sections = layout["section"], [row[3] for row in editions]
        # Where a document has no pages, each passage is a page to itself.
        opens_page = (layout["page"] != np.roll(layout["page"], 1)) | (layout["page"] == 0)
        opens_page[self.starts[self.sizes > 0]] = True
        self.page_of = np.cumsum(opens_page) - 1
        self.page_lengths = np.bincount(self.page_of, self.lengths)
        budget = _POSTINGS_BYTES_PER_PASSAGE * (self.size + 1000)
        self._postings: LRUCache[str, Rows] = LRUCache(budget, lambda rows: rows.nbytes + 200)
        self._vectors: NDArray[np.float32] | None = None
        self._has_vectors = np.zeros(len(editions), bool)
        self._lock, self._vectors_lock = threading.Lock(), threading.Lock()

    def ids(self, rows: Rows) -> list[int]:
        editions = self.edition_of[rows]
        return list(((self.editions[editions] << POSITION_BITS) + rows - self.starts[editions]).tolist())

    def rows(self, ids: Rows) -> tuple[Rows, NDArray[np.bool_]]:
        """The rows of those `ids` that are in this topic, and a mask that says which of the `ids` those are."""
        editions = np.minimum(np.searchsorted(self.editions, ids >> POSITION_BITS), len(self.editions) - 1)
        ours = self.editions[editions] == ids >> POSITION_BITS
        return (self.starts[editions] + (ids & ((1 << POSITION_BITS) - 1)))[ours], ours

    def in_section(self, section: str) -> NDArray[np.bool_]:
        wanted, found = folded(section), np.zeros(self.size, bool)
        for start, size, names in zip(self.starts, self.sizes, self._sections, strict=True):
            matching = np.array([wanted in folded(name) for name in json.loads(names)], bool)
            found[start : start + size] = matching[self._section_of[start : start + size]]
        return found

    def postings(self, db: Database, terms: Iterable[str]) -> dict[str, Rows]:
        """The rows that hold each term."""
        with self._lock:
            known = {term: self._postings.get(term) for term in terms}
        found = {term: rows for term, rows in known.items() if rows is not None}
        if missing := [term for term in known if term not in found]:
            first, last = self.ids(np.array([0, self.size - 1]))
            fetched = keywords.holders(db, missing, first, last)
            found |= {term: self.rows(ids)[0] for term, ids in fetched.items()}
            with self._lock:
                self._postings.update({term: found[term] for term in missing})
        return found

    def vectors(self, db: Database, editions: Rows) -> NDArray[np.float32]:
        """The matrix of vectors, loaded for at least these editions. A passage with no vector has a row of zeros."""
        with self._vectors_lock:
            if self._vectors is None:
                self._vectors = np.zeros((self.size, self.state["dimension"]), np.float32)
            missing = editions[~self._has_vectors[editions]]
            for ids, packed in vectors.of_editions(db, self.state["model"], self.editions[missing].tolist()):
                found = np.frombuffer(packed, vectors.FLOAT).reshape(-1, self._vectors.shape[1])
                self._vectors[self.rows(np.array(ids, np.int64))[0]] = found
            self._has_vectors[missing] = True
            return self._vectors


def _bytes(collection: Collection) -> int:
    width = collection.state["dimension"] or 0 if collection.state["index"] == "numpy" else 0
    return min((collection.size + 1000) * (_BYTES_PER_PASSAGE + 4 * width), MAX_COLLECTION_BYTES)


_collections: LRUCache[tuple[str, str], Collection] = LRUCache(MAX_COLLECTION_BYTES, _bytes)
_opening = threading.Lock()


def open_collection(db: Database, origin: str, topic: str, state: dict[str, Any]) -> Collection:
    with _opening:
        collection = _collections.get((origin, topic))
        if collection is None or collection.state != state:
            collection = _collections[origin, topic] = Collection(db, topic, state)
        return collection
