"""The costs of an income statement."""

import re
from collections.abc import Mapping

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.outline import Outline

# A line, the words for it, and the words that rule a row out.
NAMED_COSTS = {
    "overheads": (r"(?:selling|marketing|sales).* administrat|sg and a", "(?!)"),
    "selling_expense": (
        r"^(?:sales|selling) and marketing|^marketing and s|^(?:selling|distribution) (?:cost|exp)",
        "admin",
    ),
    "administrative_expense": (r"^(?:general and )?administrative", "(?!)"),
    "research_expense": (r"research.* development|^product development", "acquired|in process"),
    "interest_expense": (
        r"^(?:total )?(?:interest (?:and debt )?expense|finance costs|interest charges)",
        "income|other|net",
    ),
    "noninterest_expense": (r"^total noninterest expense", "(?!)"),
    "credit_losses": (r"provisions? for (?:credit|loan)", "after"),
    "compensation": (r"^(?:total )?(?:employee )?(?:compensation|salaries|personnel)", "stock|share"),
}
_OVERHEADS = r"selling|general|administrat|research|marketing|(?:product|technology and) development"
_CLAIMS = (
    r"medical (?:costs|expense)|health care costs|claims|policy ?(?:holders?)? benefits"
    r"|loss(?:es)? and loss|benefits? expense"
)


def read_costs(sheet: Outline, costs: Mapping[int, int], earned: list[int]) -> None:
    """`costs` has each row below revenue, with the sign that makes it a cost. `earned` are the rows of revenue."""
    ends = (
        sheet.lines[line][0].row
        for line in ("gross_profit", "operating_income", "pretax_income")
        if line in sheet.lines
    )
    end = next(ends, len(sheet.rows))
    leaves = [at for at in costs if not sheet.rows[at].parts and at < end and at in sheet.parents]
    premiums = sheet.matching(r"premiums?\b", earned, "written|ceded|change|unearned|gross|direct|assumed")
    sheet.add("premiums", dict.fromkeys(sheet.highest(premiums), 1))
    if "premiums" in sheet.lines:
        sheet.add("claims", {at: costs[at] for at in sheet.matching(_CLAIMS, leaves)})
        sheet.name("investment_income", sheet.whole(r"^(?:net )?investment (?:and other )?income", earned))
    sheet.name("commissions", sheet.whole(r"^(?:brokerage )?commissions", earned))
    sheet.add("fuel_cost", {at: costs[at] for at in sheet.matching(r"fuel|purchased (?:power|energy|gas)", leaves)})
    for line, pattern in (("goodwill_impairment", "goodwill"), ("intangible_impairment", "intangible")):
        rows = sheet.matching(pattern, sheet.matching("impairment", costs), "restructuring|other|amortization| and ")
        sheet.add(line, {at: costs[at] for at in rows})
    if "cost_of_revenue" not in sheet.lines and "revenue" in sheet.lines:
        _read_cost_of_revenue(sheet, costs, leaves)


def _read_cost_of_revenue(sheet: Outline, costs: Mapping[int, int], leaves: list[int]) -> None:
    if "gross_profit" in sheet.lines:
        (gross, _), (revenue, _) = sheet.lines["gross_profit"][0], sheet.lines["revenue"][-1]
        between = [term.row for term in sheet.rows[gross].parts if term.row > revenue and term.row in costs]
        sheet.add("cost_of_revenue", {at: costs[at] for at in between})
        return
    totals = sheet.matching(r"^total costs? of (?:net )?(?:revenue|sales|goods|products|services)", costs)
    if totals:
        sheet.name("cost_of_revenue", totals[-1], costs[totals[-1]])
        return

    overheads = sheet.matching(_OVERHEADS, leaves)

    def class_of(at: int) -> str | None:
        # Under a heading such as "Cost of sales", every row is a cost of sales, up to the first of the overheads.
        heading = max((each for each in range(at) if sheet.rows[each].is_blank), default=0)
        is_under = re.match("costs? of", sheet.labels[heading]) and not re.search("expenses", sheet.labels[heading])
        has_left = sheet.rows[at].indent < sheet.rows[heading + 1].indent or any(heading < n <= at for n in overheads)
        return "cost_of_revenue" if is_under and not has_left else sheet.class_of(at, words.COSTS)

    classes = {at: class_of(at) for at in leaves}
    # Direct costs stand together, so a row among them may be one, whatever word its caption has.
    last = max((at for at, own in classes.items() if own == "cost_of_revenue"), default=0)
    for at in (at for at in leaves if at < last and classes[at] == "other" and at not in overheads):
        is_known = sheet.rows[at].tag or at in sheet.proposed
        classes[at] = "other" if is_known else sheet.class_of(at, words.COSTS, by_words=False)
    # A company that lists its costs by nature, as a railway does, has no cost of revenue to find.
    if direct := {at: costs[at] for at, own in classes.items() if own == "cost_of_revenue"}:
        sheet.settle("cost_of_revenue", direct, (at for at, own in classes.items() if own is None))
