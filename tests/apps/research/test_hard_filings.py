"""Real filings whose lesser figures are easy to misread. The right values are model-labelled, in millions."""

import pytest

from tests.apps.research.invented import findings_of
from tests.apps.research.printed import millions
from tests.apps.research.test_real_a_shares import findings
from tests.shared_data import DATA, needs_shared_data

pytestmark = needs_shared_data


def read(name):
    found = findings_of(DATA / "hard" / name)
    assert all(each.foots for each in found.statements)
    return found


def parts(found, role):
    return {each.name: each.revenue / 1e6 for each in found.parts if each.role == role}


def test_a_health_insurers_costs_and_segments():
    found = read("UNH")
    assert (found.subsector, round(found.financials[-1].metric("gross_margin"), 3)) == ("insurer", 0.223)
    assert (sum(parts(found, "segment").values()), parts(found, "segment")["Optum Rx"]) == (400_278, 133_231)
    assert parts(found, "product")["Premiums"] == 308_810


def test_debt_and_liquid_funds_take_in_every_row():
    found = read("KO")
    assert (millions(found, "debt", "liquid_funds"), parts(found, "segment")["Asia Pacific"]) == (
        [44_522, 14_571],
        5546,
    )


def test_a_bad_half_year_counts_and_a_restated_quarter_is_on_its_new_basis():
    found = read("TSLA")
    assert (parts(found, "region")["China"], millions(found, "equity", year=0)) == (20_944, [44_704])
    assert found.view.stance == "cautious"
    assert found.quarters[0].lineage["netIncome"].value == 1_390_000_000


def test_earnings_per_share_are_the_listed_classs():
    assert read("V").financials[-1].diluted_eps == 9.73


def test_a_chinese_report_gives_its_new_loan_its_quarters_its_summary_and_its_one_offs():
    found = read("603339")
    assert [each.line("debt") for each in found.financials] == [None, 0, 200_222_109.59]
    assert [each.lineage["revenue"].value for each in found.quarters][::3] == [333_437_272.78, 298_838_412.68]
    assert found.key_figures[0].values[2017] == "1,008,714,515.86"
    assert found.financials[0].total_liabilities is None
    year = found.one_offs[-1]
    assert (year.profit_without, sum(each.effect for each in year.items)) == (129_188_735.59, pytest.approx(276_285.09))
    for role in ("segment", "region"):
        assert sum(parts(found, role).values()) == pytest.approx(1175.30103432)


@pytest.mark.parametrize(
    ("code", "pattern", "debt"), [("600340", "*", 177_648_270_000), ("600519", "eastmoney*v", 57_054_879.48)]
)
def test_an_exports_debt_comes_from_its_rows_where_they_add_up(code, pattern, debt):

    assert findings(code, pattern).financials[-1].line("debt") == debt
