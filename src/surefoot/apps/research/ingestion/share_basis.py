"""Whether a series of prices is for the same shares as the latest figures count. A split makes them differ."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise

from surefoot.apps.research.evidence import Evidence, Fact, Prices, ShareBasis
from surefoot.apps.research.fiscal_calendar import QUARTER_DAYS, YEAR_DAYS
from surefoot.apps.research.statements.periods import fiscal_years
from surefoot.apps.research.statements.splits import Split, find_splits
from surefoot.apps.research.wording import Pair

# The smallest usual split, 5 for 4, takes a fifth off the price. No A-share may fall by more in a day.
SPLIT_FALL = 0.79
# Outsiders cannot hold more than the whole company, and seldom hold less than a quarter of it.
VALUE_TO_FLOAT = 0.8, 4.5
# Where the prices do not go back to that day, the first of them may have moved since.
LATER_VALUE_TO_FLOAT = 0.6, 4.5
# No split is so large. The filer has tagged its float in the wrong unit.
_MISTAGGED = 300
# The smallest usual bonus issue is 1 for 10.
_BONUS = 1.09
# Shares trade in whole cents. A close among so many that is not has been adjusted.
_CHECKED_CLOSES = 20

_Closes = Sequence[tuple[date, float]]


def other_basis(
    day: date, prices: Prices, evidence: Evidence, bases: Sequence[ShareBasis], facts: Sequence[Fact]
) -> Pair | None:
    """Why the close of `day` gives no multiple. `prices`, `bases` and `facts` go on past `--as-of`."""
    counted = max((fact.end for fact in evidence.facts if fact.start), default=None)
    if counted is None:
        return None
    closes = prices.traded or prices.closes
    jumps, splits = _jumps(closes, evidence.company.is_chinese), find_splits(facts)
    later = [*prices.splits, *(each.since for each in splits)]
    later += [each.period for each in bases if each.coming_split and counted < each.period < closes[-1][0]]
    capital = sorted({(fact.end, fact.value) for fact in facts if fact.line == "share_capital" and fact.unit == "CNY"})
    later += [
        end for (since, was), (end, now) in pairwise(capital) if now >= _BONUS * was and max(since, day) < closes[-1][0]
    ]
    # A series that shows a later split as a fall has not been adjusted for it.
    is_divided = any(each > day for each in later) and not any(each > day for each in jumps)
    if _is_adjusted(day, prices) or is_divided:
        return (
            "the vendor has adjusted this close, so it is not what the shares cost",
            "该收盘价已经复权，并非当日成交价",
        )
    # A split between a period's end and its filing is already in that filing's figures.
    known = max((each.since for each in splits if each.after.end <= counted), default=date.min)
    first, last = sorted((counted, day))
    moves = (*jumps, *prices.splits)
    if found := next((each for each in moves if first < each <= last and (each > known or day < counted)), None):
        return (
            f"the price moved as in a split on {found}, between the figures and the close",
            f"股价在{found}出现疑似拆股或送转的跳变，与财务数据的股数口径可能不同",
        )
    bases = sorted((each for each in bases if each.period <= counted), key=lambda each: each.period)
    for basis in (each for each in bases if (counted - each.period).days < YEAR_DAYS.start):
        if basis.coming_split and basis.period < day and not _is_taken_in(basis.period, evidence.facts, splits):
            return (
                f"{basis.coming_split.document} announces a split or a bonus issue that its figures do not take in",
                f"{basis.coming_split.document} 披露了送转或拆股方案，其财务数据的股数尚未调整",
            )
    # What came before the last fall of that kind is the price of other shares.
    since = max((each for each in jumps if each <= day), default=date.min)
    closes = tuple(each for each in closes if each[0] >= since)
    if misfit := _misfit(day, closes, prices, evidence, bases, [each for each in splits if each.since <= known]):
        return (
            f"the prices do not fit {misfit[0]}, so they may be of other shares, as after a later split or issue",
            f"股价与{misfit[1]}不符，股数可能已因此后的拆股或增发而改变",
        )
    return None


def _is_adjusted(day: date, prices: Prices) -> bool:
    """A vendor adjusts the past and leaves its last close as it was, unless it adjusts the other way (后复权)."""
    closes, about = prices.traded or prices.closes, f"{prices.document} {prices.measure}".lower()
    if not prices.traded and re.search("hfq|后复权", about):
        return True
    if day == closes[-1][0]:
        checked = [closes[-1][1]]
    elif not prices.traded and re.search("(?<!un)adj|qfq|(?<!不)复权", about):
        return True
    else:
        checked = [close for when, close in closes if when <= day][-_CHECKED_CLOSES:]
    # Below a dollar, shares do trade in parts of a cent.
    return any(close >= 1 and abs(close - round(close, 2)) > 0.0002 for close in checked)


def _jumps(closes: _Closes, is_chinese: bool) -> list[date]:
    """Outside China a share can fall by a third on bad news, so there such a move must be near a split's ratio."""

    def is_a_split(ratio: float) -> bool:
        is_usual = any(abs(ratio / each - 1) < 0.04 for each in (4 / 3, 3 / 2))
        return not 1 / 1.8 < ratio < 1.8 or (ratio > 1 / SPLIT_FALL and (is_chinese or is_usual))

    return [day for (before, was), (day, now) in pairwise(closes) if (day - before).days < 15 and is_a_split(was / now)]


