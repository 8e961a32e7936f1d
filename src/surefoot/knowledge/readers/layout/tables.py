"""Finds the tables that are set out by alignment alone, among the lines of a document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from surefoot.knowledge.characters import HAN
from surefoot.knowledge.document import is_chinese_heading
from surefoot.knowledge.readers.items import starts_item
from surefoot.knowledge.readers.layout.alignment import Column, columns_of, lies_in_a_column, share_columns, united
from surefoot.knowledge.readers.layout.page import Line
from surefoot.knowledge.readers.layout.wording import (
    is_amount,
    is_figure,
)

# Between two rows, this many lines may be labels. Chinese statements print every prescribed row, even without figures.
_LABEL_LINES, _CHINESE_LABEL_LINES = 8, 30
_HEADER_LINES = 12
# The most blank space inside a table, in units of the type's size.
_ROW_GAP, _HEADER_GAP = 4.5, 3.6
_SENTENCE_END = re.compile(r"[a-z]{4}[.]$|。$")
_EXHIBIT = re.compile(r"exhibit \d\S*", re.I)
_BARE_AMOUNT = re.compile(r"[$€£¥]|\d,\d{3}")


@dataclass(slots=True)
class Table:
    """The lines from `start` to `end`, of which those before `body` are column headings."""

    start: int
    body: int
    end: int
    columns: list[Column]


def find_tables(lines: Sequence[Line]) -> list[Table]:
    tables: list[Table] = []
    for body, end in _bodies(lines):
        last = tables[-1] if tables else None
        floor = last.end if last else 0
        columns = _columns(lines, body, end)
        start = _header_start(lines, floor, body, columns)
        if last and _goes_on(lines, last, start, body, columns):
            last.end = end
            last.columns = united(last.columns, columns)
        else:
            tables.append(Table(start, body, end, columns))
    return [table for table in tables if _is_table(lines, table)]


def _columns(lines: Sequence[Line], body: int, end: int) -> list[Column]:
    columns = columns_of([line for line in lines[body:end] if len(line.phrases) > 1 or _is_row(line)])
    # Every label may stand a little above or below its figures.
    around = lines[max(body - 1, 0) : end + 1]
    level = [
        each for pair in pairwise(around) if abs(pair[1].baseline - pair[0].baseline) < pair[0].size for each in pair
    ]
    if labels := [line for line in level if line.right < columns[0].left and line.region == lines[body].region]:
        return [Column(min(line.left for line in labels), max(line.right for line in labels)), *columns]
    return columns


def _is_row(line: Line) -> bool:
    if len(line.phrases) == 1:
        return is_amount(line.text) and _BARE_AMOUNT.search(line.text) is not None
    return any(is_amount(phrase.text) for phrase in line.phrases[1:])


def _bodies(lines: Sequence[Line]) -> Iterator[tuple[int, int]]:
    """Runs of rows with figures, and then of rows of words, with the lines that lie within their cells."""
    index = 0
    while index < len(lines):
        end = _body_end(lines, index)
        if end:
            yield index, end
        index = end or index + 1


def _body_end(lines: Sequence[Line], start: int) -> int:
    first = lines[start]
    has_figures = _is_row(first)
    if not has_figures and (len(first.phrases) < 2 or _heads_figures(lines, start)):
        return 0
    end = start + 1
    for index in range(start + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        if line.region != above.region or line.baseline - above.baseline > _ROW_GAP * line.size:
            break
        if _is_row(line) or (not has_figures and len(line.phrases) > 1):
            if not _fits(line, lines[end - 1]) or (not _is_row(line) and _heads_figures(lines, index)):
                break
            end = index + 1
        elif (
            starts_item(line.text)
            or not _is_within_a_cell(line, lines[end - 1])
            or (has_figures and not _is_label(line, lines[end - 1]))
        ):
            break
    return end


def _heads_figures(lines: Sequence[Line], index: int) -> bool:
    for above, line in zip(
        lines[index : index + _HEADER_LINES], lines[index + 1 : index + 1 + _HEADER_LINES], strict=False
    ):
        if line.region != above.region or line.baseline - above.baseline > _HEADER_GAP * line.size:
            return False
        if _is_row(line):
            return True
    return False


def _fits(line: Line, row: Line) -> bool:
    """Whether no cell of either line lies across two of the other's."""
    return not any(
        sum(each.left < phrase.right and phrase.left < each.right for each in other.phrases) > 1
        for own, other in ((line, row), (row, line))
        for phrase in own.phrases[1:]
    )


