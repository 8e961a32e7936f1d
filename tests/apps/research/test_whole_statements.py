"""Statements read whole: what the arithmetic settles, and what is withheld when it cannot."""

import json

import pytest

from surefoot import Engine
from surefoot.apps.research.flow import ANALYSIS, input_for, research
from surefoot.apps.research.versions import load_report
from tests.apps.research.invented import company_facts, filing, findings_of, row, write
from tests.apps.research.printed import (
    BALANCE,
    CASH_FLOW,
    INCOME,
    WHOLE,
    annual_report,
    as_html,
    as_pdf,
    changed,
    millions,
    read,
)
from tests.apps.research.test_model import honest
from tests.provider import Provider

RIGHT = {
    "revenue": 9215,
    "cost_of_revenue": 4984,
    "operating_income": 1874,
    "income_tax": 377,
    "net_income": 1300,
    "diluted_shares": 500,
    "liquid_funds": 1644,
    "current_assets": 3903,
    "total_assets": 10_779,
    "debt": 2675,
    "total_liabilities": 4497,
    "equity": 6047,
    "operating_cash_flow": 1712,
    "capital_expenditure": 744,
    "dividends": 937,
}
UNKNOWN = changed(WHOLE, "Commercial paper", "Anvil Trust certificates")


def assert_right(found):
    assert [(each.kind, each.foots) for each in found.statements] == [
        ("income", True),
        ("balance", True),
        ("cashFlow", True),
    ]
    assert dict(zip(RIGHT, millions(found, *RIGHT), strict=True)) == RIGHT


def side_by_side(text):
    """The parent's columns first, under heads that do not say so. It has no goodwill and no minority."""

    def widened(line):
        caption, *cells = line.split("|")
        is_head = not caption and len(cells) == 2
        parent = cells if is_head else [""] * 2 if "ontrolling" in caption or "Goodwill" in caption else ["71", "64"]
        return "|".join([caption, *parent, *cells]) if len(cells) == 2 else line

    return "\n".join(map(widened, text.split("\n")))


