"""Chooses a report's three consolidated statements from its titled tables, and puts them in whole units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from statistics import mode

from surefoot.apps.research.sources.inline import Tagging
from surefoot.apps.research.sources.printed import Printed
from surefoot.apps.research.statement import KINDS, Amount, Kind, Row, Statement
from surefoot.apps.research.statements.per_share import is_in_hundredths
from surefoot.apps.research.statements.proving import groups_side, statement_of

# The three stand together, within so many printed lines. Summaries and a subsidiary's statements stand further off.
NEAR_LINES = 450
# Preferred dividends, other classes of shares and a year's issues move profit ÷ earnings per share by less than this.
_COUNT_SLACK = 3

_Candidate = tuple[Printed, Statement]


def consolidated(
    document: str, tables: Iterable[Printed], tagging: Tagging, shares: int | None, currency: str | None
) -> list[Statement]:
    """`shares` is the count on the report's cover, and `currency` the one that its form implies."""
    tagged = [replace(each, rows=[replace(row, tag=tagging.tag_of(row)) for row in each.rows]) for each in tables]
    side = groups_side(tagged)
    candidates = [(each, found) for each in tagged if (found := statement_of(document, each, side)) and found.lines]
    if tagging.numbers:
        # A filing tags the group's statements, and neither its summaries nor its parent's alone.
        candidates = [each for each in candidates if _is_tagged(each[1])] or candidates
    # A company without subsidiaries prints one set, and does not call it consolidated.
    if any(printed.title.scope == "group" and found.currency == "CNY" for printed, found in candidates):
        candidates = [each for each in candidates if each[0].title.scope == "group"]
    chosen = _one_of_each(candidates)
    currencies = {found.currency for _, found in chosen if found.currency} or {currency or ""}
    statements = []
    for printed, found in chosen:
        scale = printed.scale if printed.scale is not None else _unstated_scale(found, chosen, shares)
        scale = _tagged_scale(found, tagging) if _is_tagged(found) else scale
        own = found.currency or (min(currencies) if len(currencies) == 1 else "")
        own = tagging.currency if _is_tagged(found) and tagging.currency else own
        if scale is not None and own:
            statements.append(_in_whole_units(replace(found, currency=own, is_recast=printed.is_recast), scale))
    return statements


def _is_tagged(statement: Statement) -> bool:
    filled = [row for row in statement.rows if any(row.values)]
    return 2 * sum(bool(row.tag) for row in filled) > len(filled)


def _tagged_scale(statement: Statement, tagging: Tagging) -> int:
    return mode(tagging.scale_of(row) for row in statement.rows if row.tag and row.measure == "money")


def _one_of_each(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """The first set with a whole cash flow statement. A discussion of results repeats parts of the statements."""

    def is_whole(statement: Statement) -> bool:
        return statement.foots or any(row.is_broken for row in statement.rows)

    anchors = [printed.position for printed, found in candidates if found.kind == "cashFlow" and is_whole(found)]

    def merit(candidate: _Candidate) -> tuple[bool, bool, bool, int]:
        printed, found = candidate
        distance = abs(printed.position - anchors[0]) if anchors else printed.position
        is_near = not anchors or distance < NEAR_LINES
        return is_near, printed.title.kind == found.kind, is_whole(found), -distance

    def of_kind(kind: Kind) -> list[_Candidate]:
        # Profit and other comprehensive income may be one statement, which then starts with revenue.
        own = [each for each in candidates if each[1].kind == kind]
        return [each for each in own if each[0].title.kind == kind or "revenue" in each[1].lines]

    return [max(own, key=merit) for kind in KINDS if (own := of_kind(kind))]


def _unstated_scale(statement: Statement, chosen: Sequence[_Candidate], shares: int | None) -> int | None:
    """From a figure that another statement repeats, from cents, or from profit ÷ earnings per share."""
    linked = [(printed, found) for printed, found in chosen if _share_a_figure(statement, found)]
    linked = [each for each in chosen if any(_share_a_figure(each[1], found) for _, found in linked)]
    if len(stated := {printed.scale for printed, _ in linked} - {None}) == 1:
        return stated.pop()
    money = [row for row in statement.rows if row.measure == "money" and any(row.values)]
    if all(row.step == 0.01 for row in money) and max(abs(value or 0) for row in money for value in row.values) > 1e6:
        return 0
    for _, found in linked:
        if shares and (implied := _implied_count(found)):
            return _power_between(implied, shares)
    return None


def _share_a_figure(one: Statement, other: Statement) -> bool:
    """As profit opens the cash flow, and cash closes it. A small figure could recur by chance."""

    def figures(statement: Statement) -> set[Amount]:
        values = (value for row in statement.rows if row.measure == "money" for value in row.values)
        return {abs(value) for value in values if value and abs(value) >= 100}

    return len(figures(one) & figures(other)) >= min(2, len(one.periods), len(other.periods))


def _implied_count(statement: Statement) -> float | None:
    profit = statement.lines.get("net_income") or statement.lines.get("group_income")
    each = statement.lines.get("diluted_eps") or statement.lines.get("basic_eps")
    if not profit or not each:
        return None
    column = max(range(len(statement.periods)), key=lambda at: abs(statement.rows[each[0].row].values[at] or 0))
    earned, per_share = (statement.rows[terms[0].row].values[column] for terms in (profit, each))
    return abs(earned / per_share) if earned and per_share else None


def _power_between(printed: float, real: float) -> int | None:
    """Units, thousands or millions, if one of them makes the two about equal."""
    power = 3 * round(math.log10(real / printed) / 3)
    return power if 0 <= power <= 9 and 1 / _COUNT_SLACK < printed * 10**power / real < _COUNT_SLACK else None


def _in_whole_units(statement: Statement, scale: int) -> Statement:
    def scaled(row: Row, power: int) -> Row:
        exact = (None if value is None else Decimal(str(value)).scaleb(power) for value in row.values)
        values = tuple(None if each is None else int(each) if each == int(each) else float(each) for each in exact)
        return replace(row, values=values, step=float(Decimal(str(row.step)).scaleb(power)))

    rows = [
        scaled(row, scale if row.measure == "money" else -2 * is_in_hundredths(statement.rows, at))
        for at, row in enumerate(statement.rows)
    ]
    statement = replace(statement, rows=tuple(rows), scale=scale)
    # Counts of shares have a unit of their own, which the heading does not always give.
    counts = [abs(value) for row in rows if row.measure == "count" for value in row.values if value]
    implied = _implied_count(statement)
    if counts and (power := implied and _power_between(max(counts), implied)) is not None:
        return replace(
            statement, rows=tuple(scaled(row, int(power)) if row.measure == "count" else row for row in rows)
        )
    return replace(
        statement, lines={line: terms for line, terms in statement.lines.items() if line != "diluted_shares"}
    )
