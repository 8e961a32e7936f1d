"""Downloads, against replays on loopback."""

import asyncio
import csv
import json
from datetime import date

import pytest

from surefoot import Engine, RunFailed
from surefoot.apps.research import library
from surefoot.apps.research.flow import ANALYSIS, research
from surefoot.apps.research.live.download import download
from surefoot.apps.research.versions import load_report
from surefoot.apps.research.watching import company
from tests.apps.research.invented import FACTS, filing, submissions
from tests.apps.research.replay import DROP, Replay
from tests.shared_data import DATA, needs_shared_data

AGENT = "Anvil Research desk@example.com"
YEAR = date.today().year


@pytest.fixture
def replay(monkeypatch, tmp_path):
    pytest.importorskip("yfinance").set_tz_cache_location(str(tmp_path))
    with Replay() as server:
        server.take_over(monkeypatch)
        yield server


@pytest.fixture
def settings(replay):
    return {"flows": [company], "edgar_url": replay.url, "edgar_user_agent": AGENT, "sweep_seconds": 0.1}


async def researched(engine, subject, **more):
    issued = (await engine.run(company, {"subject": subject, **more}))["report"][ANALYSIS]
    return await engine.read(lambda db: load_report(db, issued["symbol"], issued["version"], issued["runId"]))


def page(*filings):
    columns = submissions(*filings)["filings"]["recent"]
    return columns | {"primaryDocument": [f"doc{each[1]}.htm" for each in filings]}


def acme(replay, pages=1):
    older = [{"name": f"CIK0000000007-submissions-{n:03}.json", "filingTo": f"{YEAR}-01-01"} for n in range(pages)]
    recent = page(("10-K", "2024-02-20", "2023-12-31", ""), ("4", "2024-02-21", "", ""))
    ancient = {"name": "CIK0000000007-submissions-999.json", "filingTo": "1999-01-01"}
    replay.routes |= {
        "/files/company_tickers.json": {"0": {"cik_str": 7, "ticker": "ACME"}},
        "/submissions/CIK0000000007.json": submissions() | {"filings": {"recent": recent, "files": [*older, ancient]}},
        "/companyfacts/CIK0000000007.json": FACTS,
        "/data/7/000000000720240220/doc2024-02-20.htm": filing().encode(),
        "/data/7/000000000720230220/doc2023-02-20.htm": filing(year=2022, signed="February 20, 2023").encode(),
    }
    late = page(("NT 10-K", "2023-02-15", "2022-12-31", ""), ("10-K", "2023-02-20", "2022-12-31", ""))
    replay.routes |= {each["name"]: late for each in older}


async def test_a_ticker_is_downloaded_with_its_older_pages_and_a_filing_only_once(db_url, replay, settings):
    acme(replay)
    async with Engine(db_url, **settings) as engine:
        first, again = await researched(engine, "ACME"), await researched(engine, "acme")
    assert (first.financials[-1].revenue, [risk.code for risk in first.risks]) == (1000, ["LATE_FILING"])
    assert (again.version, again.reused) == (1, True)
    assert sum(path.endswith(".htm") for path in replay.paths()) == 2
    assert {agent for _, path, agent in replay.requests if "CIK" in path or "Archives" in path} == {AGENT}
    assert not any("999" in path for path in replay.paths())
    assert ["Yahoo Finance" in file.note for file in first.left_out] == [True]


async def test_as_of_downloads_and_admits_no_later_filing(sqlite_url, replay, settings):
    acme(replay)
    async with Engine(sqlite_url, **settings) as engine:
        report = await researched(engine, "ACME", as_of="2023-12-31")
    assert [year.fiscal_year for year in report.financials] == [2022]
    assert not any("2024" in path for path in replay.paths())


async def test_all_workers_together_stay_within_ten_requests_a_second(sqlite_url, replay, settings):
    acme(replay, pages=10)
    async with Engine(sqlite_url, **settings) as one, Engine(sqlite_url, **settings) as two:
        await asyncio.gather(researched(one, "ACME"), researched(two, "ACME", language="zh"))
    times = sorted(when for when, _, agent in replay.requests if agent == AGENT)
    # A request can leave late on a busy machine, so single seconds are not compared.
    assert len(times) >= 28 and times[-1] - times[0] >= (len(times) - 10) / 10


@pytest.mark.parametrize(
    ("route", "reply", "message"),
    [
        ("/files/company_tickers.json", 403, "SEC EDGAR refused .* 403"),
        ("/files/company_tickers.json", {}, 'SEC EDGAR lists no company with the ticker "ACME"'),
        ("/companyfacts/CIK0000000007.json", 404, "SEC EDGAR answered .*companyfacts.* 404"),
        ("/companyfacts/CIK0000000007.json", {"cik": 7, "facts": {}}, "SEC EDGAR sent an unusable reply"),
    ],
    ids=["blocked", "unknown", "absent", "empty"],
)
async def test_a_blocked_or_empty_source_is_named_and_no_report_is_issued(
    sqlite_url, replay, settings, route, reply, message
):
    acme(replay)
    replay.routes[route] = reply
    async with Engine(sqlite_url, **settings) as engine:
        with pytest.raises(RunFailed, match=message):
            await researched(engine, "ACME")
        assert await engine.read(library.companies) == []


async def test_a_request_for_a_pause_is_waited_out(sqlite_url, replay, settings):
    acme(replay)
    replies = iter([429, FACTS])
    replay.routes["/companyfacts/CIK0000000007.json"] = lambda _: next(replies)
    async with Engine(sqlite_url, **settings) as engine:
        assert (await researched(engine, "ACME")).financials[-1].revenue == 1000


