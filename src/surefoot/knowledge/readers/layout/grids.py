"""Tables whose cells are boxed in by rules."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from surefoot.knowledge.readers.layout.lines import lines_of
from surefoot.knowledge.readers.layout.page import Line, Page, Rule, Word
from surefoot.knowledge.readers.layout.phrases import phrases_of
from surefoot.knowledge.readers.layout.wording import has_open_bracket, is_amount, is_figure, run_on, starts_an_entry

# Rules this close, in points, touch or are one double rule.
_NEAR = 2.5
# With more than this many rules in one direction, the page is a drawing.
_MOST_RULES = 1000
_BEGUN = re.compile(r"[-−(（]?(?=.*[,.])(?:\d{1,3}(?:,\d{3})*(?:,\d{0,2}|\.\d*)?|\d+\.\d*)[%)）]*")
_WHOLE = re.compile(r"[-−(（]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?[%)）]*|\d+,\d\d?")


@dataclass(slots=True)
class Cell:
    text: str = ""
    # Whether its last line has no room for more, so that it may go on overleaf.
    is_full: bool = False
    left: float = 0


@dataclass(slots=True)
class Grid:
    page: int
    top: float
    borders: list[float]
    rows: list[list[Cell]]


class _Box(NamedTuple):
    column: int
    left: float
    right: float
    lines: list[Line]


def grids_of(page: Page) -> tuple[list[Grid], list[Word]]:
    """The page's ruled tables, and the words outside them."""
    grids, words = [], page.words
    for horizontals, verticals in _frames(joined(page.horizontals), joined(page.verticals)):
        # A table may be open at its sides, or at the edge of the page.
        xs = _places([rule.at for rule in verticals], horizontals)
        ys = _places([rule.at for rule in horizontals], verticals)
        inside, beside, outside = list[Word](), list[Word](), list[Word]()
        for word in words:
            is_level = ys[0] < _middle(word) < ys[-1]
            (inside if is_level and xs[0] < (word.left + word.right) / 2 < xs[-1] else outside).append(word)
            beside += [word] * (is_level and not xs[0] < word.left < xs[-1])
        rows = _rows(inside, xs, ys, horizontals, verticals)
        # A box may only pick out some columns of a wider table.
        if rows and not (
            beside and (_are_figures([w.text for w in beside]) or _are_figures([r[0].text for r in rows]))
        ):
            grids.append(Grid(page.number, ys[0], xs, rows))
            words = outside
    return grids, words


def mend_split_row(grid: Grid, following: Grid) -> None:
    """If a page break fell inside the last row of `grid`, take the rest of that row from the next page."""
    widths = [[right - left for left, right in pairwise(each.borders)] for each in (grid, following)]
    if len(widths[0]) != len(widths[1]) or not np.allclose(widths[0], widths[1], atol=2 * _NEAR) or not grid.rows:
        return
    repeated = sum(
        1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(grid.rows[:-1], following.rows[:-1], strict=False))
    )
    last, first = grid.rows[-1], following.rows[repeated]
    both = [(above, below) for above, below in zip(last, first, strict=True) if above.text and below.text]
    if both and all(_goes_on(above, below.text) for above, below in both):
        whole = [Cell(_continued(a, b.text), b.is_full, a.left) for a, b in zip(last, first, strict=True)]
        # The row is cited on the page that has its figures.
        if any(is_amount(cell.text) for cell in last) or not any(is_amount(cell.text) for cell in first):
            grid.rows[-1] = whole
            del following.rows[repeated]
        else:
            following.rows[repeated] = whole
            del grid.rows[-1]


