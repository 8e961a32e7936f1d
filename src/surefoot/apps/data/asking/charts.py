"""A chart for a result, if one fits and can say nothing that the table does not."""

import re
from typing import Any

import sqlglot
from sqlglot import exp

from surefoot.apps.data.guard.checking import UNREADABLE
from surefoot.apps.data.guard.text import GRAMMARS
from surefoot.apps.data.names import words
from surefoot.apps.data.shape import Json

_MOST_BARS, _MOST_SLICES, _MOST_SERIES = 40, 8, 4
_PERIOD = re.compile(r"(19|20)\d\d([-/年]\s?[QW]?\d\d?.*)?")
# One with more digits than a float holds comes as text, as most of PostgreSQL's averages and ratios do.
_LONG_DECIMAL = re.compile(r"-?(?=.{17})[0-9]+\.[0-9]+")
_SHARE = re.compile(r"share|proportion|percent|pct|%|占比|比例|比重|百分比|构成|份额", re.IGNORECASE)
_ID = re.compile(r"(\b(id|no|code|rank|ranking|rn|rnk|rownum|row number)|编号|排名|名次|序号)$")
# How a period's name ends, and the numbers that can stand for one, such as 3 or 202603 for a month.
_PERIOD_NAMES = {
    r"\byear$|(\b年|年[份度])$": [(1900, 2100)],
    r"\bquarter$|季度$": [(1, 4), (19001, 21004)],
    r"\bmonth$|(\b月|月[份度]|年月)$": [(1, 12), (190001, 210012)],
    r"\bweek$": [(0, 53), (190000, 210053)],
    r"\bday$": [(0, 366), (19000101, 21001231)],
    r"\bhour$": [(0, 24)],
}
# "Orders per day" and "sales this year" are amounts.
_DURING = re.compile(
    r"\b(per|this|last|next|past|prev|previous|prior|current|same|each|a|over|\d+) \w+$|[本上下每今去当].度$"
)
# Rounded shares seldom add up exactly. This is how far off the whole they may be.
_ROUNDING = 0.002


def chart_for(columns: list[str], rows: list[list[Any]], question: str, sql: str = "") -> Json | None:
    """`type`, and the places of the columns for `x`, for each `y`, and for the `series` if one splits the rows."""
    if len(rows) < 2:
        return None
    values = [[cell for cell in column if cell is not None] for column in zip(*rows, strict=True)]

    def is_period(at: int) -> bool:
        if all(isinstance(cell, str) and _PERIOD.fullmatch(cell) for cell in values[at]):
            return True
        name = " ".join(words(columns[at]))
        spans = next((spans for unit, spans in _PERIOD_NAMES.items() if re.search(unit, name)), None)
        if not spans or _DURING.search(name):
            return False
        if not is_number(at):
            return True
        is_total = (made := _selected(sql, at)) is not None and made.find(exp.Sum, exp.Count, exp.Avg)
        return not is_total and any(
            all(a <= (n := float(cell)) <= b and n.is_integer() for cell in values[at]) for a, b in spans
        )

    def is_number(at: int) -> bool:
        return all(type(cell) in (int, float) or _LONG_DECIMAL.fullmatch(str(cell)) for cell in values[at])

    def are_distinct(*places: int) -> bool:
        return len({tuple(str(row[at]) for at in places) for row in rows}) == len(rows)

    filled = [at for at in range(len(columns)) if values[at]]
    ids = [at for at in filled if _ID.search(" ".join(words(columns[at])))]
    amounts = [at for at in filled if is_number(at) and at not in ids and not is_period(at)]
    names = [at for at in filled if at not in amounts and at not in ids] or ids or amounts[:1]
    if not (amounts := [at for at in amounts if at not in names]) or len(names) > 2:
        return None
    x, *series = sorted(names, key=lambda at: not is_period(at))
    # Two rows in one place would be drawn as one, or as a line that doubles back.
    if not are_distinct(*names):
        return None
    # Shares and totals have no common scale, so the question decides which are drawn.
    shares = [at for at in amounts if _SHARE.search(columns[at]) or (_SHARE.search(question) and _is_ratio(sql, at))]
    drawn = (shares if _SHARE.search(question) else [at for at in amounts if at not in shares]) or amounts
    chart = {"x": x, "y": drawn[:_MOST_SERIES], "series": None}
    if not are_distinct(x):
        chart |= {"y": drawn[:1], "series": series[0]}
    if is_period(x) and (chart["series"] is None or _has_one_order(rows, x, series[0])):
        return {"type": "line", **chart}
    parts = list(map(float, values[drawn[0]]))
    may_be_pie = _SHARE.search(question) and len(drawn) == 1 and chart["series"] is None
    if may_be_pie and len(parts) == len(rows) <= _MOST_SLICES and min(parts) >= 0 < sum(parts):
        # A pie says that its slices are the whole.
        adds_up = any(abs(sum(parts) / whole - 1) <= _ROUNDING for whole in (1, 100))
        # Beside totals, another column may hold shares as text, such as "7.3%", and those of another whole.
        if adds_up if shares else len(names) == 1 and _totals_every_group(sql, drawn[0]):
            return {"type": "pie", **chart}
    return {"type": "bar", **chart} if len(rows) <= _MOST_BARS else None


