"""Finds the tables that are set out by alignment alone, among the lines of a document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from surefoot.knowledge.characters import HAN
from surefoot.knowledge.document import is_chinese_heading
from surefoot.knowledge.readers.items import starts_item
from surefoot.knowledge.readers.layout.alignment import Column, columns_of, lies_in_a_column, share_columns, united
from surefoot.knowledge.readers.layout.headers import header_size
from surefoot.knowledge.readers.layout.page import Line
from surefoot.knowledge.readers.layout.wording import YEAR, is_amount, is_figure

# Between two rows, this many lines may be labels. Chinese statements print every prescribed row, even without figures.
_LABEL_LINES, _CHINESE_LABEL_LINES = 8, 30
_HEADER_LINES = 12
# The most blank space inside a table, in units of the type's size.
_ROW_GAP, _HEADER_GAP, _WRAP_GAP = 4.5, 3.6, 1.45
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
    # Where its header starts again, on later pages.
    repeats: list[int] = field(default_factory=list)


def find_tables(lines: Sequence[Line]) -> list[Table]:
    tables: list[Table] = []
    for body, end in _bodies(lines):
        last = tables[-1] if tables else None
        floor = last.end if last else 0
        columns = _columns(lines, body, end)
        start = _header_start(lines, floor, body, columns)
        repeated = _repeated_header(lines, last, start, body) if last else range(0)
        if last and _goes_on(lines, last, repeated or range(start, body), body, columns, is_repeated=bool(repeated)):
            last.repeats += repeated[:1]
            last.end = end
            last.columns = united(last.columns, columns)
        else:
            tables.append(Table(start, body, end, columns))
    tables = [table for table in tables if _is_table(lines, table)]
    # Rows of words were passed over where they might have been the headings of the figures below.
    for done, table in list(zip([0, *(table.end for table in tables)], tables, strict=False)):
        at = max(done, table.start - _HEADER_LINES)
        found = find_tables(lines[at : table.start])
        tables += (Table(at + each.start, at + each.body, at + each.end, each.columns) for each in found)
    whole: list[Table] = []
    for table in sorted(tables, key=lambda table: table.start):
        if whole and _adjoins(lines, whole[-1], table):
            whole[-1].end, whole[-1].columns = table.end, united(whole[-1].columns, table.columns)
        else:
            whole.append(table)
    return whole


def _adjoins(lines: Sequence[Line], above: Table, table: Table) -> bool:
    """Whether what was taken for a table's header is only a row of words in the table right above it."""
    last, first = lines[above.end - 1], lines[table.start]
    is_next = above.end == table.start and first.region == last.region
    is_row = len(first.phrases) > 1 and not _is_bold_row(first) and first.baseline - last.baseline < 3 * first.size
    return is_next and is_row and not table.repeats and share_columns(above.columns, table.columns, exactly=False)


