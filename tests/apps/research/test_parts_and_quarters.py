"""Segments, one-off items, quarters and peers."""

import pytest

from surefoot.apps.research.analysis.results import analyse
from surefoot.apps.research.report.peers import aligned_peers
from surefoot.apps.research.wording import Voice
from tests.apps.research.invented import company_facts, findings_of, read_folder, row, write
from tests.apps.research.printed import CASH_FLOW, WHOLE, annual_report, changed, read

DOWN = """Results by segment:
|2023|2022
AnvilCo|5,200|4,700
iForge|2,905|2,533
HammerRx|1,510|1,300
Total Tools|4,415|3,833
Eliminations|(400)|(380)
Total revenue|9,215|8,153
AnvilCo|1,300|1,210
iForge|520|490
HammerRx|333|297
Corporate|(279)|(262)
Operating income|1,874|1,735"""
ALONG = """Results by segment:
|AnvilCo|iForge|HammerRx|Total Tools|Corporate|Eliminations|Consolidated
Revenue|5,200|2,905|1,510|4,415|—|(400)|9,215
Operating income|1,300|520|333|853|(279)|—|1,874"""
TAX = """|2023|2022
Tax at the statutory rate|362|335
State taxes|25|14
Change in enacted tax rate|(10)|—
Provision for income taxes|377|349"""


@pytest.mark.parametrize("note", [DOWN, ALONG], ids=["down", "along"])
def test_segments_are_named_as_printed_and_add_up_with_their_profit(tmp_path, note):
    parts = [each for each in read(tmp_path, f"{WHOLE}\n\n{note}").parts if each.role == "segment"]
    assert {each.name: (each.revenue / 1e6, (each.profit or 0) / 1e6) for each in parts} == {
        "AnvilCo": (5200, 1300),
        "iForge": (2905, 520),
        "HammerRx": (1510, 333),
        "Eliminations": (-400, 0),
        "Corporate": (0, -279),
    }


def test_segments_that_do_not_add_up_are_not_shown(tmp_path):
    assert {each.role for each in read(tmp_path, f"{WHOLE}\n\n{changed(DOWN, '5,200', '5,900')}").parts} == {"product"}


def test_quarters_that_add_up_to_the_year_are_no_segments(tmp_path):
    note = "|1st|2nd|3rd|4th|Year\nRevenue|2,100|2,215|2,400|2,500|9,215\nOperating income|400|474|490|510|1,874"
    assert {each.role for each in read(tmp_path, f"{WHOLE}\n\n{note}").parts} == {"product"}


def test_one_offs_are_counted_once_and_profit_is_given_without_them(tmp_path):
    repeated = changed(WHOLE, "Changes in working capital|(121)", "Restructuring charges|310|—\nOther|(431)")
    (year,) = read(tmp_path, f"{repeated}\n\n{TAX}").one_offs
    assert [(each.kind, each.effect / 1e6) for each in year.items] == [("restructuring", -310), ("tax", 10)]
    assert year.profit_without == round((1300 + 310 * 0.79 - 10) * 1e6)


def months(value, first, last, year=2023, **more):
    end = {3: "03-31", 6: "06-30", 9: "09-30"}[last]
    about = {
        "start": f"{year}-{first:02}-01",
        "end": f"{year}-{end}",
        "form": "10-Q",
        "filed": f"{year}-{last + 1:02}-28",
    }
    return row("Revenues", value, year, **about | more)


def quarters(folder, rows):
    found = findings_of(write(folder, {"facts": company_facts(rows)})).quarters
    return {str(each.period_end)[2:7]: each.lineage["revenue"].value for each in found}


def test_a_quarter_that_is_not_printed_is_a_longer_period_less_its_other_months(tmp_path):
    rows = [months(230, 1, 6), months(120, 4, 6), months(360, 1, 9), row("Revenues", 500)]
    assert quarters(tmp_path, rows) == {"23-03": 110, "23-06": 120, "23-09": 130, "23-12": 140}


def test_a_restated_year_is_not_set_against_months_that_were_not_restated(tmp_path):
    rows = [months(360, 1, 9), months(130, 7, 9), row("Revenues", 500), row("Revenues", 400, report=2024)]
    assert "23-12" not in quarters(tmp_path, rows)


