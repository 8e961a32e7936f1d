"""A company's quarters. Most are reported only as a year to date, and the fourth only inside the year."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import product

from surefoot.apps.research.evidence import Amount, Fact
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, QUARTER_DAYS, YEAR_DAYS
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.periods import Period, period_of, spans_of
from surefoot.apps.research.statements.precedence import rounding
from surefoot.apps.research.statements.recasting import are_of_one_business, recastings
from surefoot.apps.research.statements.splits import after_splits, find_splits
from surefoot.apps.research.wording import WHOLE_LESS_REST

SHOWN_QUARTERS = 8
QUARTER_LINES = (
    *("revenue", "gross_profit", "operating_income", "net_income", "recurring_income", "diluted_eps"),
    *("operating_cash_flow", "capital_expenditure"),
)
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Quarter(Period):
    # For each line that is a difference: the longer period's figure, and that of its other months.
    differences: dict[str, tuple[Figure, Figure]]
    revenue_a_year_before: Amount | None = None


def last_quarters(facts: Sequence[Fact]) -> list[Quarter]:
    """Oldest first, and all within two years of the latest. One that no source gives is left out."""
    flows = [fact for fact in facts if fact.start]
    last = max((fact.end for fact in flows), default=date.min)
    by_end: dict[date, list[Fact]] = defaultdict(list)
    for fact in (fact for fact in flows if (last - fact.end).days < 5 * 366):
        by_end[fact.end].append(fact)
    spans = [span for span in spans_of(f for own in by_end.values() for f in own) if _days(*span) < YEAR_DAYS.stop]
    periods = [period_of(by_end[end], start, end) for start, end in sorted(spans)]
    splits, recast = find_splits(facts), recastings(facts)
    periods = [replace(each, figures=after_splits(each.figures, splits)) for each in periods]
    # "Three months" may be twelve or thirteen weeks, so only a tag or a whole month says when the quarter before ended.
    tagged = {fact.start for fact in flows if ":" in fact.tag}
    ends = {*by_end, *(each.start - _DAY for each in periods if each.start.day == 1 or each.start in tagged)}
    found = [each for end in sorted(ends) if (each := _quarter(end, periods, recast))]
    recent = [each for each in found if (found[-1].end - each.end).days < 2 * 365 - 2 * CALENDAR_DRIFT.days]

    def before(quarter: Quarter) -> Amount | None:
        own = (each for each in found if (quarter.end - each.end).days in YEAR_DAYS)
        return next((each.value("revenue") for each in own if each.currency == quarter.currency), None)

    return [replace(each, revenue_a_year_before=before(each)) for each in recent[-SHOWN_QUARTERS:]]


def _days(start: date, end: date) -> int:
    return (end - start).days + 1


def _subtractions(end: date, periods: Sequence[Period]) -> Iterator[tuple[date, Period, Period]]:
    """The quarter's first day, a period that it ends or opens, and the rest of that period."""
    for whole, rest in product(periods, repeat=2):
        is_last = whole.end == end and abs(whole.start - rest.start) <= 7 * _DAY
        is_first = whole.end == rest.end and rest.start == end + _DAY
        start = rest.end + _DAY if is_last else whole.start
        if (is_last or is_first) and whole.currency == rest.currency and _days(start, end) in QUARTER_DAYS:
            yield start, whole, rest


def _quarter(end: date, periods: Sequence[Period], recast: Sequence[date]) -> Quarter | None:
    own = next((each for each in periods if each.end == end and _days(each.start, end) in QUARTER_DAYS), None)
    ways = [each for each in _subtractions(end, periods) if own is None or each[1].currency == own.currency]
    ways = [each for each in ways if are_of_one_business(recast, each[1].figures, each[2].figures)]
    figures = {line: own.figures[line] for line in QUARTER_LINES if own and line in own.figures}
    differences: dict[str, tuple[Figure, Figure]] = {}
    # Earnings per share do not subtract, since the count of shares moves.
    for (_, longer, other), line in product(ways, set(QUARTER_LINES) - {"diluted_eps"}):
        whole, rest = longer.figures.get(line), other.figures.get(line)
        if whole and rest and line not in differences and _are_on_one_basis(whole, rest):
            derived = Figure(round(whole.value - rest.value, 2), whole.facts + rest.facts, WHOLE_LESS_REST)
            if line not in figures or _restates(derived, figures[line]):
                figures[line], differences[line] = derived, (whole, rest)
    if not figures:
        return None
    if own and "net_income" in own.figures.keys() & differences.keys():
        figures.pop("diluted_eps", None)
    start, currency = (own.start, own.currency) if own else (ways[0][0], ways[0][1].currency)
    ordered = {line: figures[line] for line in QUARTER_LINES if line in figures}
    return Quarter(start, end, currency, ordered, dict(sorted(differences.items())))


def _restates(derived: Figure, printed: Figure) -> bool:
    """One later filing gives both periods, and their difference is not what was printed, even allowing for rounding."""
    first, *others = derived.facts
    is_later = all(each.filing == first.filing for each in others) and first.filed > printed.facts[0].filed
    slack = 2 * max(map(rounding, (*derived.facts, *printed.facts)))
    return (
        is_later
        and not first.is_secondhand
        and abs(derived.value - printed.value) > max(slack, 0.005 * abs(printed.value))
    )


def _are_on_one_basis(whole: Figure, part: Figure) -> bool:
    """If only one was restated, their difference would hold the whole restatement."""
    filings = {fact.filing for fact in (*whole.facts, *part.facts)}
    return len(filings) == 1 or (whole.first_reported is None) == (part.first_reported is None)
