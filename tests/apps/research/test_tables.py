"""Statements in tables and in print, and which source wins."""

import io
from datetime import date

import pytest

from surefoot import PermanentError
from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.ingestion.recognition import recognise
from tests.apps.research.invented import (
    CHINESE_STATEMENTS,
    FACTS,
    chinese_report,
    filing,
    findings_of,
    read_folder,
    write,
)

ROWS = "报告期,*营业总收入,其中：营业收入,归属于母公司所有者的净利润\n"
ROWS += "2023-12-31,1.01亿,1.00亿,1000.00万\n2022-12-31,9100.00万,9000.00万,-250.00万\n"
COLUMNS = "报告日期,2023-12-31,2022-12-31,\n营业收入(万元),10000,9000,\n利息收入(万元),--,--,\n"
COLUMNS += "归属于母公司所有者的净利润(万元),1000,-250,\n"
PLAIN = "period_end,currency,unit,revenue,net_income\n2023-12-31,CNY,millions,100,10\n2022-12-31,CNY,millions,90,-2.5\n"
EASTMONEY = "SECURITY_CODE,REPORT_DATE,REPORT_TYPE,NOTICE_DATE,OPERATE_INCOME,PARENT_NETPROFIT\n"


def results(folder, as_of=None):
    return [(year.fiscal_year, year.revenue, year.net_income) for year in findings_of(folder, as_of).financials]


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        COLUMNS,
        COLUMNS.encode("gbk"),
        COLUMNS.replace(",", "\t").encode("utf-16"),
        "铁砧股份利润表\n单位：万元\n\n" + COLUMNS.replace("(万元)", "") + "数据来源：某网站\n",
        "报表日期\t20231231\t20221231\n单位\t元\t元\n营业收入\t100,000,000.00\t90,000,000.00\n归属于母公司的净利润\t10,000,000.00\t-2,500,000.00\n",
        "选项,指标,20231231,20221231\n常用指标,归母净利润,1e7,-2500000.0\n常用指标,营业总收入,100000000.0,90000000.0\n",
        "科目\\时间,2023,2022\n其中：营业收入(亿元),1,0.9\n归属于母公司股东的净利润(元),10000000,(2500000)\n",
        EASTMONEY
        + "999,2023-12-31 00:00:00,年报,,100000000.0,10000000.0\n999,2022-12-31 00:00:00,年报,,9e7,-2500000.0\n",
        EASTMONEY.lower() + "999,2023-12-31,年报,,1e8,1e7\n999,2022-12-31,年报,,9e7,-2500000\n",
        PLAIN,
        PLAIN.replace(",", ";").replace("2.5", "2,5"),
        "In millions,FY2023,FY2022\nCurrency,CNY,\nRevenue,100,90\nNet income,10,(2.5)\n",
        chinese_report(),
        chinese_report(CHINESE_STATEMENTS.replace("合并利润表\n", "合 并 利 润 表 2023年度 ")),
    ],
    ids=range(15),
)
def test_every_shape_gives_the_same_figures(tmp_path, table):
    assert results(write(tmp_path, {"file": table})) == [
        (2022, 90_000_000, -2_500_000),
        (2023, 100_000_000, 10_000_000),
    ]


def test_a_workbook_is_read_sheet_by_sheet_without_the_parents(tmp_path):
    def sheet(caption, value):
        return [["项目", date(2023, 12, 31)], [caption, value]]

    book = workbook(
        母公司利润表=sheet("营业收入", 7), 利润表=sheet("营业收入(万元)", 1.234), 资产负债表=sheet("资产总计", 50)
    )
    (year,) = findings_of(write(tmp_path, {"book": book})).financials
    assert (year.revenue, year.total_assets) == (12_340, 50)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (PLAIN.replace("100", "lots"), 'line 2: revenue is "lots"'),
        (PLAIN.replace("CNY", ""), "no currency"),
        (PLAIN.replace("millions", "crates"), '"crates" is not a unit'),
        (PLAIN.replace("2022-12-31", "2023-06-30"), "give each a period_start"),
        (PLAIN.replace("2022-12-31", "2023-12-31"), "two values of revenue"),
        (PLAIN.replace("2022-12-31", "2022-13-45"), "line 3: .* is not a date"),
        (PLAIN.replace(",100,", ",1,000,"), "line 2 has more cells"),
        (PLAIN.replace("-2.5", "1.234"), "decimal mark or a thousands separator"),
        (EASTMONEY + "1,2023-12-31,年报,,1,1\n2,2022-12-31,年报,,1,1\n", "several companies"),
        ("母公司利润表\n" + COLUMNS, "parent company alone"),
        (b"PK\x03\x04xl/workbook.xml", "damaged spreadsheet"),
        (
            "证券代码：600999\n\n华北铁砧股份有限公司\n\n2023年年度报告摘要\n\n本摘要来自年度报告全文。",
            "summary of a report",
        ),
    ],
    ids=range(12),
)
def test_a_table_that_could_be_misread_is_refused_with_the_cause(table, reason):
    with pytest.raises(UnusableFile, match=reason):
        recognise("file", table if isinstance(table, bytes) else table.encode())


