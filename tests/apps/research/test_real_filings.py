"""Seven real companies, against figures read from their printed statements."""

import json
from datetime import date
from functools import cache

import lxml.html
import pypdfium2
import pytest

from surefoot.apps.research.ingestion.folder import read_files
from surefoot.apps.research.ingestion.recognition import recognise
from surefoot.apps.research.sources.files import list_files
from tests.apps.research.invented import findings_in
from tests.shared_data import DATA, needs_shared_data

pytestmark = needs_shared_data

US = DATA / "us"
PRINTED = ["AAPL", "HD", "KHC", "NVDA", "WMT"]
LINES = ("revenue", "net_income", "operating_cash_flow", "total_assets", "total_liabilities", "fiscal_year", "currency")


recognise_once = cache(recognise)


@cache
def findings(symbol, pattern="*", as_of=None):
    files = [file for file in list_files(US / symbol) if file.path.match(pattern)]
    return findings_in(read_files("files", files, as_of, None, recognise_once))


def expected(symbol):
    return json.loads((US / "expected.json").read_text())["companies"][symbol]


def figures(found, printed):
    (year,) = (year for year in found.financials if str(year.period_end) == printed["period_end"])
    return {line: getattr(year, line) for line in LINES}


@cache
def source_text(path, page):
    """Read without the product's own reader."""
    if path.suffix == ".pdf":
        text = pypdfium2.PdfDocument(path)[page - 1].get_textpage().get_text_range().replace("\ufffe", "-")
    else:
        text = lxml.html.parse(path).getroot().text_content() if path.suffix == ".htm" else path.read_text()
    return "".join(text.split())


def assert_quotes_stand_verbatim(symbol):
    found = findings(symbol)
    assert found.claims
    assert all(claim.citations for claim in found.claims)
    for citation in (each for cited in (*found.claims, *found.risks) for each in cited.citations):
        page = citation.page if citation.document.endswith(".pdf") else None
        assert "".join(citation.quote.split()) in source_text(US / symbol / citation.document, page)


# One test for each company, so that its filings are parsed by one process only.
@pytest.mark.parametrize("symbol", PRINTED)
def test_the_figures_are_exact_from_the_folder_and_from_each_filing_alone_and_quotes_verbatim(symbol):
    found = findings(symbol)
    for printed in expected(symbol)["annual"]:
        assert figures(found, printed) == {line: printed[line] for line in LINES}
        assert figures(findings(symbol, printed["document"]), printed) == {line: printed[line] for line in LINES}
    assert str(found.financials[-1].period_end) == expected(symbol)["latest_annual_period_in_companyfacts"]
    assert {claim.section for claim in found.claims if claim.quoted} >= {"business", "risks", "management"}
    assert_quotes_stand_verbatim(symbol)


def test_kraft_heinz_shows_its_restatement_and_its_late_filing():
    risks = {(risk.code, str(risk.period_end)) for risk in findings("KHC", "*.json").risks}
    assert risks >= {("RESTATEMENT", "2017-12-30"), ("LATE_FILING", "2018-12-29")}


def test_kraft_heinz_before_the_restatement_shows_what_was_known_then():
    latest = findings("KHC", "*.json", date(2019, 6, 6)).financials[-1]
    assert (latest.fiscal_year, latest.net_income) == (2017, 10_999_000_000)


def test_a_bank_gets_no_manufacturers_warnings():
    assert (findings("JPM").sector, findings("JPM").risks) == ("financial", [])
    assert_quotes_stand_verbatim("JPM")


def test_an_ifrs_filer_is_reported_in_its_own_currency():
    latest = findings("TSM").financials[-1]
    assert (latest.currency, latest.revenue) == ("TWD", 2_894_307_700_000)
    assert_quotes_stand_verbatim("TSM")


def test_segments_are_named_as_printed_and_without_their_subtotal():
    found = findings("AAPL", "10-K_2025*")
    products = {part.name: part.revenue for part in found.parts if part.role == "product"}
    assert (sum(products.values()), products["Wearables, Home and Accessories"]) == (416_161_000_000, 35_686_000_000)
