"""Six real A-share companies, against figures read from their printed statements."""

import json
from datetime import date

import pytest

from surefoot.apps.research.ingestion.folder import read_files
from surefoot.apps.research.sources.files import list_files
from tests.apps.research.invented import findings_in
from tests.apps.research.test_real_filings import recognise_once, source_text
from tests.shared_data import DATA, needs_shared_data

pytestmark = needs_shared_data

CN = DATA / "cn"
LINES = {
    "revenue": "revenue",
    "total_operating_revenue": "total_revenue",
    "net_profit_attributable": "net_income",
    "operating_cash_flow": "operating_cash_flow",
    "total_assets": "total_assets",
    "total_liabilities": "total_liabilities",
}


def findings(code, pattern="*", as_of=None):
    files = [file for file in list_files(CN / code) if file.path.match(pattern)]
    return findings_in(read_files(code, files, as_of, None, recognise_once))


def assert_as_printed(found, year, printed):
    (figures,) = (each for each in found.financials if each.fiscal_year == int(year))
    wanted = {line: float(printed[name]) for name, line in LINES.items() if name in printed}
    assert {line: getattr(figures, line) for line in wanted} == wanted


# One test for each company, so that its reports are parsed by one process only.
@pytest.mark.parametrize("code", ["600519", "000001", "002025"])
def test_the_figures_are_exact_from_the_folder_and_from_each_report_alone_and_quotes_verbatim(code):
    expected, found = json.loads((CN / "expected.json").read_text())[code]["years"], findings(code)
    for year, printed in expected.items():
        assert_as_printed(found, year, printed)
        assert_as_printed(alone := findings(code, printed["report"]), year, printed)
        assert (alone.symbol, alone.sector) == (code, "financial" if code == "000001" else "general")
        assert {claim.section for claim in alone.claims if claim.quoted} >= {"business", "management", "risks"}
    # Moutai restated 2021, and the vendors did not follow.
    assert {each.line for each in found.disagreements if each.period_end.year > 2021} <= {"depreciation"}
    for citation in {each for claim in found.claims for each in claim.citations if each.document.endswith(".pdf")}:
        quote, page = citation.quote.split(), source_text(CN / code / citation.document, citation.page)
        if "".join(quote) not in page:
            # A row's label may end overleaf, below its figures.
            label, *figures = quote
            head = next(label[:n] for n in range(len(label), 0, -1) if label[:n] + "".join(figures) in page)
            assert label.removeprefix(head) in source_text(CN / code / citation.document, citation.page + 1)[:80]
    if code == "000001":
        assert (found.risks, found.financials[-2].metric("bad_loan_ratio")) == ([], 0.0106)


def test_eastmoneys_single_quarters_add_up_to_the_annual_report():
    printed = json.loads((CN / "expected.json").read_text())["600519"]["years"]["2023"]
    found = findings("600519", "eastmoney*")
    assert_as_printed(found, 2023, printed)
    assert str(found.trailing[-1].period_end) == "2024-09-30"
    assert [findings("600519", "eastmoney*", date(2024, 4, day)).financials[-1].fiscal_year for day in (2, 3)] == [
        2022,
        2023,
    ]


@pytest.mark.parametrize(
    ("code", "pattern", "revenue", "assets"),
    [
        ("002352", "*", 90_942_690_000, 71_614_570_000),
        ("600340", "*", 105_209_540_000, 457_811_950_000),
        ("002508", "*", 8_128_620_799.31, 12_457_568_300),
        ("600519", "ths*", 170_899_000_000, 298_945_000_000),
        ("000001", "ths*", 131_442_000_000, 5_930_000_000_000),
        ("000001", "sina*", 131_442_000_000, None),
    ],
)
def test_each_vendors_exports_alone(code, pattern, revenue, assets):
    found = findings(code, pattern)
    assert (found.symbol, found.financials[-1].revenue, found.financials[-1].total_assets) == (code, revenue, assets)


def test_a_spreadsheet_and_its_csv_say_the_same():
    def read(name):
        source = recognise_once(name, (CN / "600519" / name).read_bytes())
        return source.prices.closes if source.prices else [(each.line, each.end, each.value) for each in source.facts]

    assert read("prices_2024_unadjusted.xlsx") == read("prices_2024_unadjusted.csv")
    assert read("eastmoney_balance.xls") == read("eastmoney_balance.csv")
