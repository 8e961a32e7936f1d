"""Finds running headers, footers and page numbers: lines at a page's edge that nearby pages repeat."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Protocol, TypeVar

from surefoot.knowledge.document import Kind

_EDGE_LINES = 4
_LONGEST_LINE = 160
# Three pages out of five, so that headers which alternate between left and right pages count.
_REPEATS, _WITHIN_PAGES = 3, 5
_PAGE_NUMBER = re.compile(r"(?:Page )?[-–]? ?(?:(?:[A-Z]-)?\d{1,3}|[ivx]{1,5})(?: of \d+)? ?[-–]?")
_NUMBER = re.compile(r"(?<![\d.,])\d{1,4}(?![\d.,])")
# "Invoice 1001" and "Step 2" may keep step with the pages too.
_NAMES_A_THING = re.compile(r"(?:\b(?!page|seite|p[aá]g|report|p\.)[^\W\d]{2,}\.?|#)[:：]? ?$", re.I)
_AMOUNT = re.compile(r"[$€£¥] ?\d|\d ?€|\d,\d{3}|\d\.\d\d\b")


class _Line(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def page(self) -> int | None: ...
    @property
    def kind(self) -> Kind: ...


_L = TypeVar("_L", bound=_Line)


def without_margins(lines: Sequence[_L], key: Callable[[_L], str | None] | None = None) -> list[_L]:
    """`key` is for a format that knows where its lines stand.

    It gives the text to compare, or None for a line that is too far from the edge, or too large, to be a running one.
    The first of each running line is then kept, since a letterhead may be all that names an account.
    """
    pages = {page: list(group) for page, group in groupby(lines, key=lambda line: line.page) if page is not None}
    if len(pages) < 2:
        return list(lines)

    def patterns(line: _L, page: int) -> list[str]:
        text = key(line) if key else line.text
        numbered = _numbered(text or line.text, page)
        # Column headings and "(in millions)" repeat too, but the table below needs them.
        is_needed = line.kind == "table" or line.text.startswith(("(", "⁽")) or _AMOUNT.search(line.text)
        return numbered if text is None or is_needed or len(text) > _LONGEST_LINE else [text, *numbered]

    seen: defaultdict[str, set[int]] = defaultdict(set)
    for page, group in pages.items():
        for line in group[:_EDGE_LINES] + group[-_EDGE_LINES:]:
            for pattern in patterns(line, page):
                seen[pattern].add(page)
    running = {pattern: found for pattern, found in seen.items() if _recurs(sorted(found))}

    def margin(edge: list[_L], page: int) -> Iterator[_L]:
        for depth, line in enumerate(edge):
            own = [pattern for pattern in patterns(line, page) if pattern in running]
            if not own and not (depth == 0 and _PAGE_NUMBER.fullmatch(line.text)):
                break
            on = running[own[0]] if own and "\0" not in own[0] else set()
            # A title that is repeated over its own pages only is a real heading the first time.
            is_title = line.kind == "heading" and len(on) < len(pages) / 2
            opens = on and ((is_title and not on & {page - 1, page - 2}) or (key and page == min(on)))
            if not opens:
                yield line

    dropped = {
        id(line)
        for page, group in pages.items()
        for line in (*margin(group[:_EDGE_LINES], page), *margin(group[::-1][:_EDGE_LINES], page))
    }
    return [line for line in lines if id(line) not in dropped]


def _numbered(text: str, page: int) -> list[str]:
    """The text with each number that may be the page's, as its distance from the page's place in the file."""
    return [
        f"{text[: number.start()]}\0{int(number[0]) - page}\0{text[number.end() :]}"
        for number in (_NUMBER.finditer(text) if len(text) <= _LONGEST_LINE else ())
        if not _NAMES_A_THING.search(text, 0, number.start())
    ]


def _recurs(pages: list[int]) -> bool:
    return any(last - first < _WITHIN_PAGES for first, last in zip(pages, pages[_REPEATS - 1 :], strict=False))
