"""Statements in tables: the exports of Eastmoney, Tonghuashun, Sina and NetEase, and the plain table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from dateutil.relativedelta import relativedelta

from surefoot.apps.research.evidence import Company, Fact, UnusableFile
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, QUARTER_DAYS, YEAR_DAYS, month_end
from surefoot.apps.research.lines import DEDUCTIONS, LINES, is_instant, unit_of
from surefoot.apps.research.sources.amounts import NO_VALUE, bare_digits, read_amount, total
from surefoot.apps.research.sources.captions import chinese_line, stated_scale
from surefoot.apps.research.sources.exported_statements import exported_statement
from surefoot.apps.research.sources.spelling import date_reader, decimal_marks
from surefoot.apps.research.sources.table_shape import Cell, Record, Table, named_period
from surefoot.apps.research.statement import Span, Statement

# The longest that the main markets allow for an annual report.
PUBLICATION_DAYS = timedelta(days=120)

_CURRENCIES = {"人民币": "CNY", "RMB": "CNY", "美元": "USD", "港元": "HKD", "港币": "HKD"}
_SECTORS = {"银行": 6021, "bank": 6021, "证券": 6211, "broker": 6211, "保险": 6311, "insurer": 6311}
# Lines that only grow as a year goes on.
_GAUGES = ("revenue", "total_revenue", "operating_inflow")
_DAY = timedelta(days=1)

ReadDate = Callable[[Cell], date]


@dataclass(frozen=True)
class Export:
    company: Company
    facts: list[Fact]
    # The day on which each period was published, where the table says so.
    published: dict[date, date]
    # All its rows, not yet added up, if it is a Chinese statement.
    statement: Statement | None


def chinese_deadline(end: date) -> date:
    """The last day on which a listed company may publish its report on the period."""
    return date(end.year + 1, 4, 30) if end.month == 12 else month_end(end.year, {3: 4, 6: 8}.get(end.month, 10))


def read_export(document: str, table: Table, sheet: str = "") -> Export:
    # Sina's downloads end with an empty period dated 1970.
    records = [
        each for each in table.records if "母公司" not in _field(each, "basis") and _field(each, "end") != "19700101"
    ]
    title = f"{table.preamble} {sheet}"
    if not records or re.search(r"母公司(资产负债|利润|现金流量|报)表", title):
        raise UnusableFile("statements of the parent company alone; export the consolidated ones")
    is_chinese = table.is_eastmoney or any(chinese_line(cell.caption) for _, _, cell in records[0].figures)
    read_date, point = _date_reader(records), _decimal_point(records, is_chinese, table.delimiter)
    ends = [read_date(record.fields["end"]) for record in records]
    is_single = "单季" in title or any(re.fullmatch("[二四]季度", _field(record, "kind")) for record in records)
    facts: list[Fact] = []
    published = {}
    periods = []
    for record, end, start in zip(records, ends, _starts(records, ends, read_date, is_chinese), strict=True):
        if "filed" in record.fields and _field(record, "filed").lower() not in NO_VALUE:
            published[end] = read_date(record.fields["filed"])
        filed = published.get(end) or (chinese_deadline(end) if is_chinese else end + PUBLICATION_DAYS)
        blank = Fact("", "", 0, 0, "", start, end, "", document, "", "annual", filed, None, document, True)
        own = list(_facts(record, blank, title, _currency(record, title, is_chinese), point))
        facts += own if is_chinese else own + list(_sums_of_columns(record, own))
        periods.append((record, Span(start, end), _scale(record, title)))
    # In Sina's key figures, 营业成本 holds every cost of operating, and not that of the goods sold.
    facts = _once_each([fact for fact in facts if not (fact.line == "cost_of_revenue" and "选项" in title)])
    if not facts:
        raise UnusableFile("a table of statements with no figure in it")
    if is_chinese and (is_single or _holds_single_quarters(facts)):
        facts = [replace(fact, start=fact.start and date(fact.end.year, fact.end.month - 2, 1)) for fact in facts]
        periods = [(each, Span(date(end.year, end.month - 2, 1), end), unit) for each, (_, end), unit in periods]
    facts += _quarters_added_up(facts)
    company = _company(records, title, is_chinese)
    company = replace(company, sic=company.sic or (_SECTORS["bank"] if table.is_financial else None))
    currency = _currency(records[0], title, is_chinese)
    statement = exported_statement(document, periods, table.is_eastmoney, currency, point) if is_chinese else None
    return Export(company, _with_cadence(facts), published, statement)


def _sums_of_columns(record: Record, facts: Sequence[Fact]) -> Iterator[Fact]:
    """A plain table has the columns that its author says make up a line. Each must be filled."""
    columns, filled = {line for line, _, _ in record.figures}, {fact.line: fact for fact in facts}
    current = ("current_debt",) if "current_debt" in columns else ("short_term_debt", "maturing_debt")
    for line, parts in (("debt", (*current, "long_term_debt", "bonds")), ("liquid_funds", ("cash", "securities"))):
        own = [part for part in parts if part in columns]
        if line not in columns and own and own != ["securities"] and all(part in filled for part in own):
            terms = tuple(filled[part] for part in own)
            yield replace(terms[0], line=line, value=total(term.value for term in terms), rows=terms * (len(own) > 1))


def _field(record: Record, name: str) -> str:
    return record.fields[name].text if name in record.fields else ""


def _date_reader(records: Sequence[Record]) -> ReadDate:
    cells = [record.fields[name] for record in records for name in ("end", "start", "filed") if name in record.fields]
    spelled = date_reader([(cell.line, cell.text) for cell in cells])

    def read(cell: Cell) -> date:
        day = named_period(cell.text) or spelled(cell.text)
        if day is None or not 1900 < day.year < 2200:
            raise UnusableFile(f'line {cell.line}: "{cell.text}" is not a date; save dates as YYYY-MM-DD')
        return day

    return read


def _decimal_point(records: Sequence[Record], is_chinese: bool, delimiter: str) -> str:
    cells = [(cell, bare_digits(cell.text)[0]) for record in records for _, _, cell in record.figures]
    marks = decimal_marks(digits for _, digits in cells)
    if len(marks) > 1:
        raise UnusableFile("its figures mix decimal points and decimal commas; save them with one or the other")
    for cell, digits in cells:
        # Those who write decimal commas do not separate their cells with commas.
        if not marks and not is_chinese and re.search(r"\d[.,]\d", digits) and (delimiter != "," or "." in digits):
            raise UnusableFile(
                f'line {cell.line}: "{cell.text}" could have a decimal mark or a thousands separator; '
                "save figures without thousands separators, and with two or four decimals"
            )
    return next(iter(marks), ".")


def _starts(records: Sequence[Record], ends: list[date], read_date: ReadDate, is_chinese: bool) -> Iterator[date]:
    for record, end in zip(records, ends, strict=True):
        cell = record.fields["end"]
        if "start" in record.fields:
            if (start := read_date(record.fields["start"])) >= end:
                raise UnusableFile(f"line {cell.line}: the period starts on {start}, which is not before its end")
            yield start
        elif is_chinese:
            if end.month % 3 or end != month_end(end.year, end.month):
                raise UnusableFile(f'line {cell.line}: "{cell.text}" is not the end of a quarter')
            yield date(end.year, 1, 1)
        elif re.search(r"Q[1-4]$", cell.text, re.I):
            yield date(end.year, end.month - 2, 1)
        elif any(0 < (end - other).days < YEAR_DAYS.start for other in ends):
            raise UnusableFile(f"line {cell.line}: its periods end less than a year apart; give each a period_start")
        else:
            before = next((other for other in ends if (end - other).days in YEAR_DAYS), None)
            yield before + _DAY if before else end + _DAY - relativedelta(years=1)


def _currency(record: Record, title: str, is_chinese: bool) -> str:
    written = unicodedata.normalize("NFKC", _field(record, "currency")).upper().strip(".")
    named = next((code for name, code in _CURRENCIES.items() if name in (written or title)), None)
    if code := named or (written if re.fullmatch("[A-Z]{3}", written) else "CNY" * is_chinese):
        return code
    fault = f'"{written}" is not a currency' if written else "the period has no currency"
    raise UnusableFile(f"line {record.fields['end'].line}: {fault}; give a code, such as EUR")


def _scale(record: Record, title: str) -> int:
    if (written := _field(record, "unit").replace(",", "")) == "":
        return stated_scale(title) or 0
    if re.fullmatch(r"10*(\.0+)?", written):
        return len(written.partition(".")[0]) - 1
    if (scale := stated_scale(written)) is None:
        line = record.fields["unit"].line
        raise UnusableFile(f'line {line}: "{written}" is not a unit; write units, thousands, millions or billions')
    return scale


def _facts(record: Record, blank: Fact, title: str, currency: str, point: str) -> Iterator[Fact]:
    table_scale = _scale(record, title)
    for line, rank, cell in record.figures:
        if cell.text.lower() in NO_VALUE:
            continue
        own = stated_scale(" ".join(re.findall(r"[(（].*", cell.caption)))
        scale = {"per-share": 0, "ratio": -2}.get(LINES[line].nature, table_scale if own is None else own)
        if (amount := read_amount(cell.text, scale, point)) is None:
            raise UnusableFile(f'line {cell.line}: {cell.caption} is "{cell.text}"; correct or empty that cell')
        # Chinese vendors give costs as positive, so there a negative one is a reversal.
        yield replace(
            blank,
            line=line,
            tag=cell.caption,
            rank=rank,
            value=abs(amount.value) if line in DEDUCTIONS and currency != "CNY" else amount.value,
            unit=unit_of(line, currency),
            start=None if is_instant(line) else blank.start,
            quote=cell.text,
            step=amount.step,
        )


def _once_each(facts: Sequence[Fact]) -> list[Fact]:
    """Vendors repeat key lines, and the first stands. But a period that is there twice must say the same."""
    kept: dict[tuple[str, int, date | None, date], Fact] = {}
    for fact in facts:
        first = kept.setdefault((fact.line, fact.rank, fact.start, fact.end), fact)
        if first.tag == fact.tag and first.value != fact.value and fact.line in (*_GAUGES, "total_assets"):
            raise UnusableFile(f"two values of {fact.tag} for {fact.end}; keep one company, and each period once")
    return list(kept.values())


def _holds_single_quarters(facts: Sequence[Fact]) -> bool:
    """Some exports do not say. A year to date never falls, and by December it is far above the first quarter."""
    years = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: fact.end):
        if fact.line in _GAUGES and fact.value > 0:
            years[fact.line, fact.rank, fact.end.year].append(fact.value)
    votes = [
        any(later < earlier for earlier, later in pairwise(values))
        or (len(values) > 2 and values[-1] < 1.5 * values[0])
        for values in years.values()
        if len(values) > 1
    ]
    return sum(votes) > len(votes) / 2


def _length(fact: Fact) -> int:
    return (fact.end - fact.start).days + 1 if fact.start else 0


def _quarters_added_up(facts: Sequence[Fact]) -> list[Fact]:
    quarters = [fact for fact in facts if LINES[fact.line].nature == "flow" and _length(fact) in QUARTER_DAYS]
    following = {(fact.line, fact.rank, fact.start): fact for fact in quarters}
    stated = {(fact.line, fact.start, fact.end) for fact in facts}
    # A fiscal year begins when the table's whole years do, or else in January.
    months = {(fact.start + CALENDAR_DRIFT).month for fact in facts if fact.start and _length(fact) in YEAR_DAYS}
    sums = []
    for first in (fact for fact in quarters if fact.start and (fact.start + CALENDAR_DRIFT).month in (months or {1})):
        parts = [first]
        while len(parts) < 4 and (last := following.get((first.line, first.rank, parts[-1].end + _DAY))):
            parts.append(last)
            if (first.line, first.start, last.end) not in stated:
                value, step = total(part.value for part in parts), sum(part.step for part in parts)
                sums.append(replace(last, start=first.start, value=value, step=step, parts=tuple(parts)))
    return sums


def _with_cadence(facts: Sequence[Fact]) -> list[Fact]:
    """A balance belongs to an annual report if a year ends on its day, or no shorter period does."""
    yearly = {fact.end for fact in facts if _length(fact) in YEAR_DAYS}
    partial = {fact.end for fact in facts if fact.start} - yearly
    if not yearly and not partial and any(fact.unit == "CNY" for fact in facts):
        partial = {fact.end for fact in facts if fact.end.month != 12}
    return [
        replace(fact, cadence="interim") if (fact.end in partial or 0 < _length(fact) < YEAR_DAYS.start) else fact
        for fact in facts
    ]


def _company(records: Sequence[Record], title: str, is_chinese: bool) -> Company:
    codes = {re.sub(r"\.0$", "", code).upper() for record in records if (code := _field(record, "symbol"))}
    if is_chinese:
        found = (re.search(r"\d{1,6}", code) for code in codes)
        codes = {each[0].zfill(6) for each in found if each} or set(re.findall(r"[(（:：](\d{6})(?!\d)", title)[:1])
    if len(codes) > 1:
        raise UnusableFile(f"figures of several companies ({', '.join(sorted(codes)[:4])}); give each its own file")
    name, sector = (next(filter(None, (_field(each, name) for each in records)), None) for name in ("name", "sector"))
    return Company(name=name, symbols=tuple(codes), sic=_SECTORS.get((sector or "").lower()), is_chinese=is_chinese)
