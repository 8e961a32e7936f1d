"""The group's profit, and how it is shared between the parent's owners and the minority."""

import re

from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import are_equal
from surefoot.apps.research.statements.outline import Outline

RESULT = r"(?:income|earnings|loss|profit|result|surplus)"
TAX = r"income tax|tax(?:es)? on (?:income|earn|profit|loss)|^tax(?:es|ation)?(?: expense| charge)?$|for taxes|所得税"
_NET = (
    rf"^(?:consolidated |total )?(?:net {RESULT}|{RESULT} (?:for the|after (?:income )?tax|attributable|and ))|净利润"
)
_NOT_NET = (
    r"continuing|discontinued|before(?! .*(?:controlling|minority))|from (?!consolidated)|on (?:sale|invest)"
    r"|持续经营|终止经营|扣除|被合并"
)
_FOR_OWNERS = r"attributable|applicable|available|allocable|owners of|holders of|归属|母公司"
_FOR_OTHER_CLASSES = (
    r"^(?:less )?(?:preferred|dividends)|participating|to preferred|unvested|restricted|general partner"
)
# A company that has no other comprehensive income gives the two in one row.
_COMPREHENSIVE = re.compile(rf"^(?!(?:net )?{RESULT}(?: for the \w+)? and ).*comprehensive|综合")
_LOSS = re.compile(r"(?:total |net )*loss(?! ?\W*(?:income|earn|profit))")
_LOSS_FIRST = re.compile(r"(?:total |net )*loss ?/? ?\((?:income|earn|profit|gain)")


def read_profit(sheet: Outline) -> bool:
    """Returns False if the parent's and the minority's shares are printed, and do not come to the group's."""
    rows = [at for at in sheet.money if not _COMPREHENSIVE.search(sheet.labels[at])]
    rows = [at for at in rows if not re.search("comprehensive.* attributable", sheet.heading(at))]
    minority = [at for at in rows if words.is_minority(sheet.labels[at]) or _is_a_lesser_share(sheet, at)]
    rest = [at for at in rows if at not in minority]
    nets = sheet.matching(_NET, rest, _NOT_NET)
    owners = sheet.matching(_FOR_OWNERS, rest, f"{_NOT_NET}|{_FOR_OTHER_CLASSES}")
    group = _groups(sheet, [at for at in nets if at not in owners], rest, minority, bool(owners))
    first = group if group is not None else next(iter(owners), None)
    sign = 1 if first is None else _orientation(sheet, first)
    sheet.name("group_income", group, sign)
    later = [at for at in sorted({*owners, *nets}) if group is None or at > group]
    common = sheet.matching("common|ordinary", later)
    shares = sheet.highest(at for at in minority if at > (group or 0))
    is_shared_out = group is not None and _share_out(sheet, group, later, shares, sign)
    sheet.name("net_income", next((at for at in later if at not in common and (minority or at in owners)), None), sign)
    if not minority:
        sheet.name("net_income", first, sign)
    elif all(at in sheet.parents for at in shares):
        sheet.add("minority_income", {at: -sheet.parents[at].sign * sign for at in shares})
    sheet.name("common_income", next(iter(common), None), sign)
    follows = group is None or any(sheet.sign_in(group, at) for at in later)
    return is_shared_out or follows or not (later and shares)


def _is_a_lesser_share(sheet: Outline, at: int) -> bool:
    """Whoever it is for, a small share of profit that is taken off on the way to the parent's is a minority's."""
    if sheet.rows[at].parts or at not in sheet.parents or not sheet.matching(_FOR_OWNERS, [at], _FOR_OTHER_CLASSES):
        return False
    total = sheet.rows[sheet.parents[at].row]
    is_smaller = sum(abs(each or 0) for each in sheet.rows[at].values) < sum(abs(each or 0) for each in total.values)
    return is_smaller and total.parts[0].row != at and not sheet.matching("parent|母公司|continuing", [at])


def _groups(sheet: Outline, named: list[int], rest: list[int], minority: list[int], has_owners: bool) -> int | None:
    """By its caption, or else as the last total before the minority's share, or after the tax."""
    closing = [at for at, open_rows in sheet.open_after.items() if open_rows == (at,) and sheet.rows[at].parts]
    if own := [at for at in named if not (minority and at > minority[0] and at in closing)]:
        return own[0]
    if minority:
        return next((at for at in reversed(closing) if at < minority[0] and "continuing" not in sheet.labels[at]), None)
    taxes = [] if has_owners else sheet.matching(TAX, rest, "before")
    return next((at for at in reversed(closing) if taxes and at > taxes[-1] and at in rest), None)


def _orientation(sheet: Outline, at: int) -> int:
    """A company that has only ever lost money may print its loss without brackets."""
    caption, values = sheet.rows[at].caption.lower(), sheet.rows[at].values
    return -1 if _LOSS_FIRST.match(caption) or (_LOSS.match(caption) and all((v or 0) > 0 for v in values)) else 1


def _share_out(sheet: Outline, group: int, later: list[int], shares: list[int], sign: int) -> bool:
    """Finds the row that the minority's rows make up to the group's profit, whichever sign they are printed with."""
    for at in later if shares else ():
        for some, way in ((some, way) for some in (shares, shares[-1:], shares[:1]) for way in (1, -1)):
            if are_equal(sheet.rows[group], [(sheet.rows[at], 1), *((sheet.rows[each], way) for each in some)]):
                sheet.name("net_income", at, sign)
                sheet.add("minority_income", dict.fromkeys(some, way * sign))
                return True
    return False
