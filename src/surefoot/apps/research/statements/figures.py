"""The numbers that a statement gives: each line's rows, added up for each period."""

import re
from collections.abc import Iterator
from dataclasses import replace

from surefoot.apps.research.evidence import TaggedNumber
from surefoot.apps.research.lines import unit_of
from surefoot.apps.research.sources.amounts import total
from surefoot.apps.research.statement import Amount, Statement

# As a `rank`: a statement that foots comes before any tag, and one that does not comes after them all.
PROVED, UNPROVED = -1, 99
# These are sums of whatever rows there are, so in a statement that foots, no row means none.
SUMS = ("debt", "liquid_funds", "capital_expenditure")


def numbers_of(statement: Statement) -> Iterator[TaggedNumber]:
    rank = PROVED if statement.foots else UNPROVED
    for line, terms in statement.lines.items():
        for column, (start, end) in enumerate(statement.periods):
            blank = TaggedNumber(line, "", rank, 0, unit_of(line, statement.currency), start, end, "")
            rows = [
                replace(
                    blank, tag=_name(row.caption), value=sign * value, quote=row.quote, page=row.page, step=row.step
                )
                for row, sign in ((statement.rows[at], sign) for at, sign in terms)
                if (value := row.values[column]) is not None
            ]
            if len(rows) == 1:
                yield rows[0]
            elif rows:
                tag, value = " + ".join(row.tag for row in rows), total(row.value for row in rows)
                yield replace(rows[0], tag=tag, value=value, step=max(row.step for row in rows), rows=tuple(rows))
            elif line in SUMS and (shown := _showing_none(statement, line)) is not None:
                row = statement.rows[shown]
                if row.values[column] is not None:
                    yield replace(blank, tag=f"{_name(row.caption)}: ∅", quote=row.quote, page=row.page, step=row.step)


def _showing_none(statement: Statement, line: str) -> int | None:
    """The total that adds up without any such row."""
    totals = ("total_liabilities", "liabilities_and_equity") if line == "debt" else ("investing_cash_flow",)
    return next((statement.lines[each][0].row for each in totals if each in statement.lines), None)


def _name(caption: str) -> str:
    return re.sub(r"\s*[(（][^()（）]*[)）]", "", caption).strip()[:120] or "Total"


def value_in(statement: Statement, line: str, periods_back: int) -> Amount | None:
    """A line's value in the statement's latest period, or in an earlier one."""
    ends = sorted({span.end for span in statement.periods}, reverse=True)[periods_back : periods_back + 1]
    return next((each.value for each in numbers_of(statement) if each.line == line and each.end in ends), None)
