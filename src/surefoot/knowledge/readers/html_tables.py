"""Tells tables of data from tables that only lay out headings, bullets and footnotes."""

import re
from collections.abc import Iterator
from itertools import groupby

from surefoot.knowledge.document import Block, paragraph
from surefoot.knowledge.readers.items import is_contents_entry, starts_item


class Cell(list[Block]):
    def __init__(self, rowspan: str = "") -> None:
        super().__init__()
        self.height = int(rowspan[:5]) if rowspan.isdecimal() else 1


Row = list[Cell]

# A table with a cell this long holds prose and not data.
_PROSE_CELL_CHARS = 1500
# Filling in a wider table's merged cells could make it far larger than its file.
_GRID_COLUMNS = 100
_MARKER = re.compile(r"[^\w\s$€£¥—]{1,3}|o|\(\w{1,4}\)|\w{1,2}[.)]|(?:note|part) \w{1,3}\W{0,2}", re.I)
_FIGURE = re.compile(r"[$€£¥(\-– ]*\d[\d,. ]*[)% ]*")


def table_blocks(table: list[Row]) -> Iterator[Block]:
    if grid := _as_grid(table):
        lines = ("\t".join(map(_cell_text, row)).rstrip("\t") for row in grid)
        yield Block("\n".join(filter(None, lines)), grid[0][0][0].page, kind="table")
        return
    rows = [cells for row in table if (cells := [cell for cell in row if cell])]
    holds_data = not all(map(_is_one_paragraph, rows)) and (len(rows) > 1 or _has_figure(rows[0]))
    for (is_data, page), group in groupby(rows, key=lambda row: (holds_data and _is_data(row), row[0][0].page)):
        if is_data:
            yield Block("\n".join(map(_row_text, group)), page, kind="table")
        else:
            for row in group:
                yield from _unwrapped(row)


def _as_grid(table: list[Row]) -> list[Row] | None:
    """The rows of a table that has a heading for every column and some empty cells. None for any other table.

    In such a table an empty cell must keep its place. In others it is only a spacer.
    """
    if not table or not 1 < len(table[0]) <= _GRID_COLUMNS or not all(table[0]) or _is_one_paragraph(table[0]):
        return None
    grid, covered = [], [0] * len(table[0])
    for row in table:
        if len(row) != covered.count(0):
            return None
        given = iter(row)
        grid.append([Cell() if rows_left else next(given) for rows_left in covered])
        covered = [max(rows_left, cell.height, 1) - 1 for rows_left, cell in zip(covered, grid[-1], strict=True)]
    filled = [cells for row in grid if (cells := [cell for cell in row if cell])]
    has_gaps = any(len(row) < len(grid[0]) for row in filled)
    is_data = all(_is_data(row) and row[0][0].page == grid[0][0][0].page for row in filled)
    return grid if has_gaps and is_data else None


def _cell_text(cell: Cell) -> str:
    return " ".join(block.text for block in cell)


def _row_text(row: Row) -> str:
    # Tabs keep columns apart without adding a character that the source lacks. Filers give
    # currency signs and closing brackets cells of their own, which are no columns to a reader.
    text = "\t".join(map(_cell_text, row))
    return re.sub(r"(?<=[$€£¥])\t|\t(?=[)%]+(?:\t|$))", " ", text)


def _has_figure(row: Row) -> bool:
    return any(_FIGURE.fullmatch(_cell_text(cell)) for cell in row[1:])


def _is_one_paragraph(row: Row) -> bool:
    return len(row) == 1 or (len(row) == 2 and bool(_MARKER.fullmatch(_cell_text(row[0]))) and not _has_figure(row))


def _is_frame(row: Row) -> bool:
    blocks = [block for cell in row for block in cell]
    return (
        any(block.kind == "table" or block.page != blocks[0].page for block in blocks)
        or max(len(_cell_text(cell)) for cell in row) > _PROSE_CELL_CHARS
    )


def _is_data(row: Row) -> bool:
    text = " ".join(map(_cell_text, row))
    return not _is_frame(row) and not (starts_item(text) and not is_contents_entry(text))


def _unwrapped(row: Row) -> Iterator[Block]:
    """The row's paragraphs, with a bullet or an item number joined to the words that follow it."""
    if len(row) == 1 or _is_frame(row):
        yield from (block for cell in row for block in cell)
        return
    first, *rest = row[-1]
    text = " ".join([*map(_cell_text, row[:-1]), first.text])
    yield paragraph(text, first.page, emphasised=first.kind == "heading")
    yield from rest
