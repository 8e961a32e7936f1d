"""Whether a balance sheet balances, and what its rows are."""

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import are_equal
from surefoot.apps.research.statements.outline import Outline

_ASSETS = r"^total assets$|^assets total$|^资产[总合]计"
_EQUITY = r"equity|deficit|(?:holders|owners) (?:investment|funds)|(?:partners|members|total) capital|权益"
_IN_EQUITY = (
    r"(?:common|ordinary|capital) (?:stock|shares?)|share capital|issued capital|paid in|retained|reinvested"
    r"|accumulated (?:deficit|other)|股本|未分配利润"
)
_IN_LIABILITIES = r"liabilit|payable|debt|borrowing|负债|应付"
# A line, the words for it, and the words that rule a row out.
_ASSET_LINES = {
    "receivables": (r"^(?:total |net )?(?:trade |accounts? |customer |notes |and |other )*receivables?\b", "^other"),
    "inventory": (r"inventor(?:y|ies)|^materials and supplies", "other|prepaid"),
    "fixed_assets": (
        r"^(?:total |net )?(?:propert(?:y|ies)|premises|plant|fixed assets|land buildings)",
        "lease|invest",
    ),
    "goodwill": (r"^goodwill(?: net)?$", "(?!)"),
    "regulatory_assets": (r"regulatory assets", "(?!)"),
}
_CLAIM_LINES = {
    "payables": (r"^(?:trade )?accounts payable(?: trade)?$|^trade (?:and other )?payables", "(?!)"),
    "deposits": (r"^(?:total |customer )?deposits$|^deposits from customers", "(?!)"),
    "client_payables": (r"payables? to (?:brokerage )?(?:customers|clients)|customer and other payables", "(?!)"),
    "retained_earnings": (r"retained|reinvested|accumulated (?:deficit|income|earnings)", "other|unearned"),
}


def read_balance_sheet(sheet: Outline) -> None:
    sides = _sides(sheet)
    assets = sheet.whole(_ASSETS)
    both = sheet.whole(r"^total liabilities\b.*(?:equity|deficit|capital|investment)|^total .*equity and liabilities")
    if sides:
        sheet.foots = not any(row.is_broken for row in sheet.rows[: sides[-1] + 1])
        is_net = sheet.labels[sides[0]].startswith("net assets")
        assets = sides[0] if assets is None and not is_net else assets
        both = sides[1] if len(sides) == 2 and not is_net else both
    sheet.name("total_assets", assets)
    sheet.name("liabilities_and_equity", both)
    if "total_assets" not in sheet.lines:
        return
    assets = sheet.lines["total_assets"][0].row
    if (other := sheet.lines.get("liabilities_and_equity")) and not are_equal(
        sheet.rows[assets], [(sheet.rows[other[0].row], 1)]
    ):
        # One side was misread, and nothing says which.
        sheet.lines.clear()
        return
    last = sides[-1] if sides else other[0].row if other else len(sheet.rows)
    owned = [at for at in sheet.money if at < assets]
    claims = [at for at in sheet.money if assets < at <= last and (not other or at != other[0].row)]
    _read_assets(sheet, owned, assets)
    _read_claims(sheet, claims, sides or ())


def _sides(sheet: Outline) -> tuple[int, ...] | None:
    """It balances where the rows that no total has taken in are the assets, and then rows that come to as much."""
    for open_rows in reversed(sheet.open_after.values()):
        first, *rest = (sheet.rows[at] for at in open_rows)
        if first.parts and rest and are_equal(first, [(row, 1) for row in rest]):
            return open_rows
    return None


