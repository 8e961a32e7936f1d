"""Joins phrases into lines."""

import re
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

from surefoot.knowledge.characters import raised
from surefoot.knowledge.readers.layout.page import Line, Phrase, Word
from surefoot.knowledge.readers.layout.wording import BULLETS, RAISED, UNSPACED, is_figure

# The narrowest printed space is 0.2 of the type's size.
SPACE = 0.13

_CURRENCY = re.compile(r"[(（]?(?:[A-Z]{1,2})?[$€£¥￥][(（]?|[(（]")
_CLOSING = re.compile(rf"[)）%]+|[{RAISED}, ]+|bps?|pts?|ppt")
_BULLET = re.compile(rf"[{BULLETS}√□]|[–—o*-]")
_NUMBERING = r"[(（]\w{1,4}[)）]|\w{1,2}[.)、]|[ivx]+\.|\d\d?(?:\.\d\d?)+[.*+†#]*|第\w{1,3}[章节]"
_MARKER = re.compile(rf"{_BULLET.pattern}|{_NUMBERING}|[{RAISED}*†‡]+|(?:item|note|part) [\w.]{{1,5}}\W?", re.I)
_SMALL_MARK = re.compile(r"\(\w\)|\w")

_T = TypeVar("_T", Word, Phrase)
_LEFT, _BASELINE = attrgetter("left"), attrgetter("baseline")


def lines_of(phrases: Iterable[Phrase], page: int, region: int = 0) -> list[Line]:
    return [Line(_folded(row), page, region) for row in rows_of(phrases, 0.4)]


def is_bullet(text: str) -> bool:
    return _BULLET.fullmatch(text) is not None


def rows_of(parts: Iterable[_T], tolerance: float) -> list[list[_T]]:
    """Group the parts whose baselines differ by less than this share of their size, each group from left to right."""
    rows: list[list[_T]] = []
    first = None
    for part in sorted(parts, key=_BASELINE):
        if first is None or part.baseline - first.baseline > tolerance * min(first.size, part.size):
            rows.append([])
            first = part
        rows[-1].append(part)
    for row in rows:
        row.sort(key=_LEFT)
    return rows


def _folded(row: list[Phrase]) -> list[Phrase]:
    """The row without the gaps that part no cells, as after a currency sign or a bullet."""
    folded = row[:1]
    for phrase in row[1:]:
        last = folded[-1]
        gap = (phrase.left - last.right) / phrase.size
        parts: tuple[Phrase, ...] = ()
        if _CURRENCY.fullmatch(last.text) and is_figure(phrase.text):
            text = last.text + " " * (last.text[-1] not in "(（") + phrase.text
        elif _CLOSING.fullmatch(phrase.text) and is_figure(last.text) and gap < 3:
            text = last.text + " " * phrase.text.isalpha() + phrase.text
        elif phrase.size < 0.72 * last.size and _SMALL_MARK.fullmatch(phrase.text) and len(row) == 2:
            # The mark of a figure that is on a lower line of this row.
            text, phrase = last.text + raised(phrase.text), last
        elif len(folded) == 1 and _is_spaced_out(row[0].text, phrase.text) and gap < 5:
            text = last.text + phrase.text
        elif gap < SPACE or (len(folded) == 1 and _is_marked(last, phrase, is_cell=len(row) > 2 and gap > 0.9)):
            text, parts = f"{last.text} {phrase.text}", (last, phrase)
        else:
            folded.append(phrase)
            continue
        main = max(phrase, last, key=lambda each: len(each.text))
        folded[-1] = replace(main, text=text, left=last.left, right=max(phrase.right, last.right), parts=parts, cuts=())
    return folded


def _is_marked(first: Phrase, second: Phrase, *, is_cell: bool) -> bool:
    """Whether `first` is only the bullet or the number of `second`. In a longer row, a number has its own column."""
    return not is_figure(second.text) and (_BULLET if is_cell else _MARKER).fullmatch(first.text) is not None


def _is_spaced_out(first: str, other: str) -> bool:
    """Chinese sets a short label such as 合计 with wide gaps between its characters."""
    return len(first) == len(other) == 1 and bool(UNSPACED.match(first) and UNSPACED.match(other))
