"""Answers from what the report has computed: figures, multiples, segments, signals and its own sections."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from pydantic.alias_generators import to_camel

from surefoot.apps.research.analysis.metrics import CATALOGUE, lines_behind, measure
from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.analysis.signals import TITLES
from surefoot.apps.research.answering.question import Asked
from surefoot.apps.research.evidence import Evidence
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT
from surefoot.apps.research.lines import LINES, is_instant
from surefoot.apps.research.report.claims import claim, period_name
from surefoot.apps.research.report.quotations import newest_first
from surefoot.apps.research.report.shape import Claim, Part, Report
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.periods import Period, Year, latest_interims, prior_year
from surefoot.apps.research.wording import Voice, number

QUARTER = timedelta(days=91)

_SECTIONS = {
    "risks": ("concerns", "signals", "risks"),
    "signals": ("signals",),
    "strengths": ("strengths",),
    "business": ("business",),
    "view": ("view",),
}
_BREAKDOWNS = ("segment", "product", "region")

_Measured = tuple[Period, Mapping[str, Figure]]


def computed_claims(asked: Asked, report: Report, evidence: Evidence, analysis: Analysis, say: Voice) -> list[Claim]:
    """All of what is asked for, or nothing: a company's revenue is no answer on its segment's."""
    parts = asked.parts or [part for part in report.parts if part.role in asked.topics]
    if parts or set(asked.topics) & set(_BREAKDOWNS):
        is_revenue = set(asked.names) <= {"revenue", "revenue_growth"} and not asked.part_of_a_year
        return list(_of_parts(parts, asked, analysis, say)) if is_revenue and not asked.is_trailing else []
    if asked.topics:
        return [] if asked.names else [each for topic in asked.topics for each in _on(topic, asked, report, evidence)]
    return figure_claims(asked, report, evidence, analysis, say)


def figure_claims(asked: Asked, report: Report, evidence: Evidence, analysis: Analysis, say: Voice) -> list[Claim]:
    growths = [code for name in asked.names if asked.wants_change and (code := f"{name}_growth") in CATALOGUE]
    periods, claims = _periods(asked, evidence, analysis), []
    for name in dict.fromkeys([*asked.names, *growths]):
        if name in CATALOGUE and CATALOGUE[name].group == "valuation":
            claims += [] if asked.names_a_period else _multiple(name, report, analysis, say)
            continue
        known = [(period, found) for period, metrics in periods if (found := {**period.figures, **metrics}.get(name))]
        wanted = _wanted([period for period, _ in known], asked)
        if asked.wants_change and name not in growths:
            years = [each for each in wanted if isinstance(each, Year)]
            wanted += filter(None, (prior_year(analysis.years, each) for each in years))
        claims += [_stated(name, figure, period, say) for period, figure in known if period in wanted]
    return claims


def _periods(asked: Asked, evidence: Evidence, analysis: Analysis) -> list[_Measured]:
    if asked.part_of_a_year is None:
        return [(each, analysis.metrics[each.end]) for each in (*analysis.years, *analysis.trailing[-1:])]
    last, quarters = asked.part_of_a_year
    starts = {year.fiscal_year: year.start for year in analysis.years}
    starts |= {year.fiscal_year + 1: year.end for year in analysis.years[-1:]}
    ends = [start + last * QUARTER for year, start in starts.items() if year in asked.years or not asked.years]
    interims = [] if last else list(analysis.interims)
    for end in ends if last else ():
        facts = [fact for fact in evidence.facts if fact.end <= end + CALENDAR_DRIFT]
        interims += latest_interims(facts, after=end - CALENDAR_DRIFT)
    found: list[_Measured] = []
    for each in (each for each in interims if round((each.current.end - each.current.start) / QUARTER) == quarters):
        metrics = measure(
            [period.figures for period in (each.current, each.prior) if period], analysis.sector, analysis.subsector
        )
        # Returns and turnover need a year's flow.
        kept = {code: value for code, value in metrics.items() if CATALOGUE[code].group in ("growth", "margins")}
        found.append((each.current, kept))
    return found


def _wanted(periods: Sequence[Period], asked: Asked) -> list[Period]:
    """With no period named: the latest year, and the twelve months since."""
    years = [each for each in periods if isinstance(each, Year)]
    if asked.days:
        return [each for each in periods if each.end in asked.days]
    if asked.part_of_a_year:
        return list(periods if asked.years else periods[-1:])
    if asked.years:
        return [] if asked.is_trailing else [each for each in years if each.fiscal_year in asked.years]
    if asked.last_years:
        return list(years[-asked.last_years :])
    return list(periods[-1:] if asked.is_trailing else periods[max(len(years) - 1, 0) :])


def _printed(name: str, value: float, currency: str, say: Voice) -> str:
    if name in CATALOGUE:
        return say.money(value, currency) if CATALOGUE[name].unit == "money" else CATALOGUE[name].printed(value)
    nature = LINES[name].nature
    return say.money(value, currency) if nature in ("flow", "balance") else number(value, 2 * (nature != "count"))


def _stated(name: str, figure: Figure, period: Period, say: Voice) -> Claim:
    label = say(*CATALOGUE[name].name) if name in CATALOGUE else say.line(name)
    verb, when = "was", say("in ", "") + period_name(period, say)
    if all(is_instant(fact.line) for fact in figure.facts) and not name.endswith("_growth"):
        verb, when = "stood at", say("on ", "") + say.day(period.end)
    printed = _printed(name, figure.value, period.currency, say)
    return claim("answer", say(f"{label} {verb} {printed} {when}.", f"{when}，{label}为{printed}。"), [figure])


def _multiple(code: str, report: Report, analysis: Analysis, say: Voice) -> list[Claim]:
    if (value := report.valuation.multiples.get(to_camel(code))) is None or (latest := analysis.latest) is None:
        return []
    printed = _printed(code, value, latest.currency, say)
    text = say("{} was {}. ", "{}为{}。").format(say(*CATALOGUE[code].name), printed)
    inputs = [latest.figures.get(line) for line, _ in lines_behind(code)]
    return [claim("answer", text + " ".join(report.valuation.assumptions), inputs)]


def _of_parts(parts: Sequence[Part], asked: Asked, analysis: Analysis, say: Voice) -> Iterator[Claim]:
    for part in parts:
        for year in (each for each in analysis.years if each.end == part.period_end):
            prior = prior_year(analysis.years, year)
            amounts = [(prior, part.prior_revenue), (year, part.revenue)]
            known = {each.end: (each, amount) for each, amount in amounts if each and amount is not None}
            wanted = _wanted([each for each, _ in known.values()], asked)
            is_compared = (asked.wants_change or "revenue_growth" in asked.names) and year in wanted
            for period, amount in (known[end] for end in known if is_compared or known[end][0] in wanted):
                text = say("{}: revenue was {} in {}.", "{2}，{0}收入为{1}。")
                text = text.format(part.name, say.money(amount, period.currency), period_name(period, say))
                yield Claim(section="answer", text=text, citations=[part.citation])


def _on(topic: str, asked: Asked, report: Report, evidence: Evidence) -> list[Claim]:
    def in_period(day: date) -> bool:
        return day.year in asked.years or not asked.years

    if topic in TITLES:
        risks = (each for each in reversed(report.risks) if each.code == topic and in_period(each.period_end))
        return [Claim(section="answer", text=each.text, citations=each.citations) for each in risks]
    if topic in _SECTIONS:
        own = (each for each in report.claims if each.section in _SECTIONS[topic] and each.written_by == "rules")
        return [] if asked.names_a_period else [each.model_copy(update={"section": "answer"}) for each in own]
    annual = [text for text in newest_first(evidence.texts, "annual") if in_period(text.period or date.min)]
    citations = dict.fromkeys(each.citation for text in annual[:1] for each in text.mentions if each.role == topic)
    return [Claim(section="answer", text=each.quote, citations=[each], quoted=True) for each in citations]