def _is_taken_in(announced: date, facts: Sequence[Fact], splits: Sequence[Split]) -> bool:
    """Whether a later report counts the new shares."""
    latest = max(fact.filed for fact in facts)
    capital = {fact.end: fact.value for fact in facts if fact.line == "share_capital" and fact.end >= announced}
    has_grown = announced in capital and capital[max(capital)] >= _BONUS * capital[announced]
    return has_grown or any(announced < each.since <= latest for each in splits)


def _misfit(
    day: date, closes: _Closes, prices: Prices, evidence: Evidence, bases: Sequence[ShareBasis], splits: Sequence[Split]
) -> Pair | None:
    """What shows the prices to be of other shares. The most exact sign that is at hand decides."""
    years = fiscal_years(evidence.facts)
    capital = [fact for fact in evidence.facts if fact.line == "share_capital" and fact.unit == "CNY"]
    if capital and (worth := dict(prices.market_values).get(day)) and (close := dict(closes).get(day)):
        counted = close * max(capital, key=lambda fact: fact.end).value
        # Vendors give it in yuan, 万元 or 亿元.
        fits = any(_are_near(counted, worth * 10**scale, 1 / _BONUS) for scale in (0, 4, 8))
        return None if fits else ("the market value in their own file", "行情文件中的总市值")
    paid = next((each for each in reversed(bases) if each.price_paid), None)
    if paid and paid.price_paid and not any(each.since > paid.period for each in splits):
        quarter = [close for when, close in closes if 0 <= (paid.period - when).days < QUARTER_DAYS.stop]
        if len(quarter) >= _CHECKED_CLOSES:
            fits = any(_are_near(close, paid.price_paid, 0.85) for close in quarter)
            return None if fits else ("the price that the company paid for its own shares", "公司披露的回购均价")
    floats = [each.public_float for each in bases if each.public_float and years and each.period == years[-1].end]
    if not floats or not (shares := years[-1].value("shares")):
        return None
    valued, worth = floats[-1]
    when, close = min(closes, key=lambda each: abs(each[0] - valued))
    low, high = VALUE_TO_FLOAT if abs(when - valued) < timedelta(days=10) else LATER_VALUE_TO_FLOAT
    if low <= close * shares / worth <= high or not _are_near(close * shares, worth, 1 / _MISTAGGED):
        return None
    return f"the market value that the annual report gives for {valued}", f"年报披露的{valued}市值"


def _are_near(one: float, other: float, ratio: float) -> bool:
    return min(one, other) >= ratio * max(one, other)
