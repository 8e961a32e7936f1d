"""When a company recast its past, as after selling a business. Periods from before and after do not subtract."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations, pairwise

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.precedence import choose, recency

# Revenue that is restated by less than this share was corrected or regrouped.
RECAST = 0.01

# The days of a filing on a new basis, and of one on the old.
_Change = tuple[date, date]


def recastings(facts: Sequence[Fact]) -> list[date]:
    """The day of each filing that was the first on a new basis."""
    filed = sorted((fact for fact in facts if not fact.is_secondhand), key=recency)
    days: list[date] = []
    for day, before in sorted([*_changes_of_revenue(filed), *_shrinkings(filed)]):
        # Each later filing brings its own earlier periods into line.
        if not days or days[-1] <= before:
            days.append(day)
    return days


def _changes_of_revenue(facts: Sequence[Fact]) -> Iterator[_Change]:
    told: dict[tuple[date | None, date, str], dict[str, list[Fact]]] = defaultdict(lambda: defaultdict(list))
    for fact in (each for each in facts if each.line == "revenue"):
        told[fact.start, fact.end, fact.unit][fact.filing].append(fact)
    for old, new in (pair for filings in told.values() for pair in pairwise(filings.values())):
        was, now = (choose(each, set()).value for each in (old, new))
        if abs(now - was) > RECAST * abs(was):
            yield new[0].filed, old[0].filed
    # Where no earlier filing has the same periods, the signs are a head that says so, and discontinued operations.
    retold = {filing for filings in told.values() for filing in list(filings)[1:]}
    said = {fact.filing for fact in facts if fact.is_recast}
    sold = {fact.filing for fact in facts if fact.line == "discontinued_income" and fact.value}
    order = sorted({recency(own[0]) for filings in told.values() for own in filings.values()})
    for (before, earlier), (day, filing) in pairwise(order):
        if filing not in retold and (filing in said or (filing in sold and earlier not in sold)):
            yield day, before


def _shrinkings(facts: Sequence[Fact]) -> Iterator[_Change]:
    """On one basis, neither revenue nor its cost is less over a longer period."""
    since: dict[tuple[str, date | None, str], list[Fact]] = defaultdict(list)
    for fact in (each for each in facts if each.line in ("revenue", "cost_of_revenue")):
        since[fact.tag if ":" in fact.tag else fact.line, fact.start, fact.unit].append(fact)
    for old, new in (pair for own in since.values() for pair in combinations(own, 2)):
        shorter, longer = sorted((old, new), key=lambda fact: fact.end)
        if old.filed < new.filed and longer.end - shorter.end > CALENDAR_DRIFT and longer.value < shorter.value:
            yield new.filed, old.filed


def are_of_one_business(recast: Sequence[date], *periods: dict[str, Figure]) -> bool:
    filed = [
        fact.filed for each in periods if "revenue" in each for fact in each["revenue"].facts if not fact.is_secondhand
    ]
    return not filed or not any(min(filed) < day <= max(filed) for day in recast)
