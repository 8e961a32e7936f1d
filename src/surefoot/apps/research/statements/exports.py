"""Proves a vendor's statement one period at a time, since its rows change over the years."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.statement import Statement
from surefoot.apps.research.statements.figures import numbers_of
from surefoot.apps.research.statements.proving import prove

# The periods that a report shows of an export: the latest, and the years before it.
SHOWN_PERIODS = 4


def sums_of(statement: Statement, facts: Sequence[Fact]) -> Iterator[Fact]:
    """Debt and liquid funds, for each period that foots. A vendor names the other lines itself, in `facts`."""
    dated = {fact.end: fact for fact in facts if fact.start is None}
    for column, span in enumerate(statement.periods if statement.kind == "balance" else ()):
        for number in numbers_of(_of_columns(statement, [column])) if span.end in dated else ():
            if number.line in ("debt", "liquid_funds"):
                yield replace(dated[span.end], **vars(replace(number, rank=0)))


def shown(statement: Statement, facts: Sequence[Fact]) -> Statement | None:
    """Its latest periods among those that `facts` were admitted for."""
    ends = {fact.end for fact in facts}
    spans = sorted(
        ((span, at) for at, span in enumerate(statement.periods) if span.end in ends),
        key=lambda each: each[0].end,
        reverse=True,
    )
    # An export of single quarters has no years to show.
    years = [
        each
        for each in spans[1:]
        if each[0].end.month == 12 and (each[0].start or each[0].end.replace(month=1)).month == 1
    ]
    columns = [at for _, at in (spans[:1] + (years or spans[1:]))[:SHOWN_PERIODS]]
    return _of_columns(statement, columns) if columns else None


def _of_columns(statement: Statement, columns: Sequence[int]) -> Statement:
    rows = (replace(row, values=tuple(row.values[at] for at in columns)) for row in statement.rows)
    periods = tuple(statement.periods[at] for at in columns)
    # A vendor lists every row that any company may have.
    return prove(replace(statement, periods=periods, rows=tuple(row for row in rows if not row.is_blank)))
