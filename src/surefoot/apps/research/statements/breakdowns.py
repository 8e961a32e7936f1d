"""Finds the rows of any table that add up to a known total: down a column, along a row, or one from each group."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal

from surefoot.apps.research.evidence import Citation
from surefoot.apps.research.sources.printed_lines import Line, figure_of
from surefoot.apps.research.statement import Amount, Row
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import add_up, are_equal
from surefoot.apps.research.statements.outline import Outline

Role = Literal["segment", "product", "region"]
ROLES: tuple[Role, ...] = ("segment", "product", "region")
# No company has so many parts, and a longer run of rows could add up by chance.
MAX_PARTS = 40

_NOTE_MARK = re.compile(r"\s*\((?:\d\d?|[a-z])\)")
_PROFIT = re.compile(r"\b(?:income|loss|earnings)\b")
_NAMES_NO_PART = re.compile(
    r"^\W*(?:(?:fiscal )?20\d\d(?: ?年度?)?|.*\b(?:millions|thousands|ended)\b.*|amount|金额)?\W*$", re.I
)


@dataclass(frozen=True)
class Table:
    lines: list[Line]
    # The text just above it.
    lead: str
    scale: int

    @cached_property
    def cells(self) -> list[dict[int, Row]]:
        """For each line, its figures by cell, each as a row of its own."""
        return [
            {
                at: Row(line.caption, (found.value,), line.text, line.page, line.indent // 3, step=found.step or 1)
                for at, cell in enumerate(line.cells)
                if at and line.has_figures and (found := figure_of(cell, self.scale))
            }
            for line in self.lines
        ]

    @property
    def header(self) -> list[Line]:
        return self.lines[: next((at for at, line in enumerate(self.lines) if line.has_figures), 0)]


@dataclass(frozen=True)
class Breakdown:
    # Each has one value, with the sign that it has in the total.
    parts: list[Row]
    table: Table
    # So many of the last parts come from elsewhere, and only make up the total.
    rest: int = 0

    @property
    def names(self) -> frozenset[str]:
        return frozenset(key_of(part) for part in self.parts)


def key_of(part: Row) -> str:
    return re.sub(r"^total | segment$| ", "", words.plain(part.caption))


def value_of(part: Row) -> Amount:
    return part.values[0] or 0


def cited(document: str, part: Row) -> Citation:
    return Citation(document, part.quote, part.page, part.caption)


def tables_of(lines: Sequence[Line], scale: int) -> list[Table]:
    tables: list[Table] = []
    lead: list[str] = []
    for (_, is_table), group in groupby(lines, key=lambda line: (line.block, line.is_tabbed)):
        own = list(group)
        if not is_table:
            lead = [*lead[-1:], own[0].text[-300:]]
        elif tables and not lead and own[0].page != tables[-1].lines[-1].page:
            tables[-1] = Table(tables[-1].lines + own, tables[-1].lead, scale)
        else:
            tables.append(Table(own, " ".join(lead), scale))
            lead = []
    return tables


def breakdowns(tables: Sequence[Table], total: Amount, *, any_may_subtract: bool = False) -> Iterator[Breakdown]:
    for table in tables:
        for rows in (*_down(table, total), *_along(table, total), *_by_group(table, total)):
            if parts := parts_of(rows) or (any_may_subtract and parts_of(rows, any_may_subtract=True)):
                yield Breakdown(parts, table)


def parts_of(rows: Sequence[Row], *, any_may_subtract: bool = False) -> list[Row]:
    """The finest rows, with names of their own, that add up to the last."""
    rows = [*rows[-MAX_PARTS - 1 : -1], Row("Total", rows[-1].values, step=rows[-1].step)]
    sheet = Outline(add_up(rows, any_may_subtract=any_may_subtract), {})
    ways = [sheet.leaves(len(rows) - 1), dict(sheet.rows[-1].parts)] if sheet.rows[-1].parts else []
    # In a single column, a small row can equal its neighbours by chance. If all the rows add up, none is a subtotal.
    if len(rows) > 2 and are_equal(rows[-1], [(row, 1) for row in rows[:-1]]):
        ways.insert(0, {at: 1 for at, row in enumerate(rows[:-1]) if value_of(row) or (ways and at in ways[0])})
    for signs in ways:
        parts = [
            Row(
                _NOTE_MARK.sub("", rows[at].caption).rstrip(":： "),
                (sign * value_of(rows[at]),),
                rows[at].quote,
                rows[at].page,
                step=rows[at].step,
            )
            for at, sign in signs.items()
        ]
        keys = [key_of(part) for part in parts]
        if any(words.MEMO.search(part.caption) for part in parts):
            continue
        if len(set(keys)) == len(keys) and all(keys) and "total" not in keys:
            return parts
    return []


def _down(table: Table, total: Amount) -> Iterator[list[Row]]:
    for last, cells in enumerate(table.cells):
        for column in (column for column, row in cells.items() if value_of(row) == total):
            yield [each[column] for each in table.cells[: last + 1] if column in each]


def _along(table: Table, total: Amount) -> Iterator[list[Row]]:
    def head(column: int) -> str:
        over = ("".join(line.cells[column : column + 1]) for line in reversed(table.header))
        return next((each for each in over if not _NAMES_NO_PART.match(each)), "")

    for cells in table.cells:
        for last in (column for column, row in cells.items() if value_of(row) == total):
            own = ((column, row) for column, row in cells.items() if column <= last)
            yield [Row(head(column), row.values, row.quote, row.page, step=row.step) for column, row in own]


def _by_group(table: Table, total: Amount) -> Iterator[list[Row]]:
    """As where each segment has a heading, and under it a row of sales and a row of profit."""
    groups: dict[tuple[str, int], list[Row]] = defaultdict(list)
    heading = ""
    for line, cells in zip(table.lines, table.cells, strict=True):
        heading = heading if line.has_figures or not line.caption else line.caption
        for column, row in cells.items():
            groups[_PROFIT.sub("profit", words.plain(line.caption)), column].append(
                Row(heading, row.values, row.quote, row.page, step=row.step)
            )
    for rows in (rows for rows in groups.values() if len(rows) > 1):
        if value_of(rows[-1]) == total:
            yield rows
        elif sum(map(value_of, rows)) == total:
            yield [*rows, Row("", (total,), step=rows[0].step)]