def joined(rules: Sequence[Rule]) -> list[Rule]:
    """Whole rules, from the pieces in which they are drawn cell by cell."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if not levels or rule.at > levels[-1][0].at + _NEAR / 2:
            levels.append([])
        levels[-1].append(rule)
    whole: list[Rule] = []
    for level in levels:
        at, (first, *rest) = level[0].at, sorted(level, key=lambda rule: rule.start)
        whole.append(Rule(at, first.start, first.end))
        for rule in rest:
            if rule.start > whole[-1].end + _NEAR / 2:
                whole.append(Rule(at, rule.start, rule.end))
            elif rule.end > whole[-1].end:
                whole[-1] = Rule(at, whole[-1].start, rule.end)
    return [rule for rule in whole if rule.end - rule.start > 2 * _NEAR]


def _frames(horizontals: list[Rule], verticals: list[Rule]) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """The groups of rules that touch each other."""
    if not (0 < len(horizontals) <= _MOST_RULES and 0 < len(verticals) <= _MOST_RULES):
        return
    (y, left, right), (x, top, bottom) = np.array(horizontals).T[:, :, None], np.array(verticals).T
    touch = (left - _NEAR < x) & (x < right + _NEAR) & (top - _NEAR < y) & (y < bottom + _NEAR)
    while touch.any():
        down = touch[touch.any(axis=1).argmax()]
        while ((wider := touch[across := touch[:, down].any(axis=1)].any(axis=0)) != down).any():
            down = wider
        yield [horizontals[i] for i in np.flatnonzero(across)], [verticals[i] for i in np.flatnonzero(down)]
        touch[across] = False


def _places(ats: list[float], crossing: list[Rule]) -> list[float]:
    places: list[float] = []
    for at in sorted([*ats, min(rule.start for rule in crossing), max(rule.end for rule in crossing)]):
        if not places or at > places[-1] + 1.5 * _NEAR:
            places.append(at)
    return places


def _middle(word: Word) -> float:
    return word.baseline - 0.35 * word.size


def _borders(places: list[float], rules: list[Rule], across: list[float]) -> list[list[int]]:
    """For each strip between two of `across`, the indexes of the `places` at which a rule crosses it."""
    indexed = [(bisect_right(places, rule.at) - 1, rule) for rule in rules]
    middles = ((start + end) / 2 for start, end in pairwise(across))
    return [sorted({0, *(index for index, rule in indexed if rule.start < at < rule.end)}) for at in middles]


def _rows(
    words: list[Word], xs: list[float], ys: list[float], horizontals: list[Rule], verticals: list[Rule]
) -> list[list[Cell]] | None:
    """The cells, a merged one in its first row and column. None if the rules do not part every cell from the next."""
    if len(xs) < 3 or not words:
        return None
    lefts, tops = _borders(xs, verticals, ys), _borders(ys, horizontals, xs)
    held: defaultdict[tuple[int, int], list[Word]] = defaultdict(list)
    for word in words:
        row, column = bisect_right(ys, _middle(word)) - 1, bisect_right(xs, (word.left + word.right) / 2) - 1
        column = lefts[row][bisect_right(lefts[row], column) - 1]
        held[tops[column][bisect_right(tops[column], row) - 1], column].append(word)
    parted = [key for key, own in held.items() if _spans_unruled_cells(own, xs)]
    if sum(len(held[key]) for key in parted) > len(words) / 3:
        return None
    for row, first in parted:
        for word in held.pop((row, first)):
            column = bisect_right(xs, (word.left + word.right) / 2) - 1
            held[row, column].append(word)
            lefts[row] = sorted({*lefts[row], column})
    if len({column for _, column in held}) < 2 and len(ys) < 3:
        return None
    rows: list[list[Cell]] = []
    for row, keys in groupby(sorted(held), key=lambda key: key[0]):
        boxes = [
            _Box(column, xs[column], xs[next((at for at in lefts[row] if at > column), -1)], _lines(held[row, column]))
            for _, column in keys
        ]
        for part in _unruled_rows(boxes, is_only_row=len(ys) == 3) if rows else [boxes]:
            rows.append([Cell() for _ in xs[1:]])
            for box in part:
                if (cell := _cell(box)) is None:
                    return None
                rows[-1][box.column] = cell
    return rows


def _spans_unruled_cells(words: list[Word], xs: list[float]) -> bool:
    """Whether what looks like a merged cell is several, since some styles rule only every other row."""
    if len({bisect_right(xs, word.left + 1) for word in words}) < 2:
        return False
    phrases = [phrase for line in _lines(words) for phrase in line.phrases]
    spans = {(bisect_right(xs, phrase.left + 1), bisect_right(xs, phrase.right - 1)) for phrase in phrases}
    return len(spans) > 1 and all(first == last for first, last in spans)


def _lines(words: list[Word]) -> list[Line]:
    return lines_of(phrases_of(words), 0)


def _unruled_rows(boxes: list[_Box], *, is_only_row: bool) -> list[list[_Box]]:
    """Several rows may share their boxes. Then each box has a line for every row, and some did not need to wrap."""
    count = len(boxes[0].lines)
    if len(boxes) < 2 or any(len(box.lines) != count for box in boxes):
        return [boxes]
    if not is_only_row and not any(all(is_figure(line.text) for line in box.lines) for box in boxes):
        return [boxes]
    are_short = [all(box.right - box.left > 2 * (line.right - line.left) for line in box.lines) for box in boxes]
    return (
        [[box._replace(lines=[box.lines[at]]) for box in boxes] for at in range(count)] if any(are_short) else [boxes]
    )


def _cell(box: _Box) -> Cell | None:
    lines, width, right = box.lines, box.right - box.left, box.right
    cell, figures = Cell(), 0
    for line in lines:
        is_wrapped = _is_one_figure(cell, line.text)
        figures += 0 if is_wrapped else sum(is_amount(phrase.text) for phrase in line.phrases)
        # A cell's padding is up to 6 points on each side.
        room = width - (line.right - line.left) - 12 if is_figure(line.text) else right - line.right - 6
        word = line.size * (4 if line.text.isascii() and not is_figure(line.text) else 1)
        cell = Cell(_continued(cell, line.text), room < word, lines[0].left)
    has_rows = any(len(line.phrases) > 1 and is_amount(line.phrases[-1].text) for line in lines)
    return None if figures > 1 and (has_rows or all(is_figure(line.text) for line in lines)) else cell


def _is_one_figure(start: Cell, rest: str) -> bool:
    """Whether a figure was too long for its cell and wrapped, as "1,234,5" above "67.89"."""
    is_unfinished = _BEGUN.fullmatch(start.text) and not _WHOLE.fullmatch(start.text)
    return bool((start.is_full or is_unfinished) and _BEGUN.fullmatch(start.text + rest))


def _goes_on(above: Cell, rest: str) -> bool:
    if is_figure(above.text):
        return _is_one_figure(above, rest)
    starts_anew = starts_an_entry(rest) or rest[0].isupper() or rest == above.text or is_figure(rest)
    return has_open_bracket(above.text) or (above.is_full and not starts_anew)


def _continued(cell: Cell, rest: str) -> str:
    return cell.text + rest if _is_one_figure(cell, rest) else run_on(cell.text, rest)


def _are_figures(texts: list[str]) -> bool:
    return sum(map(is_amount, texts)) > len(texts) / 2