def _is_within_a_cell(line: Line, row: Line) -> bool:
    return len(line.phrases) == 1 and sum(p.left < line.right and line.left < p.right for p in row.phrases) < 2


def _is_label(line: Line, row: Line) -> bool:
    figures = [phrase for phrase in row.phrases if is_figure(phrase.text)]
    return is_amount(line.text) or line.right < figures[-1].left


def _edge(columns: list[Column]) -> float:
    """Where the labels end and the other columns begin."""
    return columns[1].left if len(columns) > 1 else columns[0].left


def _header_start(lines: Sequence[Line], floor: int, body: int, columns: list[Column]) -> int:
    start, edge, left = body, _edge(columns), columns[0].left
    if len(columns) == 1:
        left = min(line.left for line in lines[max(body - _HEADER_LINES, 0) : body + 1])
    figures = next((phrase.left for phrase in lines[body].phrases[1:] if is_figure(phrase.text)), edge)
    labels = 0
    for index in range(body - 1, max(floor, body - _HEADER_LINES - _LABEL_LINES) - 1, -1):
        line, below = lines[index], lines[index + 1]
        if line.region != below.region or below.baseline - line.baseline > _HEADER_GAP * max(line.size, below.size):
            break
        if len(line.phrases) == 1 and (_EXHIBIT.fullmatch(line.text) or line.size > 1.15 * lines[body].size):
            break
        # One phrase over words is more often a title. It needs figures under it, or headings close below.
        is_close = start == index + 1 < body and below.baseline - line.baseline < 1.8 * line.size
        is_over_figures = _is_row(lines[body]) and line.right > figures - 4 * line.size
        if (len(line.phrases) > 1 or is_close or is_over_figures) and _heads_columns(
            line, left, edge, columns[-1].right
        ):
            start, labels = index, 0
        elif line.right > edge or _ends_table(line) or (labels := labels + 1) > (_LABEL_LINES if start == body else 1):
            break
    return start


def _heads_columns(line: Line, left: float, edge: float, right: float) -> bool:
    if len(line.phrases) > 1:
        return line.right > edge - 4 * line.size and line.right - line.left < 1.5 * (right - left) + 20 * line.size
    # A heading stands over the figures. A title starts at the left, or is centred on the whole table.
    is_centred = abs(line.left + line.right - left - right) < 3 * line.size
    return (
        line.left > edge - (1 if is_centred else 6) * line.size and line.right > edge and line.left > left + line.size
    )


def _ends_table(line: Line) -> bool:
    is_sentence = _SENTENCE_END.search(line.text) is not None and len(line.text) > 40
    return is_sentence or starts_item(line.text) or line.text.endswith("。")


def _goes_on(lines: Sequence[Line], table: Table, start: int, body: int, columns: list[Column]) -> bool:
    """Whether a run of rows belongs to the table before it, past some labels, headings or a page break."""
    last, between = lines[table.end - 1], lines[table.end : start]
    most = _CHINESE_LABEL_LINES if HAN.search(last.text) else _LABEL_LINES
    if len(between) > most or not share_columns(table.columns, columns, exactly=start < body):
        return False
    is_overleaf = lines[body].page != last.page
    if start < body and (is_overleaf or any(_is_title(line) for line in between)):
        return False
    for above, line in zip(lines[table.end - 1 : body], lines[table.end : body + 1], strict=True):
        is_next_page = line.page == above.page + 1 and line.region == above.region + 1
        if not is_next_page and (line.region != above.region or line.baseline - above.baseline > _ROW_GAP * line.size):
            return False
    return all(lies_in_a_column(line, table.columns) and not _ends_table(line) for line in between)


def _is_title(line: Line) -> bool:
    return line.emphasised or is_chinese_heading(line.text)


def _is_table(lines: Sequence[Line], table: Table) -> bool:
    """One row of figures is a table. Words must line up over several rows, since justified prose has wide gaps too."""
    rows = [line for line in lines[table.body : table.end] if len(line.phrases) > 1]
    if any(map(_is_row, rows)) or (not rows and table.start < table.body):
        return True
    gaps = [
        max(b.left - a.right for a, b in zip(row.phrases, row.phrases[1:], strict=False)) / row.size for row in rows
    ]
    return len(rows) > 1 and len(table.columns) <= max(len(row.phrases) for row in rows) + 1 and max(gaps) > 2
