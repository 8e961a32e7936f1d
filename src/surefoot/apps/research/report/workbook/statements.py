"""A sheet for each statement. A total is the sum of its rows, so changing a row changes what rests on it."""

from datetime import date

from xlsxwriter import Workbook

from surefoot.apps.research.report.shape import StatementRow, WholeStatement
from surefoot.apps.research.report.statement_tables import period_names, unit_name
from surefoot.apps.research.report.workbook.sheet import (
    CENTS,
    MONEY,
    PER_SHARE,
    Formula,
    Sheet,
    Value,
    places,
    signed_sum,
)
from surefoot.apps.research.sources.amounts import total
from surefoot.apps.research.wording import KIND_NAMES, Voice

# A line, and its period's first and last days.
Key = tuple[str, date | None, date]


def write_statement(book: Workbook, statement: WholeStatement, name: str, say: Voice) -> dict[Key, Formula]:
    """Returns, for each line and period, a formula that gives it in whole units from another sheet."""
    proof = (
        say("Its rows add up.", "各行加总相符。")
        if statement.foots
        else say("Its rows do not add up.", "各行加总不符。")
    )
    heads = [unit_name(statement, say), *("\n".join(filter(None, each)) for each in period_names(statement, say))]
    notes = [say(*KIND_NAMES[statement.kind]), f"{statement.document}. {proof}"]
    sheet = Sheet(book, name, notes, [*heads, say("Source", "来源")])
    top = sheet.row

    def size(row: StatementRow) -> int:
        return 1 if row.measure == "per-share" else statement.printed_in

    def value(row: StatementRow, column: int) -> Value:
        if (own := row.values[column]) is None or not row.parts:
            return own and own / size(row)
        text = signed_sum((sheet.cell(top + term.row, column), term.sign) for term in row.parts)
        # The company rounded each row by itself. The difference stays in sight, so that the total is the printed one.
        rest = total([own, *(-term.sign * (statement.rows[term.row].values[column] or 0) for term in row.parts)])
        return Formula(text + (f"{rest / size(row):+.12g}" if rest else ""), own / size(row))

    has_cents = any(
        (each or 0) % statement.printed_in for r in statement.rows if r.measure == "money" for each in r.values
    )
    for row in statement.rows:
        values = [value(row, column) for column in range(len(statement.periods))]
        style = PER_SHARE if row.measure == "per-share" else CENTS if has_cents or row.measure == "count" else MONEY
        source = places([statement.citation(row)]) if any(each is not None for each in values) else ""
        sheet.add(row.caption, values, style, source, bold=bool(row.parts), indent=row.indent)
    found = {}
    for line, terms in statement.lines.items():
        for column, period in enumerate(zip(statement.period_starts, statement.periods, strict=True)):
            if terms:
                text = signed_sum(
                    (sheet.cell(top + term.row, column, from_elsewhere=True), term.sign) for term in terms
                )
                amount = total(term.sign * (statement.rows[term.row].values[column] or 0) for term in terms)
                own = size(statement.rows[terms[0].row])
                found[line, *period] = Formula(text if own == 1 else f"({text})*{own}", amount)
    return found