def quarters(labels, values):
    ends = ("2023-03-31", "2023-06-30", "2023-09-30", "2023-12-31")
    return EASTMONEY + "".join(
        f"999,{end},{label},,{value},1\n" for end, label, value in zip(ends, labels, values, strict=False)
    )


@pytest.mark.parametrize(
    ("table", "revenue"),
    [
        (quarters(("一季度", "二季度", "三季度", "四季度"), (10.1, 20.2, 30.3, 40.4)), [101]),
        (quarters(("一季报", "中报", "三季报", "年报"), (10.1, 20.2, 30.3, 40.4)), [40.4]),
        (quarters(("",) * 4, (25, 24, 26, 27)), [102]),
        (quarters(("一季度", "二季度", "三季度", "四季度"), (10, "", 30, 40)), [None]),
    ],
    ids=["single", "to-date", "single-unlabelled", "one-missing"],
)
def test_single_quarters_are_added_up_and_never_taken_for_a_year(tmp_path, table, revenue):
    assert [year.revenue for year in findings_of(write(tmp_path, {"f": table})).financials] == revenue


def test_the_consolidated_statements_are_read_and_a_lone_amount_is_not_given_a_year(tmp_path):
    found = findings_of(write(tmp_path, {"r": chinese_report()}))
    year = found.financials[-1]
    assert (found.symbol, found.company, found.language) == ("600999", "华北铁砧股份有限公司", "zh")
    assert (year.total_assets, year.equity, year.receivables, year.total_revenue) == (
        200_005_000,
        110_005_000,
        12_000_000,
        101_000_000,
    )
    assert (year.line("inventory"), year.line("goodwill"), found.financials[0].line("goodwill")) == (None, None, None)
    assert {claim.section for claim in found.claims if claim.quoted} == {"business", "management", "risks"}


@pytest.mark.parametrize(
    "change",
    [
        ("负债和所有者权益总计 20,000.50", "负债和所有者权益总计 21,000.50"),
        ("2023年12月31日 2022", "2021年12月31日 2020"),
    ],
)
def test_a_balance_sheet_that_does_not_balance_or_is_of_other_years_gives_nothing(tmp_path, change):
    year = findings_of(write(tmp_path, {"r": chinese_report(CHINESE_STATEMENTS.replace(*change))})).financials[-1]
    assert (year.total_assets, year.revenue) == (None, 100_000_000)


def test_an_english_report_without_tags_gives_its_printed_figures(tmp_path):
    rows = [
        "Consolidated Statements of Income",
        "(in thousands, except per share data)",
        "Year ended December 31,",
        "2022 2023",
    ]
    rows += [
        "Net sales $ 1,900 $ 2,000",
        "Net income (loss) (150) 300",
        "Net income attributable to noncontrolling interest 5 20",
    ]
    rows += ["Net income (loss) attributable to Acme $ (155) $ 280"]
    body = "".join(f"<p>{row}</p>" for row in rows)
    assert results(write(tmp_path, {"r": filing(body)})) == [(2022, 1_900_000, -155_000), (2023, 2_000_000, 280_000)]


