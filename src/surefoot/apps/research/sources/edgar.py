"""The SEC's JSON: company facts, and the list of submissions."""

import json
import re
from datetime import date
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, FiniteFloat, ValidationError

from surefoot.apps.research.event_types import events_of_items
from surefoot.apps.research.evidence import Citation, Company, Fact, Filing, ShareBasis, UnusableFile
from surefoot.apps.research.sources import forms
from surefoot.apps.research.sources.taxonomy import LINE_OF_TAG

_Model = TypeVar("_Model", bound=BaseModel)
_BlankIsNone = BeforeValidator(lambda value: value or None)
_INNERMOST_OBJECT = re.compile(r"\{[^{}]*\}")


class _Row(BaseModel, frozen=True):
    start: Annotated[date | None, _BlankIsNone] = None
    end: date
    val: int | FiniteFloat
    accn: str
    fy: Annotated[int | None, _BlankIsNone] = None
    form: str
    filed: date


class _Concept(BaseModel):
    units: dict[str, list[_Row]]


class _Filer(BaseModel):
    # A number in company facts and a zero-padded string in submissions.
    cik: Annotated[int | None, _BlankIsNone] = None


class _CompanyFacts(_Filer):
    entityName: str | None = None
    facts: dict[str, dict[str, Any]]


class _FormerName(BaseModel):
    name: str
    # A time, of which only the day counts.
    to: str | None = None


class _Submitter(_Filer):
    name: str | None = None
    tickers: list[str | None] | None = None
    sic: Annotated[int | None, _BlankIsNone] = None
    sicDescription: str | None = None
    formerNames: list[_FormerName] | None = None


class _Columns(BaseModel):
    accessionNumber: list[str]
    form: list[str]
    filingDate: list[date]
    reportDate: list[Annotated[date | None, _BlankIsNone]] | None = None
    items: list[str | None] | None = None


def is_company_facts(value: dict[str, Any]) -> bool:
    return "facts" in value and ("cik" in value or "entityName" in value)


def is_submissions(value: dict[str, Any]) -> bool:
    # The SEC serves older filings as further pages that hold the columns and nothing else.
    return ("filings" in value and "cik" in value) or ("accessionNumber" in value and "filingDate" in value)


def read_company_facts(document: str, text: str, value: dict[str, Any]) -> tuple[Company, list[Fact]]:
    file = _validated(_CompanyFacts, value, "company facts")
    quotes = _rows_as_written(text)
    facts = []
    for tag, (line, rank) in LINE_OF_TAG.items():
        prefix, name = tag.split(":")
        concept = file.facts.get(prefix, {}).get(name)
        if concept is None:
            continue
        for unit, rows in _validated(_Concept, concept, f"company facts, {tag}").units.items():
            for row, raw in zip(rows, concept["units"][unit], strict=True):
                if cadence := forms.cadence(row.form):
                    facts.append(
                        Fact(
                            line=line,
                            tag=tag,
                            rank=rank,
                            value=int(row.val) if row.val == int(row.val) else row.val,
                            unit=unit,
                            start=row.start,
                            end=row.end,
                            filing=row.accn,
                            form=row.form,
                            cadence=cadence,
                            filed=row.filed,
                            filing_year=row.fy,
                            document=document,
                            quote=quotes.get(repr(raw), row.accn),
                        )
                    )
    if not facts:
        raise UnusableFile("company facts without a US GAAP or IFRS statement line from an annual or interim report")
    return Company(_tidy(file.entityName), file.cik), facts


def public_floats(value: dict[str, Any], facts: list[Fact]) -> list[ShareBasis]:
    """From the cover of each annual report."""
    periods = {fact.filing: fact.end for fact in sorted(facts, key=lambda fact: fact.end) if fact.start}
    concept = _validated(
        _Concept, value["facts"].get("dei", {}).get("EntityPublicFloat", {"units": {}}), "public float"
    )
    rows = (row for row in concept.units.get("USD", ()) if row.val > 0 and row.accn in periods)
    return [ShareBasis(periods[row.accn], (row.end, row.val)) for row in rows]


def _rows_as_written(text: str) -> dict[str, str]:
    """Each row's own characters, so that a quote stands in the file however the file is spaced."""
    rows = {}
    for written in _INNERMOST_OBJECT.findall(text):
        try:
            rows[repr(json.loads(written))] = written
        except ValueError:
            continue  # Braces inside a description.
    return rows


def read_submissions(document: str, value: dict[str, Any]) -> tuple[Company, list[Filing]]:
    filer = _validated(_Submitter, value, "submissions")
    page = value.get("filings", value)
    columns = _validated(_Columns, page.get("recent", page) if isinstance(page, dict) else page, "submissions")
    blank = [None] * len(columns.form)
    table = (columns.accessionNumber, columns.form, columns.filingDate, columns.reportDate, columns.items)
    if any(column is not None and len(column) != len(blank) for column in table):
        raise UnusableFile("damaged submissions: its columns differ in length; download it again")
    filings = []
    for accession, form, filed, period, items in zip(
        *table[:3], columns.reportDate or blank, columns.items or blank, strict=True
    ):
        kind, events = forms.filing_kind(form), events_of_items((items or "").split(","))
        if kind and (kind != "current" or events):
            citation = Citation(document, accession, None, f"accession number of the {form} filed {filed}")
            filings.append(Filing(accession, form, kind, filed, period, events, citation))
    company = Company(
        name=_tidy(filer.name),
        cik=filer.cik,
        symbols=tuple(ticker.strip().upper() for ticker in filer.tickers or () if ticker),
        former_names=tuple(((each.to or "")[:10], each.name) for each in filer.formerNames or ()),
        industry=_tidy(filer.sicDescription),
        sic=filer.sic,
        industry_source=Citation(document, filer.sicDescription or "", None, "sicDescription"),
    )
    return company, filings


def _tidy(name: str | None) -> str | None:
    return " ".join((name or "").split()) or None


def _validated(model: type[_Model], value: object, what: str) -> _Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise UnusableFile(f"damaged {what}: {place}: {fault['msg']}; download it again") from error
