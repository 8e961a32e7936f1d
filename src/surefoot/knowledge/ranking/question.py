"""A question as weighted phrases to look for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from surefoot.knowledge.analysis.words import terms
from surefoot.knowledge.ranking.glossary import Glossary, Phrase
from surefoot.knowledge.ranking.weights import Weights

_Key = TypeVar("_Key")

# Search time grows with each term, and a question has far fewer. The least weighty are ignored.
MAX_QUERY_PHRASES = 64

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])|(?<=[。？！])")
# Once a company's name or a fiscal period has chosen the documents, it says little about which passage.
_NAME_WEIGHT = 0.1
# The words of a known phrase, such as "quick ratio", count for less on their own.
_PART_WEIGHT = 0.4
# A question that asks for reasons is seldom answered by a financial statement, so statements count for less.
_STATEMENT_FOR_PROSE = 0.25
# However many ways the glossary has to say a thing, together they count as this many.
_EXPANSIONS_COUNTED = 3


@dataclass(frozen=True)
class Question:
    phrases: dict[Phrase, float]
    # The words that were asked for, as against those that the glossary added.
    own: dict[str, float]
    # Those of the question's own words for which the glossary names a statement.
    explained: set[str]
    statements: dict[str, float]


def understand(text: str, glossary: Glossary, names: Collection[str], weights: Weights) -> Question:
    """Turn a question into weighted phrases. `names` are its terms that name a company or a period."""
    sentences = _SENTENCE_END.split(text.strip())
    # If some sentences are questions, the others mostly say how to answer, and count for less.
    asking = [sentence for sentence in sentences if sentence.endswith(("?", "？"))] or sentences
    ignored = glossary.ignored if set(terms(text)) - glossary.ignored else frozenset()
    own: dict[str, float] = {}
    phrases: dict[Phrase, float] = {}
    named: dict[str, float] = {}
    implied: dict[str, float] = {}
    explained, wants_prose = set[str](), False
    for sentence in sentences:
        weight, asked = 1.0 if sentence in asking else weights.aside, terms(sentence)
        matches = list(glossary.matches(asked))
        compounds = [matched for matched, meaning in matches if len(matched) > 1 and meaning.find]
        for compound in compounds:
            _raise(phrases, compound, weight * (1 - _PART_WEIGHT))
        for term in asked:
            if term not in ignored:
                is_part = any(term in compound for compound in compounds)
                _raise(own, term, weight * (_NAME_WEIGHT if term in names else _PART_WEIGHT if is_part else 1))
        for pair in pairwise(asked):
            if not any(term in ignored or term in names for term in pair):
                _raise(phrases, pair, weight * weights.pair)
        for matched, meaning in matches:
            explained.update(matched if meaning.statements else ())
            wants_prose |= meaning.wants_prose and sentence in asking
            for phrase in meaning.find:
                share = min(1, (_EXPANSIONS_COUNTED / len(meaning.find)) ** 0.5)
                _raise(phrases, phrase, weight * weights.glossary * share)
            for statement in meaning.statements:
                if meaning.is_title:
                    named[statement] = weights.named_statement
                else:
                    _raise(implied, statement, weight * weights.implied_statement)
    for term, weight in own.items():
        _raise(phrases, (term,), weight)
    kept = sorted((phrase for phrase in phrases if phrases[phrase]), key=lambda phrase: -phrases[phrase])
    discount = _STATEMENT_FOR_PROSE if wants_prose else 1
    statements = {name: named.get(name, 0) + discount * implied.get(name, 0) for name in named | implied}
    return Question({phrase: phrases[phrase] for phrase in kept[:MAX_QUERY_PHRASES]}, own, explained, statements)


def _raise(weights: dict[_Key, float], key: _Key, weight: float) -> None:
    weights[key] = max(weights.get(key, 0), weight)
