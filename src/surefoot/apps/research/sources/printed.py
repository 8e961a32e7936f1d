"""Figures from the consolidated statements that a report prints, in Chinese or English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from surefoot.apps.research.evidence import TaggedNumber
from surefoot.apps.research.lines import DEDUCTIONS, is_instant
from surefoot.apps.research.sources import chinese_statements, chinese_summaries, english_statements
from surefoot.apps.research.sources.captions import stated_scale
from surefoot.apps.research.sources.printed_rows import FIGURE, Column, Named, Row, row_numbers, split
from surefoot.knowledge import Document

# From a statement's title to its first figure. More is a table of contents, or prose.
MAX_HEADER_LINES = 24
# A statement runs over at most so many pages.
MAX_PAGES = 4

_CASH_LINES = ("operating_cash_flow", "operating_inflow", "capital_expenditure", "depreciation", "dividends")
# A parent's own statements have no such lines, so its columns are blank there.
_GROUP_LINES = ("net_income", "minority_income", "equity", "minority_interest", "basic_eps", "diluted_eps", "goodwill")


@dataclass
class _Statement:
    kind: str
    is_chinese: bool
    # "group", "parent", or "" where the title does not say.
    scope: str
    page: int | None
    rows: list[Row] = field(default_factory=list)


def read_printed(document: Document, period: date, is_chinese: bool) -> list[TaggedNumber]:
    # Rows that ran together as a paragraph are parted where a figure meets the next caption.
    texts = ((re.sub(r"(,\d{3}(?:\.\d\d)?\)?)(?=[一-鿿]{3})", "\\1\n", b.text), b.page) for b in document.blocks)
    lines = ((line, page) for block, page in texts for line in block.split("\n"))
    rows = [
        Row(text.strip(), page) for line, page in lines for text in chinese_statements.parted(" ".join(line.split()))
    ]
    statements = _statements(rows, is_chinese)
    # A company without subsidiaries prints one set, and does not call it consolidated.
    scope = "group" if any(each.scope == "group" for each in statements) else ""
    found: dict[str, list[TaggedNumber]] = {}
    for statement in statements:
        if statement.scope == scope and statement.kind not in found and (numbers := _numbers(statement, period)):
            found[statement.kind] = numbers
    # IFRS allows one statement, of profit and other comprehensive income together.
    for statement in (each for each in statements if each.kind == "comprehensive" and "income" not in found):
        numbers = _numbers(replace(statement, kind="income"), period)
        if any(each.line == "revenue" for each in numbers):
            found["income"] = numbers
    numbers = [number for own in found.values() for number in own]
    return numbers + _from_other_pages(rows, numbers, period) if is_chinese and period.month == 12 else numbers


def _from_other_pages(rows: Sequence[Row], numbers: Sequence[TaggedNumber], period: date) -> list[TaggedNumber]:
    others = chinese_summaries.key_figures(rows, period)
    if any(each.line == "net_interest_income" for each in numbers):
        others += chinese_summaries.bank_ratios(rows, period)
    if numbers and (numbers[0].step, numbers[0].unit) == (0.01, "CNY"):
        others += chinese_summaries.depreciation(rows, period)
    stated = {(each.line, each.end) for each in numbers}
    return [each for each in others if (each.line, each.end) not in stated]


def _title(text: str, is_chinese: bool) -> tuple[str, str] | None:
    if is_chinese:
        return chinese_statements.kind_and_scope(text) if "表" in text else None
    kind = english_statements.kind_of_title(text)
    return (kind, "group") if kind else None


def _statements(rows: Sequence[Row], is_chinese: bool) -> list[_Statement]:
    statements: list[_Statement] = []
    for row in rows:
        last = statements[-1] if statements else None
        is_near = last is not None and (row.page or 0) - (last.page or 0) < (MAX_PAGES if is_chinese else 2)
        if len(row.text) < 90 and (title := _title(row.text, is_chinese)):
            has_figures = last and any(FIGURE.search(each.text) for each in last.rows)
            if not (last and is_near and has_figures and title == (last.kind, last.scope)):
                statements.append(_Statement(title[0], is_chinese, title[1], row.page))
        elif last and is_near:
            last.rows.append(row)
    return statements


def _numbers(statement: _Statement, period: date) -> list[TaggedNumber]:
    rows = statement.rows
    if statement.kind in ("other", "comprehensive"):
        return []
    first = next((at for at in range(len(rows[:MAX_HEADER_LINES])) if _has_figures(statement, at)), None)
    if first is None:
        return []
    header = [row.text for row in rows[:first]]
    currency: str | None
    columns: list[Column | None]
    if statement.is_chinese:
        columns = chinese_statements.columns(header, period, statement.kind)
        scale, currency = stated_scale(" ".join(header)), "USD" if "美元" in "".join(header) else "CNY"
    else:
        columns = [*english_statements.columns(header, period)]
        scale, currency = (
            english_statements.scale(header),
            english_statements.currency(header, (row.text for row in rows)),
        )
    # With no unit stated, only figures printed to the cent are surely in whole units.
    if scale is None and re.search(r",\d{3}\.\d\d\b", rows[first].text):
        scale = 0
    if scale is None or currency is None or not any(column and column.end == period for column in columns):
        return []
    found: dict[tuple[str, int], list[TaggedNumber]] = {}
    for at in range(first, len(rows)):
        caption, amounts = split(rows[at].text)
        if len(amounts) < 2:
            continue
        named = _named(statement, at, caption)
        if named and named[:2] not in found and _belongs(named.line, statement.kind):
            own = (
                [*filter(None, columns)] if named.line in _GROUP_LINES and len(amounts) < len(columns) == 4 else columns
            )
            if len(amounts) >= len(own):
                amounts = _without_note(amounts, len(own), statement.is_chinese)
                found[named[:2]] = list(row_numbers(named, amounts, own, rows[at], scale, currency))
    numbers = _signed([number for own in found.values() for number in own], statement.is_chinese)
    numbers = _as_deducted(numbers, "pretax_income", "income_tax", "group_income")
    numbers = _as_deducted(numbers, "group_income", "minority_income", "net_income")
    return _completed(numbers, rows) if _adds_up(numbers) else []


def _named(statement: _Statement, at: int, caption: str) -> Named | None:
    if statement.is_chinese:
        return chinese_statements.named(statement.rows, at, caption)
    return english_statements.named(statement.rows, at, caption, statement.kind)


def _has_figures(statement: _Statement, at: int) -> bool:
    """Small figures look like the days and years of a header, so there the caption decides."""
    caption, amounts = split(statement.rows[at].text)
    if FIGURE.search(" ".join(amounts)):
        return True
    are_years = all(re.fullmatch(r"(19|20)\d\d", each) for each in amounts[-2:])
    return len(amounts) > 1 and not are_years and _named(statement, at, caption) is not None


def _without_note(amounts: list[str], count: int, is_chinese: bool) -> list[str]:
    """A blank cell leaves no trace in the text, so a note's number and one amount cannot be given their years."""
    if is_chinese and len(amounts) == count and re.fullmatch(r"\d\d?", amounts[0]) and FIGURE.search(amounts[-1]):
        return []
    # One more is a note's number. A dash there may be a minus sign that stands apart.
    return amounts[-count:] if len(amounts) == count or (len(amounts) == count + 1 and amounts[0][-1] != "-") else []