def test_the_most_exact_source_wins_and_rounding_is_no_disagreement(tmp_path):
    exact = EASTMONEY + "600999,2023-12-31,年报,,100000012.34,10000000\n"
    found = findings_of(write(tmp_path, {"rounded": ROWS, "exact": exact, "report": chinese_report()}))
    lineage = found.financials[-1].lineage
    assert (lineage["revenue"].value, lineage["revenue"].citations[0].document) == (100_000_012.34, "exact")
    assert (lineage["netIncome"].citations[0].document, found.disagreements) == ("report", [])


def test_a_table_that_contradicts_the_filing_loses_and_is_shown(tmp_path):
    wrong = EASTMONEY + "600999,2023-12-31,年报,,123456789.01,10000000\n"
    found = findings_of(write(tmp_path, {"wrong": wrong, "report": chinese_report()}))
    assert [(each.line, each.used, each.other, each.other_from.document) for each in found.disagreements] == [
        ("revenue", 100_000_000, 123_456_789.01, "wrong")
    ]


@pytest.mark.parametrize(
    ("files", "day", "latest"),
    [
        ({}, "2024-04-29", 2022),
        ({}, "2024-04-30", 2023),
        ({"dates": EASTMONEY + "999,2023-12-31,年报,2024-03-10,,1e7\n"}, "2024-03-09", 2022),
        ({"dates": EASTMONEY + "999,2023-12-31,年报,2024-03-10,,1e7\n"}, "2024-03-10", 2023),
        ({"list": "代码,简称,公告标题,公告时间\n999,铁砧,2023年年度报告,2024-03-10\n"}, "2024-03-10", 2023),
        ({"list": "代码,简称,公告标题,公告时间\n999,铁砧,2023年年度报告,2024-06-10\n"}, "2024-05-10", 2022),
        ({"report": chinese_report()}, "2024-03-19", 2022),
        ({"report": chinese_report()}, "2024-03-25", 2023),
    ],
)
def test_as_of_admits_a_period_from_its_publication_or_else_from_the_legal_deadline(tmp_path, files, day, latest):
    assert results(write(tmp_path, {"table": COLUMNS} | files), date.fromisoformat(day))[-1][0] == latest


def test_a_later_report_gives_neither_its_new_name_nor_its_industry(tmp_path):
    later = (
        chinese_report(year=2024)
        .replace("华北铁砧", "华北马掌")
        .replace("公司主要业务", "公司属于锻造业。公司主要业务")
    )
    folder = write(tmp_path, {"a": later, "b": chinese_report()})
    now, then = findings_of(folder), findings_of(folder, date(2024, 12, 31))
    assert [(each.company[:4], each.industry) for each in (now, then)] == [("华北马掌", "锻造业"), ("华北铁砧", None)]


def test_titles_of_announcements_give_typed_events_and_signals(tmp_path):
    titles = (
        "关于变更会计师事务所的公告",
        "关于续聘会计师事务所的公告",
        "关于前期会计差错更正的公告",
        "关于延期披露2023年年度报告的公告",
        "2023年度权益分派实施公告",
    )
    listed = "代码,简称,公告标题,公告时间\n" + "".join(
        f"999,铁砧,{title},2024-05-0{n}\n" for n, title in enumerate(titles, 1)
    )
    found = findings_of(write(tmp_path, {"table": COLUMNS, "list": listed}))
    assert [risk.code for risk in found.risks] == ["AUDITOR_CHANGE", "RESTATEMENT", "LATE_FILING"]
    assert (found.symbol, found.timeline[-1].types) == ("000999", ("dividend",))


def test_two_codes_in_one_folder_are_refused(tmp_path):
    files = {"report": chinese_report(), "table": EASTMONEY + "600998,2023-12-31,年报,,1,1\n"}
    with pytest.raises(PermanentError, match="mixes two companies"):
        read_folder(write(tmp_path, files))


@pytest.mark.parametrize(("name", "is_named"), [("ACME.csv", True), ("prices.csv", False), ("SPY_daily.csv", None)])
def test_a_lone_price_file_is_the_companys_only_if_nothing_says_otherwise(tmp_path, name, is_named):
    prices = read_folder(
        write(tmp_path / "ACME", {"facts": FACTS, name: "Date,Close\n2024-03-01,12.25\n"})
    ).intake.prices
    assert (prices and prices.is_named) is is_named


