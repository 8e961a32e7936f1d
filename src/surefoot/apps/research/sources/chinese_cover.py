"""What a Chinese report or announcement says about itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

from surefoot.apps.research.event_types import events_of_title
from surefoot.apps.research.evidence import Citation, Company, FilingKind, UnusableFile
from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.sources.cover import COVER_CHARS, Cover
from surefoot.knowledge import Block, Document

_Report = tuple[FilingKind, date]

_NUMERALS = str.maketrans("〇○零ＯO一二三四五六七八九", "00000123456789")
_DAY = re.compile(r"(20\d\d|二[〇○零ＯO][〇○零ＯO一二三四五六七八九]{2})年([\d一-鿿]{1,2})月([\d一-鿿]{1,3})日")
_REPORT = re.compile(
    r"(20\d\d|二[〇○零ＯO]\w\w)年?度?(年度?|半年度?|中期|第?[一三]季度)报告?(?:全文|正文)?(?:[(（]\w{2,6}[)）])?$"
)
_MONTHS = {"年": 12, "半年": 6, "中期": 6, "一季": 3, "三季": 9}
_NAME = re.compile(r"[一-鿿()（）A-Z]{2,24}?股份有限公司")
# On the cover, or else in the table of the company's listings.
_CODES = (r"(?:公司|证券|股票)代码[:：]?(\d{6})(?!\d)", r"(?:证券|股票|股份)代[码号]\D{0,80}([03689]\d{5})(?!\d)")
_INDUSTRY = re.compile(
    r"公司(?:属于|所[处属]的?行业[为是])[“\"]?([一-鿿、]{2,16}?业)|(?:^|[。；])([一-鿿]{2,6}(?:行|制造)业|银行业)(?:正处于|是|积极)"
)
# How far into a report its company's code and short name are looked for.
_PROFILE_BLOCKS = 400
# A date follows the title, or the auditors' names, within so many.
_SIGNATURE_BLOCKS = 8


def is_chinese(document: Document) -> bool:
    front = "".join(block.text for block in document.blocks[:60])[:COVER_CHARS]
    return len(re.findall("[一-鿿]", front)) > len(re.findall("[A-Za-z]", front)) / 2


def report_named(title: str) -> _Report | None:
    """Only the report itself: not its summary, its translation, or a notice about it."""
    found = _REPORT.search(re.sub(r"\s", "", title))
    if found is None or re.search("关于|英文|摘要|H股", title):
        return None
    month = _MONTHS[found[2].removeprefix("第").removesuffix("度")]
    return "annual" if month == 12 else "interim", month_end(_number(found[1]), month)


def form_of(kind: FilingKind, period: date | None) -> str:
    if kind == "current" or period is None:
        return "公告"
    return {12: "年度报告", 6: "半年度报告"}.get(period.month, "季度报告")


def read_chinese_cover(document: Document) -> Cover:
    top = [(line, block) for block in document.blocks[:14] for line in block.text.split("\n")][:24]
    profile = re.sub(r"\s", "", "|".join(block.text for block in document.blocks[:_PROFILE_BLOCKS]))
    code = next(filter(None, (re.search(pattern, profile) for pattern in _CODES)), None)
    name = next((found[0] for line, _ in top if (found := _NAME.match(line.replace(" ", "")))), None)
    name = name or next(iter(re.findall(r"中文名称[:：|]?([一-鿿()（）A-Z]{2,24}?有限公司)", profile)), None)
    company = Company(name, symbols=(code[1],) if code else (), is_chinese=True)
    for block in document.blocks[:_PROFILE_BLOCKS]:
        if not company.industry and (industry := _INDUSTRY.search(block.text)):
            source = Citation(document.name, industry[0], block.page, block.section)
            company = replace(company, industry=industry[1] or industry[2], industry_source=source)
    titled = ((line, block, report) for line, block in top if len(line) < 60 and (report := report_named(line)))
    title_found = next(titled, None)
    if not title_found and any(re.search(r"报告\s*摘要", line) and len(line) < 60 for line, _ in top[:6]):
        raise UnusableFile("the summary of a report, which holds no whole statements; give the report itself")
    if title_found := title_found or _untitled(document):
        line, block, (kind, period) = title_found
        change = _auditor_change(document)
        citation = change or Citation(document.name, line, block.page)
        signed, events = _signed(document, period), ("auditor-change",) if change else ()
        return Cover(company, form_of(kind, period), kind, period, period.year, signed, events, citation)
    for line, block in top:
        found = re.search(r"((?:关于|20\d\d ?年)[^。：]{2,70}?公告)(?!编号)|^([^。：:]{4,70}公告)$", line)
        if found and (code or name):
            title = found[1] or found[2]
            signed = next(filter(None, (_last_day(block) for block in document.blocks[:-30:-1])), None)
            citation = Citation(document.name, title, block.page)
            return Cover(company, "公告", "current", signed, None, signed, events_of_title(title), citation, title)
    raise UnusableFile("not a listed company's periodic report or announcement, nor a table of statements or prices")


def _untitled(document: Document) -> tuple[str, Block, _Report] | None:
    """A cover may be a picture, and a title that heads every page is dropped with the headers.

    The board's assurance still shows that it is a report. Its balance sheet or its definitions give the period.
    """
    blocks = document.blocks
    assurances = (
        (each, re.search(r"(年度|季度|本)报告(内容|所载资料)?的?(真实|不存在)", each.text)) for each in blocks
    )
    block, assurance = next((pair for pair in islice(assurances, _PROFILE_BLOCKS) if pair[1]), (None, None))
    if block is None or assurance is None:
        return None
    for end in _period_ends(blocks):
        if end and end.month % 3 == 0 and end == month_end(end.year, end.month):
            return assurance[0], block, ("annual" if end.month == 12 else "interim", end)
    return None


def _period_ends(blocks: Sequence[Block]) -> Iterator[date | None]:
    for at, block in enumerate(blocks):
        if re.search(r"^.{0,40}资产负债表$", block.text, re.M):
            near = "".join(each.text[:120] for each in blocks[at : at + 6]).replace(" ", "")
            yield _day(_DAY.search(near))
    for block in blocks[:_PROFILE_BLOCKS]:
        yield _day(
            re.search(rf"报告期[^\n\d]{{0,12}}指[^\n至]{{8,12}}[至\-—]{_DAY.pattern}", block.text.replace(" ", ""))
        )


def _number(text: str) -> int:
    tens, ten, ones = text.translate(_NUMERALS).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)


def _day(found: re.Match[str] | None) -> date | None:
    try:
        return found and date(*map(_number, found.groups()))
    except ValueError:
        return None


def _last_day(block: Block) -> date | None:
    """The date that closes a paragraph, as a signature's does."""
    text = re.sub(r"\s|[(（]项目合伙人[)）]", "", block.text[-80:])
    return _day(next((found for found in _DAY.finditer(text) if found.end() == len(text)), None))


