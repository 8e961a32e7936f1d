"""Rejoins a PDF's lines into paragraphs, headings and tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from statistics import median

from surefoot.knowledge.characters import HAN
from surefoot.knowledge.document import Block, Kind, is_chinese_heading, paragraph
from surefoot.knowledge.readers.items import starts_item

_BULLET = re.compile(r"[•●▪◦■·☐☒\ue000-\uf8ff]|[–o*] ")
_BARE_AMOUNT = re.compile(r"[$€£¥][\d$€£¥,.() ]+[\d)]")
_CLOSED = re.compile(r"[.:;!?。：；！？][”\"’)]*$")
# Between two rows of figures, this many short lines are row labels and not the table's end.
_LABEL_LINES, _LABEL_CHARS = 4, 130
# Chinese statements print every prescribed row, even without figures, and their labels are shorter.
_CHINESE_LABEL_LINES, _CHINESE_LABEL_CHARS = 30, 25
_FULL_WIDTH = re.compile("[\u3000-\u9fff\uff00-\uffef]")


@dataclass(frozen=True, slots=True)
class Line:
    """One printed line. Distances are in points, from the bottom left of the page."""

    text: str
    page: int
    left: float
    right: float
    bottom: float
    height: float
    emphasised: bool
    hyphenated: bool
    is_row: bool

    @property
    def kind(self) -> Kind:
        return "table" if self.is_row else "heading" if self.emphasised else "text"


def whole_lines(pieces: list[Line]) -> list[Line]:
    """Rejoin the lines that pdfium has broken in two, as it does at an anchor or a footnote mark."""
    lines: list[Line] = []
    for piece in pieces:
        last = lines[-1] if lines else None
        if (
            last is not None
            and last.page == piece.page
            and abs(last.bottom - piece.bottom) < piece.height / 2
            and last.left < piece.left
            and not last.hyphenated
        ):
            lines[-1] = replace(
                max(last, piece, key=lambda part: len(part.text)),
                text=f"{last.text} {piece.text}",
                left=last.left,
                right=piece.right,
                hyphenated=piece.hyphenated,
                is_row=last.is_row or piece.is_row,
            )
        else:
            lines.append(piece)
    return lines


def pdf_blocks(lines: list[Line]) -> list[Block]:
    return [block for _, page in groupby(lines, key=lambda line: line.page) for block in _page_blocks(list(page))]


def _page_blocks(lines: list[Line]) -> Iterator[Block]:
    pitch = _pitch(lines)
    margin = median([line.right for line in lines if len(line.text) > _CHINESE_LABEL_CHARS] or [0])
    tabular = _table_lines(lines)
    for is_table, group in groupby(enumerate(lines), key=lambda numbered: numbered[0] in tabular):
        run = [line for _, line in group]
        if is_table:
            yield Block(
                "".join(line.text + "\n" * (not line.hyphenated) for line in run).rstrip(), run[0].page, kind="table"
            )
            continue
        gathered = [run[0]]
        for line in run[1:]:
            is_chinese = HAN.search(gathered[-1].text)
            if not (_wraps(gathered[-1], line, margin) if is_chinese else _continues(gathered, line, pitch)):
                yield _paragraph(gathered)
                gathered = []
            gathered.append(line)
        yield _paragraph(gathered)


def _runs_on(line: Line, below: Line) -> bool:
    # The hyphen stays: nothing tells "third-party" from a word broken to fit, and filings seldom break words.
    return line.hyphenated or bool(_FULL_WIDTH.match(line.text[-1]) and _FULL_WIDTH.match(below.text))


def _paragraph(lines: list[Line]) -> Block:
    parts = [line.text + " " * (not _runs_on(line, below)) for line, below in pairwise(lines)] + [lines[-1].text]
    block = paragraph("".join(parts), lines[0].page, emphasised=all(line.emphasised for line in lines))
    ends = accumulate(map(len, parts))
    return replace(block, flaws=tuple(end - 1 for end, line in zip(ends, lines, strict=True) if line.hyphenated))


def _wraps(above: Line, line: Line, margin: float) -> bool:
    """Whether `line` continues the Chinese paragraph above: that line is full, and this one is not indented."""
    is_full = above.right > margin - 3 * above.height and len(above.text) > _CHINESE_LABEL_CHARS
    is_indented = line.left > above.left + line.height and bool(_CLOSED.search(above.text))
    is_next = 0 < above.bottom - line.bottom < 3 * line.height
    return is_full and is_next and not is_indented and not is_chinese_heading(line.text)


def _pitch(lines: list[Line]) -> float:
    """The distance between lines of one paragraph, in line heights, taken where a sentence plainly runs on."""
    steps = [(above.bottom - line.bottom) / line.height for above, line in pairwise(lines) if line.text[0].islower()]
    return median([step for step in steps if 0.5 < step < 2.5] or [1.15])


def _continues(gathered: list[Line], line: Line, pitch: float) -> bool:
    above = gathered[-1]
    if above.hyphenated:
        return True
    if _BULLET.match(line.text):
        return False
    closed = bool(_CLOSED.search(above.text))
    step = (above.bottom - line.bottom) / max(above.height, line.height)
    if line.text.split()[0].islower() and line.text[0].isalpha() and not closed:
        # This also follows a sentence to the top of the next column.
        return step < 2 * pitch
    if not 0 < step < 1.25 * pitch or abs(above.height - line.height) > 0.2 * line.height:
        return False
    if starts_item(line.text) and (closed or line.emphasised or starts_item(gathered[0].text)):
        return False
    if above.emphasised != line.emphasised and (closed or (above.emphasised and len(gathered) == 1)):
        return False
    # A line was wrapped only if the next word would not have fitted on it.
    edge = max(line.right, *(earlier.right for earlier in gathered[-3:]))
    next_word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    is_full = above.right + next_word + (1 if closed else 4) * line.height > edge
    # Stacked short lines, such as an address or a centred title, each fill their own narrow column.
    is_aligned = abs(above.left - line.left) < line.height or bool(_BULLET.match(above.text))
    return is_full and (len(gathered) > 1 or len(above.text) > (40 if is_aligned else 70))


def _table_lines(lines: list[Line]) -> set[int]:
    rows = [index for index, line in enumerate(lines) if line.is_row or _BARE_AMOUNT.fullmatch(line.text)]
    tabular = set(rows)
    for previous, row in pairwise([-1, *rows]):
        between = lines[previous + 1 : row]
        most = _CHINESE_LABEL_LINES if HAN.search(lines[row].text) else _LABEL_LINES
        if previous >= 0 and len(between) <= most and all(map(_is_label, between)):
            tabular.update(range(previous, row))
            continue
        top = row
        for index in range(row - 1, previous, -1):
            if not _is_label(lines[index]) or top - index > _LABEL_LINES:
                break
            if _heads_columns(lines[index], lines[row]):
                top = index
        tabular.update(range(top, row))
    return tabular


def _is_label(line: Line) -> bool:
    if HAN.search(line.text):
        return len(line.text) <= _CHINESE_LABEL_CHARS and "。" not in line.text and not is_chinese_heading(line.text)
    return len(line.text) <= _LABEL_CHARS and not line.text.endswith(".") and not starts_item(line.text)


def _heads_columns(line: Line, row: Line) -> bool:
    # Column headings stand over the figures, on the right; a title starts at the left or is centred.
    is_sparse = line.right - line.left > len(line.text) * line.height
    return is_sparse or (line.left + line.right) / 2 > row.left + 0.6 * (row.right - row.left)
