"""A company's segments, products and regions, named as printed. Only those that add up to its revenue are kept."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from surefoot.apps.research.evidence import Mention
from surefoot.apps.research.sources.printed_lines import Line
from surefoot.apps.research.statement import Amount, Row, Statement
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.breakdowns import (
    ROLES,
    Breakdown,
    Role,
    Table,
    breakdowns,
    cited,
    key_of,
    tables_of,
    value_of,
)
from surefoot.apps.research.statements.chinese_parts import prescribed_parts
from surefoot.apps.research.statements.figures import value_in

# A row that is this share of revenue stands for it.
MAIN_SHARE = 0.9

_PLACE = words.any_of(
    r"united states|u s\b|us\b|usa\b|america|europe|asia|pacific|china|japan|canada|mexico|united kingdom|u k\b|germany"
    r"|france|emea|apac|international|domestic|foreign|countries|rest of|africa|middle east|brazil|india|korea|taiwan"
    r"|singapore|australia|ireland|regions?\b|地区|境[内外]|国[内外]|[华东西][东南北中]|[东南西北]区|总部"
)
# Revenue is also split by these, which are no parts of the business.
_NO_PART = words.any_of(
    r"guarantor|issuer|parent|subsidiar|[1-4](?:st|nd|rd|th)\b"
    r"|quarter|first|second|q[1-4]\b|(?:jan|febr)uary|march|june|december|20\d\d|over time|point in time|fixed price"
    r"|cost reimburs|as reported|previously|adjust|gross|returns|discounts|intersegment$|third party$"
    r"|external|unaffiliated"
    r"|related part|gaap|organic|currency|季度|利息净|手续费"
)
_RECONCILING = words.any_of(r"elimin|corporate|unallocated|reconcil|intersegment|intercompany|other|hedg|抵销|其他")


@dataclass(frozen=True)
class _Profits:
    line: str
    parts: list[Row]
    table: Table


def read_parts(lines: Sequence[Line], income: Statement, roles: Mapping[Amount, set[str]]) -> list[Mention]:
    """`roles` says what kinds of part an amount is tagged as in inline XBRL."""
    if not value_in(income, "revenue", 0):
        return []
    tables = tables_of(lines, income.scale)
    found = [each for each in _of_revenue(tables, income, 0) if _names_parts(each)]
    earlier = {each.names: each for each in _of_revenue(tables, income, 1)}
    profits = list(_profits(tables, income))
    stated = {row.quote for row in income.rows}
    best: dict[Role, tuple[tuple[float, ...], list[Mention]]] = {}
    # Places come last, since they are the segments only of a company that has no others.
    for each in sorted(found, key=lambda each: _share_of_places(each) == 1):
        is_places, is_stated = _share_of_places(each) == 1, each.parts[0].quote in stated
        profit = None if is_stated else _profit_of(each, profits)
        has_segments = "segment" in best and all(best["segment"][0][:2])
        role = _role(each, roles, profit is not None and not (is_places and has_segments), is_stated)
        if role is None or ((income.currency == "CNY" or each.rest) and not profit):
            continue
        # A segment's revenue, as it reports it, takes in its sales to the other segments.
        gross = sum(max(value_of(part), 0) for part in each.parts)
        merit = (profit is not None, not is_places or role == "region", len(_named(each)), gross)
        if role not in best or merit > best[role][0]:
            best[role] = merit, _mentions(role, each, earlier.get(each.names), profit, income.document)
    chosen = {role: mentions for role, (_, mentions) in best.items()} | prescribed_parts(lines, income)
    segments, products = ({each.revenue for each in chosen.get(role, ())} - {0} for role in ("segment", "product"))
    # Products that only repeat the segments say nothing new.
    roles_shown: tuple[Role, ...] = ("segment", "region") if segments == products else ROLES
    return [each for role in roles_shown for each in chosen.get(role, ())]


def _of_revenue(tables: Sequence[Table], income: Statement, periods_back: int) -> Iterator[Breakdown]:
    """Some companies split only their sales. The statement's other rows of revenue then make up the rest."""
    if not (revenue := value_in(income, "revenue", periods_back)):
        return
    yield from breakdowns(tables, revenue)
    column = sorted(range(len(income.periods)), key=lambda at: income.periods[at].end)[-1 - periods_back]
    total = income.rows[income.lines["revenue"][0].row]
    rows = [
        replace(income.rows[at], values=(sign * (income.rows[at].values[column] or 0),)) for at, sign in total.parts
    ]
    for sales in (row for row in rows if MAIN_SHARE * revenue < value_of(row) < revenue):
        rest = [row for row in rows if row is not sales]
        yield from (
            replace(each, parts=each.parts + rest, rest=len(rest)) for each in breakdowns(tables, value_of(sales))
        )


