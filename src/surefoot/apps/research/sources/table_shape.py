"""Finds a table of statements in text, and turns it so that each record is one period."""

import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.sources.amounts import NO_VALUE
from surefoot.apps.research.sources.captions import is_eastmoney, plain_name, table_line
from surefoot.apps.research.sources.sheets import DELIMITERS, Row, possible_headers, split_rows

# What a column or row says of its period, apart from figures.
FIELDS = {
    "end": ("periodend", "reportdate", "报告期", "报告日", "报告日期", "报表日期", "截止日期", "enddate", "period"),
    "start": ("periodstart", "startdate"),
    "filed": ("filed", "noticedate", "公告日期"),
    "currency": ("currency", "币种"),
    "unit": ("unit", "单位"),
    "symbol": ("symbol", "ticker", "securitycode", "股票代码", "证券代码"),
    "name": ("company", "securitynameabbr", "股票简称", "证券简称"),
    "kind": ("reporttype",),
    "basis": ("类型", "报表类型"),
    "sector": ("sector", "orgtype"),
}
_FIELD_OF = {name: field for field, names in FIELDS.items() for name in names}
_LOOSE_ENDS = ("fiscalyear", "year", "date", "年份", "年度", "日期")
_QUARTER_WORDS = {"一季": 3, "中报": 6, "半年": 6, "二季": 6, "三季": 9, "四季": 12}
_FIGURE = re.compile(r"\W{0,4}\d[\d\s.,'’eE+]*[)%万亿元-]*")
# What a spreadsheet leaves of a date in a narrow column, or of a broken formula.
_DAMAGED_PERIOD = re.compile(r"\d[.,]\d+E\+?\d+|#[#A-Z/0]+[!?]?", re.I)
_LOOKS_LIKE_A_PERIOD = re.compile(
    r"(FY ?)?(19|20)\d\d(\.0|[-/.年]\d.*|\d{4}|年?(度|年报|[一二三四]季[报度]|中报|半年报)?| ?Q[1-4])$"
    r"|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{2,4}\b|[a-z]{3,9}\.? \d\d?,? \d{4}|[2-5]\d{4}$",
    re.I,
)


@dataclass(frozen=True)
class Cell:
    line: int
    caption: str
    text: str


@dataclass(frozen=True)
class Record:
    fields: dict[str, Cell]
    # With the line that each stands for, and the rank of its caption.
    figures: list[tuple[str, int, Cell]]
    # Every cell that is no field, in order, whether or not its caption is known.
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    # What stands above the header, and the header's captions that name no line.
    preamble: str
    records: list[Record]
    is_eastmoney: bool
    delimiter: str
    is_financial: bool


def find_table(text: str) -> Table | None:
    lines = io.StringIO(text, newline=None).readlines()
    for number, line in possible_headers(lines):
        for delimiter in sorted((mark for mark in DELIMITERS if mark in line), key=line.count, reverse=True):
            try:
                ((_, header),) = split_rows([line], delimiter)
            except UnusableFile:
                continue
            header = [_as_typed(cell) for cell in header]
            vendor = is_eastmoney(header)
            has_captions = _end_column(header) is not None and any(table_line(each, vendor) for each in header)
            if not has_captions and not any(_LOOKS_LIKE_A_PERIOD.match(cell) for cell in header[1:]):
                continue
            if not has_captions and not _names_lines(lines[number + 1 : number + 400], delimiter):
                continue
            rows = split_rows(lines[number + 1 :], delimiter, number + 2)
            # Markdown rules a line under its header.
            rows = [row for row in rows if not all(re.fullmatch(r"(:?-{3,}:?)?", cell) for cell in row[1])]
            records = _by_row(header, rows) if has_captions else _by_column((number + 1, header), rows)
            others = [cell for cell in header[:3] if not table_line(cell, vendor)]
            if any(record.figures for record in records):
                grid = [header, *(cells for _, cells in rows)]
                series = list(zip_longest(*grid, fillvalue="")) if has_captions else grid
                return Table(" ".join(lines[:number] + others), records, vendor, delimiter, _is_financial(series))
    return None


def _as_typed(head: str) -> str:
    """A spreadsheet takes the period 20241231 for a number, and may group its digits or add decimals."""
    found = re.fullmatch(r"(\d\d)[ ,.]?(\d{3})[ ,.]?(\d{3})(?:[.,]0+)?", unicodedata.normalize("NFKC", head))
    return "".join(found.groups()) if found else head


