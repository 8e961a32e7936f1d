"""Reads pages in order: their margins off, their columns in turn, and their tables as cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, pairwise

from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.layout.columns import regions_of
from surefoot.knowledge.readers.layout.grids import Grid, grids_of, joined, mend_split_row
from surefoot.knowledge.readers.layout.headers import header_rows, with_blank_columns
from surefoot.knowledge.readers.layout.page import Line, Page, Phrase, Rule
from surefoot.knowledge.readers.layout.paragraphs import paragraphs_of
from surefoot.knowledge.readers.layout.phrases import lines_of, phrases_of
from surefoot.knowledge.readers.layout.rows import Row, body_rows, is_one_row
from surefoot.knowledge.readers.layout.tables import Table, find_tables
from surefoot.knowledge.readers.margins import without_margins

# Stands in the text for a ruled table, so that it takes its turn in the reading order.
_GRID = "\ufffc"


@dataclass(slots=True)
class _Sheet:
    """What is kept of a page until the whole document is read. Its words would take several times the memory."""

    rules: list[Rule]
    dividers: list[Rule]
    turned: list[Line]
    grids: dict[tuple[float, float], Grid] = field(default_factory=dict)


def blocks_of(pages: Iterable[Page]) -> list[Block]:
    sheets: dict[int, _Sheet] = {}
    printed: list[Line] = []
    for page in pages:
        grids, words = grids_of(page)
        rules = joined(page.horizontals)
        turned = [line for own in page.turned for line in lines_of(phrases_of(own), page.number)]
        sheets[page.number] = _Sheet(
            rules, rules + joined(page.edges), turned, {(g.borders[0], g.top): g for g in grids}
        )
        marks = [Phrase(f"({_GRID})", grid.borders[0], grid.borders[-1], grid.top, 1) for grid in grids]
        own = lines_of(phrases_of(words), page.number) + [Line([mark], page.number) for mark in marks]
        printed += sorted(own, key=lambda line: line.baseline)
    parts = list(_in_reading_order(without_margins(printed), sheets))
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
    turned = without_margins([line for sheet in sheets.values() for line in sheet.turned])
    return sorted([*blocks, *_text_blocks(turned, sheets)], key=lambda block: block.page or 0)


def _in_reading_order(printed: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Line | Grid]:
    numbers = count()
    for page, lines in groupby(printed, key=lambda line: line.page):
        sheet = sheets[page]
        for region in regions_of([phrase for line in lines for phrase in line.phrases], sheet.rules):
            number = next(numbers)
            for is_grid, group in groupby(region, key=lambda phrase: phrase.text == f"({_GRID})"):
                if is_grid:
                    yield from (sheet.grids[mark.left, mark.baseline] for mark in group)
                else:
                    yield from lines_of(group, page, number)


def _text_blocks(lines: list[Line], sheets: Mapping[int, _Sheet]) -> Iterator[Block]:
    tables, done = find_tables(lines), 0
    for table, following in zip(tables, [*(table.start for table in tables[1:]), len(lines)], strict=False):
        rows = _rows(lines, table, done, following, sheets)
        yield from paragraphs_of(lines[done : table.start])
        yield from _table_blocks(rows)
        done = table.end
    yield from paragraphs_of(lines[done:])


def _rows(lines: list[Line], table: Table, floor: int, ceiling: int, sheets: Mapping[int, _Sheet]) -> list[Row]:
    """The table's rows. It grows by the lines around it that are parts of its first and last labels."""
    body = lines[table.body : table.end]
    dividers = {line.page: sheets[line.page].dividers for line in lines[max(table.start - 4, 0) : table.end + 4]}
    columns = table.columns
    # The labels between the headings and the first figures are rows.
    edge = columns[min(1, len(columns) - 1)].left
    while table.body > table.start and len(lines[table.body - 1].phrases) == 1 and lines[table.body - 1].right < edge:
        table.body -= 1

    def is_part(outside: int, above: int) -> bool:
        line = lines[outside]
        is_near = line.page in dividers and lines[above].page in dividers
        is_in_a_cell = len(line.phrases) == 1 and sum(c.left < line.right and line.left < c.right for c in columns) < 2
        is_next = lines[above].region == lines[above + 1].region or lines[above].page + 1 == lines[above + 1].page
        return (
            is_near and is_in_a_cell and is_next and is_one_row(lines[above], lines[above + 1], body, columns, dividers)
        )

    while table.start == table.body > floor and is_part(table.start - 1, table.start - 1):
        table.start = table.body = table.start - 1
    while table.end < ceiling and is_part(table.end, table.end - 1):
        table.end += 1
    header = lines[table.start : table.body]
    columns = with_blank_columns(columns, header)
    rows = header_rows(header, columns, sheets[lines[table.start].page].rules)
    return rows + body_rows(lines[table.body : table.end], columns, dividers)


def _table_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    for page, own in groupby(rows, key=lambda row: row.page):
        yield Block("\n".join("\t".join(row.cells).rstrip("\t") for row in own), page, kind="table")
