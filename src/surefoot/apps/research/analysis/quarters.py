"""A company's quarters. Most are reported only as a year to date, and the fourth only inside the year."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, QUARTER_DAYS, YEAR_DAYS
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.periods import Period, period_of, spans_of
from surefoot.apps.research.wording import LATER_LESS_EARLIER

SHOWN_QUARTERS = 8
QUARTER_LINES = (
    *("revenue", "gross_profit", "operating_income", "net_income", "recurring_income", "diluted_eps"),
    *("operating_cash_flow", "capital_expenditure"),
)


@dataclass(frozen=True)
class Quarter(Period):
    # For each line that is a difference: the year to the quarter's end, and to the quarter before.
    to_date: dict[str, tuple[Figure, Figure]]


def last_quarters(facts: Sequence[Fact]) -> list[Quarter]:
    """Oldest first, and all within two years of the latest. One that no source gives is left out."""
    last = max((fact.end for fact in facts if fact.start), default=date.min + timedelta(days=2000))
    by_end: dict[date, list[Fact]] = defaultdict(list)
    for fact in (fact for fact in facts if fact.start and (last - fact.end).days < 4 * 366):
        by_end[fact.end].append(fact)
    spans = [span for span in spans_of(f for own in by_end.values() for f in own) if _days(*span) < YEAR_DAYS.stop]
    periods = [period_of(by_end[end], start, end) for start, end in sorted(spans)]
    found = [each for end in sorted(by_end) if (each := _quarter(end, periods))]
    recent = [each for each in found if (found[-1].end - each.end).days < 2 * 365 - 2 * CALENDAR_DRIFT.days]
    return recent[-SHOWN_QUARTERS:]


def _days(start: date, end: date) -> int:
    return (end - start).days + 1


def _quarter(end: date, periods: Sequence[Period]) -> Quarter | None:
    ending = [each for each in periods if each.end == end]
    own = next((each for each in ending if _days(each.start, end) in QUARTER_DAYS), None)
    pairs = [
        (later, earlier)
        for later in ending
        for earlier in periods
        if abs(later.start - earlier.start) <= timedelta(days=7) and (end - earlier.end).days in QUARTER_DAYS
        if later.currency == earlier.currency == (own or later).currency
    ]
    figures = {line: own.figures[line] for line in QUARTER_LINES if own and line in own.figures}
    to_date = {}
    for later, earlier in pairs:
        # Earnings per share do not subtract, since the count of shares moves.
        for line in (later.figures.keys() & earlier.figures.keys() & set(QUARTER_LINES)) - {"diluted_eps", *figures}:
            whole, part = later.figures[line], earlier.figures[line]
            if _are_on_one_basis(whole, part):
                figures[line] = Figure(round(whole.value - part.value, 2), whole.facts + part.facts, LATER_LESS_EARLIER)
                to_date[line] = whole, part
    if not figures:
        return None
    start = own.start if own else pairs[0][1].end + timedelta(days=1)
    ordered = {line: figures[line] for line in QUARTER_LINES if line in figures}
    return Quarter(start, end, (own or pairs[0][0]).currency, ordered, dict(sorted(to_date.items())))


def _are_on_one_basis(whole: Figure, part: Figure) -> bool:
    """If only one was restated, their difference would hold the whole restatement."""
    return (whole.first_reported is None) == (part.first_reported is None)