def _named(breakdown: Breakdown) -> set[str]:
    """The parts of the business, without the rows that reconcile them to the whole."""
    own = breakdown.parts[: len(breakdown.parts) - breakdown.rest]
    return {key_of(part) for part in own if not _RECONCILING.search(words.plain(part.caption))}


def _profit_of(breakdown: Breakdown, profits: Sequence[_Profits]) -> _Profits | None:
    named, revenues = _named(breakdown), {(key_of(part), value_of(part)) for part in breakdown.parts}
    for each in profits:
        own = {(key_of(part), value_of(part)) for part in each.parts if key_of(part) in named}
        # The note on tax splits profit by where the group's companies are based, which is not where they sell.
        is_by_domicile = each.line == "pretax_income" and _share_of_places(breakdown) == 1
        is_by_domicile &= each.table is not breakdown.table
        if named and len(own) == len(named) and not own & revenues and not is_by_domicile:
            return each
    return None


def _names_parts(breakdown: Breakdown) -> bool:
    captions = [words.plain(part.caption) for part in breakdown.parts if value_of(part) > 0]
    return len(captions) > 1 and not any(_NO_PART.search(each) and not _RECONCILING.search(each) for each in captions)


def _share_of_places(breakdown: Breakdown) -> float:
    captions = [words.plain(part.caption) for part in breakdown.parts if value_of(part) > 0]
    named = [each for each in captions if _PLACE.search(each) or not _RECONCILING.search(each)]
    return sum(bool(_PLACE.search(each)) for each in named) / max(len(named), 1)


def _profits(tables: Sequence[Table], income: Statement) -> Iterator[_Profits]:
    """The ways in which a profit is split. The segments' own total may be reconciled to it in another table."""
    for line in ("operating_income", "pretax_income", "gross_profit"):
        if not (total := value_in(income, line, 0)):
            continue
        for each in breakdowns(tables, total, any_may_subtract=True):
            yield _Profits(line, each.parts, each.table)
            for subtotal in (part for part in each.parts if re.search("segment|division|分部", part.caption, re.I)):
                rest = [part for part in each.parts if part is not subtotal]
                yield from (
                    _Profits(line, inner.parts + rest, inner.table) for inner in breakdowns(tables, value_of(subtotal))
                )


def _role(breakdown: Breakdown, roles: Mapping[Amount, set[str]], has_profit: bool, is_own: bool) -> Role | None:
    earned = [part for part in breakdown.parts if value_of(part) > 0]
    tagged = [roles[value_of(part)] for part in earned if roles.get(value_of(part))]
    shared = set.intersection(*tagged) if 2 * len(tagged) > len(earned) else set()
    about = f"{breakdown.table.lead} {' '.join(line.text for line in breakdown.table.header)}".lower()
    if is_own:
        # A bank's revenue is after its cost of funds, which is no product.
        return "product" if all(value_of(part) >= 0 for part in breakdown.parts) else None
    if has_profit and (not shared or "segment" in shared):
        return "segment"
    if len(shared) == 1:
        return next(role for role in ROLES if role in shared)
    places = _share_of_places(breakdown)
    if places == 1 or (places >= 0.5 and re.search("geograph|region|countr", about)):
        return "region"
    if any("segment" in part.caption.lower() for part in earned):
        return "segment"
    if re.search(r"product|service|categor|offering|market|source|types?\b", about) and not re.search(
        "customer type|contract type|channel", about
    ):
        return "product"
    return (
        "segment"
        if re.search(r"(?:by|reportable) (?:\w+ ){0,2}segment", about) and not re.search("geograph|disaggreg", about)
        else None
    )


def _mentions(
    role: Role, now: Breakdown, before: Breakdown | None, profits: _Profits | None, document: str
) -> list[Mention]:
    earlier = {key_of(part): value_of(part) for part in before.parts} if before else {}
    mentions = {
        key_of(part): Mention(role, part.caption, cited(document, part), value_of(part), earlier.get(key_of(part)))
        for part in now.parts
    }
    for part in profits.parts if profits else ():
        # Costs that no segment bears have a row of their own, so that the profits add up too.
        own = mentions.get(key_of(part)) or Mention(role, part.caption, cited(document, part), 0)
        line = profits.line if profits else None
        mentions[key_of(part)] = replace(
            own, profit=value_of(part), profit_line=line, profit_citation=cited(document, part)
        )
    return [each for each in mentions.values() if each.revenue or each.profit]
