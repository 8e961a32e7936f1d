"""What a report says in words that bears on its figures."""

import re
from datetime import date
from itertools import takewhile, zip_longest
from statistics import median

from surefoot.apps.research.evidence import Citation, ShareBasis
from surefoot.apps.research.sources.amounts import read_amount
from surefoot.apps.research.sources.calendars import DAY, day_of
from surefoot.apps.research.sources.printed_lines import Line, figure_of
from surefoot.knowledge import Document

_FLOAT = re.compile(r"aggregate market value.{0,500}?\$ ?([\d,.]*\d)(?: (million|billion|trillion))?", re.I | re.S)
_COMING_SPLIT = re.compile(
    r"[^.。\n]*(?:(?:approved|declared|announced) an? [\w -]{0,30}(?:stock|share) split[^.]*"
    r"|每 ?(?:10 ?)?股[^。\n]*?(?:转增|送红?股?)(?:股本)? ?(?!0(?:\.0+)? ?股)\d[\d.]* ?股)"
)
_PRICE_PAID = re.compile("average price|price paid", re.I)
_ELSEWHERE = re.compile(r"incorporated (?:herein )?by reference|exhibit 13|annual report to (?:share|stock)\w+", re.I)
# A Chinese report gives its plan for the year's profit among the notices at its front.
_PLAN_PAGES = 6


def share_basis(document: Document, period: date) -> ShareBasis:
    return ShareBasis(period, _public_float(document), _coming_split(document, period), _price_paid(document))


def _price_paid(document: Document) -> float | None:
    """From the table of the company's purchases of its own shares, whose last rows are the last quarter's."""
    for block in (each for each in document.blocks if each.kind == "table" and "rice" in each.text[:600]):
        lines = [Line(text, None, 0, is_tabbed=True) for text in block.text.split("\n")]
        heads = [line.cells for line in takewhile(lambda line: not line.has_figures, lines)]
        over = [" ".join(filter(None, column)) for column in zip_longest(*heads)]
        column = next((at for at, head in enumerate(over) if at and _PRICE_PAID.search(head)), None)
        if column and any(re.search("purchased", head, re.I) for head in over):
            cells = ["".join(line.cells[column : column + 1]) for line in lines if line.has_figures][-4:]
            paid = [each.value for cell in cells if (each := figure_of(cell)) and each.value >= 1]
            return median(paid) if paid else None
    return None


def _public_float(document: Document) -> tuple[date, float] | None:
    for block in document.blocks[:200]:
        if found := _FLOAT.search(block.text):
            amount = read_amount(found[1] + (found[2] or ""))
            # Its day stands before the amount, or failing that just after it.
            told = block.text[: found.end()] + block.text[found.end() : found.end() + 30].partition(". ")[0]
            days = [day for each in DAY.finditer(told) if (day := day_of(each))]
            # A price for one share may come first.
            return (days[0], amount.value) if days and amount and amount.value > 1e6 else None
    return None


def _coming_split(document: Document, period: date) -> Citation | None:
    """One that was decided after the period ended."""
    for block in document.blocks:
        if re.search("split|转增|送", block.text) and (found := _COMING_SPLIT.search(block.text)):
            days = [day for each in DAY.finditer(found[0]) if (day := day_of(each))]
            is_taken_in = re.search("retro(?:active|spective)|have been adjusted", block.text)
            is_planned = (block.page or 0) <= _PLAN_PAGES if not found[0].isascii() and "股" in found[0] else False
            if is_planned or (days and days[0] > period and not is_taken_in):
                return Citation(document.name, found[0].strip(), block.page, block.section)
    return None


def statements_elsewhere(document: Document) -> Citation | None:
    """The words of Item 8, where it only points to another document."""
    for block in (block for block in document.blocks if re.match(r"item 8\b", block.section, re.I)):
        if _ELSEWHERE.search(block.text):
            return Citation(document.name, block.text[:400], block.page, block.section)
    return None
