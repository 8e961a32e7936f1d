"""Makes rows of cells from the lines of an aligned table, so that a wrapped label is one label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from surefoot.knowledge.readers.layout.alignment import Column, cells_of, places_of
from surefoot.knowledge.readers.layout.page import Line, Phrase, Rule
from surefoot.knowledge.readers.layout.wording import (
    UNSPACED,
    has_open_bracket,
    is_amount,
    is_figure,
    run_on,
    starts_an_entry,
)

_UNFINISHED = re.compile(
    r"(?:[,/&–—、，的及和与或]|\w-|\b(?:and|or|of|to|for|from|in|on|at|by|with|the|before|after|under|within|per))$"
    r"|\b(?:Jan|Febr)uary$|\b(?:March|April|June|July|August|(?:Septem|Octo|Novem|Decem)ber)$"
)
_MARK = re.compile(r"\((?:\d\d?|[a-z])\)")
# Scores of how two lines fit together. They are one row from `_LIKELY` up. In a table whose every row has its own rule
# or shading, two lines in one band need no help from their words, and nor do cells that are almost level.
_STARTS_ANEW, _UNLIKELY, _LIKELY, _GOES_ON, _IN_ONE_BAND, _LEVEL = -2, -1, 1, 3, 4, 9


@dataclass(slots=True)
class Row:
    page: int
    cells: list[str]
    left: float = 0


@dataclass(slots=True)
class _Placed:
    line: Line
    cells: dict[int, Phrase]
    has_figures: bool


def body_rows(lines: Sequence[Line], columns: list[Column], fit: "Fit") -> list[Row]:
    placed = [_placed(line, columns) for line in lines]
    groups = [[each] for each in placed]
    # The surest joins come first, so a line between two rows of figures goes to the one that it fits better.
    joins = sorted((-fit.of(above, below), -at) for at, (above, below) in enumerate(pairwise(placed)))
    for score, at in ((-score, -at) for score, at in joins):
        upper, lower = groups[at], groups[at + 1]
        if score >= _LIKELY and not _collide(upper, lower):
            upper += lower
            groups[at + 1 : at + 1 + len(lower)] = [upper] * len(lower)
    return [_row(group, len(columns)) for at, group in enumerate(groups) if at == 0 or group is not groups[at - 1]]


def _placed(line: Line, columns: list[Column]) -> _Placed:
    cells: dict[int, Phrase] = {}
    phrases = cells_of(line, columns)
    for at, phrase in zip(places_of(phrases, columns), phrases, strict=True):
        if before := cells.get(at):
            phrase = Phrase(f"{before.text} {phrase.text}", before.left, phrase.right, phrase.baseline, phrase.size)
        cells[at] = phrase
    return _Placed(line, cells, any(at and is_amount(phrase.text) for at, phrase in cells.items()))


def _collide(upper: list[_Placed], lower: list[_Placed]) -> bool:
    if not (any(each.has_figures for each in upper) and any(each.has_figures for each in lower)):
        return False
    # Cells of one row may be set at different heights. Then their lines overlap, and their columns do not.
    taken = {at for each in upper for at, phrase in each.cells.items() if is_figure(phrase.text)}
    is_level = 0 <= lower[0].line.baseline - upper[-1].line.baseline < 0.85 * lower[0].line.size
    return not is_level or any(at in taken for each in lower for at in each.cells)


def _row(group: list[_Placed], width: int) -> Row:
    cells = [""] * width
    for each in group:
        for at, phrase in each.cells.items():
            cells[at] = run_on(cells[at], phrase.text)
    return Row(next((each for each in group if each.has_figures), group[0]).line.page, cells, group[0].line.left)


class Fit:
    """Scores how surely two lines that follow each other belong to one row.

    `dividers` has the rules and the edges of shading on each page.
    """

    def __init__(self, lines: Sequence[Line], columns: list[Column], dividers: Mapping[int, Sequence[Rule]]) -> None:
        self._columns, self._dividers = columns, dividers
        placed = [_placed(line, columns) for line in lines]
        self._widest = [
            max((p.cells[at].right for p in placed if at in p.cells), default=0) for at in range(len(columns))
        ]
        starts = ([each.cells[at].text[0] for each in placed if at in each.cells] for at in range(len(columns)))
        # Where every cell is in lower case, a small first letter is no sign of a wrapped line.
        self._are_capitalised = [sum(map(str.islower, own)) <= 3 * sum(map(str.isupper, own)) + 1 for own in starts]
        rows = [
            (above, below)
            for above, below in pairwise(placed)
            if above.has_figures and below.has_figures and above.line.page == below.line.page and 0 in below.cells
        ]
        # How two lines stand that are surely two rows.
        self._pitch = median([below.line.baseline - above.line.baseline for above, below in rows] or [0])
        steps = [b.line.baseline - a.line.baseline for a, b in pairwise(placed) if a.line.page == b.line.page]
        if not rows and steps:
            self._pitch = max(steps)
        # Whether the lines of its cells stand closer together than its rows do.
        self._wraps_tightly = any(step < 0.9 * self._pitch for step in steps)
        self._is_banded = len(rows) > 1 and all(self._are_divided(a, b, at) for a, b in rows for at in (0, -1))

    def joins(self, above: Line, below: Line) -> bool:
        """For a line just outside the table. It is in a row's band only if dividers close that on both sides."""
        ats = [rule.at for rule in self._dividers[above.page] if rule.start < above.left + above.size < rule.end]
        is_under = any(0 < above.baseline - at < 1.6 * above.size for at in ats)
        is_in_band = is_under and any(0 < at - below.baseline < 0.9 * below.size for at in ats)
        return self.of(_placed(above, self._columns), _placed(below, self._columns), is_in_band) >= _LIKELY

    def of(self, above: _Placed, below: _Placed, is_in_band: bool = True) -> float:
        shared = [at for at in above.cells if at in below.cells]
        if any(is_figure(above.cells[at].text) and is_figure(below.cells[at].text) for at in shared):
            return 0
        wording = min((self._wording(above.cells[at], below.cells[at], at) for at in shared), default=0)
        if above.line.page != below.line.page:
            # After a whole row, the next page more likely starts with a title than with the end of a label.
            return wording if below.has_figures and not above.has_figures else wording - 1
        step, size = below.line.baseline - above.line.baseline, below.line.size
        if step < 0.97 * size and not shared:
            return _LEVEL
        if step > 1.9 * size or (len(shared) > 2 and 0 in shared and wording < _GOES_ON):
            return 0
        if self._are_divided(above, below, min(shared or below.cells)):
            return wording - 2 if shared else 0
        # A subheading.
        if above.has_figures and below.line.text.endswith(":") and wording < _GOES_ON:
            return 0
        if self._is_banded and is_in_band and wording > _STARTS_ANEW:
            return _IN_ONE_BAND + wording
        if not shared:
            # A label may end on the line above its figures.
            return float(0 in above.cells and not above.has_figures and below.has_figures and step < 0.95 * self._pitch)
        if 0 not in below.cells and not below.has_figures and wording > _STARTS_ANEW and step < 1.35 * size:
            return _GOES_ON
        # The lines of a cell stand closer together than rows do.
        if step < self._pitch - 0.08 * size:
            return wording + (2.25 if step < 0.8 * self._pitch and step < 1.35 * size else 1.5)
        if self._wraps_tightly or step > 1.55 * size or 0 < self._pitch < step - 0.15 * size:
            return wording - 1.75
        is_hanging = above.has_figures and not below.has_figures and below.line.left > above.line.left + size / 2
        return wording + 2 * is_hanging

    def _wording(self, above: Phrase, below: Phrase, at: int) -> float:
        """The score from the words alone."""
        # A footnote's mark that has wrapped by itself numbers no entry.
        is_mark = at == 0 and _MARK.fullmatch(below.text) and not _MARK.fullmatch(above.text)
        if above.text.endswith((":", "：", "合计", "总计", "小计")) or (starts_an_entry(below.text) and not is_mark):
            return _STARTS_ANEW
        # A line in smaller type says more about the one above it.
        is_under = abs(below.left - above.left) < above.size and below.emphasised <= above.emphasised
        if below.size < 0.92 * above.size and is_under and below.text[0] != "(" and below.text[-1] != ".":
            return _GOES_ON
        is_full = self._is_full(above, below, at)
        is_lower = below.text.lstrip("(")[:2].islower() and self._are_capitalised[at]
        if is_lower or has_open_bracket(above.text) or _UNFINISHED.search(above.text):
            return _GOES_ON + is_full
        if above.emphasised != below.emphasised or below.left < above.left - 2 * below.size:
            return _UNLIKELY - 0.5
        if not is_full:
            return _UNLIKELY
        return _LIKELY + 0.5 * (below.left > above.left + 1) + below.text[0].islower()

    def _is_full(self, above: Phrase, below: Phrase, at: int) -> bool:
        """Whether the first word of `below` would not have fitted after `above`."""
        letters = 1 if UNSPACED.match(below.text) else len(below.text.split()[0]) + 1
        reach = above.right + (below.right - below.left) * letters / len(below.text) + 0.8 * below.size
        if reach < self._widest[at]:
            return False
        following = self._columns[at + 1].left if at + 1 < len(self._columns) else above.right
        return reach - above.left > max(0.75 * (following - above.left) - 2 * above.size, 6 * above.size)

    def _are_divided(self, above: _Placed, below: _Placed, at: int) -> bool:
        """Whether a rule or an edge runs between two lines in this column, and does not only underline words."""
        top, bottom = above.line.baseline, below.line.baseline - 0.5 * below.line.size
        middle, words = (self._columns[at].left + self._columns[at].right) / 2, above.cells.get(at)
        return any(
            rule.start < middle < rule.end
            and not (words and words.left - 1 < rule.start and rule.end < words.right + 1)
            for rule in self._dividers[above.line.page]
            if top < rule.at < bottom
        )
