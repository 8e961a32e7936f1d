"""The figures, statements and quarters, in the shape that a report stores them in."""

from collections.abc import Mapping, Sequence

from pydantic.alias_generators import to_camel

from surefoot.apps.research.analysis.metrics import metrics_of
from surefoot.apps.research.analysis.one_offs import underlying_profits
from surefoot.apps.research.analysis.quarters import last_quarters
from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.evidence import Evidence
from surefoot.apps.research.fiscal_calendar import YEAR_DAYS
from surefoot.apps.research.lines import LINES
from surefoot.apps.research.report.shape import (
    Figures,
    Lineage,
    OneOffItem,
    OneOffs,
    QuarterFigures,
    StatementRow,
    StatementTerm,
    WholeStatement,
)
from surefoot.apps.research.statement import KINDS, Statement, Term
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.periods import Period, Year
from surefoot.apps.research.wording import Voice

# The lines that have a field of their own in the JSON. A disagreement on one of them lowers the confidence.
MAIN_LINES = [line for line in Figures.model_fields if line in LINES]
# A row may stand for several lines. It is named for one of these if it can be.
_FIRST_LINES = ("net_income", "equity", "cash", "securities", "debt", "cost_of_revenue")


def figures_of(period: Period, metrics: Mapping[str, Figure], analysis: Analysis, say: Voice) -> Figures:
    return Figures(
        fiscal_year=period.fiscal_year if isinstance(period, Year) else None,
        period_start=period.start,
        period_end=period.end,
        currency=period.currency,
        metrics={
            to_camel(each.code): round(metrics[each.code].value, 6) if each.code in metrics else None
            for each in metrics_of(analysis.sector, analysis.subsector)
            if each.group != "valuation"
        },
        lineage=_lineages(period, say),
        **{line: period.value(line) for line in MAIN_LINES},
    )


def _lineages(period: Period, say: Voice) -> dict[str, Lineage]:
    return {
        to_camel(line): Lineage(
            value=figure.value,
            formula=figure.formula and say.formula(figure.formula),
            citations=[fact.citation for fact in figure.facts],
            first_reported=figure.first_reported.value if figure.first_reported else None,
            rounded_to=max(fact.step for fact in figure.facts),
        )
        for line, figure in period.figures.items()
    }


def quarters_of(evidence: Evidence, say: Voice) -> list[QuarterFigures]:
    return [
        QuarterFigures(
            period_start=each.start,
            period_end=each.end,
            currency=each.currency,
            lineage=_lineages(each, say),
            differences={to_camel(line): (whole.value, part.value) for line, (whole, part) in each.differences.items()},
            revenue_a_year_before=each.revenue_a_year_before,
        )
        for each in last_quarters(evidence.facts)
    ]


def one_offs_of(evidence: Evidence, analysis: Analysis) -> list[OneOffs]:
    return [
        OneOffs(
            period_end=each.year.end,
            items=[
                OneOffItem(kind=i.kind, caption=i.caption, effect=i.effect, citation=i.citation) for i in each.items
            ],
            net_income=each.year.figures["net_income"].value,
            profit_without=each.profit,
            tax_rate=each.tax_rate,
        )
        for each in underlying_profits(analysis.years, evidence.texts)
    ]


def whole_statements(statements: Sequence[Statement]) -> list[WholeStatement]:
    """Annual reports, then interim ones, then exports, and of each the latest first."""
    flows = [(each.document, span) for each in statements for span in each.periods if span.end == each.end]
    annual = {document for document, (start, end) in flows if start and (end - start).days + 1 in YEAR_DAYS}

    def order(each: Statement) -> tuple[bool, bool, int, str, int]:
        return (
            each.is_exported,
            each.document not in annual,
            -each.end.toordinal(),
            each.document,
            KINDS.index(each.kind),
        )

    return [_whole(each) for each in sorted(statements, key=order)]


def _whole(statement: Statement) -> WholeStatement:
    def terms(own: Sequence[Term]) -> list[StatementTerm]:
        return [StatementTerm(row=at, sign=sign) for at, sign in own]

    lines = sorted(statement.lines.items(), key=lambda each: (each[0] in _FIRST_LINES, -len(each[1])))
    named = {at: to_camel(line) for line, own in lines for at, _ in own}
    return WholeStatement(
        kind=statement.kind,
        document=statement.document,
        page=statement.page,
        periods=[span.end for span in statement.periods],
        period_starts=[span.start for span in statement.periods],
        currency=statement.currency,
        printed_in=10**statement.scale,
        rows=[
            StatementRow(
                caption=row.caption,
                values=list(row.values),
                line=named.get(at),
                indent=row.indent,
                measure=row.measure,
                parts=terms(row.parts),
                page=row.page,
                quote=row.quote,
            )
            for at, row in enumerate(statement.rows)
        ],
        foots=statement.foots,
        lines={to_camel(line): terms(own) for line, own in statement.lines.items()},
    )
