"""Takes headers and footers out of the way, so that a table can go on from one page to the next."""

from itertools import groupby, pairwise

from surefoot.knowledge.readers.layout.page import GRID, Line
from surefoot.knowledge.readers.margins import without_margins

# The share of a page's height, at each end, in which headers and footers stand. An inch of a US letter is 0.09.
_MARGIN = 0.095
_TOP_LINES, _TITLE_POINTS = 10, 13
# In units of the type's size, the least space between a header and the body.
_APART = 2.5


def mark_edges(lines: list[Line], paper: tuple[float, float]) -> None:
    top, bottom = paper
    for line in lines:
        is_near = min(line.baseline - top, bottom - line.baseline) < _MARGIN * (bottom - top)
        line.is_near_the_edge = is_near and line.size <= _TITLE_POINTS and line.text != GRID
    _mark_column_headings(lines[:_TOP_LINES])


def without_edges(lines: list[Line]) -> tuple[list[Line], list[Line], list[Line]]:
    """The headers, the bodies and the footers of all pages. What runs from page to page is kept only once."""
    heads, bodies, feet = [], list[Line](), []
    for _, group in groupby(without_margins(lines, _running_text), key=lambda line: line.page):
        own = list(group)
        start, end = _edge_size(own), len(own) - _edge_size(own[::-1])
        heads += own[:start]
        bodies += own[start:end]
        feet += own[max(start, end) :]
    return heads, bodies, feet


def _running_text(line: Line) -> str | None:
    return " | ".join(phrase.text for phrase in line.phrases) if line.is_near_the_edge else None


def _edge_size(inwards: list[Line]) -> int:
    for count, (line, following) in enumerate(pairwise(inwards[:3]), 1):
        if not line.is_near_the_edge or len(line.phrases) > 1 or line.emphasised:
            break
        if abs(following.baseline - line.baseline) > _APART * line.size:
            return count
    return 0


def _mark_column_headings(lines: list[Line]) -> None:
    """They repeat from page to page as a running header does, and must not be taken for one."""
    for below, line in pairwise(reversed(lines)):
        is_close = below.baseline - line.baseline < _APART * line.size
        line.heads_cells = is_close and (len(below.phrases) > 1 or below.heads_cells)
        if len(line.phrases) > 1 and len(below.phrases) > 1 and not (below.kind == "table" or len(line.phrases) > 2):
            line.heads_cells = abs(line.phrases[-1].left - below.phrases[-1].left) < 1 and is_close
