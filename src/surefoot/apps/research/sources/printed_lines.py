"""A document as printed lines, each a caption with cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from surefoot.apps.research.sources.amounts import Quantity, read_amount
from surefoot.knowledge import Document

_NOTE_MARKS = re.compile(r"⁽[^⁾]{0,6}⁾|[⁰¹²³⁴-⁹]+(?![/⁰¹²³⁴-⁹])|\s\[\w\]")
_CURRENCY = re.compile(r"(?:\b[A-Z]{1,2})?\$|[¥￥€£₹]|\bRMB")
_AMOUNT = re.compile(r"[-−–－(（]?\.?\d(?:[\d,.]*\d)?[)）]?%?")
_DASH = re.compile(r"[-—–－−‒―]+")
_NO_FIGURE = re.compile(r"/|不适用|n/?a", re.I)
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Line:
    # As it stands in the document.
    text: str
    page: int | None
    # The place of its block in the document.
    block: int
    # False where only spaces part its cells, so that a blank one leaves no trace.
    is_tabbed: bool
    indent: int = 0
    # A blank cell that is not really there.
    shift: int | None = None

    @cached_property
    def cells(self) -> list[str]:
        """The caption comes first. Marks of footnotes are left out."""
        text = _NOTE_MARKS.sub("", self.text)
        if self.is_tabbed:
            return [cell.strip() for at, cell in enumerate(text.split("\t")) if at != self.shift]
        words = _CURRENCY.sub(" ", re.sub(r"(?<=\d) \)", ")", re.sub(r"\( (?=\d)", "(", text))).split()
        at = len(words)
        while at and (is_figure(words[at - 1]) or _NO_FIGURE.fullmatch(words[at - 1])):
            at -= 1
        return [" ".join(words[:at]), *words[at:]]

    @property
    def caption(self) -> str:
        return self.cells[0]

    @cached_property
    def has_figures(self) -> bool:
        """Years are the heads of columns, and a sentence may end in one number."""
        figures = [_bare(cell) for cell in self.cells[1:] if is_figure(cell)]
        if not self.is_tabbed and len(figures) == 1:
            return bool(re.search(r"\d,\d{3}|\.\d\d$", figures[0]))
        return not all(map(_YEAR.fullmatch, figures))


def lines_of(document: Document) -> Iterator[Line]:
    for at, block in enumerate(document.blocks):
        # Rows that ran together as a paragraph are parted where a figure meets the next caption.
        is_table = block.kind == "table"
        text = block.text if is_table else re.sub(r"(,\d{3}(?:\.\d\d)?\)?)(?=[一-鿿]{3})", "\\1\n", block.text)
        texts = text.split("\n")
        indents = block.indents if len(block.indents) == len(texts) else [0] * len(texts)
        yield from (Line(text, block.page, at, is_table, indent) for text, indent in zip(texts, indents, strict=True))


def is_figure(cell: str) -> bool:
    bare = _bare(cell)
    return bool(_AMOUNT.fullmatch(bare) or _DASH.fullmatch(bare))


def figure_of(cell: str, scale: int = 0, point: str = ".") -> Quantity | None:
    """A dash is zero. A percentage is no amount."""
    bare = _bare(cell)
    if _DASH.fullmatch(bare):
        return Quantity(0, 0)
    if not _AMOUNT.fullmatch(bare) or bare.endswith("%"):
        return None
    # A closing bracket that hangs outside its column may have been lost.
    return read_amount(bare + ")" * (bare[0] == "(" and bare[-1] != ")"), scale, point)


def _bare(cell: str) -> str:
    return "".join(_CURRENCY.sub("", cell).split())
