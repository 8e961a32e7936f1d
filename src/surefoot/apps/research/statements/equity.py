"""The owners' side of a balance sheet: equity, the minority's share of it, and redeemable interests."""

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.outline import Outline

_EQUITY = r"equity|deficit|(?:holders|owners) (?:investment|funds)|(?:partners|members|total) capital|权益"
_OF_THE_PARENT = r"attributable to|(?:holders|owners) (?:equity|deficit|investment|funds)"
_IN_EQUITY = (
    r"(?:common|ordinary|capital) (?:stock|shares?)|share capital|issued capital|paid in|retained|reinvested"
    r"|accumulated (?:deficit|other)|股本|未分配利润"
)
_IN_LIABILITIES = r"liabilit|payable|debt|borrowing|负债|应付"
_PREFERRED = "preferred (?:stock|shares|units)"


def read_equity(sheet: Outline, rows: list[int], after_liabilities: int | None) -> set[int]:
    """`rows` may be the owners'. Returns those that are, or nothing if the total of equity is not found."""
    leaves = [at for at in rows if not sheet.rows[at].parts and not words.TOTAL.search(sheet.labels[at])]
    minority = [at for at in leaves if any(map(words.is_minority, (sheet.labels[at], *sheet.groups(at, loosely=True))))]
    total = _total(sheet, rows, minority, after_liabilities)
    inside = set(sheet.leaves(total)) if total is not None else set()
    if total is not None and not sheet.rows[total].parts:
        inside |= {at for at in minority if at < total and not words.REDEEMABLE.search(sheet.labels[at])}
    parents = None if total is None else _parents_part(sheet, total, rows)
    if parents is not None and total is not None and sheet.rows[total].parts:
        # Whatever follows the parent's own total is someone else's.
        minority += sheet.matching("", (at for at in inside if at > parents and at not in minority), _PREFERRED)
    redeemable = [at for at in leaves if at not in inside and any(sheet.rows[at].values) and _is_temporary(sheet, at)]
    minority = [at for at in minority if at not in redeemable]
    sheet.add("temporary_equity", dict.fromkeys(redeemable, 1))
    sheet.add("minority_interest", dict.fromkeys(minority, 1))
    sheet.name(
        "retained_earnings", sheet.whole(r"retained|reinvested|accumulated (?:deficit|income|earn)", rows, "other")
    )
    if total is None:
        return set()
    if inside & set(minority):
        sheet.name("group_equity", total)
        others = [term.row for term in sheet.rows[total].parts if not set(sheet.leaves(term.row)) <= set(minority)]
        sheet.name("equity", others[0] if len(others) == 1 else None if others else parents)
    else:
        sheet.name("equity", total)
        sheet.add("group_equity", dict.fromkeys([total, *minority], 1))
    preferred = sheet.matching(_PREFERRED, sorted(inside - set(minority)), "repurchased|treasury")
    sheet.add("preferred_equity", dict.fromkeys(preferred, 1))
    return {*inside, *minority, *redeemable}


def _total(sheet: Outline, rows: list[int], minority: list[int], after_liabilities: int | None) -> int | None:
    """The highest total that holds the owners' rows and no liability, whatever it is called."""
    totals = [at for at in rows if sheet.rows[at].parts and not set(sheet.leaves(at)) <= set(minority)]
    free = [at for at in totals if not sheet.matching(_IN_LIABILITIES, sheet.below(at), "equity|stock|shares|pension")]
    for at in reversed(free):
        is_with_redeemable = words.REDEEMABLE.search(sheet.labels[at]) or "capitalization" in sheet.labels[at]
        if sheet.matching(_IN_EQUITY, sheet.below(at), "redeemable") and not is_with_redeemable:
            return at
    named = sheet.matching(_EQUITY, rows, "liabilit|负债|redeemable|mezzanine|temporary|accumulated|工具|method")
    if named := [at for at in named if at not in minority]:
        return named[-1]
    after = [at for at in free if after_liabilities is not None and at > after_liabilities]
    return after[-1] if after and sheet.foots else None


def _parents_part(sheet: Outline, total: int, rows: list[int]) -> int | None:
    if parts := sheet.rows[total].parts:
        found = sheet.matching(
            _OF_THE_PARENT, (term.row for term in parts if sheet.rows[term.row].parts), "controlling"
        )
        later = [term.row for term in parts if found and term.row > found[0]]
        return found[0] if found and not sheet.matching(f"{_IN_EQUITY}|treasury|reserve|esop|deferred", later) else None
    earlier = (at for at in rows if at < total)
    return next(reversed(sheet.matching(_OF_THE_PARENT, earlier, "controlling|liabilit")), None)


def _is_temporary(sheet: Outline, at: int) -> bool:
    is_preferred = sheet.matching(_PREFERRED, [at], "dividend|liabilit")
    return bool(is_preferred) or any(map(words.REDEEMABLE.search, (sheet.labels[at], *sheet.groups(at))))
