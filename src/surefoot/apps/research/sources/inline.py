"""The numbers that an HTML filing tags with inline XBRL."""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from statistics import multimode

from lxml import etree

from surefoot.apps.research.evidence import Amount, Citation, Mention, TaggedNumber
from surefoot.apps.research.sources.taxonomy import LINE_OF_TAG, ONE_OFF_OF_TAG
from surefoot.apps.research.statement import Row, Span

_Period = tuple[date | None, date]
_AXES = {
    "StatementBusinessSegmentsAxis": "segment",
    "SegmentsAxis": "segment",
    "ProductOrServiceAxis": "product",
    "ProductsAndServicesAxis": "product",
    "StatementGeographicalAxis": "region",
    "GeographicalAreasAxis": "region",
}
_EQUITY_OF = {"us-gaap:ParentMember": "equity", "us-gaap:NoncontrollingInterestMember": "minority_interest"}
# A statement's own rows may be narrowed to a product or a class of shares, but never to one company of the group.
_AS_ADJUSTED = re.compile("AdoptionAdjustedBalanceMember")
_OTHER_ENTITY = re.compile(r"LegalEntityAxis|ConsolidatedEntitiesAxis|SeparateFinancialStatementsAxis")


@dataclass(frozen=True)
class Tagging:
    # The whole company's, of the lines that have known tags.
    numbers: list[TaggedNumber] = field(default_factory=list)
    # Likewise, with a kind of one-off item in place of the line.
    one_offs: list[TaggedNumber] = field(default_factory=list)
    spans: frozenset[Span] = frozenset()
    # The tag and the power of ten of each figure in a table, by its row's caption and its digits.
    cells: dict[tuple[str, float], tuple[str, int]] = field(default_factory=dict)
    # What kinds of part each amount of revenue is tagged as.
    roles: dict[Amount, set[str]] = field(default_factory=dict)
    auditor: Mention | None = None

    @property
    def currency(self) -> str | None:
        return next(iter(multimode(each.unit for each in self.numbers if re.fullmatch("[A-Z]{3}", each.unit))), None)

    def tag_of(self, row: Row) -> str:
        return self._cell(row)[0]

    def scale_of(self, row: Row) -> int:
        return self._cell(row)[1]

    def _cell(self, row: Row) -> tuple[str, int]:
        keys = ((_key(row.quote.partition("\t")[0]), abs(value)) for value in row.values if value)
        return next((self.cells[key] for key in keys if key in self.cells), ("", 0))


