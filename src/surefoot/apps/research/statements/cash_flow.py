"""Whether cash rolls forward in a statement of cash flows, and what its rows are."""

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import are_equal
from surefoot.apps.research.statements.outline import Outline

_ACTIVITIES = {
    "operating_cash_flow": r"operating activities|cash.* (?:from|by|in|for) (?:continuing )?operations",
    "investing_cash_flow": r"investing|investment activities",
    "financing_cash_flow": r"financing",
}
_NO_TOTAL = r"^other|adjustments|discontinued|non ?cash|before|changes? in|lease|costs|fees|receivable|supplemental"
_OPENING = r"beginning|start of|opening|january 1|1 january|期初|年初"
_NOT_DEPRECIATION = (
    r"debt|discount|premium|financing|issuance|right of use|lease|stock|share|compensation|contract"
    r"|commission|incentive"
    r"|investment|securities|pension|actuarial|prior service|deferred (?!and)|unearned|content|film|program"
    r"|inventory|regulatory"
)


def read_cash_flow(sheet: Outline) -> None:
    closing = _closing(sheet)
    sheet.foots = closing is not None and not any(row.is_broken for row in sheet.rows[:closing])
    rows = [at for at in sheet.money if closing is None or at < closing]
    for line, pattern in _ACTIVITIES.items():
        found = sheet.matching("cash|^total|^net", sheet.matching(pattern, rows, _NO_TOTAL))
        found = [at for at in found if sheet.rows[at].parts] or found
        # The total of all operations follows that of the continuing ones, and that before tax and interest.
        whole = sheet.highest(found)
        named = sheet.matching("activities", whole, "continuing") or sheet.matching("activities", whole) or whole
        sheet.name(line, next(iter(named), None))
    if "operating_cash_flow" not in sheet.lines:
        sheet.lines.clear()
        sheet.foots = False
        return
    operating, investing, financing = (
        sheet.leaves(sheet.lines[line][0].row) if line in sheet.lines else {} for line in _ACTIVITIES
    )
    sheet.foots &= bool(sheet.rows[sheet.lines["operating_cash_flow"][0].row].parts)
    if not sheet.foots:
        return
    charges = sheet.matching("depreciation|depletion", operating, "unrealized|appreciation|of investments")
    charges += sheet.matching("amorti[sz]ation", operating, f"{_NOT_DEPRECIATION}|depreciation") * bool(charges)
    sheet.add("depreciation", {at: operating[at] for at in charges})
    paid = sheet.matching(
        r"dividend|distributions? (?:paid )?to (?:common )?(?:unit|share|stock)holders",
        financing,
        "tax|reinvest|received|equivalents$",
    )
    paid = [at for at in sheet.matching("", paid, "subsidiar") if not words.is_minority(sheet.labels[at])]
    own = sheet.matching("common|ordinary", paid) or sheet.matching("", paid, "preferred")
    sheet.add("dividends", {at: -financing[at] for at in own})
    if "capital_expenditure" in sheet.lines:
        return
    outflows = [at for at, sign in investing.items() if any(sign * (value or 0) < 0 for value in sheet.rows[at].values)]
    classes = {at: sheet.class_of(at, words.INVESTING) for at in outflows}
    spent = {at: -investing[at] for at, own in classes.items() if own == "capital_expenditure"}
    unknown = [at for at, own in classes.items() if own is None]
    if spent or unknown:
        sheet.settle("capital_expenditure", spent, unknown)


def _closing(sheet: Outline) -> int | None:
    """The row at which every row so far, with the opening cash among them, comes to the closing cash."""
    opening = set(sheet.matching(_OPENING))
    for at, open_rows in sheet.open_after.items():
        if open_rows == (at,) and opening & set(sheet.below(at)):
            return at
        # Some print the change first, and then the two balances that it lies between.
        if len(open_rows) == 3 and open_rows[2] in opening:
            change, end, start = (sheet.rows[each] for each in open_rows)
            if change.parts and are_equal(end, [(change, 1), (start, 1)]):
                return at
    return None
