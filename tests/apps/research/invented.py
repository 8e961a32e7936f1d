"""Small invented sources, in the shapes that the SEC serves."""

import json
from pathlib import Path

import pytest

from surefoot import terminal
from surefoot.apps.research.analysis.results import analyse
from surefoot.apps.research.analysis.timeline import build_timeline
from surefoot.apps.research.evidence import Company, Evidence
from surefoot.apps.research.flow import ANALYSIS, SCHEMAS, input_for, research
from surefoot.apps.research.ingestion.folder import read_files
from surefoot.apps.research.report.compose import compose
from surefoot.apps.research.sources.edgar import read_company_facts
from surefoot.apps.research.sources.files import list_files
from surefoot.apps.research.versions import load_report

# For a test that runs no SQL but what others run on both databases.
on_sqlite = pytest.mark.parametrize("db_url", ["sqlite"], indirect=True)

BALANCES = ("Assets", "Liabilities", "Stockholders", "Accounts", "Deposits", "Minority", "Redeemable", "Equity")


def row(tag, value, year=2023, *, report=None, unit="USD", **overrides):
    """`tag` for the calendar `year`, as the annual report for the year `report` gave it."""
    report = report or year
    period = {} if tag.rpartition(":")[2].startswith(BALANCES) else {"start": f"{year}-01-01"}
    fields = {"end": f"{year}-12-31", "val": value, "fy": report, "fp": "FY", "form": "10-K"}
    fields |= {"filed": f"{report + 1}-02-20"} | overrides
    return tag, unit, period | {"accn": f"0000000007-{fields['filed']}"} | fields


def year(number, **values):
    return [row(tag, value, number) for tag, value in values.items()]


def company_facts(rows, cik=7, name="Acme Anvil Corp"):
    facts = {}
    for tag, unit, fields in rows:
        prefix, _, tag = tag.rpartition(":")
        concept = facts.setdefault(prefix or "us-gaap", {}).setdefault(tag, {"units": {}})
        concept["units"].setdefault(unit, []).append(fields)
    return {"cik": cik, "entityName": name, "facts": facts}


def submissions(*filings, cik=7, name="Acme Anvil Corp", **more):
    """Each filing is (form, filed, period, items)."""
    columns = {"accessionNumber": [f"0000000007-{filing[1]}" for filing in filings]}
    for at, column in enumerate(("form", "filingDate", "reportDate", "items")):
        columns[column] = [filing[at] for filing in filings]
    return {"cik": f"{cik:010}", "name": name, "tickers": ["ACME"], "filings": {"recent": columns}, **more}


def analysis_of(rows, **company):
    value = company_facts(rows)
    _, facts = read_company_facts("facts.json", json.dumps(value), value)
    return analyse(Evidence("ACME", Company(**company), tuple(facts)))


def filing(body="", *, year=2023, signed="February 20, 2024", name="Acme Anvil Corp", form="10-K"):
    business = f"<h2>Item 1. Business</h2><p>We forge anvils for blacksmiths, as we did all through {year}.</p>"
    signatures = f"<h2>Signatures</h2><p>Date: {signed}</p>" if signed else ""
    return (
        f"<html><body><p>FORM {form}</p><p>For the fiscal year ended December 31, {year}</p><p>{name}</p>"
        f"<p>(Exact name of registrant as specified in its charter)</p>{body or business}{signatures}</body></html>"
    )


def write(folder: Path, files) -> Path:
    for name, content in files.items():
        text = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read_folder(folder, as_of=None, language=None):
    return read_files(str(folder), list_files(folder), as_of, language)


def findings_of(folder, as_of=None):
    return findings_in(read_folder(folder, as_of))


def findings_in(reading):
    blocks = {document.name: document.blocks for document in reading.documents}
    analysis = analyse(reading.evidence)
    timeline = build_timeline(reading.evidence, analysis)
    return compose(reading.evidence, analysis, timeline, lambda text: blocks[text.document])


FACTS = company_facts(
    year(2022, Revenues=900, NetIncomeLoss=80, Assets=2000) + year(2023, Revenues=1000, NetIncomeLoss=90, Assets=2100)
)
PRICES = "Date,Close\n2023-03-01,10.50\n2024-03-01,12.25\n"


def report_of(folder, **options):
    """Through the real flow, on the default database of the test's own folder."""
    output = research.run(input_for(folder, **options))[ANALYSIS]
    return read(lambda db: load_report(db, output["symbol"], output["version"], output["runId"]))


def read(fn, db=None):
    with terminal.session(db) as session:
        return session.read(fn, schemas=SCHEMAS)


def years(**lines):
    """The plain table, a year to a row, ending with 2023. Each keyword is a line with its values."""
    count = len(next(iter(lines.values())))
    rows = [["period_end", "currency", *lines]]
    rows += [[f"{2024 - count + at}-12-31", "USD", *(values[at] for values in lines.values())] for at in range(count)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


CHINESE_REPORT = """证券代码：600999 证券简称：铁砧股份

华北铁砧股份有限公司

{year}年年度报告

{next}年3月20日

第三节 管理层讨论与分析

一、报告期内公司从事的业务情况

公司主要业务是铁砧的生产与销售，产品销往全国各地的铁匠铺。

二、报告期内主要经营情况

营业收入变动原因说明：主要是本期铁砧销量增加。

（一）可能面对的风险

公司的钢材全部来自一家钢厂，其停产将影响交货。

第十节 财务报告

{statements}
"""
CHINESE_STATEMENTS = """合并资产负债表
单位：万元
项目 附注 2023年12月31日 2022年12月31日
应收账款 七、1 1,200.00 1,000.00
商誉 12 3,000.00
资产总计 20,000.50 18,000.00
负债合计 8,000.00 7,000.00
归属于母公司所有者权益
（或股东权益）合计 11,000.50 10,200.00
负债和所有者权益总计 20,000.50 18,000.00
母公司资产负债表
单位：万元
项目 附注 2023年12月31日 2022年12月31日
存货 1,111.00 2,222.00
资产总计 15,000.00 14,000.00
母公司利润表
单位：万元
项目 附注 2023年度 2022年度
一、营业收入 7,777.00 6,666.00
四、净利润 1,777.00 1,666.00
合并利润表
单位：万元
项目 附注 2023年度 2022年度
一、营业总收入 10,100.00 9,100.00
其中：营业收入 40 10,000.00 9,000.00
五、净利润（净亏损以“－”号填列） 1,100.00 -300.00
1.归属于母公司股东的净利润（净
亏损以“-”号填列） 1,000.00 -250.00"""


def chinese_report(statements=CHINESE_STATEMENTS, year=2023):
    return CHINESE_REPORT.format(year=year, next=year + 1, statements=statements.replace("\n", "\n\n"))
