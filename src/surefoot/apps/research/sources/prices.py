"""Daily closing prices from a delimited table, or from Yahoo's or Eastmoney's chart JSON."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from surefoot.apps.research.evidence import Prices, UnusableFile
from surefoot.apps.research.sources.amounts import NO_VALUE
from surefoot.apps.research.sources.sheets import DELIMITERS, possible_headers, split_rows
from surefoot.apps.research.sources.spelling import date_reader, number_reader

_DATE_NAMES = (
    "date",
    "tradedate",
    "tradingdate",
    "datetime",
    "timestamp",
    "day",
    "time",
    "datum",
    "日期",
    "交易日期",
    "时间",
)
# Adjusted first: an unadjusted series shows a split as a crash.
_CLOSE_NAMES = {
    "adjusted close": ("adjclose", "adjustedclose", "closeadjusted"),
    "close": ("close", "closelast", "closeprice", "closingprice", "schluss", "schlusskurs", "收盘", "收盘价"),
    "price": ("last", "lastprice", "price"),
}
_NEIGHBOUR_NAMES = ("open", "high", "low", "close")
_SYMBOL_NAMES = ("symbol", "ticker", "股票代码", "证券代码", "代码", "tscode")
_SPLIT_NAMES = ("stocksplits", "splitcoefficient", "splitfactor", "splitratio")
_VALUE_NAMES = ("总市值", "totalmv")
_OPEN_NAMES = ("open", "开盘", "开盘价")


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    date: int
    close: int
    measure: str


def read_price_table(document: str, text: str) -> Prices | None:
    """None when the text is not a table of prices."""
    lines = io.StringIO(text, newline=None).readlines()
    header = _find_header(lines)
    if header is None:
        return None
    rows = _rows(lines, header)
    read_date = date_reader([(line, cells[header.date]) for line, cells in rows])
    dated = []
    for line, cells in rows:
        written = cells[header.date]
        day = read_date(written)
        # Totals, notes and repeated headers start with a word; a row that starts with a digit was meant as a price.
        if day is None and written[:1].isdigit() and cells[header.close]:
            raise UnusableFile(f'line {line}: "{written}" is not a date; save dates as YYYY-MM-DD')
        if day and any(cells[len(header.names) :]):
            raise UnusableFile(f"line {line} has more cells than the header; quote numbers that hold a comma")
        if day and cells[header.close].lower() not in NO_VALUE:
            dated.append((line, day, cells))
    read_number = number_reader(
        [(line, cells[header.close]) for line, _, cells in dated],
        (cells[at] for at, name in enumerate(header.names) if name in _NEIGHBOUR_NAMES for _, _, cells in dated),
    )
    closes: dict[date, float] = {}
    for line, day, cells in dated:
        close = read_number(cells[header.close])
        # A day without trading is all zeros, and a history adjusted for dividends can sink below zero.
        opening = next((read_number(cells[at]) for at, name in enumerate(header.names) if name in _OPEN_NAMES), None)
        if close is not None and opening is not None and max(close, opening) <= 0:
            continue
        if close is None or close <= 0:
            raise UnusableFile(f'line {line}: "{cells[header.close]}" is not a price; correct or empty that cell')
        if closes.setdefault(day, close) != close:
            raise UnusableFile(f"line {line}: a second price for {day}; keep one security and one row a day")
    symbols = [cells[at] for at, name in enumerate(header.names) if name in _SYMBOL_NAMES for _, _, cells in dated[:1]]
    # yfinance names the ticker in a second header row.
    symbols += [cells[header.close] for _, cells in rows[:1] if cells[0].lower() in _SYMBOL_NAMES]
    symbol = next((each.zfill(6) if each.isdigit() else each for each in symbols), None)
    latest = max(dated, key=lambda row: row[1])[2] if dated else []
    name = next((cell for cell, name in zip(latest, header.names, strict=False) if name == "名称"), None)
    shift = timedelta(days=_is_a_day_early([cells[header.date] for _, _, cells in dated], closes))

    def column(names: Sequence[str]) -> dict[date, float]:
        ats = [at for at, name in enumerate(header.names) if name in names and at != header.close][:1]
        return {day + shift: value for at in ats for _, day, cells in dated if (value := read_number(cells[at]))}

    traded = column(_CLOSE_NAMES["close"]) if header.measure == "adjusted close" else {}
    splits = sorted(day for day, ratio in column(_SPLIT_NAMES).items() if ratio != 1)
    # What stands above the table, or in its heads, may say that the closes are adjusted.
    adjusted = re.search("(?<!不)[前后]?复权|[hq]fq", "".join(lines[: header.line]).replace("不复权", ""))
    measure = f"adjusted close ({adjusted[0]})" if adjusted and not traded else header.measure
    series = _prices(document, measure, symbol, {day + shift: close for day, close in closes.items()})
    series = replace(series, market_values=tuple(sorted(column(_VALUE_NAMES).items())))
    return replace(series, company_name=name, traded=tuple(sorted(traded.items())), splits=tuple(splits))


def _is_a_day_early(stamps: list[str], closes: dict[date, float]) -> bool:
    """Midnight in Asia, saved in UTC, is the afternoon before: the week then runs from Sunday to Thursday."""
    weekdays = {day.weekday() for day in closes}
    return 6 in weekdays and 4 not in weekdays and all(re.search(r"[ T]1[3-9]:[03]0", stamp) for stamp in stamps)


def _find_header(lines: list[str]) -> _Header | None:
    for at, line in possible_headers(lines):
        for delimiter in DELIMITERS:
            cells = line.split(delimiter)
            # "<CLOSE>", "Close/Last" and "Close (USD)" come down to their letters.
            names = [re.sub(r"\(.*\)|[\W\d_]", "", cell).lower() for cell in cells]
            day = next((names.index(name) for name in _DATE_NAMES if name in names), None)
            # pandas leaves its index unnamed, and yfinance heads it "Price".
            if day is None and names[0] in ("", "price") and {"open", "close"} <= set(names):
                day = 0
            for measure, spellings in _CLOSE_NAMES.items():
                close = next((names.index(name) for name in spellings if name in names), None)
                if day is not None and close is not None:
                    return _Header(at + 1, delimiter, names, day, close, measure)
    return None


def _rows(lines: list[str], header: _Header) -> list[tuple[int, list[str]]]:
    rows = split_rows(lines[header.line :], header.delimiter, header.line + 1)
    return [(line, cells + [""] * (len(header.names) - len(cells))) for line, cells in rows]


def is_eastmoney_chart(value: dict[str, Any]) -> bool:
    return "rc" in value and "data" in value


def read_eastmoney_chart(document: str, value: dict[str, Any]) -> Prices:
    if not value["data"]:
        raise UnusableFile("a reply of Eastmoney with no prices in it; check the stock code")
    try:
        rows = (row.split(",") for row in value["data"]["klines"])
        closes = {date.fromisoformat(row[0]): float(row[2]) for row in rows if 0 < float(row[2]) < float("inf")}
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UnusableFile(f"a damaged Eastmoney chart ({type(error).__name__}: {error}); download it again") from error
    return _prices(document, "close", value["data"].get("code"), closes)


def is_yahoo_chart(value: dict[str, Any]) -> bool:
    return isinstance(value.get("chart"), dict)


def read_yahoo_chart(document: str, value: dict[str, Any]) -> Prices:
    if error := value["chart"].get("error"):
        raise UnusableFile(f"a Yahoo chart that holds an error instead of prices: {error}")
    try:
        result = value["chart"]["result"][0]
        meta, series = result.get("meta", {}), result["indicators"]
        adjusted = "adjclose" in series
        plain = series.get("quote", [{}])[0].get("close")
        # Stamps are UTC, and the trading day is the exchange's.
        offset = int(meta.get("gmtoffset") or 0)

        def by_day(values: list[Any]) -> dict[date, float]:
            return {
                datetime.fromtimestamp(int(stamp) + offset, UTC).date(): float(close)
                for stamp, close in zip(result["timestamp"], values, strict=True)
                if close is not None and 0 < float(close) < float("inf")
            }

        closes = by_day(series["adjclose"][0]["adjclose"] if adjusted else plain)
        traded = by_day(plain) if adjusted and plain else {}
        events = result.get("events", {}).get("splits", {}).values()
        splits = sorted(datetime.fromtimestamp(int(each["date"]) + offset, UTC).date() for each in events)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        raise UnusableFile(f"a damaged Yahoo chart ({type(error).__name__}: {error}); download it again") from error
    prices = _prices(document, "adjusted close" if adjusted else "close", meta.get("symbol"), closes)
    return replace(prices, traded=tuple(sorted(traded.items())), splits=tuple(splits))


def _prices(document: str, measure: str, symbol: object, closes: dict[date, float]) -> Prices:
    if not closes:
        raise UnusableFile("a table of prices with no dated price in it")
    return Prices(document, measure, str(symbol).upper() if symbol else None, tuple(sorted(closes.items())))
