"""A small client of SEC EDGAR. Each function makes one request, so that the engine's rate counts requests."""

import json
import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from surefoot import Context, InputError, PermanentError, require_extra
from surefoot.apps.research import tables
from surefoot.apps.research.event_types import events_of_items
from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.ingestion.recognition import recognise
from surefoot.apps.research.live.fetching import SourceFailed, fetch, keep, kept
from surefoot.apps.research.sources import forms

SOURCE = "SEC EDGAR"
# The SEC allows 10 a second. A request leaves a moment after its step starts, and the rest is room for that.
RATE = {"key": "sec-edgar", "max": 8, "per": 1}
# How far back the pages of submissions are read.
HISTORY_YEARS = 10
# The latest of each kind whose text is read.
WANTED = {"annual": 2, "interim": 1, "current": 3}


class Wanted(NamedTuple):
    name: str
    path: str


def require_user_agent(settings: Any) -> str:
    agent: str = settings.edgar_user_agent or ""
    if "@" not in agent or not (agent.isascii() and agent.isprintable()):
        raise InputError(
            "The SEC asks who is calling. Set SUREFOOT_EDGAR_USER_AGENT to your name and e-mail address, in ASCII, "
            'such as "Acme Research admin@example.com". Or give a folder of files.'
        )
    return agent


def _get(ctx: Context, host: str, path: str) -> bytes:
    try:
        agent = require_user_agent(ctx.settings)
    except InputError as error:
        raise PermanentError(str(error)) from error
    root = (ctx.settings.edgar_url or f"https://{host}.sec.gov").rstrip("/")
    remedy = "Check SUREFOOT_EDGAR_USER_AGENT. After too many requests, it blocks an address for ten minutes."
    return fetch(SOURCE, root + path, {"User-Agent": agent}, remedy)


def _keep_json(ctx: Context, symbol: str, name: str, path: str) -> bytes:
    data = _get(ctx, "data", path)
    try:
        source = recognise(name, data)
    except UnusableFile as reason:
        raise SourceFailed(f"{SOURCE} sent an unusable reply for {path}: {reason}.") from reason
    if source.facts is None and source.filings is None:
        raise SourceFailed(f"{SOURCE} sent a page in place of data for {path}.")
    keep(ctx, symbol, name, data)
    return data


def find_cik(ctx: Context, symbol: str) -> int:
    data = _get(ctx, "www", "/files/company_tickers.json")
    try:
        ciks = {row["ticker"]: int(row["cik_str"]) for row in json.loads(data).values()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceFailed(f"{SOURCE} sent an unusable list of tickers ({type(error).__name__}).") from error
    if symbol not in ciks:
        raise PermanentError(f'{SOURCE} lists no company with the ticker "{symbol}". Check it, or give a folder.')
    return ciks[symbol]


def submissions(ctx: Context, symbol: str, cik: int, as_of: date | None = None) -> list[str]:
    """Returns the older pages that are wanted."""
    pages = json.loads(_keep_json(ctx, symbol, "submissions.json", f"/submissions/CIK{cik:010}.json"))["filings"]
    since = str((as_of or date.today()).year - HISTORY_YEARS)
    names = (page["name"] for page in pages.get("files", ()) if page.get("filingTo", since) >= since)
    return [name for name in names if re.fullmatch(r"CIK\d{10}-submissions-\d+\.json", name)]


def older_submissions(ctx: Context, symbol: str, item: str) -> str:
    _keep_json(ctx, symbol, item, f"/submissions/{item}")
    return item


def company_facts(ctx: Context, symbol: str, cik: int) -> str:
    _keep_json(ctx, symbol, "companyfacts.json", f"/api/xbrl/companyfacts/CIK{cik:010}.json")
    return "companyfacts.json"


def _listed(ctx: Context, symbol: str, name: str) -> Iterator[dict[str, Any]]:
    value = json.loads(ctx.read(lambda db: tables.load(db, tables.of_downloads(symbol), name, bytes)))
    columns = value["filings"]["recent"] if "filings" in value else value
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False))


def choose_filings(ctx: Context, symbol: str, cik: int, pages: list[str], as_of: date | None = None) -> list[Wanted]:
    """A filing never changes, so one that is at hand is not asked for again."""
    rows = [row for name in ("submissions.json", *pages) for row in _listed(ctx, symbol, name)]
    left, wanted = dict(WANTED), []
    for row in sorted(rows, key=lambda row: row["filingDate"], reverse=True):
        kind, document = forms.filing_kind(row["form"]) or "", row.get("primaryDocument") or ""
        is_routine = kind == "current" and set(events_of_items((row.get("items") or "").split(","))) <= {"results"}
        in_time = as_of is None or row["filingDate"] <= str(as_of)
        if (
            in_time
            and left.get(kind)
            and not is_routine
            and "/" not in row["form"]
            and re.fullmatch(r"\w[\w.-]*", document)
        ):
            left[kind] -= 1
            folder = re.sub(r"\D", "", row["accessionNumber"])
            wanted.append(
                Wanted(
                    f"{row['form']}_{row['filingDate']}_{document}", f"/Archives/edgar/data/{cik}/{folder}/{document}"
                )
            )
    at_hand = kept(ctx, symbol)
    return [each for each in wanted if each.name not in at_hand]


def filing(ctx: Context, symbol: str, item: Wanted) -> str:
    return keep(ctx, symbol, item.name, _get(ctx, "www", item.path))


def prices(symbol: str) -> bytes:
    """Closes that are adjusted for splits and not for dividends."""
    try:
        require_extra("prices", "yfinance", "Downloading US prices")
    except InputError as error:
        raise PermanentError(error.in_words) from error
    import yfinance

    try:
        history = yfinance.Ticker(symbol).history(period="max", auto_adjust=False, actions=False)
    except Exception as error:
        raise SourceFailed(f"Yahoo Finance failed for {symbol}: {type(error).__name__}: {error}") from error
    if history.empty:
        raise SourceFailed(f"Yahoo Finance sent no prices for {symbol}.")
    rows = (
        f"{day:%Y-%m-%d},{symbol},{close:.4f}\n" for day, close in history["Close"].dropna().items() if close >= 0.0001
    )
    return ("Date,Symbol,Close\n" + "".join(rows)).encode()