@needs_shared_data
async def test_nvidia_comes_through_edgar_and_yfinance(sqlite_url, replay, settings):
    us = DATA / "us"
    listed = json.loads((us / "NVDA/submissions.json").read_text())
    listed["filings"]["files"] = []
    replay.routes |= {
        "/files/company_tickers.json": (us / "company_tickers.json").read_bytes(),
        "/submissions/CIK0001045810.json": listed,
        "/companyfacts/CIK0001045810.json": (us / "NVDA/companyfacts.json").read_bytes(),
        "/000104581023000017/nvda-20230129.htm": (us / "NVDA/10-K_2023-01-29.htm").read_bytes(),
        ".htm": b"<html><body><p>Not replayed.</p></body></html>",
        "/chart/NVDA": (us / "NVDA/prices_yahoo_chart_2021.json").read_bytes(),
        "/getcrumb": b"crumb",
        "/": b"",
    }
    async with Engine(sqlite_url, **settings) as engine:
        report = await researched(engine, "NVDA", as_of="2023-03-01")
    assert (report.financials[-1].revenue, report.market.is_named, report.market.date.year) == (
        26_974_000_000,
        True,
        2022,
    )
    assert "nvda-20230129" in report.quoted_from["business"]


def moutai(replay):
    folder = DATA / "cn/600519"
    tables = {"zcfzb": "balance", "lrb": "income_single_quarter", "xjllb": "cashflow"}
    for name, file in tables.items():
        with (folder / f"eastmoney_{file}.csv").open(encoding="utf-8-sig") as opened:
            rows = [{key: value or None for key, value in row.items()} for row in csv.DictReader(opened)][:15]
        replay.routes[f"/{name}DateAjaxNew"] = {"data": [{"REPORT_DATE": row["REPORT_DATE"]} for row in rows]}
        replay.routes[f"/{name}AjaxNew"] = lambda asked, rows=rows: {
            "data": [row for row in rows if row["REPORT_DATE"][:10] in asked["dates"]]
        }
    chart = json.loads((DATA / "cn/replies/eastmoney_kline_600519.retyped.json").read_text())
    # AKShare asks for three more fields than the saved reply has.
    chart["data"]["klines"] = [f"{row},0,0,0" for row in chart["data"]["klines"]]
    replay.routes |= {
        "/NewFinanceAnalysis/Index": b'<input id="hidctype" value="4">',
        "/szse_stock.json": {"stockList": [{"code": "600519", "orgId": "gssh0600519"}]},
        "/hisAnnouncement/query": (DATA / "cn/replies/cninfo_annual_reports_600519.json").read_bytes(),
        "/finalpage/2025-04-03/1222993920.PDF": (folder / "annual_report_2024.pdf").read_bytes(),
        "/kline/get": chart,
    }


@needs_shared_data
async def test_an_a_share_comes_through_akshare_with_its_full_report(sqlite_url, replay, settings, monkeypatch):
    pytest.importorskip("akshare")
    monkeypatch.setattr("surefoot.apps.research.live.a_shares.ANNUAL_REPORTS", 1)
    moutai(replay)
    async with Engine(sqlite_url, **settings) as engine:
        report = await researched(engine, "SH600519")
    assert (report.symbol, report.language, report.market.date.year, report.left_out) == ("600519", "zh", 2026, [])
    assert [year.revenue for year in report.financials[-2:]] == [147_693_604_994.14, 170_899_152_276.34]
    assert report.financials[-1].lineage["revenue"].citations[0].locator.endswith("2025-04-03")


@needs_shared_data
async def test_downloads_for_two_days_do_not_take_each_others_prices(sqlite_url, replay, settings):
    pytest.importorskip("akshare")
    moutai(replay)
    replay.routes |= {"/finalpage/2025-04-03/1222993920.PDF": b"%PDF-", ".PDF": b"%PDF-"}
    chart = replay.routes["/kline/get"]

    def closes(asked):
        row = "2025-06-30,1,1400,1,1" if asked["end"] == "20250630" else "2026-01-05,1,1300,1,1"
        return chart | {"data": chart["data"] | {"klines": [row + ",0" * 6]}}

    replay.routes["/kline/get"] = closes
    async with Engine(sqlite_url, **settings) as engine:
        # As when two runs overlap: both download before either reads.
        for day in (None, "2025-06-30"):
            await engine.run(download, {"symbol": "600519", "as_of": day})
        for day in (None, "2025-06-30"):
            issued = (await engine.run(research, {"symbol": "600519", "as_of": day}))[ANALYSIS]
            report = await engine.read(lambda db, at=issued: load_report(db, "600519", at["version"], at["runId"]))
            assert str(report.market.date) == (day or "2026-01-05")


@needs_shared_data
async def test_a_dropped_connection_names_eastmoney(sqlite_url, replay, settings):
    pytest.importorskip("akshare")
    moutai(replay)
    replay.routes |= {"/zcfzbDateAjaxNew": DROP, "/finalpage/2025-04-03/1222993920.PDF": b"%PDF-", ".PDF": b"%PDF-"}
    async with Engine(sqlite_url, **settings) as engine:
        with pytest.raises(RunFailed, match=r"Eastmoney failed for 600519.*RemoteDisconnected"):
            await researched(engine, "600519")
        assert await engine.read(library.companies) == []