def _is_financial(series: Sequence[Sequence[str]]) -> bool:
    """An export may name no company. A bank's has no current ratio, or receives interest and sells no goods."""

    def own(words: str) -> list[Sequence[str]]:
        return [cells for cells in series if any(words in cell for cell in cells[:2])]

    def is_filled(words: str) -> bool:
        return any(2 * sum(cell.lower() not in NO_VALUE for cell in cells[2:]) > len(cells[2:]) for cells in own(words))

    if own("流动比率") and own("速动比率"):
        return not is_filled("流动比率") and is_filled("资产负债率")
    return is_filled("收取利息") and not is_filled("销售商品")


def _names_lines(lines: list[str], delimiter: str) -> bool:
    """Whether a row has a line's name and then a figure. Prose has commas too, as in "Goodwill, net"."""
    rows = ([cell.strip(' "\n') for cell in line.split(delimiter)] for line in lines if delimiter in line)
    return any(
        any(len(cell) < 80 and table_line(cell, False) for cell in cells[:3]) and any(map(_FIGURE.fullmatch, cells))
        for cells in rows
    )


def _end_column(header: list[str]) -> int | None:
    names = [plain_name(cell) for cell in header]
    return next((names.index(name) for name in (*FIELDS["end"], *_LOOSE_ENDS) if name in names), None)


def _by_row(header: list[str], rows: list[Row]) -> list[Record]:
    end, vendor = _end_column(header), is_eastmoney(header)
    fields = {_FIELD_OF[name]: at for at, cell in enumerate(header) if (name := plain_name(cell)) in _FIELD_OF}
    fields["end"] = end or 0
    lines = [(at, found) for at, caption in enumerate(header) if (found := table_line(caption, vendor))]
    records = []
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise UnusableFile(f"line {number} has more cells than the header; quote numbers that hold a comma")
        # Totals, notes and repeated headers name no period.
        if len(cells) <= fields["end"] or not re.search(r"\d\d", cells[fields["end"]]) or sum(map(bool, cells)) < 2:
            continue
        cells = cells + [""] * (len(header) - len(cells))
        own = {field: Cell(number, header[at], cells[at]) for field, at in fields.items() if cells[at]}
        every = [Cell(number, caption, text) for caption, text in zip(header, cells, strict=False)]
        rest = [cell for at, cell in enumerate(every) if at not in fields.values()]
        records.append(Record(own, [(*found, every[at]) for at, found in lines], rest))
    return records


def _by_column(head: Row, rows: list[Row]) -> list[Record]:
    header = head[1]
    periods = [at for at, cell in enumerate(header) if at and _LOOKS_LIKE_A_PERIOD.match(cell)]
    if periods and (odd := next((cell for cell in header[1:] if _DAMAGED_PERIOD.fullmatch(cell)), None)):
        raise UnusableFile(f'line {head[0]}: "{odd}" is not a period; save dates as YYYY-MM-DD')
    records = {at: Record({"end": Cell(head[0], header[0], header[at])}, [], []) for at in periods}
    for number, cells in rows:
        caption = next((cell for cell in reversed(cells[: periods[0]]) if table_line(cell, False)), None)
        field = next((_FIELD_OF[name] for cell in cells[: periods[0]] if (name := plain_name(cell)) in _FIELD_OF), None)
        if caption and any(cells[len(header) :]):
            raise UnusableFile(f"line {number} has more cells than the header; quote numbers that hold a comma")
        label = caption or next(filter(None, reversed(cells[: periods[0]])), "")
        for at in () if field else periods:
            records[at].cells.append(Cell(number, label, "".join(cells[at : at + 1])))
        for at in (at for at in periods if at < len(cells)):
            if caption and (found := table_line(caption, False)):
                records[at].figures.append((*found, Cell(number, caption, cells[at])))
            elif field and field != "end" and (text := cells[at] or cells[periods[0]] * (field != "start")):
                records[at].fields[field] = Cell(number, cells[0], text)
    return list(records.values())


def named_period(text: str) -> date | None:
    """The end of "2024", "FY2024", "2024Q3" or "2024三季报", in a calendar year."""
    found = re.fullmatch(r"(?:FY ?)?((?:19|20)\d\d)(?:\.0| ?Q([1-4])|年?第?([一-鿿]*))", text, re.I)
    if found is None:
        return None
    month = int(found[2]) * 3 if found[2] else _QUARTER_WORDS.get((found[3] or "")[:2], 12)
    return month_end(int(found[1]), month)
