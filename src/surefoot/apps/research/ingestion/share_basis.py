"""Whether a series of prices is for the same shares as the latest figures count. A split makes them differ."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from surefoot.apps.research.evidence import Evidence, Prices, ShareBasis
from surefoot.apps.research.statements.periods import fiscal_years
from surefoot.apps.research.statements.splits import Split
from surefoot.apps.research.wording import Pair

# The smallest usual split, 5 for 4, takes a fifth off the price. No A-share may fall by more in a day.
SPLIT_FALL = 0.79
# Outsiders cannot hold more than the whole company, and seldom hold less than a twentieth of it.
MIN_VALUE_TO_FLOAT, MAX_VALUE_TO_FLOAT = 0.8, 20
# Shares trade in whole cents. A close among so many that is not has been adjusted.
_CHECKED_CLOSES = 20

_Closes = Sequence[tuple[date, float]]


def other_basis(
    day: date, prices: Prices, evidence: Evidence, bases: Sequence[tuple[date, ShareBasis]], splits: Sequence[Split]
) -> Pair | None:
    """Why the close of `day` gives no multiple. `prices` and `splits` go on past `--as-of`. `bases` are by period."""
    counted = max((fact.end for fact in evidence.facts if fact.start), default=None)
    if counted is None:
        return None
    closes = prices.traded or prices.closes
    later = [*prices.splits, *(each.after.filed for each in splits)]
    if _is_adjusted(day, prices) or any(each > day for each in later):
        return (
            "the vendor has adjusted this close, so it is not what the shares cost",
            "该收盘价已经复权，并非当日成交价",
        )
    # A split between a period's end and its filing is already in that filing's figures.
    known = max((each.after.filed for each in splits if each.after.end <= counted), default=date.min)
    first, last = sorted((counted, day))
    moves = (*_jumps(closes, evidence.company.is_chinese), *prices.splits)
    if found := next((each for each in moves if first < each <= last and (each > known or day < counted)), None):
        return (
            f"the price moved as in a split on {found}, between the figures and the close",
            f"股价在{found}出现疑似拆股或送转的跳变，与财务数据的股数口径可能不同",
        )
    for end, basis in bases:
        if basis.coming_split and end == counted < day:
            return (
                f"{basis.coming_split.document} announces a split or a bonus issue that its figures do not take in",
                f"{basis.coming_split.document} 披露了送转或拆股方案，其财务数据的股数尚未调整",
            )
    if found := _misfit(closes, evidence, bases):
        return (
            f"the close of {found} does not fit the market value that the annual report gives for that day, "
            "so these prices are of other shares, as after a later split",
            f"{found}的收盘价与年报披露的当日市值不符，股价可能已按此后的拆股调整",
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


def _misfit(closes: _Closes, evidence: Evidence, bases: Sequence[tuple[date, ShareBasis]]) -> date | None:
    """A 10-K's cover values the outsiders' shares on a day. That day's close, times the shares, must fit it."""
    floats = sorted((end, basis.public_float) for end, basis in bases if basis.public_float)
    years = fiscal_years(evidence.facts) if floats else []
    if not years or years[-1].end != floats[-1][0] or not (shares := years[-1].value("shares")):
        return None
    day, worth = floats[-1][1]
    at = bisect_right(closes, (day, float("inf"))) - 1
    if at < 0 or (day - closes[at][0]).days >= 10:
        return None
    return None if MIN_VALUE_TO_FLOAT <= closes[at][1] * shares / worth <= MAX_VALUE_TO_FLOAT else closes[at][0]