def _is_bold_row(line: Line) -> bool:
    return len(line.phrases) > 1 and all(phrase.emphasised for phrase in line.phrases)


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
    row = lines[start]
    has_figures = _is_row(row)
    if not has_figures and (len(row.phrases) < 2 or _heads_figures(lines, start)):
        return 0
    # A line is attached if it and those above it, up to a row, stand as close as the lines of one cell.
    end, is_attached = start + 1, True
    for index in range(start + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        step = (line.baseline - above.baseline) / line.size
        is_attached &= step < _WRAP_GAP
        if line.region != above.region or step > _ROW_GAP:
            break
        if step < 2.2 and is_amount(line.text) and line.left > row.phrases[0].right and _is_within_a_cell(line, row):
            end = index + 1
            continue
        if not (_is_row(line) or _has_cells(line, row)):
            is_label = is_attached or not has_figures or _is_label(line, row)
            if starts_item(line.text) or not (is_label and _is_within_a_cell(line, row)):
                break
            continue
        if has_figures:
            is_next_row = end == index and step < 3 and line.left < row.phrases[0].right and line.text[0] not in "(（"
            is_heading = line.emphasised or YEAR.search(line.phrases[-1].text) or not (is_attached or is_next_row)
        else:
            is_heading = _heads_figures(lines, index) or (_is_bold_row(line) > _is_bold_row(row) and not is_attached)
        if not _fits(line, row) or (is_heading and not _is_row(line)):
            break
        row, end, is_attached = line if _is_row(line) or not has_figures else row, index + 1, True
    return end


def _has_cells(line: Line, row: Line) -> bool:
    """What looks like a numbered paragraph is two cells if its words start where a cell of the row above does."""
    parts = line.phrases[0].parts
    return len(line.phrases) > 1 or any(
        abs(each.left - part.left) < 1 for each in row.phrases[1:] for part in parts[1:]
    )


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
    """Look upwards from the first row for the highest line of column headings."""
    start, labels, left = body, 0, columns[0].left
    if len(columns) == 1:
        left = min(line.left for line in lines[max(body - _HEADER_LINES, 0) : body + 1])
    for index in range(body - 1, max(floor, body - _HEADER_LINES - _LABEL_LINES) - 1, -1):
        line, below = lines[index], lines[index + 1]
        step = (below.baseline - line.baseline) / max(line.size, below.size)
        is_over_headings = start == index + 1 < body
        # Above a whole row of headings, more words on the left belong to something else, such as an address.
        is_other = is_over_headings and len(below.phrases) >= len(columns) > 1 and line.left < columns[0].right
        if (
            line.region != below.region
            or step > (1.7 if is_other else _HEADER_GAP)
            or _is_no_heading(line, lines[body])
        ):
            break
        if _heads_columns(line, lines[body], left, columns, is_close=is_over_headings and step < 1.8):
            start, labels = index, 0
            continue
        labels += 1
        if line.right > _edge(columns) or _ends_table(line) or labels > (_LABEL_LINES if start == body else 1):
            break
    return start


def _is_no_heading(line: Line, row: Line) -> bool:
    is_prose = len(line.text) > 40 and (line.text[0].islower() or line.text.endswith("):"))
    return len(line.phrases) == 1 and (is_prose or line.size > 1.15 * row.size or bool(_EXHIBIT.fullmatch(line.text)))


def _heads_columns(line: Line, row: Line, left: float, columns: list[Column], *, is_close: bool) -> bool:
    edge, right = _edge(columns), columns[-1].right
    if len(line.phrases) > 1:
        return line.right > edge - 4 * line.size and line.right - line.left < 1.5 * (right - left) + 20 * line.size
    # A heading stands over the figures, or close over other headings. A title starts at the left, or is centred.
    figures = next((phrase.left for phrase in row.phrases[1:] if is_figure(phrase.text)), edge)
    is_over_figures = _is_row(row) and line.right > figures - 4 * line.size
    is_centred = abs(line.left + line.right - left - right) < 3 * line.size
    is_to_the_right = (
        line.left > max(edge - (1 if is_centred else 6) * line.size, left + line.size) and line.right > edge
    )
    return is_to_the_right and (is_over_figures or (is_close and not is_centred and len(line.text) < 50))


def _ends_table(line: Line) -> bool:
    is_sentence = _SENTENCE_END.search(line.text) is not None and len(line.text) > 40
    return is_sentence or starts_item(line.text) or line.text.endswith("。")


def _repeated_header(lines: Sequence[Line], table: Table, start: int, body: int) -> range:
    """The lines from `start` that repeat the table's header at the top of the next page, if they do."""
    header = [line.text for line in lines[table.start : table.body]]
    size = header_size(lines[table.start : table.body], table.columns)
    is_overleaf = start > 0 and lines[start].page == lines[start - 1].page + 1
    is_same = start + size <= body and [line.text for line in lines[start : start + size]] == header[:size]
    return range(start, start + size * (is_overleaf and is_same))


def _goes_on(
    lines: Sequence[Line], table: Table, header: range, body: int, columns: list[Column], *, is_repeated: bool
) -> bool:
    """Whether a run of rows belongs to the table before it, past some labels, headings or a page break."""
    last, between, is_new = lines[table.end - 1], lines[table.end : header.start], bool(header) and not is_repeated
    most = _CHINESE_LABEL_LINES if HAN.search(last.text) else _LABEL_LINES
    if len(between) > most or not share_columns(table.columns, columns, exactly=is_new):
        return False
    if between and _is_bold_row(lines[body]) and not _is_row(lines[body]):
        return False
    if is_new and (lines[body].page != last.page or any(_is_title(line) for line in between)):
        return False
    for above, line in pairwise(lines[table.end - 1 : body + 1]):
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