LAYOUTS = {
    "as it is": WHOLE,
    "totals with no label": changed(WHOLE, "Total revenue", "", "Total current assets", "", "Total assets", ""),
    "a wrapped label": changed(WHOLE, "Net income attributable to Acme", "Net income attributable to\nAcme"),
    "a label above its figures": changed(WHOLE, "Term loan|", "Term loan\n|"),
    "references to notes": changed(WHOLE, "Term loan", "Term loan (Note 7)", "Total revenue", "Total revenue (Note 2)"),
    "one unit for three statements": "\n\n".join(
        [INCOME, *(e.replace("(in millions)\n", "") for e in (BALANCE, CASH_FLOW))]
    ),
    "the unit by earnings per share": "502,118,407 shares were outstanding.\n\n"
    + changed(WHOLE, "(in millions)\n", "", "(in millions, except per share amounts)\n", ""),
    "the parent beside the group": side_by_side(WHOLE),
    "unusual names": changed(
        WHOLE,
        "Total revenue",
        "Total billings earned",
        "Product sales",
        "Anvils",
        "Total stockholders' equity",
        "Owners' stake",
    ),
    "the name in the title": changed(WHOLE, "Consolidated ", "Acme Anvil Corp. and Subsidiaries Consolidated "),
    "costs in brackets": changed(WHOLE, "4,118|3,707", "(4,118)|(3,707)", "866|790", "(866)|(790)"),
    "no total of liabilities": changed(WHOLE, "    Total liabilities|4,497|4,363\n", ""),
    "costs under a heading": changed(
        WHOLE, "Cost of products", "Cost of revenue:\n  Forging", "Cost of services", "  Amortization of dies"
    ),
    "the parent's own first": "Parent Company Only\n"
    + BALANCE.replace("Consolidated ", "").replace("Term loan", "Other")
    + f"\n\n{WHOLE}",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_figures(tmp_path, layout):
    assert_right(read(tmp_path, LAYOUTS[layout]))


def test_a_pdf_gives_them_too_with_each_row_set_in_as_it_is_printed(tmp_path):
    assert_right(found := findings_of(write(tmp_path, {"10-K.pdf": as_pdf(annual_report())})))
    assert [(each.caption, each.indent) for each in found.statements[1].rows[4:7]] == [
        ("Inventories", 1),
        ("Total current assets", 2),
        ("Property and equipment, net", 0),
    ]


def test_in_text_with_no_columns_the_arithmetic_says_which_cell_is_blank(tmp_path):
    lines = "".join(f"<p>{line.replace('|', ' ')}</p>" for line in WHOLE.splitlines())
    assert_right(found := findings_of(write(tmp_path, {"10-K.htm": filing(lines)})))
    assert millions(found, "debt", year=0) == [2650]


def test_the_json_has_every_row_with_its_line_or_null(tmp_path):
    balance = read(tmp_path).model_dump(mode="json")["statements"][1]
    assert (balance["document"], balance["periods"], len(balance["rows"])) == (
        "10-K.htm",
        ["2023-12-31", "2022-12-31"],
        23,
    )
    assert [(each["caption"], each["values"], each["line"]) for each in balance["rows"][11:13]] == [
        ("Commercial paper", [275_000_000, None], "debt"),
        ("Operating lease liabilities", [118_000_000, 109_000_000], None),
    ]


@pytest.mark.parametrize(
    ("old", "new", "kind", "withheld", "total"),
    [
        ("1,093", "1,039", "balance", "debt", "Total current liabilities"),
        ("7,310", "7,130", "income", "cost_of_revenue", "Total revenue"),
        ("987|1,053", "897|1,053", "cashFlow", "capital_expenditure", ""),
    ],
)
def test_nothing_is_derived_from_a_statement_that_does_not_foot(tmp_path, old, new, kind, withheld, total):
    found = read(tmp_path, changed(WHOLE, old, new))
    assert [each.kind for each in found.statements if not each.foots] == [kind]
    assert millions(found, withheld, "revenue", "total_assets") == [None, 9215, 10_779]
    assert any("do not add up" in each and total in each for each in found.missing)


def test_a_row_that_cannot_be_classified_withholds_its_figure_and_is_named(tmp_path):
    found = read(tmp_path, UNKNOWN)
    assert (millions(found, "debt"), found.financials[-1].metric("net_debt")) == ([None], None)
    assert any(each.startswith("No debt") and "“Anvil Trust certificates”" in each for each in found.missing)


@pytest.mark.parametrize(("proposal", "debt"), [("debt", 2675), ("other", 2400), ("unknown", None), ("9999", None)])
async def test_a_model_may_propose_a_class_and_never_sees_a_figure(sqlite_url, tmp_path, proposal, debt):
    folder, asked = write(tmp_path / "ACME", {"10-K.htm": annual_report(UNKNOWN)}), []

    def answer(body):
        if "rows_to_classify" not in (question := body["messages"][1]["content"]):
            return honest(body)
        asked.append(question)
        rows = [("Anvil Trust certificates", proposal), ("Accounts payable", "debt")]
        return json.dumps({"rows": [{"caption": caption, "row_class": own} for caption, own in rows]})

    with Provider() as provider:
        provider.answer = answer
        async with Engine(sqlite_url, flows=[research], **provider.settings()) as engine:
            for _ in range(2):
                issued = (await engine.run(research, input_for(folder)))[ANALYSIS]
            report = await engine.read(lambda db: load_report(db, issued["symbol"]))
    assert (millions(report, "debt"), len(asked), "275" in asked[0]) == ([debt], 1, False)
    assert any("A model" in each for each in report.missing) == (debt is not None)


def test_a_company_that_owes_nothing_has_a_debt_of_zero(tmp_path):
    found = read(tmp_path, changed(WHOLE, "Commercial paper", "Accrued wages", "Term loan", "Pensions"))
    assert millions(found, "debt") == [0]


def test_periods_are_those_printed_and_a_year_that_is_not_printed_is_left_out(tmp_path):
    weeks = changed(INCOME, "|Year Ended December 31,\n", "", "|2023|2022", "|Fiscal 2023|Fiscal 2022")

    def periods(note):
        report = annual_report(f"{weeks}\n\n{note}").replace("December 31, 2023", "February 3, 2024")
        years = findings_of(write(tmp_path, {"10-K.htm": report})).financials
        return [(str(each.period_start), str(each.period_end)) for each in years]

    both = periods("Our years ended on January 28, 2023 and January 29, 2022.")
    assert both == [("2022-01-30", "2023-01-28"), ("2023-01-29", "2024-02-03")]
    assert [end for _, end in periods("")] == ["2024-02-03"]


@pytest.mark.parametrize(("signed", "shown"), [("this 7th day of February, 2024", "10-K, 2024-02-07"), (None, "10-K")])
def test_a_filing_is_dated_by_its_signature_and_never_by_its_year_end(tmp_path, signed, shown):
    found = findings_of(write(tmp_path, {"10-K.htm": annual_report(signed=signed)}))
    assert found.financials[-1].lineage["revenue"].citations[0].locator.endswith(f"; {shown}")


def test_a_report_whose_statements_are_elsewhere_says_where_and_that_document_is_read(tmp_path):
    pointer = "The statements are on pages 4 to 9 of our Annual Report to Stockholders, incorporated by reference."
    report = filing().replace("<h2>Sig", f"<h2>Item 8. Financial Statements</h2><p>{pointer}</p><h2>Sig")
    assert any(pointer in each for each in findings_of(write(tmp_path, {"10-K.htm": report})).missing)
    exhibit = f"<h1>2023 Annual Report</h1><p>For the year ended December 31, 2023</p>{as_html(WHOLE)}"
    assert_right(found := findings_of(write(tmp_path, {"exhibit-13.htm": exhibit})))
    assert not any(pointer in each for each in found.missing)


def tagged_debt(year, paper, loan):
    tags = {"CommercialPaper": paper, "LongTermDebtNoncurrent": loan, "Assets": 10_779}
    balances = [row(tag, value * 10**6, year) for tag, value in tags.items()]
    flow = row("Revenues", 9215 * 10**6, year)
    return [flow, *((tag, unit, {k: v for k, v in fields.items() if k != "start"}) for tag, unit, fields in balances)]


@pytest.mark.parametrize(("paper", "older"), [(275, 1900), (200, None)])
def test_tags_give_debt_for_other_years_only_if_they_add_up_to_a_balance_sheets(tmp_path, paper, older):
    facts = company_facts(tagged_debt(2019, 100, 1800) + tagged_debt(2023, paper, 2400))
    assert millions(findings_of(write(tmp_path, {"facts": facts})), "debt") == [None]
    found = read(tmp_path, facts=facts)
    assert millions(found, "debt", year=0) + millions(found, "debt") == [older, 2675]


@pytest.mark.parametrize(
    ("pairs", "subsector", "metric", "value"),
    [
        (("Product sales", "Premiums", "Cost of products", "Medical costs"), "insurer", "claims_ratio", 4118 / 7310),
        (("Goodwill", "Regulatory assets", "Cost of products", "Fuel"), "utility", "fuel_share", 4118 / 9215),
        (
            (
                "Service fees",
                "Commissions",
                "    Total current assets|3,903|3,575\n",
                "",
                "Term loan",
                "Payables to customers",
            ),
            "broker",
            "own_leverage",
            (10_779 - 2400) / 6282,
        ),
    ],
)
def test_insurers_utilities_and_brokers_get_their_own_measures(tmp_path, pairs, subsector, metric, value):
    found = read(tmp_path, changed(WHOLE, *pairs))
    assert (found.subsector, found.financials[-1].metric(metric)) == (subsector, pytest.approx(value, abs=1e-6))
    assert "efficiencyRatio" not in found.catalogue
