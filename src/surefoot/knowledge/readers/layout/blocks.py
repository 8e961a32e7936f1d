"""Reads pages in order: their margins off, their columns in turn, and their tables as cells."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby, pairwise

from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.items import starts_item
from surefoot.knowledge.readers.layout.alignment import Column, lies_in_a_column
from surefoot.knowledge.readers.layout.columns import regions_of
from surefoot.knowledge.readers.layout.grids import Grid, grids_of, joined, mend_split_row
from surefoot.knowledge.readers.layout.headers import header_rows, header_size, with_blank_columns
from surefoot.knowledge.readers.layout.large_type import without_large_type
from surefoot.knowledge.readers.layout.lines import lines_of
from surefoot.knowledge.readers.layout.page import Line, Page, Phrase, Rule, Word
from surefoot.knowledge.readers.layout.paragraphs import paragraphs_of
from surefoot.knowledge.readers.layout.phrases import phrases_of
from surefoot.knowledge.readers.layout.rows import Fit, Row, body_rows
from surefoot.knowledge.readers.layout.tables import find_tables
from surefoot.knowledge.readers.margins import without_margins

# Stands in the text for a ruled table, so that it takes its turn in the reading order.
_GRID = "\ufffc"
_TOP_LINES, _TITLE_POINTS = 10, 13
# The share of a page's height, at each end, in which running headers and footers stand. An inch of a letter is 0.09.
_MARGIN = 0.095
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
    printed = without_margins(printed, _running_text)
    parts = list(_in_reading_order(printed, sheets))
    for above, below in pairwise(parts):
        if isinstance(above, Grid) and isinstance(below, Grid) and below.page == above.page + 1:
            mend_split_row(above, below)
    blocks: list[Block] = []
    for is_grid, group in groupby(parts, key=lambda part: isinstance(part, Grid)):
        run = list(group)
        if is_grid:
            grids = [grid for grid in run if isinstance(grid, Grid)]
            blocks += (b for g in grids for b in _table_blocks([Row(g.page, [c.text for c in row]) for row in g.rows]))
        else:
            blocks += _text_blocks([line for line in run if isinstance(line, Line)], sheets)
    apart = without_margins([line for sheet in sheets.values() for line in sheet.apart], lambda line: line.text)
    return sorted([*blocks, *_text_blocks(apart, sheets)], key=lambda block: block.page or 0)


def _printed_lines(page: Page, words: list[Word], grids: list[Grid]) -> list[Line]:
    """The lines right across the page, from top to bottom."""
    lines = [line for line in lines_of(phrases_of(words), page.number) if not _TYPED_RULE.fullmatch(line.text)]
    lines += (Line([Phrase(_GRID, grid.borders[0], grid.borders[-1], grid.top, 1)], page.number) for grid in grids)
    lines.sort(key=lambda line: line.baseline)
    _mark_column_headings(lines[:_TOP_LINES])
    top, bottom = page.paper
    for line in lines:
        line.is_near_the_edge = min(line.baseline - top, bottom - line.baseline) < _MARGIN * (bottom - top)
    return lines


def _running_text(line: Line) -> str | None:
    is_margin = line.is_near_the_edge and line.size <= _TITLE_POINTS and line.text != _GRID
    return " | ".join(phrase.text for phrase in line.phrases) if is_margin else None


def _mark_column_headings(lines: list[Line]) -> None:
    """They repeat from page to page as a running header does, and must not be taken for one."""
    for below, line in pairwise(reversed(lines)):
        is_close = below.baseline - line.baseline < 2.5 * line.size
        line.heads_cells = is_close and (len(below.phrases) > 1 or below.heads_cells)
        if len(line.phrases) > 1 and len(below.phrases) > 1 and not (below.kind == "table" or len(line.phrases) > 2):
            line.heads_cells = abs(line.phrases[-1].left - below.phrases[-1].left) < 1 and is_close


def _in_reading_order(printed: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Line | Grid]:
    numbers = count()
    for page, lines in groupby(printed, key=lambda line: line.page):
        sheet = sheets[page]
        for region in regions_of([phrase for line in lines for phrase in line.phrases], sheet.rules):
            number = next(numbers)
            for is_grid, group in groupby(region, key=lambda phrase: phrase.text == _GRID):
                if is_grid:
                    yield from (sheet.grids[mark.left, mark.baseline] for mark in group)
                else:
                    yield from lines_of(group, page, number)


def _text_blocks(lines: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Block]:
    dividers = {page: sheets[page].dividers for page in {line.page for line in lines}}
    tables, done = find_tables(lines), 0
    for table, ceiling in zip(tables, [*(table.start for table in tables[1:]), len(lines)], strict=False):
        header = lines[table.start : table.body]
        columns = with_blank_columns(table.columns, header[: header_size(header, table.columns)])
        fit = Fit(lines[table.body : table.end], columns, dividers)
        start, body, end = table.start, table.start + header_size(header, columns), table.end
        # The lines around the table may be parts of its first and last labels.
        while start == body > done and _is_part(lines[start - 1], lines[start - 1 : start + 1], columns, fit):
            start = body = start - 1
        while end < ceiling and _is_part(lines[end], lines[end - 1 : end + 1], columns, fit):
            end += 1
        yield from paragraphs_of(lines[done:start])
        rows = header_rows(lines[start:body], columns, sheets[lines[start].page].rules)
        yield from _table_blocks(rows + body_rows(lines[body:end], columns, fit))
        done = end
    yield from paragraphs_of(lines[done:])


def _is_part(line: Line, pair: list[Line], columns: list[Column], fit: Fit) -> bool:
    above, below = pair
    is_next = above.region == below.region or above.page + 1 == below.page
    return is_next and lies_in_a_column(line, columns) and not starts_item(line.text) and fit.joins(above, below)


def _table_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    for page, own in groupby(rows, key=lambda row: row.page):
        yield Block("\n".join("\t".join(row.cells).rstrip("\t") for row in own), page, kind="table")
