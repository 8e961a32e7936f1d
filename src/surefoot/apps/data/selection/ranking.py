"""Ranks tables for a question: by its words in their names, comments and values, and then by their relations."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from surefoot.apps.data.names import HAN
from surefoot.apps.data.selection.terms import chinese_words, in_english, is_related, plain_words, stem, terms
from surefoot.apps.data.shape import Catalogue, Field, Table

# What a word counts for, by where in a table it is found.
_IN_NAME, _IN_COMMENT, _IN_COLUMN, _IN_COLUMN_COMMENT, _IN_VALUE = 3.0, 2.5, 1.0, 0.8, 1.2
# And by how it matches.
_AS_PART, _AS_ONE_CHARACTER = 0.6, 0.6
# A table gains this much of what a related table adds to it, and of the best table's score for being near that.
_FROM_NEIGHBOUR, _FROM_BEST = 0.3, 0.35
_SEEDS, _MOST_JOINS = 20, 5
_WORDS_IN_A_VALUE, _CHARACTERS_IN_A_VALUE = 5, 16

Scores = dict[str, float]


class Index:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._postings: dict[str, Scores] = defaultdict(dict)
        self._values: dict[str, list[tuple[Field, object]]] = defaultdict(list)
        self._links: dict[str, set[str]] = defaultdict(set)
        for table in catalogue.tables.values():
            for term, weight in self._terms_of(table):
                self._postings[term][table.name] = max(self._postings[term].get(table.name, 0), weight)
            self._add_values(table)
        for relation in (each for each in catalogue.relations if each.table != each.target):
            self._links[relation.table].add(relation.target)
            self._links[relation.target].add(relation.table)
        self._chinese = [
            text for t in catalogue.tables.values() for text in [t.name + " " + t.comment] if HAN.search(text)
        ]

    def _terms_of(self, table: Table) -> Iterator[tuple[str, float]]:
        # A word says more of a table whose whole name it is: "user" is sys_user before it is sys_user_role.
        for text, weight in ((table.bare_name, _IN_NAME), (table.comment, _IN_COMMENT)):
            found = terms(text)
            yield from ((term, max(weight / len(found) ** 0.3, _IN_COLUMN)) for term in found)
        for column in table.columns:
            yield from ((term, _IN_COLUMN) for term in terms(column.name))
            yield from ((term, _IN_COLUMN_COMMENT) for term in terms(column.comment))
        yield from ((term, _IN_COLUMN) for term in terms(table.schema or ""))

    def _add_values(self, table: Table) -> None:
        for column in table.columns:
            field = Field(table.name, column.name)
            labels = self._catalogue.labels.get(field, {})
            for value in labels.values() or (each for each in column.samples if isinstance(each, str)):
                if len(key := "".join(plain_words(value))) > 1 and not key.isdigit() and terms(value):
                    self._values[key].append((field, value))

    def values_in(self, text: str) -> Iterator[tuple[str, list[tuple[Field, object]]]]:
        """The stored values that the text mentions, whatever their case and spacing."""
        said = [part for word in plain_words(text) for part in (word if HAN.match(word) else [word])]
        for start, first in enumerate(said):
            longest = _CHARACTERS_IN_A_VALUE if HAN.match(first) else _WORDS_IN_A_VALUE
            for end in range(min(len(said), start + longest), start, -1):
                key = "".join(said[start:end])
                # A short code, such as ARE or CAN, is meant only if it is written so.
                found = [each for each in self._values.get(key, ()) if len(key) > 3 or str(each[1]).strip() in text]
                if found:
                    yield key, found
                    break

    def _matches(self, term: str) -> Scores:
        """Names run words together, as in "countrylanguage", and cut them short, as in "dept"."""
        found = dict(self._postings.get(term, {}))
        for other, tables in self._postings.items() if term.isascii() and len(term) > 3 else ():
            if other != term and is_related(term, other):
                for table, weight in tables.items():
                    found[table] = max(found.get(table, 0), weight * _AS_PART)
        return found

    def _clues(self, text: str) -> Iterator[Scores]:
        """For each thing that the question says, how well each table fits it."""
        said = plain_words(text)
        joined = [stem(a + b) for a, b in itertools.pairwise(said) if not HAN.search(a + b)]
        for term in dict.fromkeys([*terms(text), *(each for each in joined if each in self._postings)]):
            yield self._weighed(self._matches(term))
        for word in chinese_words(text):
            best: Scores = {}
            for term, share in in_english(word).items():
                share *= _AS_ONE_CHARACTER if len(word) == 1 else 1
                for table, weight in self._weighed(self._matches(term)).items():
                    best[table] = max(best.get(table, 0), weight * share)
            yield best
        for _, found in dict(self.values_in(text)).items():
            yield self._weighed({field.table: _IN_VALUE for field, _ in found})
        if self._chinese and not HAN.search(text):
            yield from map(self._weighed, self._in_translation(set(terms(text))).values())

    def _in_translation(self, wanted: set[str]) -> dict[str, Scores]:
        """An English question finds a table by the Chinese in its name or comment."""
        found: dict[str, Scores] = defaultdict(dict)
        for table in self._catalogue.tables.values():
            for word in chinese_words(f"{table.name} {table.comment}"):
                for term in wanted & in_english(word).keys():
                    if table.name not in self._postings.get(term, {}):
                        found[term][table.name] = _IN_COMMENT * _AS_PART * in_english(word)[term]
        return found

    def _weighed(self, found: Scores) -> Scores:
        """A word that many tables have says little about any."""
        rarity = math.log(1 + len(self._catalogue.tables) / len(found)) if found else 0
        return {table: weight * rarity for table, weight in found.items()}

    def rank(self, text: str) -> list[tuple[str, float]]:
        """Every table, the best first, with a score from 0 to 1."""
        fits: dict[str, dict[int, float]] = {name: {} for name in self._catalogue.tables}
        for number, clue in enumerate(self._clues(text)):
            for table, weight in clue.items():
                fits[table][number] = weight
        own = {table: sum(fit.values()) for table, fit in fits.items()}
        scores = dict(own)
        # Tables that join, and between them account for more of the question, bear each other out.
        for table in sorted(own, key=lambda table: -own[table])[:_SEEDS]:
            added = (
                sum(max(weight - fits[table].get(number, 0), 0) for number, weight in fits[other].items())
                for other in self._links[table]
            )
            scores[table] += _FROM_NEIGHBOUR * max(added, default=0) * bool(own[table])
        best = sorted(scores, key=lambda table: -scores[table])[:3]
        gains = self._near(best, scores, own)
        scores = {table: score + gains.get(table, 0) for table, score in scores.items()}
        top = max(scores.values(), default=0) or 1
        ranked = sorted(scores, key=lambda table: (-scores[table], -len(self._links[table]), table))
        return [(table, round(scores[table] / top, 4)) for table in ranked]

    def _near(self, best: list[str], scores: Scores, own: Scores) -> Scores:
        """A question seldom names the table that joins two others, or the one that holds a name for a key."""
        gains: Scores = defaultdict(float)
        for place, seed in enumerate(best):
            near = self._links[seed]
            # A table that everything refers to says little about which of them is meant.
            share = _FROM_BEST * scores[seed] / (place + 1) / max(1, len(near) / 4) ** 0.5
            for table in near:
                gains[table] += share
            for table in {far for between in near for far in self._links[between]} - near - {seed}:
                gains[table] += min(share / 2, own[table] + share / 4)
        for at, first in enumerate(best):
            for second in (each for each in best[at + 1 :] if each not in self._links[first]):
                for table in self._between(first, second):
                    gains[table] += _FROM_BEST * scores[second]
        # Being near the best never puts a table above it.
        ceiling = scores[best[0]] if best else 0
        return {table: min(gain, 0.9 * (ceiling - scores[table])) for table, gain in gains.items()}

    def _between(self, first: str, second: str) -> set[str]:
        """The tables on the shortest ways from one to the other."""
        rings, seen = [{first}], {first}
        while second not in seen:
            ring = {far for table in rings[-1] for far in self._links[table]} - seen
            if not ring or len(rings) > _MOST_JOINS:
                return set()
            rings.append(ring)
            seen |= ring
        found, onward = set[str](), {second}
        for ring in rings[-2:0:-1]:
            onward = {table for table in ring if self._links[table] & onward}
            found |= onward
        # Where many ways are as short, as through each table that names its author, none is the one that is meant.
        return found if len(rings) == 3 or len(found) < _MOST_JOINS else set()


@lru_cache(maxsize=4)
def index_of(catalogue: Catalogue) -> Index:
    return Index(catalogue)
