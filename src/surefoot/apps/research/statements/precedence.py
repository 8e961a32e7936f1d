"""Which of several sources' values for one line of one period stands."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.wording import SUM_OF_QUARTERS, SUM_OF_ROWS

# A revenue tag that holds less than this share of another in the same filing is a part, not the total.
TOTAL_SHARE = 0.5
# Trailing zeros show a rounding that a source does not state, but not beyond this share of the value.
MAX_UNSTATED_ROUNDING = 1e-4


def recency(fact: Fact) -> tuple[date, str]:
    return fact.filed, fact.filing


def choose(candidates: list[Fact], sheets: set[str]) -> Figure:
    """The most exact value wins. A table that contradicts the company's own filing is shown, and loses."""
    filed = [fact for fact in candidates if not fact.is_secondhand]
    tables = sorted((fact for fact in candidates if fact.is_secondhand), key=_exactness)
    # A table that holds two names for the line is judged by the better one.
    best_rank = {fact.document: fact.rank for fact in sorted(tables, key=lambda fact: -fact.rank)}
    tables = [fact for fact in tables if fact.rank == best_rank[fact.document]]
    if not filed:
        return replace(_stated(tables[0]), disputed_by=_against(tables[0], tables))
    latest, first = _latest_and_first(filed, sheets)
    finer = (fact for fact in tables if rounding(fact) < rounding(latest) and agree(fact, latest))
    winner = next(finer, latest)
    # A table that still holds the value first reported disputes nothing new.
    disputes = _against(winner, [fact for fact in tables if not agree(fact, first)])
    return replace(_stated(winner), first_reported=first if _revised(first, latest) else None, disputed_by=disputes)


def rounding(fact: Fact) -> float:
    digits = str(abs(int(fact.value)))
    zeros = len(digits) - len(digits.rstrip("0")) if fact.value == int(fact.value) else None
    unstated = 0 if zeros is None else min(10.0**zeros, abs(fact.value) * MAX_UNSTATED_ROUNDING)
    return max(fact.step, unstated)


def agree(one: Fact, other: Fact) -> bool:
    # A whole step and not half of one, since some vendors cut digits off.
    return abs(one.value - other.value) <= max(rounding(one), rounding(other)) * 1.000001


def _exactness(fact: Fact) -> tuple[float, bool, int, str]:
    return rounding(fact), bool(fact.parts), -fact.filed.toordinal(), fact.document


def _stated(fact: Fact) -> Figure:
    return Figure(fact.value, fact.terms, SUM_OF_QUARTERS if fact.parts else SUM_OF_ROWS if fact.rows else None)


def _against(winner: Fact, others: list[Fact]) -> tuple[Fact, ...]:
    return tuple(fact for fact in others if not agree(fact, winner))


def _latest_and_first(candidates: list[Fact], sheets: set[str]) -> tuple[Fact, Fact]:
    """The latest filing's value takes in restatements."""
    candidates = [fact for fact in candidates if fact.start is None and fact.filing in sheets] or candidates
    latest, first = max(candidates, key=recency), min(candidates, key=recency)
    return _best_tag(candidates, latest.filing), _best_tag(candidates, first.filing)


def _best_tag(candidates: list[Fact], filing: str) -> Fact:
    own = [fact for fact in candidates if fact.filing == filing]
    largest = max(fact.value for fact in own)
    totals = [fact for fact in own if fact.line != "revenue" or fact.value >= largest * TOTAL_SHARE]
    return min(totals or own, key=lambda fact: fact.rank)


def without_parts_of_revenue(facts: Sequence[Fact]) -> list[Fact]:
    """A tag that is a part of revenue in one of a filing's periods is so in those where it stands alone, too."""
    by_period = defaultdict(list)
    for fact in (each for each in facts if each.line == "revenue" and ":" in each.tag):
        by_period[fact.filing, fact.start, fact.end, fact.unit].append(fact)
    bests = [(_best_tag(own, filing), own) for (filing, *_), own in by_period.items()]
    parts = {(each.filing, each.tag) for best, own in bests for each in own if not agree(each, best)}
    return [each for each in facts if each.line != "revenue" or (each.filing, each.tag) not in parts]


def _revised(first: Fact, latest: Fact) -> bool:
    """Moving from thousands to millions is no revision."""
    step = 1_000_000 if latest.value % 1_000_000 == 0 and first.value % 1_000_000 else 0
    return abs(first.value - latest.value) > max(step, first.step, latest.step) / 2
