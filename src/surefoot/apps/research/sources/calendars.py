"""The days on which a company's periods end, as its report prints them."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.statement import Span
from surefoot.knowledge import Document

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
DAY = re.compile(rf"(?:(?<![\d,.])(\d\d?) {_MONTH}|{_MONTH} ?(\d\d?)(?!\d))(?: ?,? ?((?:19|20)\d\d))?", re.I)
_IN_WEEKS = re.compile(r"\b(?:5[23]|fifty-t(?:wo|hree))[- ]weeks?\b", re.I)
# A year of 53 weeks ends six days later than a year after the last, and a quarter may have 12 weeks or 16.
_YEAR_SLACK, _QUARTER_SLACK = 7, 25


def day_of(found: re.Match[str], year: int | None = None) -> date | None:
    """A match of `DAY`, in `year` if it names none."""
    with suppress(ValueError):
        month = MONTHS.index((found[2] or found[3]).lower()) + 1
        return date(int(found[5] or year or 0), month, int(found[1] or found[4]))
    return None


class Calendar:
    def __init__(self, document: Document, period: date, tagged: frozenset[Span] = frozenset()) -> None:
        """`period` is the end of the report's own, and `tagged` has those of its inline XBRL."""
        self.period, self._tagged = period, tagged
        text = " ".join(" ".join(block.text.split()) for block in document.blocks)
        self._printed = Counter(day for found in DAY.finditer(text) if (day := day_of(found)))
        self._printed.update(span.end for span in tagged)
        # A year of whole weeks may happen to end with a month, but its neighbours do not.
        self._counts_weeks = not _ends_a_month(period) or (
            _IN_WEEKS.search(text) is not None and self._is_weekly_before(period)
        )

    def _is_weekly_before(self, end: date) -> bool:
        weekly = max(self._printed[end - timedelta(weeks=weeks)] for weeks in (52, 53))
        return weekly > self._printed[_months_before(end, 12)]

    def years_back(self, years: int) -> date | None:
        """The end of the period so many years before the report's own. None if the report does not print it."""
        if years == 0:
            return self.period
        near = _months_before(self.period, 12 * years)
        return self._printed_near(near, _YEAR_SLACK) if self._counts_weeks else near

    def start(self, end: date, months: int, weeks: int | None = None) -> date:
        """The first day of the period of about so many months, or exactly so many weeks, to `end`."""
        before = end - timedelta(weeks=weeks) if weeks else _months_before(end, months)
        slack = _YEAR_SLACK if months == 12 else _QUARTER_SLACK
        starts = [s for s, own in self._tagged if s and own == end and abs((s - before).days - 1) <= slack]
        if starts:
            return min(starts, key=lambda start: abs(start - before))
        if not weeks and (self._counts_weeks or not _ends_a_month(end)):
            before = self._printed_near(before, slack, end) or end - timedelta(weeks=months * 13 // 3)
        return before + timedelta(days=1)

    def _printed_near(self, near: date, slack: int, like: date | None = None) -> date | None:
        """Periods of whole weeks all end on one day of the week."""
        days = (near + timedelta(days=shift) for shift in range(-slack, slack + 1))
        weekday = (like or self.period).weekday()
        # A company may have moved its day, as from Sunday to Saturday.
        printed = [day for day in days if self._printed[day] and (day.weekday() - weekday) % 7 in (0, 1, 6)]
        return max(printed, key=lambda day: (day.weekday() == weekday, self._printed[day]), default=None)


def _ends_a_month(day: date) -> bool:
    return day == month_end(day.year, day.month)


def _months_before(day: date, months: int) -> date:
    before = day - relativedelta(months=months)
    return month_end(before.year, before.month) if _ends_a_month(day) else before
