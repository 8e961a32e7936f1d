"""Rows whose captions mislead. Each case changes the invented company's statements, which still add up."""

import pytest

from tests.apps.research.invented import chinese_report, findings_of, write
from tests.apps.research.printed import BALANCE, CASH_FLOW, WHOLE, changed, millions, read

LOSS = """Consolidated Statements of Operations
(in millions)
|Year Ended December 31,
|2023|2022
Revenue|$ 1,211|$ 903
Research and development|4,122|3,570
General and administrative|877|761
  Total operating expenses|4,999|4,331
  Loss from operations|3,788|3,428
Interest income|(122)|(64)
  Net loss|$ 3,666|$ 3,364"""
DIVISIONS = """Consolidated Statements of Income
(in millions)
|Year Ended December 31,
|2023|2022
Machinery:
Sales and revenues|7,310|6,420
Cost of goods sold|5,918|5,107
  Machinery income before taxes|1,392|1,313
Financial services:
Finance revenues|1,905|1,733
Interest and other borrowing expenses|1,575|1,450
  Financial services income before taxes|330|283
  Total income before income taxes|1,722|1,596
Income taxes|377|349
  Net income|1,345|1,247"""
CASES = {
    "a minority by another name": (
        changed(WHOLE, "attributable to noncontrolling interests", "attributable to outside partners"),
        {"net_income": 1300, "group_income": 1345},
    ),
    "a minority in parts, under a heading": (
        changed(
            WHOLE,
            "Noncontrolling interests|235|204",
            "Noncontrolling interests:\n  Operating Partnership|171|150\n  Partly owned forges|64|54",
        ),
        {"equity": 6047, "group_equity": 6282, "debt": 2675},
    ),
    "a loss without brackets": ("\n\n".join([LOSS, BALANCE]), {"net_income": -3666, "operating_income": -3788}),
    "divisions that each have a revenue": ("\n\n".join([DIVISIONS, BALANCE, CASH_FLOW]), {"revenue": 9215}),
    "a floor plan": (changed(WHOLE, "Commercial paper", "Vehicle floorplan payable"), {"debt": 2675}),
    "a facility": (changed(WHOLE, "Commercial paper", "Warehouse facilities"), {"debt": 2675}),
    "restricted cash": (changed(WHOLE, "Marketable securities", "Cash - restricted"), {"liquid_funds": 1211}),
    "inventory in rows": (
        changed(
            WHOLE, "  Inventories|902|861", "  Inventories:\n    Finished goods|611|570\n    Raw materials|291|291"
        ),
        {"inventory": 902},
    ),
    "tax in rows": (
        changed(
            WHOLE, "Provision for income taxes|(377)|(349)", "Income taxes:\n  Current|(412)|(301)\n  Deferred|35|(48)"
        ),
        {"income_tax": 377, "pretax_income": 1722},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_row_is_what_its_place_in_the_sums_makes_it(tmp_path, case):
    text, right = CASES[case]
    assert dict(zip(right, millions(read(tmp_path, text), *right), strict=True)) == right


def test_a_movement_in_working_capital_is_no_one_off(tmp_path):
    rows = "Changes in operating assets and liabilities:\n  Litigation|(21)|(7)\n  Other|(100)|(90)"
    (year,) = read(tmp_path, changed(WHOLE, "Changes in working capital|(121)|(97)", rows)).one_offs
    assert [each.kind for each in year.items] == ["restructuring"]


def test_a_charge_inside_another_row_is_taken_from_the_companys_own_adjustments(tmp_path):
    table = (
        "|2023|2022\nOperating income|1,874|1,735\nRestructuring|310|—\nLitigation|226|—\nAdjusted income|2,410|1,735"
    )
    (year,) = read(tmp_path, f"{WHOLE}\n\n{table}").one_offs
    assert [(each.kind, each.effect / 1e6) for each in year.items] == [("restructuring", -310), ("litigation", -226)]


BANK = """合并利润表
单位：万元
项目 2023年度 2022年度
一、营业收入 6,137.00 5,402.00
利息收入 9,011.00 8,203.00
利息支出 (4,507.00) (4,116.00)
利息净收入 4,504.00 4,087.00
手续费及佣金收入 1,231.00 1,017.00
手续费及佣金支出 (203.00) (188.00)
手续费及佣金净收入 1,028.00 829.00
投资收益 584.00 467.00
其他业务收入 21.00 19.00
二、营业支出 (3,262.00) (2,927.00)
业务及管理费 (1,813.00) (1,641.00)
信用减值损失 (1,449.00) (1,286.00)
三、营业利润 2,875.00 2,475.00
减：所得税费用 (517.00) (431.00)
四、净利润 2,358.00 2,044.00"""
INSURER = changed(
    BANK,
    BANK[BANK.index("利息收入") : BANK.index("投资收益")],
    "已赚保费 5,532.00 4,916.00\n保险业务收入 6,004.00 5,310.00\n其中：分保费收入 77.00 61.00\n"
    "减：分出保费 (311.00) (275.00)\n提取未到期责任准备金 (161.00) (119.00)\n",
)


def chinese(folder, statements):
    return findings_of(write(folder, {"report.txt": chinese_report(statements)}))


@pytest.mark.parametrize("statement", [BANK, INSURER], ids=["bank", "insurer"])
def test_revenue_may_lead_parts_that_have_parts_of_their_own(tmp_path, statement):
    found = chinese(tmp_path, statement)
    assert found.statements[0].foots
    assert millions(found, "revenue", "credit_losses") == [61.37, 14.49]


def test_a_cost_in_brackets_is_withheld_where_no_sum_shows_its_sign(tmp_path):
    found = chinese(tmp_path, changed(BANK, "(3,262.00)", "(3,562.00)"))
    assert not found.statements[0].foots
    assert millions(found, "credit_losses") == [None]


def test_the_three_months_that_shenzhen_prints_first_are_not_taken_for_nine(tmp_path):
    nine = changed(BANK, "合并利润表", "合并年初到报告期末利润表", "2023年度 2022年度", "本期发生额 上期发生额")
    three = changed(nine, "年初到报告期末", "本报告期", "6,137.00", "2,137.00", "584.00", "-3,416.00")
    text = chinese_report(f"{three}\n{nine}").replace("年年度报告", "年第三季度报告")
    (income,) = findings_of(write(tmp_path, {"report.txt": text})).statements
    assert (str(income.period_starts[0]), income.rows[0].values[0]) == ("2023-01-01", 61_370_000)
