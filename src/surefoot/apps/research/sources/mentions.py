"""The segments, products, regions and counterparties that an annual report names in its text and tables."""

import re
from collections.abc import Iterator
from typing import Literal

from surefoot.apps.research.evidence import Citation, Mention
from surefoot.apps.research.sources.amounts import read_amount
from surefoot.apps.research.sources.captions import stated_scale
from surefoot.knowledge import Block, Document

_Role = Literal["segment", "product", "region", "customer", "supplier", "owner", "auditor"]

_BREAKDOWNS: dict[str, _Role] = {"分行业": "segment", "分产品": "product", "分地区": "region"}
_ROW = re.compile(r"([^\d\s]\S*)?\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?) [-\d]")
# The head of a column, or what a wrapped cell leaves on a line of its own.
_NOT_A_NAME = re.compile(r"[%％]|百分点|增[减加]|减少|比上年|营业[收成]|毛利率|[合小]计|上年|单位|金额")
_PROPER = r"[A-Z][\w&.’'-]*(?:,? (?:[A-Z][\w&.’'-]*|and|of))*"
_PARTIES: tuple[tuple[_Role, re.Pattern[str]], ...] = (
    ("customer", re.compile(r"(前五名客户)(?:合计)?销售[^。；\n]{0,30}?占年度销售总额(?:比例)?\s*[\d.]+%")),
    ("supplier", re.compile(r"(前五名供应商)(?:合计)?采购[^。；\n]{0,30}?占年度采购总额(?:比例)?\s*[\d.]+%")),
    ("owner", re.compile(r"控股股东(?:、\w{2,6})?\s*(?:指|为|是)\s*([\w（）()]{4,28}?(?:有限责任公司|有限公司))")),
    ("auditor", re.compile(r"([一-鿿]{2,8}会计师事务所)\s*[(（]特殊普通合伙[)）]")),
    (
        "customer",
        re.compile(
            rf"(?:[Ll]argest customer,|[Ss]ales to) ({_PROPER}),?(?: and its (?:affiliates|subsidiaries),?)?"
            r"(?: \([^)]{1,40}\))?,? (?:accounted for|represented) "
            r"(?:approximately |about )?\d+(?:\.\d+)?% of[^.,]{0,60}"
        ),
    ),
)


def read_mentions(document: Document, is_chinese: bool) -> list[Mention]:
    found = {(each.role, each.name): each for each in reversed(list(_parties(document)))}
    return [*(_breakdown(document) if is_chinese else ()), *reversed(found.values())]


def _cited(document: Document, block: Block, quote: str) -> Citation:
    return Citation(document.name, quote, block.page, block.section)


def _parties(document: Document) -> Iterator[Mention]:
    for role, pattern in _PARTIES:
        matches = ((block, found) for block in document.blocks for found in pattern.finditer(block.text))
        for block, found in matches:
            name = re.sub(r",? (and|of)$", "", found[1])
            yield Mention(role, name, _cited(document, block, found[0]))
            # Later pages name former auditors, and the owners of subsidiaries.
            if role in ("auditor", "owner"):
                break


def _breakdown(document: Document) -> Iterator[Mention]:
    """The first table of revenue by industry, product and region, which the exchanges prescribe."""
    rows = [
        (" ".join(line.split()), block)
        for block in document.blocks
        if "讨论与分析" in block.section
        for line in block.text.split("\n")
    ]
    start = next((at for at, (line, _) in enumerate(rows) if re.match(r"分(行业|产品)( 营业收入|$)", line)), None)
    if start is None:
        return
    units = (stated_scale(line) for line, _ in reversed(rows[max(start - 12, 0) : start]) if "单位" in line)
    if (scale := next(units, None)) is None:
        return
    role: _Role | None = None
    seen, begun = set(), ""
    for line, block in rows[start : start + 150]:
        head = re.match(r"(?:主营业务)?(分行业|分产品|分地区|分?销售模式)", line)
        if head and (head[1] not in _BREAKDOWNS or (head[1] in seen and _BREAKDOWNS[head[1]] != role)):
            return
        if head:
            role, begun = _BREAKDOWNS[head[1]], ""
            seen.add(head[1])
        elif re.match(r"[(（]\d[)）]", line):
            return
        elif (row := _ROW.match(line)) and role and (amount := read_amount(row[2], scale)):
            name, begun = begun + (row[1] or ""), ""
            if name and not _NOT_A_NAME.search(name):
                yield Mention(role, name, _cited(document, block, line), amount.value)
        else:
            begun = "" if _NOT_A_NAME.search(line) or len(line) > 14 else begun + line
