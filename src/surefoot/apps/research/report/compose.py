"""Puts a report together by rules."""

from collections.abc import Iterator, Sequence
from datetime import date

from pydantic.alias_generators import to_camel

from surefoot import PermanentError
from surefoot.apps.research.analysis.metrics import CATALOGUE, Metric, Sector, lines_behind
from surefoot.apps.research.analysis.results import Analysis, analyse
from surefoot.apps.research.analysis.timeline import Timeline
from surefoot.apps.research.evidence import Evidence, Text
from surefoot.apps.research.fiscal_calendar import RECENT
from surefoot.apps.research.lines import LINES
from surefoot.apps.research.report import quotations
from surefoot.apps.research.report.claims import interim_claims, signal_claims, summary_claims
from surefoot.apps.research.report.gaps import gaps, unread
from surefoot.apps.research.report.shape import (
    Disagreement,
    Figures,
    Findings,
    Lineage,
    MetricEntry,
    MetricInput,
    Part,
    Peer,
    Risk,
)
from surefoot.apps.research.report.view import form_view
from surefoot.apps.research.statements.periods import Period, Year
from surefoot.apps.research.wording import Voice

NOT_ADVICE = ("It is not investment advice.", "本报告不构成投资建议。")
# The lines that have a field of their own in the JSON. A disagreement on one of them lowers the confidence.
MAIN_LINES = [line for line in Figures.model_fields if line in LINES]


def compose(
    evidence: Evidence,
    analysis: Analysis,
    timeline: Timeline,
    blocks_of: quotations.BlocksOf,
    peers: Sequence[Evidence] = (),
) -> Findings:
    say = Voice(evidence.language)
    quoted = list(quotations.quotations(evidence.texts, analysis.years, blocks_of))
    sources = {section: text for section, text, _ in quoted}
    disagreements = list(_disagreements(analysis))
    latest = analysis.years[-1].end if analysis.years else date.min
    disputed = any(each.line in map(to_camel, MAIN_LINES) and each.period_end >= latest for each in disagreements)
    view, claims = form_view(evidence, analysis, disputed, say)
    claims += [*summary_claims(analysis, say), *interim_claims(analysis, say)]
    claims += [*signal_claims(analysis.signals, latest, say), *(claim for _, _, own in quoted for claim in own)]
    claims += list(quotations.counterparties(evidence.texts, claims, say))
    claims += quotations.announcements(evidence.texts, blocks_of, say)
    if not any(claim.section != "signals" for claim in claims):
        raise PermanentError(_no_conclusion(evidence))
    events = [event for event in timeline.events if timeline.events[-1].date - event.date < RECENT]
    recent = {event.id for event in events}
    by_rules = say(
        "Surefoot wrote this report by rules, with no language model. ",
        "本报告由 Surefoot 按规则生成，未使用语言模型。",
    )
    return Findings(
        symbol=evidence.symbol,
        company=evidence.company.name or evidence.symbol,
        cik=evidence.company.cik,
        industry=evidence.company.industry,
        sector=analysis.sector,
        is_priced_abroad=_is_priced_abroad(evidence, analysis),
        language=say.language,
        notice=by_rules + say(*NOT_ADVICE),
        view=view,
        financials=[_figures(year, analysis, say) for year in analysis.years],
        trailing=[_figures(period, analysis, say) for period in analysis.trailing],
        catalogue={to_camel(each.code): _entry(each, say) for each in _metrics_of(analysis.sector)},
        disagreements=disagreements,
        parts=_parts(evidence.texts),
        peers=[_peer(peer, say) for peer in peers],
        risks=[
            Risk(code=each.code, period_end=each.period_end, text=each.text, citations=list(each.citations))
            for each in analysis.signals
        ],
        claims=claims,
        quoted_from={section: _named(text, say) for section, text in sources.items()},
        quoted_periods={section: text.period for section, text in sources.items() if text.period},
        timeline=events,
        relations=[each for each in timeline.relations if {each.source, each.target} <= recent],
        missing=list(gaps(evidence, analysis, sources, say)),
    )