def test_only_the_last_eight_quarters_are_shown(tmp_path):
    years = (2021, 2022, 2023)
    rows = [months(100 * last, 1, last, year) for year in years for last in (3, 6, 9)]
    found = quarters(tmp_path, rows + [row("Revenues", 1200, year) for year in years])
    assert (len(found), min(found), set(found.values())) == (8, "22-03", {300})


def test_a_peer_is_compared_over_the_same_twelve_months_and_not_its_latest(tmp_path):
    def evidence(name, rows):
        return read_folder(write(tmp_path / name, {"facts": company_facts(rows)})).evidence

    own = analyse(evidence("OWN", [row("Revenues", 500, 2022), row("Revenues", 600)]))
    ahead = evidence("AHEAD", [row("Revenues", 900), months(400, 1, 6), months(700, 1, 6, 2024)])
    day, (peer,) = aligned_peers(own, [ahead], Voice())
    assert (str(day), peer.figures.revenue, peer.latest.revenue) == ("2023-12-31", 900, 1200)
    assert str(aligned_peers(own, [evidence("BEHIND", [row("Revenues", 800, 2022)])], Voice())[0]) == "2022-12-31"


def test_a_part_is_not_replaced_by_its_rows_of_which(tmp_path):
    note = "|2023|2022\nEurope|6,100|5,400\nOf which: France|3,950|3,500\nSpain|2,150|1,900\nAsia|3,115|2,753"
    found = read(tmp_path, f"{WHOLE}\n\nRevenue by geographic region:\n{note}\nTotal revenue|9,215|8,153")
    assert [each.name for each in found.parts if each.role == "region"] == ["Europe", "Asia"]


def test_months_from_before_a_business_was_sold_are_not_taken_from_the_year_without_it(tmp_path):
    rows = [row("Revenues", 1000, 2022), row("Revenues", 600, 2022, report=2023), row("Revenues", 600)]
    assert quarters(tmp_path, [*rows, months(750, 1, 9), months(250, 7, 9)]).keys() == {"23-09"}


@pytest.mark.parametrize(("restated", "trailing"), [(750, [1050]), (450, [])])
def test_nor_is_the_year_before_the_sale_carried_forward_by_months_after_it(tmp_path, restated, trailing):
    rows = [row("Revenues", 1000), months(750, 1, 9), months(restated, 1, 9, filed="2024-10-28")]
    found = findings_of(write(tmp_path, {"facts": company_facts([*rows, months(800, 1, 9, 2024)])}))
    assert [each.revenue for each in found.trailing] == trailing


def test_every_quarters_earnings_are_for_a_share_as_it_is_after_a_split(tmp_path):
    def told(earnings, shares, first, year, **more):
        fields = months(100, first, first + 2, year, **more)[2]
        return [
            ("Revenues", "USD", fields),
            ("EarningsPerShareDiluted", "USD/shares", fields | {"val": earnings}),
            ("WeightedAverageNumberOfDilutedSharesOutstanding", "shares", fields | {"val": shares}),
        ]

    rows = [*told(4, 10, 4, 2023), *told(6, 10, 7, 2023), *told(2, 40, 1, 2024), *told(3, 40, 4, 2024)]
    rows += [*told(1, 40, 4, 2023, filed="2024-07-28"), row("Revenues", 400)]
    found = findings_of(write(tmp_path, {"facts": company_facts(rows)})).quarters
    assert [each.lineage["dilutedEps"].value for each in found] == [1, 1.5, 2, 3]


def test_a_first_row_of_discontinued_operations_shows_a_sale_too(tmp_path):
    rows = [months(750, 1, 9), months(250, 7, 9), row("Revenues", 800)]
    assert "23-12" in quarters(tmp_path, rows)
    assert "23-12" not in quarters(tmp_path, [*rows, row("IncomeLossFromDiscontinuedOperationsNetOfTax", 30)])


def test_a_later_filings_tag_for_part_of_revenue_does_not_replace_a_quarters_total(tmp_path):
    part = row("SalesRevenueNet", 118, start="2023-07-01", end="2023-09-30")
    rows = [months(360, 1, 9), months(120, 7, 9), row("Revenues", 500), row("SalesRevenueNet", 492), part]
    assert quarters(tmp_path, rows) == {"23-09": 120, "23-12": 140}