def _read_assets(sheet: Outline, owned: list[int], assets: int) -> None:
    current = sheet.whole(r"^total current assets|^current assets(?: total)?$|^流动资产合计", owned)
    sheet.name("current_assets", current)
    within = sorted(sheet.below(current)) if current is not None and sheet.rows[current].parts else owned
    cash = r"^(?:total )?cash(?: and (?:cash )?equivalents| and due from banks| and temporary cash investments|$)"
    found = sheet.matching(cash, within, "investments$|securities")
    sheet.name("cash", next(iter(sheet.matching("equivalents", found) or found), None))
    for line, (pattern, unless) in _ASSET_LINES.items():
        at = sheet.whole(pattern, within if line in ("receivables", "inventory") else owned, unless)
        sheet.name(line, None if at is None else _net_of_allowances(sheet, at))
    if current is None:
        loans = sheet.matching(r"^(?:total |net )?loans(?: and leases)?(?: held for investment)?(?: net|$)", owned)
        sheet.name("loans", _net_of_allowances(sheet, loans[-1]) if loans else None)
    if not sheet.is_proved(current):
        return
    leaves = sheet.leaves(assets if current is None else current)
    classes = {at: sheet.class_of(at, words.CURRENT_ASSETS) for at in leaves}
    if "cash" in sheet.lines:
        classes |= dict.fromkeys(sheet.leaves(sheet.lines["cash"][0].row), "cash")
    if current is None:
        # With no line between current and lasting assets, only the caption says that an investment is short.
        short = sheet.matching("short term|marketable", leaves)
        classes = {at: own if own == "cash" or at in short else "other" for at, own in classes.items()}
    liquid = {at: leaves[at] for at, own in classes.items() if own in ("cash", "securities") and at in leaves}
    if liquid and sheet.settle("liquid_funds", liquid, (at for at, own in classes.items() if own is None)):
        sheet.add("securities", {at: sign for at, sign in liquid.items() if classes[at] == "securities"})


def _net_of_allowances(sheet: Outline, at: int) -> int:
    """A gross amount gives way to the total that takes depreciation or an allowance off it."""
    for total in sheet.above(at):
        parts = [term.row for term in sheet.rows[total].parts]
        if words.TOTAL.search(sheet.labels[total]) and sheet.matching("assets$", [total], "fixed assets"):
            break
        if sheet.matching(r"^(?:less )?(?:accumulated (?:dep|amor)|allowance|reserve|lifo)|^less\b", parts):
            at = total
    return at


def _read_claims(sheet: Outline, claims: list[int], sides: tuple[int, ...]) -> None:
    """Liabilities, equity, and the interests that stand between them."""
    leaves = [at for at in claims if not sheet.rows[at].parts and not sheet.rows[at].is_broken]
    printed = sheet.whole(r"^total liabilities$|^liabilities total$|^负债合计", claims)
    owed = set(sheet.below(printed)) if printed is not None else set()
    owners = [at for at in leaves if at not in owed and not words.TOTAL.search(sheet.labels[at])]
    minority = [at for at in owners if words.is_minority(sheet.labels[at])]
    equity = _equity_total(sheet, [at for at in claims if at not in owed and at != printed], minority, printed)
    inside = set(sheet.leaves(equity)) if equity is not None else set()
    if equity is not None and not sheet.rows[equity].parts:
        inside |= {at for at in minority if at < equity and not words.REDEEMABLE.search(sheet.labels[at])}
    redeemable = [at for at in owners if at not in inside and any(sheet.rows[at].values) and _is_temporary(sheet, at)]
    minority = [at for at in minority if at not in redeemable]
    sheet.add("temporary_equity", dict.fromkeys(redeemable, 1))
    sheet.add("minority_interest", dict.fromkeys(minority, 1))
    if equity is not None:
        _read_equity(
            sheet, equity, [at for at in minority if at in inside], [at for at in minority if at not in inside]
        )
    for line, (pattern, unless) in _CLAIM_LINES.items():
        sheet.name(line, sheet.whole(pattern, claims, unless))
    # Where liabilities are taken from assets, they may be printed in brackets.
    sign = -1 if printed is not None and sheet.size(printed) < 0 else 1
    current = sheet.whole(r"^total current liabilities|^current liabilities(?: total)?$|^流动负债合计", claims)
    sheet.name("current_liabilities", current, -1 if current is not None and sheet.size(current) < 0 else 1)
    sheet.name("total_liabilities", printed, sign)
    if not sheet.is_proved(printed) or (printed is None and equity is None):
        return
    if printed is not None:
        debts = {at: own * sign for at, own in sheet.leaves(printed).items()}
    else:
        signs = {at: own for side in sides[1:] for at, own in sheet.leaves(side).items()}
        debts = {at: own for at, own in signs.items() if at not in {*inside, *minority, *redeemable}}
    if printed is None or sheet.rows[printed].parts:
        _read_debt(sheet, debts, current)