def _belongs(line: str, kind: str) -> bool:
    return kind == ("balance" if is_instant(line) else "cash" if line in _CASH_LINES else "income")


def _signed(numbers: list[TaggedNumber], is_chinese: bool) -> list[TaggedNumber]:
    """Where costs are printed as deductions, tax and losses are too, and a credit among them is positive."""
    deducts = any(each.value < 0 for each in numbers if each.line in ("cost_of_revenue", "noninterest_expense"))
    costs = (
        "income_tax",
        "credit_losses",
        "selling_expense",
        "administrative_expense",
        "research_expense",
        "overheads",
    )
    # Outside banks, Chinese statements give credit losses as income, among the other gains.
    is_bank = any(each.line == "noninterest_expense" for each in numbers)
    return [
        replace(each, value=abs(each.value) if each.line in DEDUCTIONS else -each.value)
        if each.line in DEDUCTIONS or (deducts and each.line in costs)
        else each
        for each in numbers
        if each.line != "credit_losses" or is_bank or not is_chinese
    ]


def _as_deducted(numbers: list[TaggedNumber], before: str, line: str, after: str) -> list[TaggedNumber]:
    """Some print only this line in brackets. The totals on each side of it show its sign."""
    values = {(each.line, each.end): each.value for each in numbers}
    ends = [end for own, end in values if own == line and (before, end) in values and (after, end) in values]
    # Only where it makes the sum come out: a discontinued business may stand between the totals too.
    gaps = [(values[before, end] - values[after, end], values[line, end]) for end in ends]
    if gaps and all(abs(gap + value) <= abs(value) / 2 for gap, value in gaps if value):
        return [replace(each, value=-each.value) if each.line == line else each for each in numbers]
    return numbers


def _adds_up(numbers: Sequence[TaggedNumber]) -> bool:
    """A balance sheet whose sides differ was misread. Any statement must have the line that it is there for."""
    values = {(each.line, each.end): each for each in numbers}
    for (line, end), assets in values.items():
        other = values.get(("liabilities_and_equity", end))
        if line == "total_assets" and other and abs(other.value - assets.value) > 2 * assets.step:
            return False
    return any(line in ("total_assets", "group_income", "net_income", "operating_cash_flow") for line, _ in values)


def _completed(numbers: list[TaggedNumber], rows: Sequence[Row]) -> list[TaggedNumber]:
    """A statement that mentions no minority gives the parent's profit and equity as its totals."""
    if re.search("少数股东|归属|non-?controlling|minority", "".join(row.text for row in rows), re.I):
        return numbers
    whole = {"group_income": "net_income", "group_equity": "equity"}
    return numbers + [replace(each, line=whole[each.line], rank=9) for each in numbers if each.line in whole]
