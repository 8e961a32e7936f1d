"""The rows of an income statement that are no sums of money: figures for each share, and counts of shares."""

import re
from collections.abc import Sequence
from dataclasses import replace

from surefoot.apps.research.statement import Measure, Row
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.outline import Outline, heading_of

_PER_SHARE = words.any_of(r"per (?:\w+ ){0,5}(?:share|unit|ads)|eps\b|每股")
_COUNT = words.any_of(
    r"weighted|shares (?:used|outstanding)|average (?:\w+ ){0,4}(?:shares|units)|number of|^shares|股数"
)
_IN_HUNDREDTHS = re.compile(r"\bpence\b|(?<!and )\bcents\b|\(p\)|\bfen\b", re.I)


def with_measures(rows: Sequence[Row]) -> list[Row]:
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


def is_in_hundredths(rows: Sequence[Row], at: int) -> bool:
    heading = next((row.caption for row in reversed(rows[:at]) if row.is_blank), "")
    return rows[at].measure == "per-share" and _IN_HUNDREDTHS.search(f"{heading} {rows[at].caption}") is not None


def read_per_share(sheet: Outline, sign: int) -> None:
    """`sign` is −1 where a loss is printed as if it were a profit."""
    is_whole = not sheet.matching("discontinued", range(len(sheet.rows)))
    for line, measure, wanted in (
        ("diluted_eps", "per-share", "dilut"),
        ("basic_eps", "per-share", "basic"),
        ("diluted_shares", "count", "diluted|assuming dilution"),
    ):
        rows = [at for at, row in enumerate(sheet.rows) if row.measure == measure and any(row.values)]
        said = {at: _basic_or_diluted(sheet.rows, at) for at in rows}
        own = [
            at
            for at in rows
            if re.search(wanted, said[at]) and not re.search("dividend|anti|effect|adjusted", said[at])
        ]
        whole = sheet.matching("", own, "continuing|discontinued")
        whole = [at for at in whole if not re.search("continuing|discontinued", said[at])] or whole
        # Of several classes of shares, the first is the one that is listed.
        sheet.name(line, next(iter(whole or own * is_whole), None), sign if measure == "per-share" else 1)


def _basic_or_diluted(rows: Sequence[Row], at: int) -> str:
    """Its own caption decides, and failing that the heading over it."""
    caption, heading = rows[at].caption.lower(), heading_of(rows, at)
    return f"{re.sub('basic|dilut', '', heading) if re.search('basic|dilut', caption) else heading} {caption}"