def read_inline(document: str, source: str) -> Tagging:
    # A download that stops inside a number would give its first digits.
    source = source.rpartition("</")[0] or "<html>"
    # The HTML parser, because a browser's "save as" leaves a filing that is no longer well-formed XML.
    root = etree.fromstring(source.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True))
    if root is None:
        return Tagging()
    contexts = {context.get("id"): context for context in _named(root, "context")}
    # A dimension narrows a number to one segment or class of shares.
    axes = {key: _axes(context) for key, context in contexts.items()}
    periods = {key: _period(context) for key, context in contexts.items()}
    units = {unit.get("id"): _unit(unit) for unit in _named(root, "unit")}
    found: dict[tuple[str, str, _Period], TaggedNumber] = {}
    adjusted: dict[tuple[str, str, _Period], TaggedNumber] = {}
    cells: dict[tuple[str, float], tuple[str, int]] = {}
    roles: dict[Amount, set[str]] = {}
    # A number is often tagged twice: exactly in the statements, and rounded in the prose.
    for number in sorted(_named(root, "nonfraction"), key=_precision, reverse=True):
        tag, printed, context = number.get("name", ""), _text(number), number.get("contextref")
        period, unit = periods.get(context), units.get(number.get("unitref"))
        if not period or not unit or (value := _value(number, printed)) is None:
            continue
        if (
            not any(map(_OTHER_ENTITY.search, axes[context]))
            and (row := next(number.iterancestors("tr"), None)) is not None
        ):
            scale = int(number.get("scale", "0"))
            caption = next(filter(None, map(_text, row)), "")
            digits = float(abs(Decimal(str(value))).scaleb(-scale))
            cells.setdefault((_key(caption), digits), (tag, scale))
        line, rank = LINE_OF_TAG.get(tag) or ONE_OFF_OF_TAG.get(tag) or ("", 0)
        if line and not axes[context]:
            found.setdefault((tag, unit, period), TaggedNumber(line, tag, rank, value, unit, *period, printed))
        elif line and period[0] and len(axes[context]) == 1 and _AS_ADJUSTED.search(_member(contexts[context])):
            # Beside this, the number with no dimension is the one that it replaces.
            adjusted.setdefault((tag, unit, period), TaggedNumber(line, tag, rank, value, unit, *period, printed))
        elif line == "group_equity" and len(axes[context]) == 1 and (own := _EQUITY_OF.get(_member(contexts[context]))):
            # The statement of changes in equity goes back a year further than the balance sheet.
            found.setdefault((own, unit, period), TaggedNumber(own, tag, 9, value, unit, *period, printed))
        elif line == "revenue":
            roles.setdefault(value, set()).update(_AXES[axis] for axis in axes[context] if axis in _AXES)
    found |= adjusted
    names = (_text(node) for node in _named(root, "nonnumeric") if node.get("name") == "dei:AuditorName")
    auditor = next(
        (Mention("auditor", name, Citation(document, name, None, "dei:AuditorName")) for name in names), None
    )
    return Tagging(
        numbers=[each for each in found.values() if each.tag in LINE_OF_TAG],
        one_offs=[
            replace(each, line=ours[0], rank=ours[1])
            for each in found.values()
            if (ours := ONE_OFF_OF_TAG.get(each.tag))
        ],
        spans=frozenset(Span(each.start, each.end) for each in found.values()),
        cells=cells,
        roles=roles,
        auditor=auditor,
    )


def _key(caption: str) -> str:
    return "".join(re.findall("[a-z]", caption.lower()))[:24]


def _member(context: etree._Element) -> str:
    return "".join(map(_text, _named(context, "explicitmember")))


def _axes(context: etree._Element) -> list[str]:
    members = (
        member for name in ("segment", "scenario") for each in _named(context, name) for member in list(each) or [each]
    )
    return [member.get("dimension", "").rpartition(":")[2] for member in members]


def _named(parent: etree._Element, name: str) -> list[etree._Element]:
    return [node for node in parent.iter("*") if str(node.tag).rpartition(":")[2] == name]


def _text(node: etree._Element) -> str:
    return " ".join("".join(node.itertext()).split())


def _period(context: etree._Element) -> _Period | None:
    try:
        start, end, instant = (
            next((date.fromisoformat(_text(node)[:10]) for node in _named(context, name)), None)
            for name in ("startdate", "enddate", "instant")
        )
    except ValueError:
        return None
    if instant:
        return None, instant
    return (start, end) if start and end else None


def _unit(unit: etree._Element) -> str:
    return "/".join(_text(measure).rpartition(":")[2] for measure in _named(unit, "measure"))


def _precision(number: etree._Element) -> float:
    decimals = number.get("decimals", "")
    return int(decimals) if re.fullmatch(r"-?\d+", decimals) else math.inf


def _value(number: etree._Element, printed: str) -> Amount | None:
    style = number.get("format", "").replace("-", "").rpartition(":")[2]
    if printed and style in ("fixedzero", "zerodash", "numdash"):
        return 0
    digits = printed.replace(" ", "")
    digits = digits.replace(".", "").replace(",", ".") if "commadecimal" in style else digits.replace(",", "")
    scale = number.get("scale", "0")
    if not re.fullmatch(r"\d*\.?\d+", digits) or not re.fullmatch(r"-?\d{1,2}", scale):
        return None
    value = Decimal(digits).scaleb(int(scale)) * (-1 if number.get("sign") == "-" else 1)
    return int(value) if value == int(value) else float(value)
