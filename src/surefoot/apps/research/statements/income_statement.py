"""Whether an income statement adds up from revenue to profit, and what its rows are."""

import re
from collections.abc import Sequence
from dataclasses import replace

from surefoot.apps.research.statement import Measure, Row, Term
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import are_equal
from surefoot.apps.research.statements.outline import Outline, heading_of

_RESULT = r"(?:income|earnings|loss|profit|result|surplus)"
_NET = rf"^(?:consolidated |total )?(?:net {_RESULT}|{_RESULT} (?:for the|after (?:income )?tax|attributable))|净利润"
_NOT_NET = (
    r"continuing|discontinued|comprehensive|before(?! .*(?:controlling|minority))|from (?!consolidated)"
    r"|on (?:sale|invest)"
    r"|持续经营|终止经营|综合|扣除|被合并"
)
_FOR_OWNERS = r"attributable|applicable|available|owners of|holders of|归属|母公司"
_TAX = r"income tax|tax(?:es)? on (?:income|earnings|profit)|^tax(?:es|ation)?(?: expense| charge)?$|for taxes|所得税"
_REVENUE = r"revenue|sales|turnover|营业总?收入"
_NOT_REVENUE = (
    r"costs? of|after|gross (?:profit|margin)|marketing|expenses$|gain|on sales|tax|excise|less\b|and other costs"
)
_PROFIT = r"profit|margin|earnings|loss|before|(?:operating|net) income|income from op|ebit|after|利润"
_PER_SHARE = words.any_of(r"per (?:\w+ ){0,5}(?:share|unit|ads)|eps\b|每股")
_COUNT = words.any_of(
    r"weighted|shares (?:used|outstanding)|average (?:\w+ ){0,4}(?:shares|units)|number of|^shares|股数"
)
# A line, the words for it, and the words that rule a row out.
_COSTS = {
    "overheads": (r"(?:selling|marketing|sales).* administrat|sg and a", "(?!)"),
    "selling_expense": (
        r"^(?:sales|selling) and marketing|^marketing and s|^(?:selling|distribution) (?:costs|exp)",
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


def with_measures(rows: Sequence[Row]) -> list[Row]:
    """Figures for each share, and counts of shares, are in other units than the rest and in no total of money."""
    measured: list[Row] = []
    section: Measure = "money"
    for row in rows:
        caption = words.plain(row.caption.replace("(", " ").replace(")", " "))
        is_count, is_each = _COUNT.search(caption), _PER_SHARE.search(caption)
        # "Shares used in earnings per share" is a count, and "earnings per weighted share" is not.
        own: Measure | None = "per-share" if is_each else None
        own = "count" if is_count and (not is_each or is_count.start() < is_each.start()) else own
        if row.is_blank:
            is_subheading = re.match(r"basic|diluted|class|continuing", caption)
            section = own or (section if is_subheading else "money")
        elif (
            own is None
            and section == "per-share"
            and any(abs(value or 0) >= 1000 and row.step >= 1 for value in row.values)
        ):
            own = "count" if re.match("basic|diluted", caption) else "money"
        elif own is None and words.any_of("comprehensive|综合").search(caption):
            section = "money"
        elif (own and section == "money") or own == "count":
            section = own
        measured.append(replace(row, measure=own or section))
    return measured


def read_income_statement(sheet: Outline) -> None:
    _read_profit(sheet)
    _read_per_share(sheet)
    if "group_income" not in sheet.lines and "net_income" not in sheet.lines:
        sheet.lines.clear()
        return
    (bottom, sign), *_ = sheet.lines.get("group_income") or sheet.lines["net_income"]
    is_intact = not any(row.is_broken for row in sheet.rows[:bottom])
    sheet.foots = is_intact and bool(sheet.rows[bottom].parts) and sheet.open_after.get(bottom) == (bottom,)
    rows = [at for at in sheet.money if at < bottom]
    # From the profit down to the first row, each total's first part.
    spine = [bottom]
    while sheet.rows[spine[-1]].parts:
        spine.append(sheet.rows[spine[-1]].parts[0].row)
    steps = spine[1:] if sheet.foots else rows[::-1]

    def effect(at: int) -> int:
        """1 if the row's figure is added to profit, and −1 if it is taken from it."""
        if own := sheet.sign_in(at, bottom):
            return own * sign
        # The arithmetic does not reach it, so a cost is taken to be one.
        return 1 if sheet.size(at) < 0 else -1

    for line, pattern, unless in (
        ("pretax_income", r"before .*tax|pre ?tax", "interest|depreciation"),
        (
            "operating_income",
            rf"^(?:total |consolidated )?operating {_RESULT}|^{_RESULT}(?: loss)? from operations",
            "before|other",
        ),
        ("gross_profit", r"^(?:total )?gross (?:profit|margin|loss)", "percent"),
    ):
        for at in sheet.matching(pattern, steps, unless)[:1]:
            sheet.name(line, at, effect(at) if sheet.foots else 1)
    for at in sheet.matching(_TAX, rows[::-1], "before|net of|after|pre ?tax|other than")[:1]:
        if sheet.sign_in(at, bottom) and sheet.parents[at].row in spine:
            sheet.name("income_tax", at, -effect(at))
            parts = [term.row for term in sheet.rows[sheet.parents[at].row].parts]
            if len(parts) == 2 and sheet.rows[parts[0]].parts:
                sheet.name("pretax_income", parts[0], effect(parts[0]))
    sheet.name("net_interest_income", sheet.whole(r"^net interest (?:income|revenue)$", rows))
    if "net_interest_income" in sheet.lines:
        sheet.name("noninterest_income", sheet.whole(r"^(?:total )?noninterest (?:income|revenues?)$", rows))
    _read_revenue(sheet, steps, {at: effect(at) for at in sheet.leaves(bottom)})
    earned = {at for term in sheet.lines.get("revenue", ()) for at in (term.row, *sheet.below(term.row))}
    spent = [at for at in rows if at not in earned and at not in spine[:-1]]
    for line, (pattern, unless) in _COSTS.items():
        if (found := sheet.whole(pattern, rows if line == "interest_expense" else spent, unless)) is not None:
            sheet.name(line, found, -effect(found))
    # A prescribed caption names a cost, and only the arithmetic shows whether it is printed as a deduction.
    for line in sheet.lines.keys() & {*_COSTS, "cost_of_revenue", "income_tax"}:
        if sheet.sign_in(at := sheet.lines[line][0].row, bottom):
            sheet.lines[line] = (Term(at, -effect(at)),)
    if sheet.foots:
        _read_costs(sheet, {at: -effect(at) for at in spent}, sorted(earned))


def _read_profit(sheet: Outline) -> None:
    """The group's profit, and how it is shared between the parent's owners and the minority."""
    rows = [at for at in sheet.money if not words.any_of("comprehensive|综合").search(sheet.labels[at])]
    rows = [at for at in rows if not re.search("comprehensive.* attributable", sheet.heading(at))]
    minority = [at for at in rows if words.is_minority(sheet.labels[at])]
    rest = [at for at in rows if at not in minority]
    nets = sheet.matching(_NET, rest, _NOT_NET)
    owners = sheet.matching(
        _FOR_OWNERS, rest, f"{_NOT_NET}|^(?:less )?(?:preferred|dividends)|participating|to preferred"
    )
    closing = [at for at, open_rows in sheet.open_after.items() if open_rows == (at,) and sheet.rows[at].parts]
    group = next(
        (at for at in nets if at not in owners and not (minority and at > minority[0] and at in closing)), None
    )
    if group is None and minority:
        group = next(
            (at for at in reversed(closing) if at < minority[0] and "continuing" not in sheet.labels[at]), None
        )
    elif group is None and not owners and (taxes := sheet.matching(_TAX, rest, "before")):
        group = next((at for at in reversed(closing) if at > taxes[-1] and at in rest), None)
    # A company that has only ever lost money may print its loss without brackets.
    first = group if group is not None else next(iter(owners), None)
    is_loss = first is not None and re.match(
        r"net loss(?! ?\W*(?:income|earn|profit))", sheet.rows[first].caption.lower()
    )
    sign = -1 if is_loss and first is not None and all((value or 0) > 0 for value in sheet.rows[first].values) else 1
    sheet.name("group_income", group, sign)
    later = [at for at in sorted({*owners, *nets}) if group is None or at > group]
    common = sheet.matching("common|ordinary", later)
    shares = [at for at in minority if not any(each in minority for each in sheet.above(at)) and at > (group or 0)]
    for at in later if group is not None and shares else ():
        for some in (shares, shares[-1:], shares[:1]):
            for way in (1, -1):
                terms = [(sheet.rows[at], 1), *((sheet.rows[each], way) for each in some)]
                if group is not None and are_equal(sheet.rows[group], terms):
                    sheet.name("net_income", at, sign)
                    sheet.add("minority_income", dict.fromkeys(some, way * sign))
    sheet.name("net_income", next((at for at in later if at not in common and (minority or at in owners)), None), sign)
    if not minority:
        sheet.name("net_income", first, sign)
    elif all(at in sheet.parents for at in shares):
        sheet.add("minority_income", {at: -sheet.parents[at].sign * sign for at in shares})
    sheet.name("common_income", next(iter(common), None), sign)


def _read_per_share(sheet: Outline) -> None:
    for line, measure, wanted in (
        ("diluted_eps", "per-share", "dilut"),
        ("basic_eps", "per-share", "basic"),
        ("diluted_shares", "count", "diluted|assuming dilution"),
    ):
        rows = [at for at, row in enumerate(sheet.rows) if row.measure == measure and any(row.values)]
        # Its own caption decides, and failing that the heading over it.
        said = {at: _basic_or_diluted(sheet.rows, at) for at in rows}
        own = [
            at
            for at in rows
            if re.search(wanted, said[at]) and not re.search("dividend|anti|effect|adjusted", said[at])
        ]
        whole = [at for at in own if not re.search("continuing|discontinued", sheet.labels[at])]
        whole = [at for at in whole if not re.search("continuing|discontinued", said[at])] or whole
        is_alone = not sheet.matching("discontinued", range(len(sheet.rows)))
        # Of several classes of shares, the first is the one that is listed.
        sheet.name(line, next(iter(whole if not is_alone or whole else own), None))
    for line in ("diluted_eps", "basic_eps"):
        profit = sheet.lines.get("net_income") or sheet.lines.get("group_income")
        if line in sheet.lines and profit and profit[0].sign < 0:
            sheet.lines[line] = (sheet.lines[line][0]._replace(sign=-1),)


def _basic_or_diluted(rows: Sequence[Row], at: int) -> str:
    caption, heading = rows[at].caption.lower(), heading_of(rows, at)
    return f"{re.sub('basic|dilut', '', heading) if re.search('basic|dilut', caption) else heading} {caption}"


def _read_revenue(sheet: Outline, steps: list[int], effects: dict[int, int]) -> None:
    """`steps` lead from the profit to the first row, and `effects` has the sign of each row in the profit."""
    named = sheet.matching(_REVENUE, steps, _NOT_REVENUE) + sheet.matching(r"^total (?:net )?revenues?,? net of", steps)
    named = [at for at in named if not sheet.matching("^(?:total )?(?:net interest|noninterest)|after", [at])]
    if not sheet.foots:
        plain = r"^(?:total )?(?:net |operating )*(?:revenues?|sales|turnover)(?: net| net of interest expense)?$"
        whole = sheet.matching(plain, named)
        sheet.name("revenue", next(iter(sheet.matching("^total", whole) or (whole if len(named) == 1 else ())), None))
        return
    if "revenue" in sheet.lines or ("net_interest_income" in sheet.lines and not named):
        return
    if named and sheet.rows[named[0]].parts:
        sheet.name("revenue", named[0])
        return
    earned = {at for at, sign in effects.items() if sign * sheet.size(at) >= 0}
    # Whatever it is called, revenue is what comes before the first cost.
    top = next((at for at in steps if set(sheet.leaves(at)) <= earned and not sheet.matching(_PROFIT, [at])), None)
    if top is None or sheet.matching(r"interest income|gain|other income|grant", [top]):
        return
    siblings = [term.row for term in sheet.rows[sheet.parents[top].row].parts]
    leading = [
        at for n, at in enumerate(siblings) if all(set(sheet.leaves(each)) <= earned for each in siblings[: n + 1])
    ]
    others = sheet.matching(r"other (?:operating )?income|gain|interest income|equity|share of|changes? in", leading)
    sheet.add("revenue", {at: 1 for at in leading if at not in others and (any(sheet.rows[at].values) or at == top)})


def _read_costs(sheet: Outline, costs: dict[int, int], earned: list[int]) -> None:
    """`costs` has each row below revenue, with the sign that makes it a cost."""
    end = next(
        (
            sheet.lines[line][0].row
            for line in ("gross_profit", "operating_income", "pretax_income")
            if line in sheet.lines
        ),
        None,
    )
    leaves = [at for at in costs if not sheet.rows[at].parts and (end is None or at < end) and at in sheet.parents]
    premiums = sheet.matching(r"premiums?\b", earned, "written|ceded|change|unearned|gross|direct|assumed")
    sheet.add("premiums", dict.fromkeys((at for at in premiums if not set(sheet.above(at)) & set(premiums)), 1))
    if "premiums" in sheet.lines:
        sheet.add("claims", {at: costs[at] for at in sheet.matching(_CLAIMS, leaves)})
        sheet.name("investment_income", sheet.whole(r"^(?:net )?investment (?:and other )?income", earned))
    sheet.name("commissions", sheet.whole(r"^(?:brokerage )?commissions", earned))
    sheet.add("fuel_cost", {at: costs[at] for at in sheet.matching(r"fuel|purchased (?:power|energy|gas)", leaves)})
    for line, pattern in (("goodwill_impairment", "goodwill"), ("intangible_impairment", "intangible")):
        rows = sheet.matching(pattern, sheet.matching("impairment", costs), "restructuring|other|amortization| and ")
        sheet.add(line, {at: costs[at] for at in rows})
    if "cost_of_revenue" in sheet.lines or "revenue" not in sheet.lines:
        return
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