def _is_temporary(sheet: Outline, at: int) -> bool:
    labels = [
        sheet.labels[at],
        *(sheet.labels[each] for each in sheet.above(at) if "liabilit" not in sheet.labels[each]),
    ]
    is_preferred = sheet.matching("preferred (?:stock|shares|units)", [at], "dividend|liabilit")
    return bool(is_preferred) or any(map(words.REDEEMABLE.search, labels))


def _equity_total(sheet: Outline, rows: list[int], minority: list[int], liabilities: int | None) -> int | None:
    """The highest total that holds the owners' rows and no liability, whatever it is called."""
    totals = [at for at in rows if sheet.rows[at].parts and at not in minority]
    free = [at for at in totals if not sheet.matching(_IN_LIABILITIES, sheet.below(at), "equity|stock|shares|pension")]
    for at in reversed(free):
        if sheet.matching(_IN_EQUITY, sheet.below(at), "redeemable") and not words.REDEEMABLE.search(sheet.labels[at]):
            return at
    named = sheet.matching(_EQUITY, rows, "liabilit|负债|redeemable|mezzanine|temporary|accumulated|工具|method")
    if named := [at for at in named if at not in minority]:
        return named[-1]
    after = [at for at in free if liabilities is not None and at > liabilities]
    return after[-1] if after and sheet.foots else None


def _read_equity(sheet: Outline, total: int, within: list[int], beside: list[int]) -> None:
    """`within` and `beside` are the rows of minority interests that the total does and does not take in."""
    if within:
        sheet.name("group_equity", total)
        others = [term.row for term in sheet.rows[total].parts if not set(sheet.leaves(term.row)) <= set(within)]
        printed = sheet.matching(r"attributable to|(?:holders|owners) equity", range(total), "controlling|liabilit")
        if len(others) == 1 or (not others and printed and not sheet.rows[printed[-1]].is_blank):
            sheet.name("equity", (others or printed)[-1])
    else:
        sheet.name("equity", total)
        sheet.add("group_equity", dict.fromkeys([total, *beside], 1))
    preferred = sheet.matching(r"preferred (?:stock|shares)", sheet.leaves(total), "repurchased|treasury")
    sheet.add("preferred_equity", dict.fromkeys(preferred, 1))


def _read_debt(sheet: Outline, liabilities: dict[int, int], current: int | None) -> None:
    def class_of(at: int) -> str | None:
        # "Other" is a borrowing too, if it stands under a heading or in a total of them.
        groups = [sheet.labels[each] for each in sheet.above(at)]
        heading = next((row for row in reversed(sheet.rows[:at]) if row.indent < sheet.rows[at].indent), None)
        groups += [words.plain(heading.caption)] if heading and heading.is_blank else []
        own = (each for each in groups if not words.any_of("liabilit|负债|equity|capitali[sz]ation").search(each))
        is_grouped = any(words.class_of(each, words.LIABILITIES) == "debt" for each in own)
        return "debt" if is_grouped else sheet.class_of(at, words.LIABILITIES)

    classes = {at: class_of(at) for at in liabilities}
    debt = {at: sign for at, sign in liabilities.items() if classes[at] == "debt"}
    if sheet.settle("debt", debt, (at for at, own in classes.items() if own is None)) and current is not None:
        due = sheet.leaves(current)
        sheet.add("current_debt", {at: sign for at, sign in debt.items() if at in due})
        if not any(line in sheet.lines for line in ("long_term_debt", "bonds")):
            sheet.add("long_term_debt", {at: sign for at, sign in debt.items() if at not in due})
