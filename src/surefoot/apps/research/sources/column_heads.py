"""What the lines above a statement's figures say of each column: its period, its owner, its unit and currency."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.sources.calendars import DAY, Calendar, day_of
from surefoot.apps.research.sources.captions import SCALES, stated_scale
from surefoot.apps.research.sources.printed_lines import Line
from surefoot.apps.research.statement import Span

_YEAR = re.compile(r"(?<![\d,.])(?:19|20)\d\d(?![\d]|,\d{3})")
_CHINESE_PERIOD = re.compile(
    r"(20\d\d) ?(?:年 ?(?:(\d\d?) ?月 ?(\d\d?) ?日|(\d\d?) ?月?[-—–－~至] ?(\d\d?) ?月|(第[一二三四]季度))?"
    r"|[-/.](\d\d?)[-/.](\d\d?))"
    r"|上年年?末|上年度末|期初|年初(?![至到])|期末|年末|上年同期|上期|上年|本期|本年"
)
_NUMBERS = {"three": 3, "six": 6, "nine": 9, "twelve": 12, "thirteen": 13, "fourteen": 14, "sixteen": 16}
_NUMBERS |= {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "two": 2, "four": 4, "seven": 7, "eight": 8}
_LENGTH = re.compile(
    rf"\b((?:(?:{'|'.join(_NUMBERS)})[- ]?)+|\d\d?)[- ]?(?:fiscal )?(month|week|quarter)s?\b"
    r"|\b(?:(?P<ordinal>second|third) quarter\W+)?(?P<so_far>year[- ]to[- ]date|ytd\b)"
    r"|\b(?P<word>quarter|half|year)s?\b",
    re.I,
)
_OWNER = re.compile(
    r"合并|本集团|母公司|本公司|公司|本行|银行|\b(?:group|consolidated|parent(?: company)?|company)\b", re.I
)
_BASIS = re.compile(r"调整[前后]|重述[前后]|previously|restated|as reported|as adjusted|as revised", re.I)
_CURRENCIES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "RMB": "CNY", "NT$": "TWD", "HK$": "HKD"}
_CURRENCIES |= {"C$": "CAD", "A$": "AUD", "S$": "SGD", "R$": "BRL", "₹": "INR"}
_CURRENCIES |= {code: code for code in ("USD", "EUR", "GBP", "CHF", "SEK", "DKK", "NOK", "JPY", "INR", "CAD", "AUD")}
_SIGN = re.compile(rf"(?:\b[A-Z]{{1,2}})?\$|[€£₹]|\b(?:{'|'.join(filter(str.isalpha, _CURRENCIES))})(?=m?\b)")
_SHORT_UNIT = re.compile(rf"(?:{_SIGN.pattern}|\(|\bin ) ?(?:(?P<millions>m\b)|[’']?000[’']?s?\b)")
_OTHER_DOLLARS = {"canadian": "CAD", "australian": "AUD", "taiwan": "TWD", "hong kong": "HKD", "singapore": "SGD"}
_NAMED_CURRENCIES = {f"{name} dollars": code for name, code in _OTHER_DOLLARS.items()}
_NAMED_CURRENCIES |= {"zealand dollars": "NZD", "euro": "EUR", "renminbi": "CNY", "yen": "JPY", "swiss francs": "CHF"}

# A match, and the cell that it stands in.
_Found = tuple[int, re.Match[str]]


@dataclass(frozen=True)
class Head:
    # The cell that names its period.
    cell: int
    # None for a column that is not read.
    span: Span | None
    # None where the heads do not say whose figures they are.
    is_the_groups: bool | None = None


def heads_of(header: Sequence[Line], calendar: Calendar, is_balance: bool, is_annual: bool) -> list[Head]:
    is_chinese = any(re.search("[年期]|项目", line.text) for line in header)
    found = [_in_cells(line, _CHINESE_PERIOD if is_chinese else _YEAR) for line in header]
    # A subtitle may list the periods too. The columns' own heads come last.
    level = max((at for at, own in enumerate(found) if own), key=lambda at: (len(found[at]) > 1, at), default=None)
    if level is None:
        return []
    named = found[level]
    cells = [cell for cell, _ in named]
    spans = (
        _chinese_spans([each for _, each in named], calendar.period, is_balance)
        if is_chinese
        else _english_spans(header, level, named, calendar, is_balance, is_annual)
    )
    near = header[max(level - 1, 0) :]
    owners = _for_each(_OWNER, [line for line in near if len(_in_cells(line, _OWNER)) > 1], cells)
    signs = [each and _CURRENCIES.get(each[0]) for each in _for_each(_SIGN, near, cells)]
    bases = _for_each(_BASIS, near, cells)
    heads = []
    for at, (cell, span, owner) in enumerate(zip(cells, spans, owners, strict=True)):
        is_translated = signs[at] == "USD" and len(set(signs)) > 1
        is_replaced = (basis := bases[at]) and re.search("前|previously|reported", basis[0], re.I)
        is_read = not is_translated and not (is_replaced and spans.count(span) > 1)
        is_groups = owner and bool(re.match("合并|本集团|group|consolidated", owner[0], re.I))
        heads.append(Head(cell, span if is_read else None, is_groups))
    return heads


def _in_cells(line: Line, pattern: re.Pattern[str]) -> list[_Found]:
    """The corner cell counts only if the others have no match."""
    cells = line.text.split("\t") if line.is_tabbed else [line.text]
    found = [(at, each) for at, cell in enumerate(cells) for each in pattern.finditer(cell)]
    return [each for each in found if each[0]] or found


def _for_each(pattern: re.Pattern[str], lines: Sequence[Line], cells: Sequence[int]) -> list[re.Match[str] | None]:
    """The match that stands over each column, from the last line that has any."""
    found = next(filter(None, (_in_cells(line, pattern) for line in reversed(lines))), [])
    if found and len(cells) % len(found) == 0:
        return [found[at * len(found) // len(cells)][1] for at in range(len(cells))]
    return [next((each for at, each in reversed(found) if 0 < at <= cell), None) for cell in cells]


def _english_spans(
    header: Sequence[Line], level: int, years: Sequence[_Found], calendar: Calendar, is_balance: bool, is_annual: bool
) -> list[Span | None]:
    cells, latest = [cell for cell, _ in years], max(int(year[0]) for _, year in years)
    # A subtitle's "December 28, 2024" says nothing of the day on which 2023 ended.
    lines = [line for at, line in enumerate(header) if at >= level or not _YEAR.search(line.text)]
    days, lengths = _for_each(DAY, lines, cells), _for_each(_LENGTH, header, cells)
    spans: list[Span | None] = []
    for (_, year), day, length in zip(years, days, lengths, strict=True):
        end = day and day_of(day, int(year[0]))
        # A fiscal year's name need not be the year that it ends in, so years are counted from the report's own.
        counted = calendar.years_back(latest - int(year[0]))
        if not end or (is_annual and day and not day[5] and counted and abs((end - counted).days) > 350):
            end = counted if is_annual or not is_balance or int(year[0]) == latest else None
        months, weeks = (12, None) if is_annual and not length else _length(length)
        if end and (is_balance or months):
            spans.append(Span(None if is_balance else calendar.start(end, months, weeks), end))
        else:
            spans.append(None)
    return spans


def _length(found: re.Match[str] | None) -> tuple[int, int | None]:
    """In months, which are 0 if it is not said, and in weeks where it is said so."""
    if found is None:
        return 0, None
    if found["so_far"]:
        return {"second": 6, "third": 9}.get((found["ordinal"] or "").lower(), 0), None
    if found["word"]:
        return {"quarter": 3, "half": 6, "year": 12}[found["word"].lower()], None
    count = sum(_NUMBERS.get(word) or int(word) for word in re.findall(r"[a-z]+|\d+", found[1].lower()))
    if found[2].lower() != "week":
        return count * (3 if found[2].lower() == "quarter" else 1), None
    # "52 and 53 weeks ended" stands over years of both lengths.
    return (12, None) if count > 50 else (3 * max(round(count / 13), 1), count)


def _chinese_spans(heads: Sequence[re.Match[str]], period: date, is_balance: bool) -> list[Span | None]:
    spans: list[Span | None] = []
    for head in heads:
        is_earlier = head[0].startswith(("上", "期初", "年初"))
        year, month, day = int(head[1] or period.year - is_earlier), head[2] or head[7], head[3] or head[8]
        last = int(month or head[5] or 0) or (3 * " 一二三四".index(head[6][1]) if head[6] else period.month)
        first = int(head[4] or 0) or (last - 2 if head[6] else 1)
        if not 1 <= first <= last <= 12:
            spans.append(None)
        elif not is_balance:
            spans.append(Span(date(year, first, 1), month_end(year, last)))
        elif (int(month or 0), int(day or 0)) == (1, 1):
            # 1 January restates December, and stands for it where December is not printed too.
            is_printed = any(each[1] == str(year - 1) for each in heads)
            spans.append(None if is_printed else Span(None, date(year - 1, 12, 31)))
        else:
            spans.append(Span(None, month_end(year, 12 if is_earlier and head[0] != "上年同期" else last)))
    return spans


def scale_of(header: str) -> int | None:
    """The power of ten that money is printed in."""
    # In "shares in thousands, dollars in millions", only the millions are money's.
    units = "|".join(name for name in SCALES if name.isascii())
    shares = (
        rf"(?<!and )(?<!& )\bshares?(?: (?:data|amounts|counts?"
        rf"|outstanding))?,? (?:(?:which )?are \w* ?)?in ({units})s?"
    )
    text = re.sub(shares, "", header, flags=re.I)
    if (stated := stated_scale(text)) is None and (short := _SHORT_UNIT.search(text)):
        return 6 if short["millions"] else 3
    return stated


def currency_of(header: str, rows: Iterable[str]) -> str | None:
    """The heads name it, or else the amounts' signs. Dollars beside another currency are a translation."""
    if re.search("[一-鿿]", header):
        return "USD" if "美元" in header else "HKD" if re.search("港[元币]", header) else "CNY"
    for name, code in _NAMED_CURRENCIES.items():
        if re.search(rf"\b{name}s?\b", header, re.I):
            return code
    codes = {_CURRENCIES.get(sign) for sign in _SIGN.findall(header) or _SIGN.findall(" ".join(rows))}
    codes = codes - {"USD"} or codes or ({"USD"} if re.search(r"\bdollars\b", header, re.I) else set())
    return codes.pop() if len(codes) == 1 else None
