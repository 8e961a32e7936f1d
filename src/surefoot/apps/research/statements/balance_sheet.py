"""Whether a balance sheet balances, which rows are on which side, and what the company owes."""

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.assets import read_assets
from surefoot.apps.research.statements.equity import read_equity
from surefoot.apps.research.statements.footing import are_equal
from surefoot.apps.research.statements.outline import Outline

_LINES = {
    "payables": r"^(?:trade )?accounts payable(?: trade)?$|^trade (?:and other )?payables",
    "deposits": r"^(?:total |customer )?deposits$|^deposits from customers",
    "client_payables": r"payables? to (?:brokerage )?(?:customers|clients)|customer and other payables",
    "current_liabilities": r"^total current liabilities|^current liabilities(?: total)?$|^流动负债合计",
    "total_liabilities": r"^total liabilities$|^liabilities total$|^负债合计",
}


def read_balance_sheet(sheet: Outline) -> None:
    sides = _sides(sheet)
    # In the British form, liabilities are taken from assets, and what is left is set against equity.
    is_net = bool(sides) and sheet.labels[sides[0]].startswith("net assets")
    sheet.foots = bool(sides) and not any(row.is_broken for row in sheet.rows[: sides[-1] + 1])
    sheet.name("total_assets", sheet.whole(r"^total assets$|^assets total$"))
    both = r"^total liabilities\b.*(?:equity|deficit|capital|investment)|^total .*equity and liabilities"
    sheet.name("liabilities_and_equity", sides[1] if len(sides) == 2 and not is_net else sheet.whole(both))
    if is_net and sheet.foots:
        sheet.add(
            "total_assets", {at: sign for at, sign in sheet.leaves(sides[0]).items() if sign * sheet.size(at) > 0}
        )
    elif sides and not is_net:
        sheet.name("total_assets", sides[0])
    assets, other = (sheet.lines.get(line, ()) for line in ("total_assets", "liabilities_and_equity"))
    if not assets or (other and not are_equal(sheet.rows[other[0].row], [(sheet.rows[at], s) for at, s in assets])):
        # One side was misread, and nothing says which.
        sheet.lines.clear()
        return
    leaves = {at: sign * own for row, sign in assets for at, own in sheet.leaves(row).items()}
    is_one_row = len(assets) == 1
    owned = [
        at for at in sheet.money if (at < assets[0].row if is_one_row else sheet.leaves(at).keys() <= leaves.keys())
    ]
    end = other[0].row if other else sides[-1] + 1 if sides else len(sheet.rows)
    read_assets(sheet, owned, leaves)
    claims = [at for at in sheet.money if at < end and at not in owned and not sheet.leaves(at).keys() & leaves.keys()]
    signs = {at: sign for side in sides[1:] for at, sign in sheet.leaves(side).items()}
    if is_net:
        signs = {at: -sign for at, sign in sheet.leaves(sides[0]).items() if at not in leaves}
    _read_claims(sheet, claims, signs, sides[0] if is_net else None)


def _sides(sheet: Outline) -> tuple[int, ...]:
    """It balances where the rows that no total has taken in are the assets, and then rows that come to as much."""
    for open_rows in reversed(sheet.open_after.values()):
        first, *rest = (sheet.rows[at] for at in open_rows)
        if first.parts and rest and are_equal(first, [(row, 1) for row in rest]):
            return open_rows
    return ()


def _read_claims(sheet: Outline, claims: list[int], signs: dict[int, int], net_assets: int | None) -> None:
    """`signs` has the rows that may be liabilities, each with the sign that makes it an amount owed."""
    for line, pattern in _LINES.items():
        if (found := sheet.whole(pattern, claims)) is not None:
            # Where liabilities are taken from assets, they may be printed in brackets.
            sheet.name(line, found, -1 if sheet.size(found) < 0 else 1)
    printed = sheet.lines.get("total_liabilities")
    total = printed[0].row if printed else None
    owed = {total, *sheet.below(total)} if total is not None else set()
    owners = read_equity(sheet, [at for at in claims if at not in owed and at > (net_assets or 0)], total)
    if not sheet.is_proved(total):
        return
    if printed and sheet.rows[printed[0].row].parts:
        _read_debt(sheet, {at: sign * printed[0].sign for at, sign in sheet.leaves(printed[0].row).items()})
    elif not printed and owners:
        _read_debt(sheet, {at: sign for at, sign in signs.items() if at not in owners})


def _read_debt(sheet: Outline, liabilities: dict[int, int]) -> None:
    def class_of(at: int) -> str | None:
        # "Other" is a borrowing too, if it stands under a heading or in a total of them. A lease is not.
        is_debt = any(words.class_of(each, words.LIABILITIES) == "debt" for each in sheet.groups(at))
        if is_debt and not sheet.matching("lease", [at], "debt|borrowing|notes"):
            return "debt"
        over = (words.class_of(each, words.LIABILITIES) for each in sheet.groups(at, loosely=True))
        return sheet.class_of(at, words.LIABILITIES) or next((each for each in over if each != "unknown"), None)

    classes = {at: class_of(at) for at in liabilities}
    debt = {at: sign for at, sign in liabilities.items() if classes[at] == "debt"}
    is_settled = sheet.settle("debt", debt, (at for at, own in classes.items() if own is None))
    if is_settled and (current := sheet.lines.get("current_liabilities")):
        due = sheet.leaves(current[0].row)
        sheet.add("current_debt", {at: sign for at, sign in debt.items() if at in due})
        if not any(line in sheet.lines for line in ("long_term_debt", "bonds")):
            sheet.add("long_term_debt", {at: sign for at, sign in debt.items() if at not in due})
