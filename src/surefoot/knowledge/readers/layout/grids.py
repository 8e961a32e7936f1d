"""Tables whose cells are boxed in by rules."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from surefoot.knowledge.readers.layout.page import Line, Page, Rule, Word, is_amount, is_figure, run_on
from surefoot.knowledge.readers.layout.phrases import lines_of, phrases_of

# Rules this close, in points, touch or are one double rule.
_NEAR = 2.5
# With more than this many rules in one direction, the page is a drawing.
_MOST_RULES = 1000
_GROUPED = re.compile(r"[-−(（]?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+)[%)）]*")
_NUMBERED = re.compile(r"[一二三四五六七八九十]+、|[(（]\w{1,2}[)）]|\d{1,2}[.．、]\D|[加减]：|其中")


@dataclass(slots=True)
class Cell:
    text: str = ""
    # Whether its last line has no room for more, so that it may go on overleaf.
    is_full: bool = False


@dataclass(slots=True)
class Grid:
    page: int
    top: float
    borders: list[float]
    rows: list[list[Cell]]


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
    if len(widths[0]) != len(widths[1]) or not np.allclose(*widths, atol=2 * _NEAR) or not grid.rows:
        return
    last, first = grid.rows[-1], following.rows[0]
    both = [(above, below) for above, below in zip(last, first, strict=True) if above.text and below.text]
    if both and all(_goes_on(above, below.text) for above, below in both):
        whole = [Cell(_joined_text(a.text, b.text), b.is_full) for a, b in zip(last, first, strict=True)]
        # The row is cited on the page that has its figures.
        if any(is_amount(cell.text) for cell in last) or not any(is_amount(cell.text) for cell in first):
            grid.rows[-1] = whole
            del following.rows[0]
        else:
            following.rows[0] = whole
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
    if len({column for _, column in held}) < 2 and len(ys) < 3:
        return None
    rows = {row: [Cell() for _ in xs[1:]] for row in sorted({row for row, _ in held})}
    for (row, column), own in held.items():
        right = xs[next((index for index in lefts[row] if index > column), -1)]
        if (cell := _cell(lines_of(phrases_of(own), 0), right - xs[column], right)) is None:
            return None
        rows[row][column] = cell
    return list(rows.values())


def _cell(lines: list[Line], width: float, right: float) -> Cell | None:
    cell, figures = Cell(), 0
    for line in lines:
        is_wrapped = cell.is_full and _is_one_figure(cell.text, line.text)
        figures += 0 if is_wrapped else sum(is_amount(phrase.text) for phrase in line.phrases)
        # A cell's padding is up to 6 points on each side.
        room = width - (line.right - line.left) - 12 if is_figure(line.text) else right - line.right - 6
        word = line.size * (4 if line.text.isascii() and not is_figure(line.text) else 1)
        cell = Cell(cell.text + line.text if is_wrapped else run_on(cell.text, line.text), room < word)
    has_rows = any(len(line.phrases) > 1 and is_amount(line.phrases[-1].text) for line in lines)
    return None if figures > 1 and (has_rows or all(is_figure(line.text) for line in lines)) else cell


def _is_one_figure(start: str, rest: str) -> bool:
    """Whether a figure was too long for its cell and wrapped, as "1,234,5" above "67.89"."""
    return _GROUPED.fullmatch(start + rest) is not None


def _goes_on(above: Cell, rest: str) -> bool:
    if is_figure(above.text) and is_figure(rest):
        return above.is_full and _is_one_figure(above.text, rest)
    is_open = len(re.findall("[(（]", above.text)) > len(re.findall("[)）]", above.text))
    starts_anew = _NUMBERED.match(rest) or rest[0].isupper() or rest == above.text or is_figure(rest)
    return is_open or (above.is_full and not starts_anew)


def _joined_text(*parts: str) -> str:
    return "".join(parts) if all(map(is_figure, parts)) or _is_one_figure(*parts) else reduce(run_on, parts)


def _are_figures(texts: list[str]) -> bool:
    return sum(map(is_amount, texts)) > len(texts) / 2
