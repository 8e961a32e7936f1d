"""A-shares through AKShare: statements and prices from Eastmoney, announcements and reports from cninfo."""

import re
from datetime import date
from typing import Any

from surefoot import Context, InputError, PermanentError, require_extra
from surefoot.apps.research.live.fetching import SILENCE_SECONDS, SourceFailed, fetch, keep, kept
from surefoot.apps.research.live.sec import Wanted
from surefoot.apps.research.sources.chinese_cover import report_named

REPORTS_URL = "https://static.cninfo.com.cn"
# Eastmoney blocks an address for hours, so its calls are few and far between. AKShare's own have no time limit.
EASTMONEY_RATE = {"key": "eastmoney", "max": 1, "per": 2}
CNINFO_RATE = {"key": "cninfo", "max": 2, "per": 1}
CALL_SECONDS = 300
# Whole calendar years, so that the list does not change from one day to the next.
LISTED_YEARS = 3
ANNUAL_REPORTS = 2

STATEMENTS = {
    "eastmoney_balance.csv": "stock_balance_sheet_by_report_em",
    "eastmoney_income.csv": "stock_profit_sheet_by_report_em",
    "eastmoney_cashflow.csv": "stock_cash_flow_sheet_by_report_em",
}


def require_akshare() -> None:
    require_extra("akshare", "akshare", "Downloading an A-share's files")


def _table(source: str, function: str, code: str, **arguments: Any) -> Any:
    try:
        require_akshare()
    except InputError as error:
        raise PermanentError(error.in_words) from error
    import akshare

    try:
        table = getattr(akshare, function)(**arguments)
    except Exception as error:
        # A block shows as a dropped connection, and an unknown code as whatever breaks in AKShare's parsing.
        raise SourceFailed(
            f"{source} failed for {code}, through AKShare's {function}: {type(error).__name__}: {error}. "
            "The code may be unknown, or this address blocked for some hours. A folder of exported files works too."
        ) from error
    if table.empty:
        raise SourceFailed(f"{source} sent nothing for {code}, through AKShare's {function}. Check the code.")
    return table


def statement(ctx: Context, symbol: str, item: str) -> str:
    exchange = "BJ" if symbol.startswith(("4", "8", "92")) else "SH" if symbol.startswith(("6", "9")) else "SZ"
    table = _table("Eastmoney", STATEMENTS[item], symbol, symbol=exchange + symbol)
    return keep(ctx, symbol, item, table.to_csv(index=False).encode())


def announcements(ctx: Context, symbol: str, as_of: date | None = None) -> list[Wanted]:
    """Keeps the list, and returns the annual reports that are not yet at hand."""
    until = as_of or date.today()
    span = {"start_date": f"{until.year - LISTED_YEARS}0101", "end_date": f"{until:%Y%m%d}"}
    table = _table("cninfo", "stock_zh_a_disclosure_report_cninfo", symbol, symbol=symbol, **span)
    keep(ctx, symbol, "cninfo_announcements.csv", table.to_csv(index=False).encode())
    reports: dict[date, Wanted] = {}
    # Oldest first, so that a corrected edition replaces the first.
    for row in sorted(table.to_dict("records"), key=lambda row: row["公告时间"]):
        report, day = report_named(re.sub("</?em>", "", row["公告标题"])), row["公告时间"][:10]
        if (
            report
            and report[0] == "annual"
            and day <= str(until)
            and (found := re.search(r"announcementId=(\d+)", row["公告链接"]))
        ):
            reports[report[1]] = Wanted(
                f"annual_report_{report[1].year}_{found[1]}.pdf", f"/finalpage/{day}/{found[1]}.PDF"
            )
    at_hand = kept(ctx, symbol)
    return [reports[end] for end in sorted(reports)[-ANNUAL_REPORTS:] if reports[end].name not in at_hand]


def annual_report(ctx: Context, symbol: str, item: Wanted) -> str:
    data = fetch("cninfo", REPORTS_URL + item.path, {}, "Download the report yourself, and give its folder.")
    if b"%PDF-" not in data[:1024]:
        raise SourceFailed(f"cninfo sent a page in place of the PDF {item.path}.")
    return keep(ctx, symbol, item.name, data)


def prices(symbol: str, as_of: date | None) -> bytes:
    # Adjusted prices are right only for today, so a past day gets the closes as they were.
    until = {"end_date": f"{as_of:%Y%m%d}"} if as_of else {"adjust": "qfq"}
    table = _table("Eastmoney", "stock_zh_a_hist", symbol, symbol=symbol, timeout=SILENCE_SECONDS, **until)
    return bytes(table.to_csv(index=False).encode())
