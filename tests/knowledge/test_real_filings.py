import html
import re
import subprocess
import sys
import unicodedata
from collections import Counter
from contextlib import closing
from functools import cache
from pathlib import Path

import pypdfium2
import pytest

from surefoot.knowledge import read_document
from tests.shared_data import DATA, needs_shared_data

pytestmark = needs_shared_data

FILINGS = sorted((DATA / "us").glob("*/*.htm"))
PDFS = DATA / "financebench" / "pdfs"


@cache
def read(path):
    return read_document(path.name, path.read_bytes())


def as_typed(text):
    """Without spaces, some of which are only margins, and with superscripts on the line."""
    return re.sub(r"[\s^]", "", unicodedata.normalize("NFKC", text)).replace("−", "-")


def size(document, section):
    return sum(len(block.text) for block in document.blocks if re.match(section, block.section, re.I))


@pytest.mark.parametrize("path", FILINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_paragraph_of_an_html_filing_is_on_its_page_word_for_word(path):
    document = read(path)
    pages = []
    for markup in re.split(r"<[^>]*break-(?:after|before): ?(?:always|page)[^>]*>", path.read_text()):
        pages.append(as_typed(html.unescape(re.sub(r"<[^>]*>", "", markup))))
    # A box is typed as a letter in a font of symbols.
    parts = [(b.page, part) for b in document.blocks if b.kind != "table" for part in re.split("[☐☒]", b.text)]
    assert [part for page, part in parts if as_typed(part) not in pages[page - 1]] == []
    assert document.properties["TradingSymbol"] == path.parent.name
    assert path.name.startswith(document.properties["DocumentType"])


@pytest.mark.parametrize(
    "path",
    [
        *sorted((DATA / "us").glob("*/10-K*.htm")),
        *(PDFS / f"{name}_10K.pdf" for name in ("COSTCO_2021", "MICROSOFT_2023", "ACTIVISIONBLIZZARD_2019")),
    ],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_the_main_items_of_an_annual_report_hold_their_text(path):
    document = read(path)
    for item in (r"1\. business", r"1A\. risk factors", r"7\. management", r"8\. financial statements"):
        assert size(document, f"Item {item}") > 10_000, item
    assert size(document, "$") < 20_000


def test_each_page_of_a_pdf_in_two_columns_keeps_its_figures_and_gains_none():
    def figures(text):
        return Counter(re.findall(r"\d{1,3}(?:,\d{3})+", text))

    path = PDFS / "JPMORGAN_2021Q1_10Q.pdf"
    document = read(path)
    with closing(pypdfium2.PdfDocument(path)) as source:
        pages = [figures(page.get_textpage().get_text_range()) for page in source]
    assert [figures(" ".join(b.text for b in document.blocks if b.page == n + 1)) for n in range(len(pages))] == pages
    assert size(document, r"Item 2\. management") > 100_000


def test_a_filing_printed_by_chromium_keeps_its_figures_in_their_rows_and_columns():
    benchmark = Path(__file__).parents[2] / "benchmarks" / "document_fidelity.py"
    command = [sys.executable, benchmark, DATA / "us" / "NVDA" / "10-Q_2025-07-27.htm"]
    _, figures, right, *_ = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert (figures, right) == ("1,022", "100.0%")


def test_a_heading_is_found_that_is_drawn_straight_after_a_paragraph():
    assert size(read(PDFS / "BESTBUY_2019_10K.pdf"), r"Item 11\. executive compensation") > 100