def _has_one_order(rows: list[list[Any]], x: int, series: int) -> bool:
    """Periods that start with their year are drawn by time, and others as they first come. No line may double back."""
    if all(_PERIOD.fullmatch(str(row[x])) for row in rows):
        return True
    places, last = dict[str, int](), dict[str, int]()
    for row in rows:
        if (place := places.setdefault(str(row[x]), len(places))) < last.get(str(row[series]), 0):
            return False
        last[str(row[series])] = place
    return True


def _selected(sql: str, place: int) -> exp.Expr | None:
    """The expression of a column of the result. The query has passed the guard, so one of the grammars reads it."""
    for grammar in GRAMMARS.values():
        try:
            tree = sqlglot.parse_one(sql, dialect=grammar)
        except (RecursionError, *UNREADABLE):
            continue
        if isinstance(tree, exp.Select) and place < len(tree.selects) and not tree.is_star:
            return tree.selects[place].unalias()
    return None


def _is_ratio(sql: str, place: int) -> bool:
    """One total over another, whatever it is called."""
    found = _selected(sql, place)
    return any(each.expression.find(exp.Window, exp.Select) for each in found.find_all(exp.Div)) if found else False


def _totals_every_group(sql: str, place: int) -> bool:
    """Whether it is a count or a sum, and the query leaves no group out."""
    total = _selected(sql, place)
    while isinstance(total, exp.Round | exp.Cast | exp.Coalesce | exp.Paren):
        total = total.this
    if not isinstance(total, exp.Count | exp.Sum) or total.find(exp.Distinct):
        return False
    query = total.root()
    cuts = (exp.Limit, exp.Offset, exp.Fetch, exp.Having, exp.Window, exp.Rollup, exp.Cube, exp.GroupingSets)
    if query.find(*cuts) or not query.args.get("group") or not isinstance(query, exp.Select):
        return False
    # A test on a table that names the groups may drop some, unless it is the only table.
    named = [each for part in query.selects if not part.find(exp.AggFunc) for each in part.find_all(exp.Column)]
    tested = [each for where in query.find_all(exp.Where) for each in where.find_all(exp.Column)]
    tested += [
        each
        for join in query.find_all(exp.Join)
        for test in join.find_all(exp.Predicate)
        for each in (test.find_all(exp.Column) if test.find(exp.Literal) else ())
    ]
    grouped = {each.name.lower() for each in [*named, *query.args["group"].find_all(exp.Column)]}
    grouped |= {part.alias.lower() for part in query.selects}
    # A subquery may give the groups' column another name.
    renamed = [(each.alias.lower(), each.this) for each in query.find_all(exp.Alias) if not each.find(exp.AggFunc)]
    for _ in renamed:
        grouped |= {
            each.name.lower() for name, made in renamed if name in grouped for each in made.find_all(exp.Column)
        }
    tables = (
        {each.table for each in named} - {each.table for each in total.find_all(exp.Column)}
        if query.args.get("joins")
        else set()
    )
    return not any(each.name.lower() in grouped or each.table in tables for each in tested)