def test_neither_prose_with_commas_nor_prices_with_dividends_pass_for_statements():
    prose = "Acme annual report\n\nFor the year ended December 31, 2023\n\nGoodwill, net of write-offs, is large.\n"
    assert recognise("f", prose.encode()).document
    assert recognise("f", b"Date,Close,Dividends\n2024-01-02,9.50,0\n2024-01-03,9.75,0\n").prices


def test_a_date_in_the_body_of_a_report_does_not_date_it(tmp_path):
    report = chinese_report().replace("2024年3月20日", "").replace("第十节", "离任日期\n\n2024年1月5日\n\n第十节")
    folder = write(tmp_path, {"table": COLUMNS, "report": report})
    assert [results(folder, date(2024, 4, day))[-1][0] for day in (29, 30)] == [2022, 2023]


def test_days_without_trading_and_midnight_saved_in_utc():
    netease = "日期,股票代码,名称,收盘价,开盘价\n2024-01-03,'000999,铁砧,9.5,9.4\n2024-01-02,'000999,铁砧,0.0,0.0\n"
    prices = recognise("f", netease.encode("gbk")).prices
    assert (prices.symbol, prices.closes) == ("000999", ((date(2024, 1, 3), 9.5),))
    utc = "timestamp,close\n" + "".join(f"2024-01-{day:02} 16:00:00,9.5\n" for day in range(7, 12))
    assert [day.day for day, _ in recognise("f", utc.encode()).prices.closes] == [8, 9, 10, 11, 12]


def test_the_groups_profit_in_a_cash_flow_table_is_not_taken_for_the_parents(tmp_path):
    table = "报告期,净利润,经营活动产生的现金流量净额\n2023-12-31,1100万,900万\n"
    (year,) = findings_of(write(tmp_path, {"t": table})).financials
    assert (year.net_income, year.operating_cash_flow) == (None, 9_000_000)


@pytest.mark.parametrize(
    ("rows", "sector"),
    [
        ("流动比率,,\n速动比率,,\n资产负债率,91.2,91.4", "financial"),
        ("流动比率,1.5,1.4\n速动比率,1.1,1.0\n资产负债率,91.2,91.4", "general"),
        ("收取利息、手续费及佣金的现金,70,60\n销售商品、提供劳务收到的现金,--,--", "financial"),
        ("收取利息、手续费及佣金的现金,70,60\n销售商品、提供劳务收到的现金,900,800", "general"),
    ],
)
def test_a_banks_export_that_names_no_company_gets_no_manufacturers_warnings(tmp_path, rows, sector):
    table = f"指标,20231231,20221231\n归母净利润,100,90\n经营现金流量净额,10,20\n{rows}\n"
    found = findings_of(write(tmp_path, {"t": table}))
    assert (found.sector, bool(found.risks)) == (sector, sector == "general")


@pytest.mark.parametrize("head", ["20231231.0", '"20,231,231"', "２０２３１２３１"])
def test_a_period_that_a_spreadsheet_took_for_a_number_is_read(tmp_path, head):
    table = f"指标,{head},20221231\n营业收入,100,90\n归母净利润,10,9\n"
    assert results(write(tmp_path, {"t": table})) == [(2022, 90, 9), (2023, 100, 10)]


@pytest.mark.parametrize("head", ["2.02E+07", "########"])
def test_a_damaged_period_is_named_and_not_passed_over(head):
    with pytest.raises(UnusableFile, match=r"line 1: .* is not a period"):
        recognise("t", f"指标,{head},20221231\n营业收入,100,90\n".encode())


@pytest.mark.parametrize(
    ("title", "events"),
    [
        ("关于会计师事务所变更的公告", [("auditor-change",)]),
        ("关于变更会计师事务所签字会计师的公告", []),
        ("关于延期披露2023年年报的公告", [("delay",)]),
        ("关于延期披露2023年年度报告问询函回复的公告", [("enforcement",)]),
    ],
)
def test_announcements_are_typed_by_title_in_a_table_with_notes_around_it(title, events):
    table = f"公告列表\n\n代码,简称,公告标题,公告时间\n600999,铁砧股份,{title},2024-04-23\n来源：某网站\n"
    assert [each.events for each in recognise("t", table.encode()).filings] == events
