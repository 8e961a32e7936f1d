"""When a company recast its past, as after selling a business. Periods from before and after do not subtract."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.precedence import choose, recency

# Revenue that is restated by less than this share was corrected or regrouped.
RECAST = 0.01


def recastings(facts: Sequence[Fact]) -> list[date]:
    """The day of each filing that was the first to give a past period's revenue anew."""
    told: dict[tuple[date | None, date, str], dict[str, list[Fact]]] = defaultdict(lambda: defaultdict(list))
    for fact in sorted((each for each in facts if each.line == "revenue" and not each.is_secondhand), key=recency):
        told[fact.start, fact.end, fact.unit][fact.filing].append(fact)
    changes = []
    for filings in told.values():
        for old, new in pairwise(filings.values()):
            was, now = (choose(each, set()).value for each in (old, new))
            if abs(now - was) > RECAST * abs(was):
                changes.append((new[0].filed, old[0].filed))
    # Where no earlier filing has the same periods, a first row of discontinued operations is the only sign.
    retold = {filing for filings in told.values() for filing in list(filings)[1:]}
    sold = {fact.filing for fact in facts if fact.line == "discontinued_income" and fact.value}
    order = sorted({recency(own[0]) for filings in told.values() for own in filings.values()})
    changes += [
        (day, before) for (before, old), (day, new) in pairwise(order) if new in sold - retold and old not in sold
    ]
    days: list[date] = []
    for day, before in sorted(changes):
        # Each later filing brings its own earlier periods into line.
        if not days or days[-1] <= before:
            days.append(day)
    return days


def are_of_one_business(recast: Sequence[date], *periods: dict[str, Figure]) -> bool:
    filed = [
        fact.filed for each in periods if "revenue" in each for fact in each["revenue"].facts if not fact.is_secondhand
    ]
    return not filed or not any(min(filed) < day <= max(filed) for day in recast)
