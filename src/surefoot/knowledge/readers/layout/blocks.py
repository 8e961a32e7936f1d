"""Reads pages in order: their margins off, their columns in turn, and their tables as cells."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, pairwise

from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.items import starts_item
from surefoot.knowledge.readers.layout.alignment import Column, lies_in_a_column
from surefoot.knowledge.readers.layout.columns import regions_of
from surefoot.knowledge.readers.layout.edges import mark_edges, without_edges
from surefoot.knowledge.readers.layout.grids import Grid, grids_of, joined, mend_split_row
from surefoot.knowledge.readers.layout.headers import header_rows, header_size, with_blank_columns
from surefoot.knowledge.readers.layout.large_type import without_large_type
from surefoot.knowledge.readers.layout.lines import lines_of
from surefoot.knowledge.readers.layout.page import GRID, Line, Page, Phrase, Rule, Word
from surefoot.knowledge.readers.layout.paragraphs import paragraphs_of
from surefoot.knowledge.readers.layout.phrases import phrases_of
from surefoot.knowledge.readers.layout.rows import Fit, Row, body_rows
from surefoot.knowledge.readers.layout.tables import find_tables
from surefoot.knowledge.readers.margins import without_margins

_TYPED_RULE = re.compile(r"[-= ]*[-=]{4}[-= ]*")


@dataclass(slots=True)
class _Sheet:
    """What is kept of a page until the whole document is read. Its words would take several times the memory."""

    rules: list[Rule]
    dividers: list[Rule]
    # What is read after the rest: stamps, and text in other directions.
    apart: list[Line]
    grids: dict[tuple[float, float], Grid] = field(default_factory=dict)


def blocks_of(pages: Iterable[Page]) -> list[Block]:
    sheets: dict[int, _Sheet] = {}
    printed: list[Line] = []
    for page in pages:
        words, stamps = without_large_type(page.words)
        grids, words = grids_of(replace(page, words=words))
        rules = joined(page.horizontals)
        apart = [line for own in (*page.turned, stamps) for line in lines_of(phrases_of(own), page.number)]
        places = {(grid.borders[0], grid.top): grid for grid in grids}
        sheets[page.number] = _Sheet(rules, rules + joined(page.edges), apart, places)
        printed += _printed_lines(page, words, grids)
    heads, body, feet = without_edges(printed)
    parts = list(_in_reading_order(body, sheets))
    for above, below in pairwise(parts):
        if isinstance(above, Grid) and isinstance(below, Grid) and below.page == above.page + 1:
            mend_split_row(above, below)
    blocks: list[Block] = []
    for is_grid, group in groupby(parts, key=lambda part: isinstance(part, Grid)):
        run = list(group)
        if is_grid:
            grids = [grid for grid in run if isinstance(grid, Grid)]
            for grid in grids:
                blocks += _table_blocks([Row(grid.page, [cell.text for cell in row], row[0].left) for row in grid.rows])
        else:
            blocks += _text_blocks([line for line in run if isinstance(line, Line)], sheets)
    apart = without_margins([line for sheet in sheets.values() for line in sheet.apart], lambda line: line.text)
    blocks = [*paragraphs_of(heads), *blocks, *paragraphs_of(feet), *_text_blocks(apart, sheets)]
    return sorted(blocks, key=lambda block: block.page or 0)


def _printed_lines(page: Page, words: list[Word], grids: list[Grid]) -> list[Line]:
    """The lines right across the page, from top to bottom."""
    lines = [line for line in lines_of(phrases_of(words), page.number) if not _TYPED_RULE.fullmatch(line.text)]
    lines += (Line([Phrase(GRID, grid.borders[0], grid.borders[-1], grid.top, 1)], page.number) for grid in grids)
    lines.sort(key=lambda line: line.baseline)
    mark_edges(lines, page.paper)
    return lines


def _in_reading_order(printed: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Line | Grid]:
    numbers = count()
    for page, lines in groupby(printed, key=lambda line: line.page):
        sheet = sheets[page]
        for region in regions_of([phrase for line in lines for phrase in line.phrases], sheet.rules):
            number = next(numbers)
            for is_grid, group in groupby(region, key=lambda phrase: phrase.text == GRID):
                if is_grid:
                    yield from (sheet.grids[mark.left, mark.baseline] for mark in group)
                else:
                    yield from lines_of(group, page, number)


def _text_blocks(lines: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Block]:
    dividers = {page: sheets[page].dividers for page in {line.page for line in lines}}
    tables, done = find_tables(lines), 0
    for table, ceiling in zip(tables, [*(table.start for table in tables[1:]), len(lines)], strict=False):
        start, end = table.start, table.end
        body = start + header_size(lines[start : table.body], table.columns)
        columns = with_blank_columns(table.columns, lines[start:body])
        fit = Fit(lines[table.body : end], columns, dividers)
        # The lines around the table may be parts of its first and last labels.
        while start == body > done and _is_part(lines[start - 1], lines[start - 1 : start + 1], columns, fit):
            start = body = start - 1
        while end < ceiling and _is_part(lines[end], lines[end - 1 : end + 1], columns, fit):
            end += 1
        yield from paragraphs_of(lines[done:start])
        repeats = [range(at, at + body - start) for at in table.repeats]
        skipped = {at for own in repeats for at in own}
        rows = body_rows([lines[at] for at in range(body, end) if at not in skipped], columns, fit)
        for own in (range(start, body), *repeats):
            rows[:0] = header_rows([lines[at] for at in own], columns, sheets[lines[own.start].page].rules)
        yield from _table_blocks(sorted(rows, key=lambda row: row.page))
        done = end
    yield from paragraphs_of(lines[done:])


def _is_part(line: Line, pair: list[Line], columns: list[Column], fit: Fit) -> bool:
    above, below = pair
    is_next = above.region == below.region or above.page + 1 == below.page
    return is_next and lies_in_a_column(line, columns) and not starts_item(line.text) and fit.joins(above, below)


def _table_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    for page, group in groupby((row for row in rows if any(row.cells)), key=lambda row: row.page):
        own = list(group)
        text = "\n".join("\t".join(row.cells).rstrip("\t") for row in own)
        yield Block(text, page, kind="table", indents=tuple(round(row.left) for row in own))