def _signed(document: Document, period: date) -> date | None:
    """The latest of the days on its cover, under the auditor's report, and of the board's approval."""
    days = []
    signature = 0
    for at, block in enumerate(document.blocks):
        signature = at if len(block.text) < 80 and "注册会计师" in block.text else signature
        # Other dates, such as a resignation's in January, say nothing of when the report came out.
        is_signature = at - signature < _SIGNATURE_BLOCKS or re.match("二[〇○零]|董事会批准报送", block.text)
        if len(block.text) < 60 and is_signature:
            days.append(_last_day(block))
        elif "批准" in block.text and "财务报" in block.text:
            approval = re.search(rf"于{_DAY.pattern}[^。，]{{0,12}}批准", block.text.replace(" ", ""))
            days.append(_day(approval))
    return max((day for day in days if day and 0 < (day - period).days <= 125), default=None)


def _auditor_change(document: Document) -> Citation | None:
    for block, after in zip(document.blocks, document.blocks[1:], strict=False):
        # Shanghai's table of auditors has this column only in a year of change.
        if (
            former := re.search(r"(?<!\S)原聘任\s+现聘任$", block.text, re.M)
        ) and "会计师事务所" in block.text + after.text:
            return Citation(document.name, former[0], block.page, block.section)
        if "当期是否改聘会计师事务所" in block.text:
            answer = f"{block.text} {after.text}".partition("当期是否改聘会计师事务所")[2]
            if re.match(r"\s*[√☑]\s*是", answer):
                return Citation(document.name, "当期是否改聘会计师事务所", block.page, block.section)
    return None