def _no_conclusion(evidence: Evidence) -> str:
    names = sorted({fact.document for fact in evidence.facts} | {text.document for text in evidence.texts})
    reason = (
        f"No conclusion can be drawn from {', '.join(names)}: found no income or cash flow for a year or a quarter, "
        "and no business, risk or management section. Add company facts, an income statement or a whole annual report."
    )
    return "\n".join([reason, *unread(evidence.texts, Voice())])


def _metrics_of(sector: Sector) -> list[Metric]:
    return [metric for metric in CATALOGUE.values() if metric.sector in (None, sector)]


def _entry(metric: Metric, say: Voice) -> MetricEntry:
    inputs = [MetricInput(line=to_camel(line), years_back=back) for line, back in lines_behind(metric.code)]
    return MetricEntry(
        label=say(*metric.name), group=metric.group, unit=metric.unit, formula=metric.explained(say), inputs=inputs
    )


def _figures(period: Period, analysis: Analysis, say: Voice) -> Figures:
    metrics = analysis.metrics[period.end]
    return Figures(
        fiscal_year=period.fiscal_year if isinstance(period, Year) else None,
        period_start=period.start,
        period_end=period.end,
        currency=period.currency,
        metrics={
            to_camel(each.code): round(metrics[each.code].value, 6) if each.code in metrics else None
            for each in _metrics_of(analysis.sector)
            if each.group != "valuation"
        },
        lineage={
            to_camel(line): Lineage(
                value=figure.value,
                formula=figure.formula and say.formula(figure.formula),
                citations=[fact.citation for fact in figure.facts],
                first_reported=figure.first_reported.value if figure.first_reported else None,
                rounded_to=max(fact.step for fact in figure.facts),
            )
            for line, figure in period.figures.items()
        },
        **{line: period.value(line) for line in MAIN_LINES},
    )


def _disagreements(analysis: Analysis) -> Iterator[Disagreement]:
    for period in (*analysis.years, *(each.current for each in analysis.interims)):
        for line, figure in period.figures.items():
            for other in figure.disputed_by:
                yield Disagreement(
                    line=to_camel(line),
                    period_end=period.end,
                    used=figure.value,
                    used_from=figure.facts[0].citation,
                    other=other.value,
                    other_from=other.citation,
                )


def _is_priced_abroad(evidence: Evidence, analysis: Analysis) -> bool:
    forms = {
        fact.form.removesuffix("/A") for fact in evidence.facts if analysis.years and fact.end == analysis.years[-1].end
    }
    return "20-F" in forms or any(evidence.company.cik and year.currency != "USD" for year in analysis.years[-1:])


def _parts(texts: Sequence[Text]) -> list[Part]:
    return [
        Part(
            role=each.role,
            name=each.name,
            period_end=text.period,
            revenue=each.revenue,
            prior_revenue=each.prior_revenue,
            citation=each.citation,
        )
        for text in quotations.newest_first(texts, "annual")[:1]
        for each in text.mentions
        if each.revenue is not None
    ]


def _peer(evidence: Evidence, say: Voice) -> Peer:
    analysis = analyse(evidence)
    if analysis.latest is None:
        raise PermanentError(f"The peer {evidence.symbol} has no figures for a year. Add its statements, or drop it.")
    return Peer(
        symbol=evidence.symbol,
        company=evidence.company.name or evidence.symbol,
        sector=analysis.sector,
        is_priced_abroad=_is_priced_abroad(evidence, analysis),
        figures=_figures(analysis.latest, analysis, say),
    )


def _named(text: Text, say: Voice) -> str:
    form, end = text.form or say("report", "报告"), say.day(text.period) if text.period else ""
    period = end and say(f" for the period ended {end}", f"截至{end}的")
    return say(f"the {form}{period} ({text.document})", f"{period}{form}（{text.document}）")
