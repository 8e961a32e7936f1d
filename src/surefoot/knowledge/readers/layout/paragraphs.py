"""Rejoins printed lines into paragraphs and headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from surefoot.knowledge.document import Block, is_chinese_heading, paragraph
from surefoot.knowledge.readers.items import starts_item
from surefoot.knowledge.readers.layout.page import Line
from surefoot.knowledge.readers.layout.wording import BULLETS, UNSPACED, ends_in_hyphen, run_on

_BULLET = re.compile(rf"[{BULLETS}]|[–o*] |⁽")
# A syllable is as wide as two letters.
_KOREAN = re.compile("[\uac00-\ud7a3]")
_CLOSED = re.compile(r"[.:;!?。：；！？][”\"’)]*$")
# A Chinese line with fewer characters than this is no full line of a page, or of one of its columns.
_FULL_LINE_CHARS, _FULL_COLUMN_CHARS = 25, 10


def paragraphs_of(lines: Sequence[Line]) -> Iterator[Block]:
    for _, group in groupby(lines, key=lambda line: line.page):
        own = list(group)
        pitch = _pitch(own)
        margins = {region: _margin(list(column)) for region, column in groupby(own, key=lambda line: line.region)}
        gathered = [own[0]]
        for line in own[1:]:
            above = gathered[-1]
            if UNSPACED.search(above.text):
                goes_on = _wraps(above, line, margins[above.region])
            else:
                goes_on = _continues(gathered, line, pitch)
            if not goes_on:
                yield _paragraph(gathered)
                gathered = []
            gathered.append(line)
        yield _paragraph(gathered)


def _paragraph(lines: list[Line]) -> Block:
    parts, size, hyphens = [], 0, []
    for line, below in pairwise(lines):
        parts.append(run_on(line.text, below.text).removesuffix(below.text))
        size += len(parts[-1])
        hyphens += [size - 1] * ends_in_hyphen(line.text)
    text = "".join(parts) + lines[-1].text
    block = paragraph(text, lines[0].page, emphasised=all(line.emphasised for line in lines))
    return replace(block, flaws=tuple(hyphens)) if hyphens else block


def _margin(lines: list[Line]) -> float:
    """Where the full lines of a column of Chinese end."""
    rights = [line.right for line in lines if len(line.text) > _FULL_LINE_CHARS]
    if not rights:
        narrow = [
            line.right for line in lines if len(line.text) > _FULL_COLUMN_CHARS and re.search("[，。、]", line.text)
        ]
        rights = narrow if len(narrow) > 1 else []
    return median(rights or [float("inf")])


def _wraps(above: Line, line: Line, margin: float) -> bool:
    """Whether `line` continues the Chinese paragraph above: that line is full, and this one is not indented."""
    is_closed = bool(_CLOSED.search(above.text))
    is_full = above.right > margin - (1.2 if is_closed else 3) * above.size and len(above.text) > _FULL_COLUMN_CHARS
    is_full = (
        is_full
        and len(above.phrases) < 3
        and (len(above.text) > _FULL_LINE_CHARS or above.left < line.left + 3 * line.size)
    )
    is_indented = line.left > above.left + line.size and is_closed
    is_next = 0 < line.baseline - above.baseline < 3 * line.size if line.region == above.region else not is_closed
    return is_full and is_next and not is_indented and not is_chinese_heading(line.text)


def _pitch(lines: list[Line]) -> float:
    """The distance between lines of one paragraph, in units of their size, taken where a sentence plainly runs on."""
    steps = [(line.baseline - above.baseline) / line.size for above, line in pairwise(lines) if line.text[0].islower()]
    return median([step for step in steps if 0.6 < step < 2.8] or [1.3])


def _continues(gathered: list[Line], line: Line, pitch: float) -> bool:
    above = gathered[-1]
    if _BULLET.match(line.text):
        return False
    closed = bool(_CLOSED.search(above.text))
    step = (line.baseline - above.baseline) / max(above.size, line.size)
    first_word = line.text.split()[0]
    if ends_in_hyphen(above.text) or (first_word.islower() and line.text[0].isalpha() and not closed):
        # This also follows a sentence to the top of the next column.
        return step < 2 * pitch
    if not 0 < step < 1.25 * pitch or abs(above.size - line.size) > 0.2 * line.size:
        return False
    if starts_item(line.text) and (closed or line.emphasised or starts_item(gathered[0].text)):
        return False
    if above.emphasised != line.emphasised and (closed or (above.emphasised and len(gathered) == 1)):
        return False
    # A line was wrapped only if the next word would not have fitted on it.
    edge = max(line.right, *(earlier.right for earlier in gathered[-3:]))
    next_word = (line.right - line.left) * (len(first_word) + 1) / len(line.text)
    is_full = above.right + next_word + (1.15 if closed else 4.5) * line.size > edge
    # Stacked short lines, such as an address or a centred title, each fill their own narrow column.
    is_aligned = abs(above.left - line.left) < 1.15 * line.size or bool(
        _BULLET.match(above.text) or above.phrases[0].parts
    )
    length = len(above.text) + len(_KOREAN.findall(above.text))
    return is_full and (len(gathered) > 1 or length > (40 if is_aligned else 70))
