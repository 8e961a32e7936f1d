"""Settles which of a folder's series of prices is the company's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from surefoot.apps.research.evidence import Company, FileNote, Prices
from surefoot.apps.research.ingestion.identity import is_same_security

# On a usual day two vendors' returns for one share differ by rounding, and two shares' by half a percent or more.
SAME_RETURN = 0.002
# Fewer shared days than this prove nothing.
MIN_SHARED_DAYS = 10
# Capitals in a file's name that name no security.
_NO_TICKERS = {
    "CSV",
    "TXT",
    "XLS",
    "XLSX",
    "JSON",
    "OHLC",
    "OHLCV",
    "EOD",
    "USD",
    "US",
    "DAILY",
    "PRICE",
    "DATA",
    "CLOSE",
}


def one_series(series: Sequence[Prices], company: Company, symbol: str) -> tuple[Prices | None, list[FileNote]]:
    """One series, never a splice: vendors adjust for splits and dividends differently. Also those left out."""
    # A folder's name is a weak sign of the ticker, but a six-digit code in it is no accident.
    tickers = company.symbols or ((symbol,) if symbol.isdigit() else ())
    reasons = {
        each.document: f"prices of {each.symbol}, not {tickers[0]}"
        for each in series
        if each.symbol and tickers and not is_same_security(each.symbol, tickers)
    }
    rest = [each for each in series if each.document not in reasons]
    if not _agree(rest):
        # An index or a peer lies beside the company, and only a ticker tells which is which.
        own = [each for each in rest if symbol in _tickers(each, any_case=True)]
        own = own or [each for each in rest if not _tickers(each, any_case=False)]
        own = own if _agree(own) else []
        reason = f"the folder has prices of several securities, and nothing shows these to be {symbol}'s"
        remedy = "" if own else f"; put {symbol} in the name of the right file"
        reasons |= {each.document: reason + remedy for each in rest if each not in own}
        rest = own
    for each in rest:
        others = [name for name in _tickers(each, any_case=False) if name not in _NO_TICKERS]
        if others and not each.symbol and not _is_named(each, symbol):
            reasons[each.document] = f"its name says {others[0]}; if these are {symbol}'s prices, put {symbol} in it"
    rest = [each for each in rest if each.document not in reasons]
    best = max(rest, key=lambda prices: (prices.closes[-1][0], len(prices.closes)), default=None)
    if best:
        reason = f"a second series of prices; {best.document} is at least as recent"
        reasons |= {each.document: reason for each in rest if each is not best}
        # Series that agree are one security's, so a ticker on any of them vouches for all.
        named = [each for each in rest if _is_named(each, symbol) and (each is best or _shared_days(each, best))]
        best = replace(best, is_named=bool(named))
    return best, [FileNote(*pair) for pair in reasons.items()]


def _is_named(prices: Prices, symbol: str) -> bool:
    return is_same_security(prices.symbol, (symbol,)) if prices.symbol else symbol in _tickers(prices, any_case=True)


def _shared_days(one: Prices, other: Prices) -> bool:
    return len(dict(one.closes).keys() & dict(other.closes).keys()) > MIN_SHARED_DAYS


def _tickers(prices: Prices, *, any_case: bool) -> list[str]:
    text = prices.symbol or prices.document
    ticker = r"(?<![A-Za-z])[A-Z]{1,5}(?:-[A-Z])?(?![A-Za-z])|(?<!\d)[03689]\d{5}(?!\d)"
    return re.findall(ticker, text.upper() if any_case else text)


def _agree(series: Sequence[Prices]) -> bool:
    returns = [{(was, day): now / then for (was, then), (day, now) in pairwise(each.closes)} for each in series]
    for at, one in enumerate(returns):
        for other in returns[:at]:
            gaps = [abs(one[days] - other[days]) for days in one.keys() & other.keys()]
            if len(gaps) >= MIN_SHARED_DAYS and median(gaps) > SAME_RETURN:
                return False
    return True
