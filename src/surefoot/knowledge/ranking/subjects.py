"""Favours the documents of the company and the period that a question names. It never excludes one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from surefoot.knowledge.analysis import periods
from surefoot.knowledge.analysis.profile import Profile
from surefoot.knowledge.analysis.words import terms, words
from surefoot.knowledge.characters import HAN
from surefoot.knowledge.ranking.weights import Weights

_LONGEST_NAME_WORDS = 6
# A report's distance, from 0 to 1, by its year minus the year asked about. A later report repeats the figures for
# comparison. An earlier one may hold the outlook, or number its fiscal years differently.
_YEARS_OFF = {0: 0.0, 1: 0.55, 2: 0.75, -1: 0.65}
_UNKNOWN_YEAR, _OTHER_QUARTER, _OTHER_KIND, _NOT_THE_WHOLE_YEAR, _OTHER_DAY = 0.3, 0.5, 0.5, 0.3, 0.4
# If the question names no year, a company's newer reports come first.
_EACH_YEAR_OLDER, _OLDEST = 0.1, 4
_PERIOD = re.compile(r"Q[1-4]\b|(?:first|second|third|fourth)[ -](?:fiscal )?quarter|(?<=FY)\d\d\b", re.I)
# An event is reported within a few days.
_REPORTED_WITHIN_DAYS = 7


class Subjects:
    def __init__(self, profiles: Sequence[Profile], days: Sequence[str | None]) -> None:
        # Names are compared without spaces: a file's name has none.
        self._whole: defaultdict[str, set[int]] = defaultdict(set)
        self._begun: defaultdict[str, set[int]] = defaultdict(set)
        self._names = [[name.replace(" ", "") for name in each.names + each.symbols] for each in profiles]
        self._spelled: defaultdict[str, set[str]] = defaultdict(set)
        for number, profile in enumerate(profiles):
            for name in profile.names + profile.symbols:
                parts = name.split()
                self._whole["".join(parts)].add(number)
                self._spelled[name[0]].add(name)
                for count in range(1, len(parts)):
                    self._begun["".join(parts[:count])].add(number)
        # Many ticker symbols are also words, so a symbol matches only if it is written in capitals.
        self._symbols = {symbol for each in profiles for symbol in each.symbols if symbol.isalpha()}
        self._symbols -= {name for each in profiles for name in each.names}
        self._chinese = [name for name in self._whole if HAN.fullmatch(name)]
        self._years = np.array([profile.year or 0 for profile in profiles])
        self._quarters = np.array([profile.quarter or 0 for profile in profiles])
        self._kinds = np.array([profile.kind or "" for profile in profiles])
        self._days = np.array([date.fromisoformat(day).toordinal() if day else 0 for day in days])

    def favour(self, question: str, admitted: list[bool], weights: Weights) -> tuple[NDArray[np.float64], set[str]]:
        """Return a factor for each document, and the question's terms that only served to choose documents."""
        mentions = list(self._mentions(question))
        factors = weights.other_period ** self._distance(question) * np.array(admitted, bool)
        if named := {number for _, found in mentions for number in found}:
            # Include the company's other names: one document may have only its symbol, and another only its name.
            aliases = {name for number in named for name in self._names[number]}
            named.update(*(self._whole[name] for name in aliases if self._is_one_companys(name)))
            others = np.ones(len(factors), bool)
            others[list(named)] = False
            factors[others] *= weights.other_company
            if not periods.years(question):
                behind = np.clip(self._years[~others].max() - self._years, 0, _OLDEST)
                factors *= weights.other_period ** (_EACH_YEAR_OLDER * behind)
        spent = [name for name, _ in mentions] if weights.other_company < 1 else []
        if weights.other_period < 1 and factors.any() and self._kinds[best := factors.argmax()]:
            spent += [str(self._years[best]), *_PERIOD.findall(question)]
        return factors, set(terms(", ".join(spent)))

    def _is_one_companys(self, name: str) -> bool:
        """Whether a name belongs to one company. "filing", from "filing_2031.pdf", is shared by unrelated ones."""
        others = [{each[:3] for each in self._names[number] if each != name} for number in self._whole[name]]
        return not any(others) or bool(set.intersection(*filter(None, others)))

    def _mentions(self, question: str) -> Iterator[tuple[str, set[int]]]:
        for name in self._chinese:
            # Chinese names are shortened to their start or their end: 贵州茅台酒 to 贵州茅台, and that to 茅台.
            forms = (name, *(name[:end] for end in range(len(name) - 1, 3, -1)), name[2:])
            if form := next((form for form in forms if len(form) > 1 and form in question), None):
                yield form, self._whole[name]
        asked = words(question)
        written = re.findall(r"[A-Za-z\d]+", question)
        capitalised = {word.lower() for word in written if not word.islower()}
        # If the question has no capitals but its first word and "FY", a lower-case word may be a name too.
        is_casual = not any(word[0].isupper() and word.isalpha() and word != "FY" for word in written[1:])
        start = 0
        while start < len(asked):
            for end in range(min(start + _LONGEST_NAME_WORDS, len(asked)), start, -1):
                key = "".join(asked[start:end])
                found = self._whole.get(key, set()) | self._begun.get(key, set())
                is_name = key in capitalised or end > start + 1 or (is_casual and len(key) > 3)
                if key in self._symbols:
                    is_name = any(word.lower() == key and word[-1].isupper() for word in written)
                if found and is_name and len(key) > 1:
                    yield " ".join(asked[start:end]), found
                    start = end - 1
                    break
            else:
                if asked[start].upper() in written and (found := self._abbreviated(asked[start])):
                    yield asked[start], found
            start += 1

    def _abbreviated(self, short: str) -> set[int]:
        """The documents of the companies that `short` abbreviates, by the starts of the words in their names."""
        names = [name for name in self._spelled.get(short[0], ()) if len(short) > 2 and _shortens(short, name.split())]
        return set().union(*(self._whole[name.replace(" ", "")] for name in names))

    def _distance(self, question: str) -> NDArray[np.float64]:
        off = np.zeros(len(self._years))
        is_report = self._kinds != ""
        if years := periods.years(question):
            # The latest year's report has the earlier years too.
            by_year = [_YEARS_OFF.get(gap, 1.0) for gap in (self._years - max(years)).tolist()]
            off += np.where(self._years > 0, by_year, _UNKNOWN_YEAR) * np.where(is_report, 1, _UNKNOWN_YEAR)
        kind, days = periods.report_kind(question), periods.days(question)
        if quarter := periods.quarter(question):
            covered = np.where((self._kinds == "annual") & (self._quarters == 0), 4, self._quarters)
            may_be = (self._kinds == "interim") & (self._quarters == 0) & (quarter < 4)
            off += np.where(may_be, 0, _OTHER_QUARTER * (is_report & (covered != quarter)))
        elif years and not days and not kind:
            off += _NOT_THE_WHOLE_YEAR * ((self._kinds == "current") | np.isin(self._quarters, (1, 2, 3)))
            off += _NOT_THE_WHOLE_YEAR * ((self._kinds == "interim") & (self._quarters == 0))
        if kind:
            off += _OTHER_KIND * (is_report & (self._kinds != kind))
        if days:
            off += _OTHER_DAY * (np.abs(self._days - max(days).toordinal()) > _REPORTED_WITHIN_DAYS)
        return off


def _shortens(short: str, name: list[str]) -> bool:
    if not short or not name:
        return not short
    cuts = (cut for cut in range(1, len(short) + 1) if name[0].startswith(short[:cut]))
    return any(_shortens(short[cut:], name[1:]) for cut in cuts)
