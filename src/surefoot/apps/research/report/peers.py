"""Sets a company beside its peers, over the same twelve months."""

from collections.abc import Sequence
from datetime import date, timedelta

from surefoot import PermanentError
from surefoot.apps.research.analysis.metrics import measure
from surefoot.apps.research.analysis.results import Analysis, analyse, trailing_years
from surefoot.apps.research.evidence import Evidence
from surefoot.apps.research.report.figures import figures_of
from surefoot.apps.research.report.shape import Figures, Peer
from surefoot.apps.research.statements.periods import trailing_year
from surefoot.apps.research.wording import Voice

# Half a quarter: any company that reports quarters has one that ends so near to a given day.
ALIGNED = timedelta(days=46)
# The company's own latest periods that are tried, where a peer has not yet reported the last.
_OWN_PERIODS = 4


def aligned_peers(own: Analysis, peers: Sequence[Evidence], say: Voice) -> tuple[date | None, list[Peer]]:
    """The company's latest period that every peer can match, or else the one that they come nearest to."""
    analyses = [analyse(each) for each in peers]
    for evidence, analysis in zip(peers, analyses, strict=True):
        if analysis.latest is None:
            raise PermanentError(
                f"The peer {evidence.symbol} has no figures for a year. Add its statements, or drop it."
            )
    ends = [_ends(evidence, analysis) for evidence, analysis in zip(peers, analyses, strict=True)]

    def gap(day: date) -> timedelta:
        return max(ALIGNED, *(min(abs(end - day) for end in each) for each in ends))

    days = sorted((period.end for period in (*own.years, *own.trailing)), reverse=True)[:_OWN_PERIODS]
    day = min(days, key=gap) if days and peers else None
    return day, [_peer(*each, day or date.max, say) for each in zip(peers, analyses, ends, strict=True)]


def _ends(evidence: Evidence, analysis: Analysis) -> list[date]:
    """The days to which it has twelve months of figures, the latest first."""
    years = {year.end for year in analysis.years}
    quarters = {fact.end for fact in evidence.facts if fact.cadence == "interim" and fact.start} - years
    recent = sorted(quarters)[-3 * _OWN_PERIODS :]
    return sorted(years | {end for end in recent if trailing_year(evidence.facts, analysis.years, end)}, reverse=True)


def _peer(evidence: Evidence, analysis: Analysis, ends: Sequence[date], day: date, say: Voice) -> Peer:
    def figures(end: date) -> Figures:
        if year := next((year for year in analysis.years if year.end == end), None):
            return figures_of(year, analysis.metrics[end], analysis, say)
        periods = trailing_years(evidence.facts, analysis.years, end)[::-1]
        metrics = measure([each.figures for each in periods], analysis.sector, analysis.subsector)
        return figures_of(periods[0], metrics, analysis, say)

    nearest = min(ends, key=lambda end: abs(end - day))
    return Peer(
        symbol=evidence.symbol,
        company=evidence.company.name or evidence.symbol,
        sector=analysis.sector,
        is_priced_abroad=is_priced_abroad(evidence, analysis),
        figures=figures(nearest),
        latest=None if nearest == ends[0] else figures(ends[0]),
    )


def is_priced_abroad(evidence: Evidence, analysis: Analysis) -> bool:
    forms = {
        fact.form.removesuffix("/A") for fact in evidence.facts if analysis.years and fact.end == analysis.years[-1].end
    }
    return "20-F" in forms or any(evidence.company.cik and year.currency != "USD" for year in analysis.years[-1:])
