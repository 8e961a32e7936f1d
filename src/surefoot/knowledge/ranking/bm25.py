"""BM25 in two passes: every passage by which terms it holds, then the best by how often and in what order."""

import json
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from surefoot import Database
from surefoot.knowledge.analysis.edition import HEADING_MARK
from surefoot.knowledge.ranking.collection import Collection, Rows, Scores
from surefoot.knowledge.ranking.glossary import Phrase
from surefoot.knowledge.ranking.question import Question
from surefoot.knowledge.ranking.weights import Weights
from surefoot.knowledge.storage.schema import among

_K1, _B = 1.2, 0.6
# A passage that has all the words of a phrase has them in order about this often.
_IN_ORDER = 0.5


@dataclass(frozen=True)
class _Sought:
    text: str
    weight: float
    rows: Rows


class Keywords:
    """Scores passages by a question's keywords. A term's rarity is measured among the passages in `scope`."""

    def __init__(self, db: Database, of: Collection, question: Question, scope: NDArray[np.bool_], weights: Weights):
        self._db, self._of, self._question = db, of, question
        self._scope, self._count = scope, int(scope.sum())
        terms = {term for phrase in question.phrases for term in phrase}
        self._postings = of.postings(db, terms | {HEADING_MARK + term for term in terms})
        self._sought: list[_Sought] = []
        self._rough = np.zeros(of.size, np.float32)
        headings, pages = np.zeros(of.size, np.float32), np.zeros(len(of.page_lengths), np.float32)
        for phrase, weight in question.phrases.items():
            rows, above = self._holding(phrase, ""), self._holding(phrase, HEADING_MARK)
            weight *= self._rarity(rows if len(rows) else above)
            self._sought.append(_Sought(f" {' '.join(phrase)} ", weight, rows))
            likely = weight * (1 if len(phrase) == 1 else _IN_ORDER)
            self._rough[rows] += likely
            pages[of.page_of[rows]] += likely
            headings[above] += weight * weights.heading
        self._stretch = 1 - _B + _B * of.lengths / max(of.lengths.mean(), 1)
        page_stretch = 1 - _B + _B * of.page_lengths / max(of.page_lengths.mean(), 1)
        by_page = (pages * _saturated(1, np.maximum(page_stretch, 1))).astype(np.float32)[of.page_of]
        self._share = 1 - weights.page
        self._context = headings + weights.page * by_page * ((self._rough > 0) | (headings > 0))

    def _holding(self, phrase: Phrase, mark: str) -> Rows:
        return reduce(self._both, sorted((self._postings[mark + term] for term in phrase), key=len))

    def _both(self, fewer: Rows, more: Rows) -> Rows:
        held = np.zeros(self._of.size, bool)
        held[more] = True
        return fewer[held[fewer]]

    def _rarity(self, rows: Rows) -> float:
        holding = len(rows) if self._count == self._of.size else int(self._scope[rows].sum())
        return float(np.log(1 + (self._count - holding + 0.5) / (holding + 0.5)))

    def rough(self) -> Scores:
        """A first-pass score for every passage, as if each term that it holds occurred once."""
        return np.asarray(self._share * self._rough * _saturated(1, np.maximum(self._stretch, 1)) + self._context)

    def exact(self, rows: Rows) -> Scores:
        ids = self._of.ids(rows)
        sql = f"SELECT id, terms FROM knowledge_passages WHERE id {among(self._db, 'ids')}"
        stored = {row[0]: f" {row[1]} " for row in self._db.execute(sql, {"ids": json.dumps(ids)})}
        texts, scores = [stored[passage] for passage in ids], np.zeros(len(rows))
        place = np.full(self._of.size, -1, np.int32)
        place[rows] = np.arange(len(rows))
        for sought in self._sought:
            holders = (places := place[sought.rows])[places >= 0]
            counts = np.array([texts[holder].count(sought.text) for holder in holders.tolist()])
            scores[holders] += sought.weight * _saturated(counts, self._stretch[rows[holders]])
        return np.asarray(self._share * scores + self._context[rows])

    def coverage(self, rows: Rows) -> float:
        """How much of what was asked these passages hold, from 0 to 1. Rare words count for more."""
        held = total = 0.0
        for term, weight in self._question.own.items():
            if (holders := self._postings.get(term)) is not None:
                total += (worth := weight * self._rarity(holders))
                held += worth * (term in self._question.explained or any(row in holders for row in rows.tolist()))
        return held / (total or 1)


def _saturated(counts: Rows | int, stretch: Scores) -> Scores:
    return np.asarray(counts * (_K1 + 1) / (counts + _K1 * stretch))
