"""Revenue by industry, product and region, in the table that China's exchanges prescribe."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from surefoot.apps.research.evidence import Mention
from surefoot.apps.research.sources.chinese_summaries import unit_above
from surefoot.apps.research.sources.printed_lines import Line, figure_of
from surefoot.apps.research.statement import Row, Statement
from surefoot.apps.research.statements.breakdowns import Role, cited, parts_of, value_of
from surefoot.apps.research.statements.figures import value_in
from surefoot.apps.research.statements.footing import are_equal

_CHINESE_ROLES: dict[str, Role] = {"分行业": "segment", "分产品": "product", "分地区": "region"}
_CHINESE_HEAD = re.compile(r"(?:主营业务)?(分行业|分产品|分地区|分?销售模式)")


def prescribed_parts(lines: Sequence[Line], income: Statement) -> dict[Role, list[Mention]]:
    """The table may cover the main business alone. The rest is then the other business, in the note on revenue."""
    others = [_figures(line, income.scale) for line in lines if re.fullmatch("其他业务(收入)?", line.caption)]
    found: dict[Role, list[Mention]] = {}
    for role, rows, has_costs in _chinese_groups(lines):
        rows = [row for row in rows if not re.search("[合总]计", row.caption)]
        ways = (_reconciled(role, rows + rest, has_costs, income) for rest in ([], *([row] for row in others)))
        mentions = next(filter(None, ways), None)
        if mentions and (role not in found or (mentions[0].profit is not None and found[role][0].profit is None)):
            found[role] = mentions
    return found


def _reconciled(role: Role, rows: list[Row], has_costs: bool, income: Statement) -> list[Mention]:
    """None unless the rows add up to revenue. They have a profit if their costs add up too."""
    if not rows or not all(row.values for row in rows):
        return []
    step = max(row.step for row in rows)
    revenue, cost = (Row("", (value_in(income, line, 0),), step=step) for line in ("revenue", "cost_of_revenue"))
    kept = {part.quote for part in parts_of([*(replace(row, values=row.values[:1]) for row in rows), revenue])}
    own = [row for row in rows if row.quote in kept]
    costs = [replace(row, values=row.values[1:] or (0,)) for row in own]
    mentions = [Mention(role, row.caption, cited(income.document, row), value_of(row)) for row in own]
    if not has_costs or not are_equal(cost, [(each, 1) for each in costs]):
        return mentions
    profits = (round(value_of(row) - value_of(each), 2) for row, each in zip(own, costs, strict=True))
    return [
        replace(each, profit=profit, profit_line="gross_profit", profit_citation=each.citation)
        for each, profit in zip(mentions, profits, strict=True)
    ]


def _figures(line: Line, scale: int) -> Row:
    figures = [found for cell in line.cells[1:3] if (found := figure_of(cell, scale))]
    step = max((each.step for each in figures), default=1) or 1
    return Row(line.caption, tuple(each.value for each in figures), line.text, line.page, step=step)


def _chinese_groups(lines: Sequence[Line]) -> Iterator[tuple[Role, list[Row], bool]]:
    """The rows under each such head, and whether their second figure is a cost."""
    has_costs, scale = False, None
    for at, line in enumerate(lines):
        if "营业收入" in line.text and not line.has_figures:
            has_costs = "营业成本" in line.text
        head = _CHINESE_HEAD.match(line.text.strip()) if not line.has_figures else None
        if head is None or head[1] not in _CHINESE_ROLES:
            continue
        scale = scale if (own := unit_above(lines, at)) is None else own
        rows = []
        for below in lines[at + 1 : at + 60]:
            if below.has_figures and below.caption and scale is not None and (row := _figures(below, scale)).values:
                rows.append(row)
            elif not below.is_tabbed or _CHINESE_HEAD.match(below.text.strip()):
                break
        if rows:
            yield _CHINESE_ROLES[head[1]], rows, has_costs