@pytest.mark.parametrize(
    "head", ["Nine Months Ended", "Three Quarters Ended", "First Three Fiscal Quarters", "Third Quarter Year-to-Date"]
)
def test_a_year_to_date_is_nine_months_however_it_is_headed(tmp_path, head):
    page = annual_report(changed(CASH_FLOW, "Year Ended", head), form="10-Q").replace("December 31", "September 30")
    page = page.replace("fiscal year ended", "quarterly period ended")
    (flows,) = read_folder(write(tmp_path, {"10-Q.htm": page})).evidence.statements
    assert tuple(map(str, flows.periods[0])) == ("2023-01-01", "2023-09-30")


def test_a_year_that_ends_in_january_has_the_name_that_the_report_gives_it(tmp_path):
    page = annual_report(f"Sales rose in fiscal 2022.\n\n{WHOLE}").replace("December 31", "January 31")
    assert findings_of(write(tmp_path, {"10-K.htm": page})).financials[-1].fiscal_year == 2022


def test_the_tax_on_a_charge_is_not_the_charge_and_no_small_row_is_lost_to_a_chance_sum(tmp_path):
    rows = (
        "State taxes|5|14\nForeign taxes|5|—\nChange in enacted tax rate|10|—\nDeal termination "
        "cost|90|—\nCredits|(95)|(80)"
    )
    table = changed(TAX, "State taxes|25|14\nChange in enacted tax rate|(10)|—", rows)
    (year,) = read(tmp_path, f"{WHOLE}\n\n{table}").one_offs
    assert [(each.kind, each.effect / 1e6) for each in year.items] == [("restructuring", -310), ("tax", -10)]


def interim(heads, *columns, day="September 30"):
    rows = zip(("Total revenue", "Cost of sales", "Net income"), *columns, strict=True)
    table = "\n".join("|".join(map(str, each)) for each in rows)
    page = annual_report(
        f"Consolidated Statements of Income\n(in millions of dollars)\n{heads}\n{table}",
        form="10-Q",
        signed="October 30, 2023",
    )
    return page.replace("December 31", day).replace("fiscal year ended", "quarterly period ended")


@pytest.mark.parametrize(
    ("head", "cost", "is_shown"), [("2022", 3350, True), ("2022 (As Restated)", 3350, False), ("2022", 4900, False)]
)
def test_a_year_that_says_it_is_recast_or_has_less_cost_than_its_months_gives_no_quarter(
    tmp_path, head, cost, is_shown
):
    nine = interim("|Nine Months Ended September 30,\n|2023|2022", (6900, 3700, 3200), (6111, cost, 6111 - cost))
    found = read(tmp_path, WHOLE.replace("|2023|2022", f"|2023|{head}", 1), **{"10-Q.htm": nine})
    assert ("2023-12-31" in [str(each.period_end) for each in found.quarters]) == is_shown


@pytest.mark.parametrize(("day", "ends"), [("June 30", ["03-31", "06-30"]), ("June 17", ["06-17"])])
def test_no_quarter_ends_on_a_day_that_was_only_counted_back_to(tmp_path, day, ends):
    heads = f"|Three Months Ended {day}, 2023|Six Months Ended {day}, 2023"
    page = interim(heads, (2317, 1204, 1113), (4401, 2350, 2051), day=day)
    assert [str(each.period_end)[5:] for each in findings_of(write(tmp_path, {"10-Q.htm": page})).quarters] == ends


def test_a_tax_row_is_a_one_off_only_in_the_year_in_which_it_is_large(tmp_path):
    table = changed(TAX, "State taxes|25|14\nChange in enacted tax rate|(10)|—", "State|(45)|(686)\nTransfers|60|700")
    assert [each.kind for each in read(tmp_path, f"{WHOLE}\n\n{table}").one_offs[-1].items] == ["restructuring"]


def test_a_bank_is_known_from_an_interim_report_alone(tmp_path):
    balances = {"start": None, "end": "2023-06-30", "form": "10-Q"}
    rows = [months(90, 1, 6), row("Assets", 5000, **balances), row("Deposits", 3500, **balances)]
    assert analyse(read_folder(write(tmp_path, {"facts": company_facts(rows)})).evidence).subsector == "bank"
