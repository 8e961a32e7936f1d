"""Profit without the year's one-off items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from surefoot.apps.research.evidence import UNTAXED, OneOff, Text
from surefoot.apps.research.statements.periods import Year

# The federal rate of tax on companies, and the first day of the lower one.
US_RATE_BEFORE, US_RATE, US_RATE_FROM = 0.35, 0.21, date(2018, 1, 1)


@dataclass(frozen=True)
class Underlying:
    year: Year
    items: list[OneOff]
    # None where nothing says how the items were taxed.
    profit: float | None
    # The rate at which they were taken to be taxed. None where the company gives the profit itself.
    tax_rate: float | None


def underlying_profits(years: Sequence[Year], texts: Sequence[Text]) -> Iterator[Underlying]:
    for year in (year for year in years if "net_income" in year.figures):
        # The latest report on a year stands.
        told = [text for text in texts if any(each.end == year.end for each in text.one_offs)]
        text = max(told, key=lambda text: text.period or date.min, default=None)
        items = [each for each in text.one_offs if each.end == year.end] if text else []
        if (reported := year.value("recurring_income")) is not None:
            yield Underlying(year, items, reported, None)
        elif text and text.form.startswith("10-K"):
            rate = _us_rate(year)
            taken = sum(each.effect * (1 if each.kind in UNTAXED else 1 - rate) for each in items)
            yield Underlying(year, items, round(year.figures["net_income"].value - taken), rate)
        elif items:
            yield Underlying(year, items, None, None)


def _us_rate(year: Year) -> float:
    """A year that spans the change has the two rates by their days."""
    before = min(max((US_RATE_FROM - year.start).days / ((year.end - year.start).days + 1), 0), 1)
    return round(before * US_RATE_BEFORE + (1 - before) * US_RATE, 3)
