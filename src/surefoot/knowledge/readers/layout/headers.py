"""Puts the headings of an aligned table over their columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from surefoot.knowledge.readers.layout.alignment import Column, cells_of, overlap
from surefoot.knowledge.readers.layout.page import Line, Phrase, Rule
from surefoot.knowledge.readers.layout.rows import Row
from surefoot.knowledge.readers.layout.wording import YEAR, is_amount, is_figure, run_on

_UNIT = re.compile(r"[(（].*\b(?:in|except|unaudited)\b.*[)）]|.*单位[:：].*", re.I)


@dataclass(slots=True)
class _Heading:
    text: str
    # Its highest line so far.
    top: Phrase
    first: int
    last: int
    # Counted from the lowest row of headings.
    level: int


def header_size(lines: Sequence[Line], columns: list[Column]) -> int:
    """How many of the lines above the first figures are headings. The rest are labels, or rows of words."""
    edge, size = columns[min(1, len(columns) - 1)].left, len(lines)
    rows = [(at, line) for at, line in enumerate(lines) if len(line.phrases) > 1]
    for (_, first), (at, line) in pairwise(rows):
        has_label = line.phrases[0].right < edge and line.text[0] not in "(（" and not line.text[0].islower()
        is_whole = first.phrases[0].right < edge and (first.emphasised or len(first.phrases) >= len(columns))
        is_row = not _heads_periods(line) and (is_whole or _are_years(first))
        if has_label and not line.emphasised and (is_row or (_are_years(first) and is_figure(line.phrases[-1].text))):
            size = at
            break
    while size and len((last := lines[size - 1]).phrases) == 1 and (last.right < edge or is_amount(last.text)):
        size -= 1
    return size


def _are_years(line: Line) -> bool:
    """Whether a line has several years that lie close together. Other numbers of that size are figures."""
    years = [int(phrase.text) for phrase in line.phrases if YEAR.fullmatch(phrase.text)]
    return len(years) > 1 and max(years) - min(years) <= 10


def _heads_periods(line: Line) -> bool:
    return _are_years(line) or any(YEAR.search(each.text) and not each.text.isdigit() for each in line.phrases[1:])


def with_blank_columns(columns: list[Column], header: Sequence[Line]) -> list[Column]:
    """Add the columns that have a heading and nothing under it."""
    lowest = next((line.phrases for line in reversed(header) if len(line.phrases) > 1), [])
    unheaded = [column for column in columns if all(overlap(column, phrase) <= 0 for phrase in lowest)]
    for phrase in lowest:
        if any(overlap(column, phrase) > 0 for column in columns) or _UNIT.fullmatch(phrase.text):
            continue
        # A heading may be set left over figures that are set right, or centred over short labels.
        at = sum(column.right <= phrase.left for column in columns)
        is_over_labels = phrase is lowest[0] and (
            at == len(columns) or 2 * phrase.left < columns[0].left + columns[at].left
        )
        beside = columns[max(at - 1, 0 if is_over_labels else 1) : at + 1]
        if free := [column for column in beside if column in unheaded]:
            column = max(free, key=lambda each: overlap(each, phrase))
            unheaded.remove(column)
            column.left, column.right = min(column.left, phrase.left), max(column.right, phrase.right)
        else:
            columns = [*columns[:at], Column(phrase.left, phrase.right), *columns[at:]]
    return columns


def header_rows(lines: Sequence[Line], columns: list[Column], rules: Sequence[Rule]) -> list[Row]:
    """A heading that wraps is one cell. One that spans columns is in the first of them, in a row above theirs."""
    headings: list[_Heading] = []
    floor = 0
    for whole in reversed(lines):
        line = Line(cells_of(whole, columns), whole.page)
        if len(line.phrases) == 1 and line.left > columns[0].right and not headings and _UNIT.fullmatch(line.text):
            headings.append(_Heading(line.text, line.phrases[0], min(1, len(columns) - 1), len(columns), 0))
            floor = 1
            continue
        above_floor = [each for each in headings if each.level >= floor]
        spans = _spans(line, columns, rules, [each for each in above_floor if each.first])
        for phrase, (first, last) in zip(line.phrases, spans, strict=True):
            under = [each for each in headings if each.level >= floor and each.first <= last and first <= each.last]
            if wrapped := _wrapped_from(phrase, line, above_floor, rules):
                wrapped.text, wrapped.top = run_on(phrase.text, wrapped.text), phrase
            elif beside := next((each for each in under if each.top in line.phrases and each.first == first), None):
                beside.text += f" {phrase.text}"
            else:
                level = max((each.level + 1 for each in under if each.top not in line.phrases), default=floor)
                headings.append(_Heading(phrase.text, phrase, first, last, level))
    rows = [Row(lines[0].page, [""] * len(columns)) for _ in range(max((h.level + 1 for h in headings), default=0))]
    for heading in headings:
        cells = rows[-1 - heading.level].cells
        cells[heading.first] = f"{heading.text} {cells[heading.first]}".strip()
    return rows


def _wrapped_from(phrase: Phrase, line: Line, headings: list[_Heading], rules: Sequence[Rule]) -> _Heading | None:
    """The heading of which `phrase` is an earlier line."""
    below = [each for each in headings if 0 < each.top.baseline - phrase.baseline < 1.8 * phrase.size]
    under = [each for each in below if overlap(each.top, phrase) > 0]
    if len(under) != 1 or _underline(phrase, rules, under[0].top.baseline - 0.3 * phrase.size):
        return None
    # "Year ended" may stand over the middle one of three years, and head them all.
    periods = sum(YEAR.search(each.text) is not None for each in below)
    return None if YEAR.search(under[0].text) and periods > len(line.phrases) else under[0]


def _underline(phrase: Phrase, rules: Sequence[Rule], bottom: float) -> Rule | None:
    middle = (phrase.left + phrase.right) / 2
    return next((rule for rule in rules if phrase.baseline < rule.at < bottom and rule.start < middle < rule.end), None)


def _spans(line: Line, columns: list[Column], rules: Sequence[Rule], lower: list[_Heading]) -> list[tuple[int, int]]:
    """The first and last column that each phrase of a line heads."""
    spans = []
    for phrase in line.phrases:
        shared = [overlap(phrase, column) for column in columns]
        best = shared.index(max(shared))
        over = [at for at, width in enumerate(shared) if width > phrase.size / 2 and at]
        rule = _underline(phrase, rules, phrase.baseline + phrase.size)
        if rule and sum(rule.start < each.right and each.left < rule.end for each in line.phrases) == 1:
            ruled = [at for at, each in enumerate(columns) if rule.start < (each.left + each.right) / 2 < rule.end]
            over = ruled if ruled and ruled[0] else over
        before = best - (phrase.left < columns[best].left)
        if not over and lower and shared[best] < phrase.size / 2 and 0 < before < len(columns) - 1:
            over = [before, before + 1]
        is_label = best == 0 and (shared[0] > 0 or not over)
        spans.append((over[0], over[-1]) if over and not is_label else (best, best))
    if not lower and len({first for first, _ in spans}) < len(spans):
        return [(max(range(len(columns)), key=lambda at: overlap(each, columns[at])),) * 2 for each in line.phrases]
    return _widened(line, spans, columns) if lower else spans


def _widened(line: Line, spans: list[tuple[int, int]], columns: list[Column]) -> list[tuple[int, int]]:
    """If the headings are centred over equal groups of all the columns of figures, each spans its group."""
    own = [phrase for phrase, (first, _) in zip(line.phrases, spans, strict=True) if first]
    if not own or (len(columns) - 1) % len(own):
        return spans
    size = (len(columns) - 1) // len(own)
    groups = [(first, first + size - 1) for first in range(1, len(columns), size)]
    is_centred = all(
        abs(phrase.left + phrase.right - columns[first].left - columns[last].right) < 5 * phrase.size
        for phrase, (first, last) in zip(own, groups, strict=True)
    )
    return spans[: len(spans) - len(own)] + groups if is_centred else spans
