"""Recognises a file by its content, and reads what it holds."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from surefoot import decode_text, knowledge
from surefoot.apps.research.evidence import Company, Fact, Filing, Mention, PageImage, Prices, ShareBasis, UnusableFile
from surefoot.apps.research.ingestion.accounts import Accounts, page_images, read_accounts
from surefoot.apps.research.sources import announcements, edgar, prices, sheets
from surefoot.apps.research.sources.chinese_cover import is_chinese, read_chinese_cover
from surefoot.apps.research.sources.cover import Cover, read_cover
from surefoot.apps.research.sources.disclosures import share_basis
from surefoot.apps.research.sources.exports import read_export
from surefoot.apps.research.sources.files import is_our_report
from surefoot.apps.research.sources.inline import Tagging, read_inline
from surefoot.apps.research.sources.mentions import read_mentions
from surefoot.apps.research.sources.table_shape import find_table
from surefoot.apps.research.sources.workbooks import sheets_as_text
from surefoot.apps.research.statement import Statement
from surefoot.apps.research.wording import SIGNATURE

_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"\d])')
_OURS = "an earlier report of this program, not a source"


@dataclass(frozen=True)
class Source:
    """What one file holds."""

    name: str
    company: Company = field(default_factory=Company)
    facts: list[Fact] | None = None
    # The day on which each period of a table was published, where it says so.
    published: dict[date, date] = field(default_factory=dict)
    filings: list[Filing] | None = None
    prices: Prices | None = None
    document: knowledge.Document | None = None
    cover: Cover | None = None
    accounts: Accounts = field(default_factory=Accounts)
    # A vendor's statements, with every period and not yet added up.
    exported: list[Statement] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    pages: list[PageImage] = field(default_factory=list)
    bases: list[ShareBasis] = field(default_factory=list)


def recognise(name: str, data: bytes) -> Source:
    if not data.strip():
        raise UnusableFile("empty")
    if is_our_report(data):
        raise UnusableFile(_OURS)
    if knowledge.is_workbook(data):
        return _from_workbook(name, data)
    if knowledge.is_document(data):
        return _from_document(name, data)
    text = _text(data)
    if not text or "\x00" in text:
        raise UnusableFile(
            "not HTML, PDF, a spreadsheet, or text in UTF-8, UTF-16, GB18030 or Windows-1252; "
            "unpack an archive, and save a table or a page as UTF-8"
        )
    if _JSON_START.match(text):
        return _from_json(name, text)
    return _from_table(name, text) or _from_document(name, data)


def _text(data: bytes) -> str:
    try:
        return decode_text(data)
    except ValueError:
        return ""


def _from_table(name: str, text: str, sheet: str = "") -> Source | None:
    if text.count("\n") + max(map(text.count, sheets.DELIMITERS)) > sheets.MAX_CELLS:
        raise UnusableFile(f"past the limit of {sheets.MAX_CELLS:,} cells")
    # Prices first: a column of dividends beside them does not make them a statement.
    if series := prices.read_price_table(name, text):
        return Source(name, prices=series)
    if table := find_table(text):
        export = read_export(name, table, sheet)
        exported = [export.statement] if export.statement else []
        return Source(name, export.company, facts=export.facts, published=export.published, exported=exported)
    if listed := announcements.read_announcement_table(name, text):
        return Source(name, listed[0], filings=listed[1])
    return None


def _from_workbook(name: str, data: bytes) -> Source:
    found = []
    for sheet, text in sheets_as_text(data):
        try:
            found.append(None if "母公司" in sheet else _from_table(name, text, sheet))
        except UnusableFile as error:
            raise UnusableFile(f'sheet "{sheet}", {error}') from error
    sources = [source for source in found if source]
    if not sources:
        raise UnusableFile("a spreadsheet with no table of statements or prices")
    if len({source.company.symbols for source in sources} - {()}) > 1:
        raise UnusableFile("its sheets are about several companies; give each its own file")
    return replace(
        max(sources, key=lambda source: (bool(source.company.symbols), source.facts is not None)),
        facts=[fact for source in sources for fact in source.facts or ()] or None,
        exported=[each for source in sources for each in source.exported],
        published={end: day for source in sources for end, day in source.published.items()},
        prices=next((source.prices for source in sources if source.prices), None),
    )


def _from_json(name: str, text: str) -> Source:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnusableFile(f"damaged JSON: {error}") from error
    value: dict[str, Any] = parsed if isinstance(parsed, dict) else {}
    if edgar.is_company_facts(value):
        company, facts = edgar.read_company_facts(name, text, value)
        return Source(name, company, facts=facts, bases=edgar.public_floats(value, facts))
    if edgar.is_submissions(value):
        company, filings = edgar.read_submissions(name, value)
        return Source(name, company, filings=filings)
    if announcements.is_cninfo_list(value):
        company, filings = announcements.read_cninfo_list(name, value)
        return Source(name, company, filings=filings)
    if prices.is_yahoo_chart(value):
        return Source(name, prices=prices.read_yahoo_chart(name, value))
    if prices.is_eastmoney_chart(value):
        return Source(name, prices=prices.read_eastmoney_chart(name, value))
    raise UnusableFile("JSON that is not SEC company facts or submissions, a cninfo list or a price chart")


def _from_document(name: str, data: bytes) -> Source:
    try:
        # A figure that OCR mistook would be reported as the company's own.
        document = knowledge.read_document(name, data, ocr=False)
    except knowledge.UnreadableDocument as error:
        raise UnusableFile(str(error).removeprefix(f"Cannot read {name}: ").rstrip(".")) from error
    if SIGNATURE in document.title:
        raise UnusableFile(_OURS)
    chinese = is_chinese(document)
    cover = read_chinese_cover(document) if chinese else read_cover(document)
    tagging = read_inline(name, _text(data)) if document.properties else Tagging()
    accounts = Accounts(numbers=tagging.numbers)
    if cover.period and cover.kind in ("annual", "interim"):
        accounts = read_accounts(document, cover, cover.period, tagging)
    parties = [*filter(None, [tagging.auditor]), *read_mentions(document)] if cover.kind == "annual" else []
    pages = page_images(name, data, accounts) if b"%PDF-" in data[:1024] else []
    bases = [share_basis(document, cover.period)] if cover.period and cover.kind != "current" else []
    return Source(
        name,
        cover.company,
        document=document,
        cover=cover,
        accounts=accounts,
        mentions=parties,
        pages=pages,
        bases=bases,
    )
