"""Finds running headers, footers and page numbers: lines at a page's edge that nearby pages repeat."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Protocol, TypeVar

from surefoot.knowledge.document import Kind

_EDGE_LINES = 4
_LONGEST_LINE = 160
# Three pages out of five, so that headers which alternate between left and right pages count.
_REPEATS, _WITHIN_PAGES = 3, 5
_PAGE_NUMBER = re.compile(r"(?:Page )?[-–]? ?(?:(?:[A-Z]-)?\d{1,3}|[ivx]{1,5})(?: of \d+)? ?[-–]?")
_NUMBER = re.compile(r"(?<![\d.,])\d{1,4}(?![\d.,])")


class _Line(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def page(self) -> int | None: ...
    @property
    def kind(self) -> Kind: ...


_L = TypeVar("_L", bound=_Line)


def without_margins(lines: Sequence[_L], look: Callable[[_L], str] = lambda line: "") -> list[_L]:
    """`look` tells apart lines with the same words, such as a title and the running header that repeats it."""
    pages = {page: list(group) for page, group in groupby(lines, key=lambda line: line.page) if page is not None}
    if len(pages) < 2:
        return list(lines)
    seen: defaultdict[str, set[int]] = defaultdict(set)
    for page, group in pages.items():
        for line in group[:_EDGE_LINES] + group[-_EDGE_LINES:]:
            for pattern in _patterns(look(line), line, page):
                seen[pattern].add(page)
    running = {pattern: found for pattern, found in seen.items() if _recurs(sorted(found))}

    def margin(edge: list[_L], page: int) -> list[_L]:
        found = []
        for depth, line in enumerate(edge):
            is_number = depth == 0 and _PAGE_NUMBER.fullmatch(line.text)
            if not is_number and not any(pattern in running for pattern in _patterns(look(line), line, page)):
                break
            # A title that is repeated over its own pages only is a real heading the first time.
            on = running.get(look(line) + line.text, set())
            opens = line.kind == "heading" and 0 < len(on) < len(pages) / 2 and not on & {page - 1, page - 2}
            if not opens:
                found.append(line)
        return found

    dropped = {
        id(line)
        for page, group in pages.items()
        for line in margin(group[:_EDGE_LINES], page) + margin(group[::-1][:_EDGE_LINES], page)
    }
    return [line for line in lines if id(line) not in dropped]


def _patterns(look: str, line: _Line, page: int) -> list[str]:
    """What stays the same from page to page: the text, or the text with a number that keeps step with the page."""
    text = line.text
    if len(text) > _LONGEST_LINE:
        return []
    patterns = [f"{text[: n.start()]}\0{int(n[0]) - page}\0{text[n.end() :]}" for n in _NUMBER.finditer(text)]
    # Column headings and "(in millions)" repeat too, but the table below needs them.
    return [
        look + each for each in (patterns if line.kind == "table" or text.startswith(("(", "⁽")) else [text, *patterns])
    ]


def _recurs(pages: list[int]) -> bool:
    return any(last - first < _WITHIN_PAGES for first, last in zip(pages, pages[_REPEATS - 1 :], strict=False))
