"""Cells to a table's text: a line for each row, and a tab between the columns that a reader sees."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from surefoot.knowledge.document import UnreadableDocument

# Blank cells count. A few spans or far corners can stand for far more of them than the file has bytes.
MAX_TABLE_CELLS = 20_000_000

_PREFIX = re.compile(r"\(?(?:[A-Z]{0,2}\$|[€£¥￥₩₹]|RMB) ?\(?|\(")
_NOTE_MARK = re.compile(r"(?:[⁰¹²³⁴-⁹⁽⁾ᴬ-ᵛᶜᶠ][, ]*)+")
_SUFFIX = re.compile(rf"[)%％ ]*+(?:{_NOTE_MARK.pattern})?|\)? ?(?:bps?|pts?|x)")
_AMOUNT = re.compile(r"[-−–+($€£¥ ]*\.?\d.{0,30}|[-−–—]+|N/?[AM]", re.I)
_ENDS_AMOUNT = re.compile(r"(?:\d[)% ]*|[-−–—])$")


class Span(NamedTuple):
    """A cell as markup gives it: after the one before it, and over some columns and rows."""

    text: str
    width: int = 1
    height: int = 1


class Placed(NamedTuple):
    """A cell that has text, from the column `start` up to the column `end`."""

    start: int
    end: int
    text: str


def table_lines(rows: Sequence[Sequence[Span]]) -> list[str]:
    """A line for each row, which is empty if the row is."""
    placed = _place(rows)
    joined = _with_signs_joined(placed)
    widths = [
        (len(row), len(row) - len(old) + len(new)) for row, old, new in zip(rows, placed, joined, strict=True) if new
    ]
    # Some authors give signs their own cells without widening the headings. Then only the order tells the columns.
    is_ragged = len({given for given, _ in widths}) > 1 and len({left for _, left in widths}) == 1
    if is_ragged and all(cell.width == cell.height == 1 for row in rows for cell in row):
        return tabbed([_closed_up(old, new) for old, new in zip(placed, joined, strict=True)])
    return _lines(joined)


def aligned_lines(rows: Sequence[Sequence[Placed]]) -> list[str]:
    """As `table_lines`, for cells whose places are known."""
    return _lines(_with_signs_joined(rows))


def _closed_up(placed: Sequence[Placed], joined: Sequence[Placed]) -> dict[int, str]:
    gone = sorted({cell.start for cell in placed} - {cell.start for cell in joined})
    return {cell.start - bisect_left(gone, cell.start): cell.text for cell in joined}


def _lines(rows: Sequence[Sequence[Placed]]) -> list[str]:
    """A merged cell's text goes to the first column that it covers."""
    columns = _columns(rows)
    return tabbed([{bisect_left(columns, cell.start): cell.text for cell in row} for row in rows])


def tabbed(rows: Sequence[Mapping[int, str]]) -> list[str]:
    """A line for each row, given as its texts by column. Columns that are blank throughout are left out."""
    places = {column: at for at, column in enumerate(sorted({column for row in rows for column in row}))}
    widths = [places[max(row)] + 1 if row else 0 for row in rows]
    _check(sum(widths))
    lines = []
    for row, width in zip(rows, widths, strict=True):
        cells = [""] * width
        for column, text in row.items():
            cells[places[column]] = text
        lines.append("\t".join(cells))
    return lines


def _check(cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        raise UnreadableDocument(
            f"a table is past the limit of {MAX_TABLE_CELLS:,} cells, counting blank ones. Split it into parts."
        )


def _place(rows: Iterable[Sequence[Span]]) -> list[list[Placed]]:
    placed: list[list[Placed]] = []
    # The cells that reach down from rows above: the first column, the column after the last, and the last row.
    hanging: list[tuple[int, int, int]] = []
    work = 0
    for number, row in enumerate(rows):
        above = sorted((each for each in hanging if each[2] >= number), reverse=True)
        # Passing over a cell from above costs about as much as writing ten blank ones.
        _check(work := work + 10 * len(above))
        hanging, column = above.copy(), 0
        placed.append([])
        for text, width, height in row:
            while above and above[-1][0] <= column:
                column = max(column, above.pop()[1])
            if text:
                placed[-1].append(Placed(column, column + width, text))
            if height > 1:
                hanging.append((column, column + width, number + height - 1))
            column += width
    return placed


def _with_signs_joined(rows: Sequence[Sequence[Placed]]) -> list[list[Placed]]:
    """Typesetters give currency signs, closing brackets and note marks cells of their own, to line up the digits."""
    # A column with a heading of its own, such as "Unit", is a real one even if it holds only signs.
    headed: set[tuple[int, int]] = set()
    signs: set[tuple[int, int]] = set()
    joined, columns = [], _columns(rows)
    for row in rows:
        cells: list[Placed] = []
        for cell in row:
            last = cells[-1] if cells else None
            # Only a spacer may stand between a figure and its sign, and not a blank cell of some column.
            is_next = last is not None and bisect_left(columns, last.end) == bisect_left(columns, cell.start)
            if (
                last
                and is_next
                and last[:2] not in headed
                and _PREFIX.fullmatch(last.text)
                and _AMOUNT.fullmatch(cell.text)
            ):
                signs.add(last[:2])
                cells[-1] = Placed(last.start, cell.end, f"{last.text} {cell.text}".replace("( ", "(", 1))
            elif last and cell[:2] not in headed and _is_suffix(cell.text, last.text, is_next):
                signs.add(cell[:2])
                cells[-1] = last._replace(text=last.text + " " * cell.text.startswith(("b", "p")) + cell.text)
            else:
                cells.append(cell)
        headed.update(cell[:2] for cell in cells if cell[:2] not in signs and _is_heading(cell.text))
        joined.append(cells)
    # A sign beside a blank would make a column of its own, and draw the figures of other rows into it.
    return [[cell for cell in row if not (cell[:2] in signs and _PREFIX.fullmatch(cell.text))] for row in joined]


def _is_heading(text: str) -> bool:
    return not (_AMOUNT.fullmatch(text) or _PREFIX.fullmatch(text) or _SUFFIX.fullmatch(text))


def _is_suffix(text: str, before: str, is_next: bool) -> bool:
    if _NOTE_MARK.fullmatch(text):
        return True
    if not is_next or not _SUFFIX.fullmatch(text):
        return False
    # "2031" beside "%" is a row of headings.
    return bool(_ENDS_AMOUNT.search(before[-8:])) and not re.fullmatch(r"(?:19|20)\d\d", before)


def _columns(rows: Sequence[Sequence[Placed]]) -> list[int]:
    """The fewest places that together touch every cell. Spacers have none, and figures share their heading's."""
    columns: list[int] = []
    for end, start in sorted({(cell.end, cell.start) for row in rows for cell in row}):
        if not columns or columns[-1] < start:
            columns.append(end - 1)
    return columns
