"""From facts, which repeat and disagree, to one figure for each line of each period."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, QUARTER_DAYS, YEAR_DAYS
from surefoot.apps.research.lines import LINES
from surefoot.apps.research.statements.derivations import Figure, complete
from surefoot.apps.research.statements.precedence import choose, recency
from surefoot.apps.research.statements.recasting import are_of_one_business, recastings
from surefoot.apps.research.statements.splits import after_splits, find_splits
from surefoot.apps.research.wording import TRAILING

_PERIOD_LINES = ("revenue", "total_revenue", "net_income", "group_income", "operating_cash_flow")


@dataclass(frozen=True)
class Period:
    start: date
    end: date
    currency: str
    figures: dict[str, Figure]

    def value(self, line: str) -> int | float | None:
        return self.figures[line].value if line in self.figures else None


@dataclass(frozen=True)
class Year(Period):
    fiscal_year: int


@dataclass(frozen=True)
class Interim:
    """A period since the last annual report, beside the same period a year before."""

    current: Period
    prior: Period | None


def fiscal_years(facts: Sequence[Fact]) -> list[Year]:
    """Oldest first. A period is known by its dates: a filing's year and quarter labels describe the filing."""
    annual = [fact for fact in facts if fact.cadence == "annual"]
    splits = find_splits(facts)
    offsets = _label_offsets(annual)
    years = []
    for start, end in _year_spans(annual):
        period = period_of(annual, start, end)
        figures = after_splits(period.figures, splits)
        years.append(Year(start, end, period.currency, figures, _calendar_year(end) + offsets.get(_season(end), 0)))
    return years


def prior_year(years: Sequence[Year], year: Year) -> Year | None:
    """The year just before, unless a gap or a change of currency rules out a comparison."""
    adjoining = (other for other in years if abs(year.start - other.end) <= CALENDAR_DRIFT)
    return next((other for other in adjoining if other.currency == year.currency), None)


def latest_interims(facts: Sequence[Fact], after: date | None) -> list[Interim]:
    """The latest quarter, then the year to date where that is longer. They end on the same day."""
    interim = [fact for fact in facts if fact.cadence == "interim"]
    spans = {span for span in spans_of(interim) if QUARTER_DAYS.start <= _days(span) < YEAR_DAYS.start}
    last = max((end for _, end in spans), default=None)
    if last is None or (after and last <= after):
        return []
    starts = sorted(start for start, end in spans if end == last)
    found = []
    for start in sorted({starts[0], starts[-1]}, reverse=True):
        current = period_of(interim, start, last)
        earlier = (span for span in sorted(spans) if _a_year_apart(span[0], start) and _a_year_apart(span[1], last))
        prior = next((period_of(interim, *span) for span in earlier), None)
        prior = prior and replace(prior, figures=after_splits(prior.figures, find_splits(facts)))
        found.append(Interim(current, prior if prior and prior.currency == current.currency else None))
    return found


def trailing_year(facts: Sequence[Fact], years: Sequence[Year], end: date) -> Period | None:
    """The twelve months to an interim `end`: the last fiscal year, plus the year to date, less last year's."""
    interim = [fact for fact in facts if fact.cadence == "interim"]
    spans = sorted(spans_of(interim))
    year = next((year for year in reversed(years) if 0 < (end - year.end).days < YEAR_DAYS.start), None)
    if year is None:
        return None
    since = next((span for span in spans if span[1] == end and abs(span[0] - year.end) <= CALENDAR_DRIFT), None)
    before = (span for span in spans if abs(span[0] - year.start) <= CALENDAR_DRIFT and _a_year_apart(span[1], end))
    if since is None or (earlier := next(before, None)) is None:
        return None
    now, then = period_of(interim, *since), period_of(interim, *earlier)
    if not year.currency == now.currency == then.currency:
        return None
    if not are_of_one_business(recastings(facts), year.figures, now.figures, then.figures):
        return None
    figures = {line: each for line, each in now.figures.items() if LINES[line].nature not in ("flow", "per-share")}
    for line in sorted(year.figures.keys() & now.figures.keys() & then.figures.keys()):
        if LINES[line].nature == "flow":
            whole, added, dropped = (period.figures[line] for period in (year, now, then))
            value = round(whole.value + added.value - dropped.value, 2)
            figures[line] = Figure(value, whole.facts + added.facts + dropped.facts, TRAILING)
    # The latest quarter's count is nearer to today's than the average since the year began.
    quarter = period_of(interim, *max(span for span in spans if span[1] == end))
    figures |= {line: each for line, each in quarter.figures.items() if line == "shares"}
    return Period(then.end + timedelta(days=1), end, now.currency, after_splits(figures, find_splits(facts)))


