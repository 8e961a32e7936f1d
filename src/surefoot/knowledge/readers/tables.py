"""Tells tables of data from tables that only lay out headings, bullets, footnotes or a whole page."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from surefoot.knowledge.characters import unwrap_cell
from surefoot.knowledge.document import Block, paragraph
from surefoot.knowledge.readers.grid import Span, table_lines
from surefoot.knowledge.readers.items import is_contents_entry, starts_item


class Cell(list[Block]):
    __slots__ = ("height", "indent", "width")

    def __init__(self, width: int = 1, height: int = 1) -> None:
        super().__init__()
        self.width, self.height, self.indent = width, height, 0.0


Row = list[Cell]

# A cell this long holds prose and not data.
_PROSE_CELL_CHARS = 1500
_MARKER = re.compile(
    r"[^\w\s$€£¥—]{1,3}|o|\(\w{1,4}\)|⁽\w{1,4}⁾|[⁰¹²³⁴-⁹]{1,2}|\w{1,2}[.)]|(?:note|part) \w{1,3}\W{0,2}", re.I
)
_FIGURE = re.compile(r"[$€£¥(\-– ]*\d[\d,. ]*[)% ]*[⁰¹²³⁴-⁹⁽⁾]*")


def table_blocks(table: Sequence[Row], *, reflows: bool = False) -> Iterator[Block]:
    """The table's blocks. `reflows` is for a word processor's table: it is seldom layout, and pages do not part it."""
    filled = {at: cells for at, row in enumerate(table) if (cells := [cell for cell in row if cell])}
    rows = list(filled.values())
    if reflows:
        holds_data = any(len(row) > 1 for row in rows)
    else:
        holds_data = not all(map(_is_one_paragraph, rows)) and (len(rows) > 1 or _has_figure(rows[0]))
    has_columns = holds_data and any(len(row) > 1 and all(map(_is_simple, row)) for row in rows)
    data = {at for at, row in filled.items() if holds_data and _is_data(row, has_columns, reflows)}
    spans = [
        [Span(_cell_text(cell) if at in data else "", cell.width, cell.height) for cell in row]
        for at, row in enumerate(table)
    ]
    lines = table_lines(spans) if data else []
    for (is_data, _), group in groupby(filled, key=lambda at: (at in data, reflows or filled[at][0][0].page)):
        numbers = list(group)
        if not is_data:
            yield from (block for at in numbers for block in _unwrapped(filled[at]))
        elif text := "\n".join(lines[at] for at in numbers if lines[at]):
            indents = tuple(round(filled[at][0].indent) for at in numbers if lines[at])
            yield Block(text, filled[numbers[0]][0][0].page, kind="table", indents=indents)


def _cell_text(cell: Cell) -> str:
    if len(cell) == 1 and cell[0].kind != "table":
        return cell[0].text
    # A table inside a cell must not add rows or columns to the one around it.
    return unwrap_cell("\n".join(block.text.replace("\n", "; ").replace("\t", " | ") for block in cell))


def _has_figure(row: Row) -> bool:
    return any(_FIGURE.fullmatch(_cell_text(cell)) for cell in row[1:])


def _is_one_paragraph(row: Row) -> bool:
    return len(row) == 1 or (len(row) == 2 and bool(_MARKER.fullmatch(_cell_text(row[0]))) and not _has_figure(row))


def _is_short(cell: Cell) -> bool:
    return sum(len(block.text) for block in cell) <= _PROSE_CELL_CHARS


def _is_simple(cell: Cell) -> bool:
    return _is_short(cell) and all(block.kind != "table" for block in cell)


def _is_data(row: Row, has_columns: bool, reflows: bool) -> bool:
    if not reflows and any(block.page != row[0][0].page for cell in row for block in cell):
        return False
    if not all(map(_is_simple, row)):
        # Among rows of data, a long remark or a small table is one more cell. Elsewhere the row is only a frame.
        fits = all(_is_short(cell) or all(block.kind == "text" for block in cell) for cell in row)
        return has_columns and len(row) > 1 and fits
    text = " ".join(map(_cell_text, row))
    return not starts_item(text) or is_contents_entry(text) or _has_figure(row) or (reflows and len(row) > 2)


def _unwrapped(row: Row) -> Iterator[Block]:
    """The row's paragraphs, with a bullet or an item number joined to the words that follow it."""
    pages = {block.page for cell in row for block in cell}
    if len(row) == 1 or len(pages) > 1 or not all(map(_is_simple, row)):
        yield from (block for cell in row for block in cell)
        return
    first, *rest = row[-1]
    text = " ".join([*map(_cell_text, row[:-1]), first.text])
    yield paragraph(text, first.page, emphasised=first.kind == "heading")
    yield from rest
