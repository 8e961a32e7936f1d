"""The counterparties that an annual report names."""

import re
from collections.abc import Iterator
from typing import Literal

from surefoot.apps.research.evidence import Citation, Mention
from surefoot.knowledge import Block, Document

_Role = Literal["customer", "supplier", "owner", "auditor"]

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


def read_mentions(document: Document) -> list[Mention]:
    found = {(each.role, each.name): each for each in reversed(list(_parties(document)))}
    return list(reversed(found.values()))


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
