"""The flow that downloads one symbol's files into the database, where any worker can read them."""

from datetime import date
from typing import Any

from pydantic import BaseModel, Field

from surefoot import Context, Flow
from surefoot.apps.research import tables
from surefoot.apps.research.ingestion.reading import FAILED
from surefoot.apps.research.live import a_shares, sec
from surefoot.apps.research.live.fetching import keep

STAGE = "INGESTING_DATA"
PRICES = "prices.csv"


class DownloadInput(BaseModel):
    symbol: str = Field(pattern=r"^([0-9]{6}|[A-Z]{1,5}(-[A-Z]{1,2})?)$")
    as_of: date | None = None


def require_source(symbol: str, settings: Any) -> None:
    """So that a command can say what to set before it starts a run."""
    if symbol.isdigit():
        a_shares.require_akshare()
    else:
        sec.require_user_agent(settings)


def _prices(ctx: Context, symbol: str, as_of: date | None = None) -> str:
    return _keep_prices(ctx, symbol, as_of, a_shares.prices(symbol, as_of) if symbol.isdigit() else sec.prices(symbol))


def _keep_prices(ctx: Context, symbol: str, as_of: date | None, data: bytes) -> str:
    # An A-share's series depends on the day asked for, so runs for different days must not share it.
    return keep(ctx, symbol, PRICES, data, as_of if symbol.isdigit() else None)


def _done(ctx: Context, symbol: str, as_of: date | None = None) -> str:
    # A report stands without prices, and names the source that failed. Yesterday's must not pass for today's.
    if error := ctx.errors.get("prices"):
        _keep_prices(ctx, symbol, as_of, FAILED + error["message"].encode())
    return symbol


download = Flow("research-download", input=DownloadInput, schemas=[tables.SCHEMA])

download.add("cik", sec.find_cik, stage=STAGE, rate=sec.RATE, when=lambda symbol: not symbol.isdigit())
download.add("submissions", sec.submissions, stage=STAGE, rate=sec.RATE)
download.add("pages", sec.older_submissions, stage=STAGE, rate=sec.RATE, for_each=lambda submissions: submissions)
download.add("facts", sec.company_facts, stage=STAGE, rate=sec.RATE)
download.add("wanted", sec.choose_filings, stage=STAGE)
download.add("filings", sec.filing, stage=STAGE, rate=sec.RATE, for_each=lambda wanted: wanted)

download.add(
    "statements",
    a_shares.statement,
    stage=STAGE,
    when=lambda symbol: symbol.isdigit(),
    for_each=list(a_shares.STATEMENTS),
    concurrency=1,
    rate=a_shares.EASTMONEY_RATE,
    timeout=a_shares.CALL_SECONDS,
)
download.add(
    "announcements",
    a_shares.announcements,
    stage=STAGE,
    when=lambda symbol: symbol.isdigit(),
    rate=a_shares.CNINFO_RATE,
    timeout=a_shares.CALL_SECONDS,
)
download.add(
    "reports",
    a_shares.annual_report,
    stage=STAGE,
    rate=a_shares.CNINFO_RATE,
    for_each=lambda announcements: announcements,
)

download.add(
    "prices",
    _prices,
    stage=STAGE,
    after=["facts", "statements"],
    attempts=2,
    default=None,
    timeout=a_shares.CALL_SECONDS,
)
download.add("done", _done, stage=STAGE, after=["filings", "reports", "prices"])
