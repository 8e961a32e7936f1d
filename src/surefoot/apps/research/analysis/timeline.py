"""Filings, results and signals in order of time, and how they bear on each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.analysis.signals import TITLES, Signal
from surefoot.apps.research.event_types import EVENT_TYPES
from surefoot.apps.research.evidence import Citation, Evidence, Filing, filings_behind
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT
from surefoot.apps.research.statements.periods import Year, prior_year
from surefoot.apps.research.wording import Voice

Verb = Literal["reports", "revises", "amends", "delays", "follows", "raises"]

_REPORTS = {
    "annual": ("annual report", "年度报告"),
    "interim": ("interim report", "中期报告"),
    "late-notice": ("notice of a late report", "延期披露通知"),
}


@dataclass(frozen=True)
class Event:
    id: str
    date: date
    kind: Literal["filing", "result", "signal"]
    title: str
    citations: tuple[Citation, ...]
    # What a filing announces, the kind of report that it is, or a signal's code.
    types: tuple[str, ...] = ()


@dataclass(frozen=True)
class Relation:
    source: str
    verb: Verb
    target: str


@dataclass(frozen=True)
class Timeline:
    # Oldest first.
    events: list[Event]
    relations: list[Relation]


def build_timeline(evidence: Evidence, analysis: Analysis) -> Timeline:
    filings, say = _all_filings(evidence), Voice(evidence.language)
    events = [
        Event(each.id, each.filed, "filing", _filing_title(each, say), (each.citation,), _types(each))
        for each in filings
    ]
    relations = list(_between_filings(filings))
    for year in analysis.years:
        if result := _result(year, say):
            events.append(result)
            relations += _about_result(year, analysis.years, filings)
    filed = {filing.id: filing.filed for filing in filings}
    for signal in analysis.signals:
        cause = cause_of(signal)
        event = _signal(signal, cause, filed.get(cause, signal.period_end), say)
        events.append(event)
        relations.append(Relation(cause, "raises", event.id))
    known = {event.id for event in events}
    relations = [relation for relation in relations if {relation.source, relation.target} <= known]
    return Timeline(sorted(events, key=lambda event: (event.date, event.kind, event.id)), relations)


def cause_of(signal: Signal) -> str:
    """The id of the event that raised it."""
    return signal.filing or _result_id(signal.period_end)


def _all_filings(evidence: Evidence) -> list[Filing]:
    """The facts name filings that the list of submissions lacks, or stand in for a list that is absent."""
    filings = {filing.id: filing for filing in (*filings_behind(evidence.facts), *evidence.filings)}
    return sorted(filings.values(), key=lambda filing: (filing.filed, filing.id))


def _types(filing: Filing) -> tuple[str, ...]:
    return filing.events if filing.kind == "current" else (filing.kind, *filing.events)


def _filing_title(filing: Filing, say: Voice) -> str:
    if filing.kind == "current":
        what = "; ".join(say(*EVENT_TYPES[code][:2]) for code in filing.events) or say("current report", "临时公告")
        return f"{what}: {filing.title}" if filing.title else f"{filing.form}: {what}"
    what = say(*_REPORTS[filing.kind])
    if filing.is_amendment:
        what = say(f"amended {what}", f"{what}（修订）")
    if filing.period:
        what = say(f"{what} for the period ended {say.day(filing.period)}", f"截至{say.day(filing.period)}的{what}")
    return f"{filing.form}: {what}" if filing.form.isascii() else what


def _result_id(end: date) -> str:
    return f"result:{end}"


def _result(year: Year, say: Voice) -> Event | None:
    figures = {line: year.figures[line] for line in ("revenue", "net_income") if line in year.figures}
    if not figures:
        return None
    amounts = (f"{say.line(line).lower()} {say.money(each.value, year.currency)}" for line, each in figures.items())
    citations = tuple(fact.citation for figure in figures.values() for fact in figure.facts)
    title = f"{say.year(year.fiscal_year).capitalize()}: {say.listed(amounts)}"
    return Event(_result_id(year.end), year.end, "result", title, citations, ("results",))


def _signal(signal: Signal, cause: str, when: date, say: Voice) -> Event:
    title = say(*TITLES[signal.code])
    return Event(f"signal:{signal.code}:{cause}", when, "signal", title, signal.citations, (signal.code,))


def _same_period(one: date | None, other: date | None) -> bool:
    return one is not None and other is not None and abs(one - other) <= CALENDAR_DRIFT


def _between_filings(filings: list[Filing]) -> Iterator[Relation]:
    by_form: dict[str, list[Filing]] = {}
    for filing in filings:
        by_form.setdefault(filing.form, []).append(filing)
    for filing in filings:
        original = filing.form.removesuffix("/A").removeprefix("NT ")
        if original == filing.form:
            continue
        for other in by_form.get(original, ()):
            # Several current reports can fall within a fortnight; only the same day is the same event.
            if other.period == filing.period or (other.kind != "current" and _same_period(other.period, filing.period)):
                yield Relation(filing.id, "delays" if filing.kind == "late-notice" else "amends", other.id)


def _about_result(year: Year, years: list[Year], filings: list[Filing]) -> Iterator[Relation]:
    result = _result_id(year.end)
    for filing in filings:
        if filing.kind == "annual" and _same_period(filing.period, year.end):
            yield Relation(filing.id, "reports", result)
    headline = [year.figures[line] for line in ("revenue", "net_income") if line in year.figures]
    for reviser in sorted({figure.facts[0].filing for figure in headline if figure.first_reported}):
        yield Relation(reviser, "revises", result)
    if prior := prior_year(years, year):
        yield Relation(result, "follows", _result_id(prior.end))
