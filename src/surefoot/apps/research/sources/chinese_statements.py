"""The titles, columns and captions of statements printed in Chinese."""

import re
from collections.abc import Sequence
from datetime import date

from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.sources.captions import chinese_line
from surefoot.apps.research.sources.printed_rows import Column, Named, Row, wrapped

_TITLE = re.compile(
    r"(?:[(（]?[\d一二三四五六]+[)）、.．])?(?:\w{2,20}有限公司)?(?:(?:截至)?20\d\d年[\d月日止度上半年六个期间]{0,12})?"
    r"(?:未经审计的?)?(?P<whose>合并(?:(?:\w{2,4}表)?[及和与]\w{0,3}?)?|母?公司|银行|本行)?"
    r"(?P<kind>资产负债表|利润表|现金流量表|(?:所有者|股东)权益变动表)(?:[-—(（]续[)）]?)?"
)
_KINDS = {"资产负债表": "balance", "利润表": "income", "现金流量表": "cash"}
_NOTE = re.compile(r"\s+(?:附注)?[(（]?(?:[一二三四五六七八九十]+|\d+)[\d一二三四五六七八九十、.,，/()（）a-z\s-]*$")


def parted(line: str) -> list[str]:
    """A title may be spaced out, or share its line with the date or the unit."""
    found = "表" in line[:60] and re.fullmatch(r"(.{3,56}?表)\s*((?:20\d\d\s*年|编制单位|单位[:：]).*)?", line.strip())
    if found and _TITLE.fullmatch(title := "".join(found[1].split())):
        return [title, found[2] or ""]
    return [line]


def kind_and_scope(text: str) -> tuple[str, str] | None:
    """The scope is "group", "parent", or empty where the title does not say."""
    if found := _TITLE.fullmatch("".join(text.split())):
        scope = "" if found["whose"] is None else "group" if found["whose"].startswith("合并") else "parent"
        return _KINDS.get(found["kind"], "other"), scope
    return None


def columns(header: Sequence[str], period: date, kind: str) -> list[Column | None]:
    """None stands for a column that is not read."""
    dates = [re.findall(r"(20\d\d)\s*年\s*(?:(\d\d?)\s*月\s*(\d\d?)\s*日)?", line) for line in header]
    days = next((own for own in dates if len(own) > 1), None) or [each for own in dates for each in own]
    # The date under the title is no column.
    days = days[len(days) % 2 :] if len(days) != 3 or days[0][0] == days[1][0] else days
    if len(days) < 2 and (heads := re.findall("期末|年末|本期|本年", "".join(header))):
        days = [(str(period.year), "", ""), (str(period.year - 1), *(("12", "31") if kind == "balance" else ("", "")))]
        # The group's and the parent's side by side, in an order that such heads do not show.
        days = [] if heads.count(heads[0]) > 1 and re.search("母公司|本公司|本行", "".join(header)) else days
    # An old third-quarter report prints the quarter beside the nine months.
    if len(days) > 2 and kind != "balance" and period.month != 12:
        return []
    found: list[Column | None] = []
    for year, month, day in days:
        end = month_end(int(year), int(month) if month and kind == "balance" else period.month)
        if kind == "balance" and day and int(day) == 1:
            # 1 January restates December, and stands for it where December is not printed too.
            end = date(int(year) - 1, 12, 31)
            if (str(end.year), "12", "31") in days:
                found.append(None)
                continue
        column = Column(date(end.year, 1, 1), end)
        # Of the group's and the parent's figures side by side, the group's come first.
        found.append(None if column in found else column)
    return found


def named(rows: Sequence[Row], at: int, caption: str) -> Named | None:
    """The longest caption first, since the end of one may be the whole of another."""
    for whole in reversed(wrapped(rows, at, _NOTE.sub("", f" {caption}").strip(), "")):
        if found := chinese_line(whole):
            return Named(*found, whole)
    return None
