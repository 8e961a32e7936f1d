"""From a table of rows to a statement: adds it up, names its rows, and settles what the printing leaves open."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from surefoot.apps.research.lines import DEDUCTIONS, LINES, kind_of_line
from surefoot.apps.research.sources.captions import chinese_line
from surefoot.apps.research.sources.printed import Printed
from surefoot.apps.research.statement import Kind, Row, Span, Statement
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.balance_sheet import read_balance_sheet
from surefoot.apps.research.statements.cash_flow import read_cash_flow
from surefoot.apps.research.statements.footing import add_up
from surefoot.apps.research.statements.income_statement import read_income_statement
from surefoot.apps.research.statements.outline import Outline
from surefoot.apps.research.statements.per_share import with_measures

# Each row of text with a blank cell doubles the readings that are tried.
MAX_OPEN_ROWS = 7

_READERS: dict[Kind, Callable[[Outline], None]] = {
    "income": read_income_statement,
    "balance": read_balance_sheet,
    "cashFlow": read_cash_flow,
}


def prove(statement: Statement, proposals: Mapping[str, str] | None = None) -> Statement:
    """`proposals` are the classes that a model gave to rows, by caption."""
    rows = [replace(row, parts=(), is_broken=False) for row in statement.rows]
    sheet = Outline(
        add_up(rows, any_may_subtract=statement.kind == "income"), proposals or {}, is_exported=statement.is_exported
    )
    _name_prescribed(sheet, statement.kind)
    _READERS[statement.kind](sheet)
    return replace(
        statement,
        rows=tuple(sheet.rows),
        foots=sheet.foots,
        lines=sheet.lines,
        doubts=sheet.doubts,
        proposed=sheet.proposed,
    )


def with_proposals(statement: Statement, proposals: Mapping[str, str]) -> Statement:
    """A proposal can only settle a line that was in doubt."""
    again = prove(statement, proposals)
    withheld = (
        again.lines.keys()
        - statement.lines.keys()
        - {*statement.doubts, "securities", "current_debt", "long_term_debt"}
    )
    return replace(again, lines={line: terms for line, terms in again.lines.items() if line not in withheld})


def _name_prescribed(sheet: Outline, kind: Kind) -> None:
    """China's Ministry of Finance prescribes the captions."""
    named = sorted(
        (found[1], at, found[0]) for at, row in enumerate(sheet.rows) if (found := chinese_line(row.caption))
    )
    lines = {line for _, at, line in named if not sheet.rows[at].is_blank}
    for _, at, line in named:
        # Outside banks, credit losses are given as income, among the other gains.
        is_foreign = kind_of_line(line) != kind or (line == "credit_losses" and "noninterest_expense" not in lines)
        if not is_foreign and not sheet.rows[at].is_blank and LINES[line].nature != "ratio":
            sheet.name(line, at, -1 if line in DEDUCTIONS and sheet.size(at) < 0 else 1)


def statement_of(document: str, printed: Printed, side: int | None) -> Statement | None:
    """In the unit that it is printed in. `side` is from `groups_side`, and without it the heads must tell."""
    if (columns := _groups_columns(printed, side)) is None:
        return None
    kind: Kind = next((each for each in _READERS if each == printed.title.kind), "income")
    first = None
    for rows in _readings(printed, list(columns.values())):
        own = [replace(row, values=tuple(row.values[at] for at in columns.values())) for row in rows]
        own = with_measures(own) if kind == "income" else own
        proved = prove(Statement(kind, document, printed.page, tuple(columns), printed.currency or "", tuple(own)))
        # A table that follows a whole balance sheet or cash flow statement is a note to it.
        for end in printed.breaks if kind != "income" else ():
            shorter = prove(replace(proved, rows=proved.rows[:end]))
            if shorter.foots and len(shorter.lines) >= len(proved.lines):
                proved = shorter
                break
        if proved.foots:
            return _with_wrapped_captions(proved)
        first = first or proved
    return first


def _readings(printed: Printed, columns: Sequence[int]) -> Iterator[list[Row]]:
    """First with the doubtful rows blank. A row keeps a placing of its figures only if the statement then foots."""
    rows, doubtful = list(printed.rows), dict(printed.readings)
    for at, (leftmost, _) in printed.readings.items():
        figures = [each for each in leftmost if each is not None]
        # The parent's columns are blank in a row that only a group has.
        if len(figures) == len(columns) and _is_only_a_groups(rows[at], r"母公司|owners of"):
            placed = dict(zip(columns, figures, strict=True))
            rows[at] = replace(rows[at], values=tuple(map(placed.get, range(len(leftmost)))))
            del doubtful[at]
    yield rows
    if 0 < len(doubtful) <= MAX_OPEN_ROWS:
        for choice in product(*doubtful.values()):
            chosen = dict(zip(doubtful, choice, strict=True))
            yield [replace(row, values=chosen.get(at, row.values)) for at, row in enumerate(rows)]


def _is_only_a_groups(row: Row, others: str = "(?!)") -> bool:
    caption = words.plain(row.caption)
    return words.is_minority(caption) or caption in ("goodwill", "商誉") or bool(re.search(others, caption))


def _by_span(printed: Printed) -> dict[Span, list[int]]:
    by_span: dict[Span, list[int]] = {}
    for at, head in enumerate(printed.heads):
        if head.span and head.is_the_groups is not False:
            by_span.setdefault(head.span, []).append(at)
    return by_span


def groups_side(tables: Sequence[Printed]) -> int | None:
    """Where each period has two columns and the heads do not say whose: whether the group's is the first or second.

    Only a group has a minority and goodwill, and only a parent has its subsidiaries as an investment.
    """
    sides = set()
    for printed, pair in ((each, pair) for each in tables for pair in _by_span(each).values() if len(pair) == 2):
        for row in printed.rows:
            filled = [side for side, at in enumerate(pair) if row.values[at]]
            if len(filled) == 1 and _is_only_a_groups(row):
                sides.add(filled[0])
            elif len(filled) == 1 and re.match("investments? in subsidiaries", words.plain(row.caption)):
                sides.add(1 - filled[0])
    sides = sides or {0 for each in tables if each.title.is_of_both}
    return sides.pop() if len(sides) == 1 else None


def _groups_columns(printed: Printed, side: int | None) -> dict[Span, int] | None:
    by_span = _by_span(printed)
    if not by_span or any(len(own) > (1 if side is None else 2) for own in by_span.values()):
        return None
    return {span: own[(side or 0) % len(own)] for span, own in by_span.items()}


def _with_wrapped_captions(statement: Statement) -> Statement:
    """Figures with no caption that are no total belong to the caption on the line above."""
    rows = list(statement.rows)
    orphans = [at for at, row in enumerate(rows) if at and not row.caption and not row.parts and rows[at - 1].is_blank]
    for at in reversed(orphans):
        rows[at - 1 : at + 1] = [replace(rows[at], caption=rows[at - 1].caption, indent=rows[at - 1].indent)]
    return prove(replace(statement, rows=tuple(rows))) if orphans else statement