def _a_year_apart(earlier: date, later: date) -> bool:
    return (later - earlier).days in YEAR_DAYS


def _days(span: tuple[date, date]) -> int:
    return (span[1] - span[0]).days + 1


def spans_of(facts: Iterable[Fact]) -> Counter[tuple[date, date]]:
    facts = [fact for fact in facts if "shares" not in fact.unit]
    known = {(fact.start, fact.end) for fact in facts if fact.line in _PERIOD_LINES}
    return Counter((fact.start, fact.end) for fact in facts if fact.start and (fact.start, fact.end) in known)


def _year_spans(facts: Sequence[Fact]) -> list[tuple[date, date]]:
    spans: list[tuple[date, date]] = []
    # Most reported first, so that a mistyped date in one filing does not become a second year.
    for span, _ in spans_of(facts).most_common():
        if _days(span) in YEAR_DAYS and all(abs(span[1] - end) > CALENDAR_DRIFT for _, end in spans):
            spans.append(span)
    return sorted(spans)


def period_of(facts: Sequence[Fact], start: date, end: date) -> Period:
    # A printed statement gives no first day, so one worked out for a 53-week year can be a week off.
    ending = [fact for fact in facts if fact.end == end and abs((fact.start or start) - start) <= timedelta(days=7)]
    # A flow tagged with one day is an event of that day, such as one of a year's several write-offs.
    ending = [fact for fact in ending if fact.start or LINES[fact.line].nature != "flow"]
    currency = _reporting_currency(facts, [fact for fact in ending if fact.start])
    ending = [fact for fact in ending if fact.unit in (currency, f"{currency}/shares", "shares", "pure")]
    # A later filing may mention an old balance in a note, on another basis. The balance sheet itself wins.
    sheets = {fact.filing for fact in ending if fact.line == "liabilities_and_equity"}
    by_line = defaultdict(list)
    for fact in ending:
        by_line[fact.line].append(fact)
    figures = {line: choose(candidates, sheets) for line, candidates in sorted(by_line.items())}
    return Period(start, end, currency, complete(figures))


def _reporting_currency(facts: Sequence[Fact], flows: Sequence[Fact]) -> str:
    """A convenience translation covers a filing's latest year only, so the filing's commonest currency is its own."""
    flows = [fact for fact in flows if "shares" not in fact.unit]
    latest = max(flows, key=lambda fact: (not fact.is_secondhand, recency(fact))).filing
    counts = Counter(fact.unit for fact in facts if fact.filing == latest)
    return max(sorted({fact.unit for fact in flows if fact.filing == latest}), key=lambda unit: counts[unit])


def _calendar_year(end: date) -> int:
    # A 52/53-week year that ends on 3 January belongs to the December before.
    return (end - CALENDAR_DRIFT).year


def _season(end: date) -> int:
    return (end - CALENDAR_DRIFT).month


def _label_offsets(facts: Sequence[Fact]) -> dict[int, int]:
    """Whether the company names a year for the calendar year it ends in (0) or the one it starts in (-1)."""
    own_year: dict[str, Fact] = {}
    for fact in sorted(facts, key=lambda fact: fact.end):
        if fact.start and fact.line in _PERIOD_LINES:
            own_year[fact.filing] = fact
    # By vote, the latest filing breaking a tie: filers do mislabel single years.
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for fact in sorted(own_year.values(), key=recency, reverse=True):
        if fact.filing_year and (offset := fact.filing_year - _calendar_year(fact.end)) in (0, -1):
            votes[_season(fact.end)][offset] += 1
    return {season: count.most_common(1)[0][0] for season, count in votes.items()}
