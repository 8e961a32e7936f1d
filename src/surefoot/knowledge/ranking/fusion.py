"""Puts keywords, statements, vectors and the documents' fit together into one order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefoot import Database
from surefoot.knowledge.analysis.statements import STATEMENTS
from surefoot.knowledge.ranking.bm25 import Keywords
from surefoot.knowledge.ranking.collection import Collection, Rows, Scores
from surefoot.knowledge.ranking.glossary import Glossary
from surefoot.knowledge.ranking.nearest import nearest
from surefoot.knowledge.ranking.question import understand
from surefoot.knowledge.ranking.weights import Weights

_RESCORED, _NEAREST = 200, 40
_COVERING = 3
# Vectors know nothing of company or year, so only documents whose fit is this share of the best are searched.
_FITTING = 0.75


@dataclass(frozen=True)
class Ranked:
    passage: int
    document: int
    score: float


@dataclass(frozen=True)
class Ranking:
    db: Database
    of: Collection
    glossary: Glossary
    weights: Weights

    def best(
        self,
        text: str,
        vector: Callable[[], NDArray[np.float32] | None],
        admitted: list[bool],
        section: str | None,
        count: int,
    ) -> list[Ranked]:
        """Rank passages for `text`. `admitted` says which documents pass the filters. `vector` is called late."""
        of, weights = self.of, self.weights
        by_document, names = of.subjects.favour(text, admitted, weights)
        by_edition = np.zeros(len(of.editions), np.float32)
        np.maximum.at(by_edition, of.edition_of_document, by_document)
        fit = by_edition[of.edition_of] * (of.in_section(section) if section else 1)
        if not fit.any():
            return []
        fit = fit / fit.max()
        question = understand(text, self.glossary, names, weights)
        keywords = Keywords(self.db, of, question, fit > 0, weights)
        fitting = fit >= _FITTING
        fit[of.minor] *= weights.minor
        bonus = np.array([0, *(question.statements.get(name, 0) for name in STATEMENTS)], np.float32)[of.statements]
        rough = keywords.rough() * fit
        near, nearness = np.empty(0, int), np.empty(0, np.float32)
        if (found := vector()) is not None:
            near, nearness = nearest(self.db, of, found, fitting, max(_NEAREST, count))
        rows = np.union1d(_top(_scaled(rough) + bonus * fit, _RESCORED + 2 * count), near)
        if not len(rows):
            return []
        by_words = _scaled(keywords.exact(rows) * fit[rows])
        if len(near):
            # Vectors count for less the more of the question is covered by keywords or explained by the glossary.
            unmatched = 1 - keywords.coverage(rows[np.argsort(-by_words)[:_COVERING]])
            bonus[near] += (weights.vector + weights.vector_for_unmatched * unmatched**3) * nearness
        scores = self._spread(rows, by_words + bonus[rows] * fit[rows])
        order = [place for place in np.argsort(-scores, kind="stable")[:count] if scores[place] > 0]
        return [
            Ranked(passage, int(np.argmax(by_document * (of.edition_of_document == edition))), float(score))
            for passage, edition, score in zip(
                of.ids(rows[order]), of.edition_of[rows[order]], scores[order], strict=True
            )
        ]

    def _spread(self, rows: Rows, scores: Scores) -> Scores:
        """Lower the scores of all but the best passage of each page, so that the results cover more pages."""
        order = np.argsort(-scores, kind="stable")
        factors = np.full(len(rows), self.weights.repeated_page)
        factors[order[np.unique(self.of.page_of[rows[order]], return_index=True)[1]]] = 1
        return np.asarray(scores * factors)


def _scaled(scores: Scores) -> Scores:
    return np.asarray(scores / (scores.max() or 1))


def _top(scores: Scores, count: int) -> Rows:
    rows = np.flatnonzero(scores > 0)
    return rows if len(rows) <= count else rows[np.argpartition(-scores[rows], count)[:count]]
