"""Works out which company and period a document is about, from its name and its cover."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePath

from surefoot.knowledge.analysis import periods
from surefoot.knowledge.analysis.words import words
from surefoot.knowledge.document import Document

_COVER_BLOCKS, _COVER_CHARS, _HEADLINE_CHARS = 60, 6000, 600
_DATELINE_CHARS = 40
_LEGAL_FORM = r"(?:inc|incorporated|corp|corporation|company|co|plc|ltd|limited|llc|l\.?p|n\.?v|s\.?a|ag|se)\b\.?"
_NAMES = [
    re.compile(r"^(.{2,80})\s\(Exact name of", re.I | re.M),
    re.compile(rf"^(?!.*(?:exchange|stock market))((?:[a-z\d&.,’'-]+ ){{1,6}}{_LEGAL_FORM})$", re.I | re.M),
    re.compile(r"((?:[A-Z\d&][\w&.,’'-]* ){1,5})(?:plc )?\((?i:NYSE|NASDAQ)"),
    re.compile(r"^((?:[A-Z\d&][\w&.,’'-]* ){1,5})(?i:reports|announces)\b", re.M),
]
_CHINESE_NAME = re.compile(r"^([\u3400-\u9fff()（）]{2,20}?)(?:集团)?(?:股份)?有限(?:责任)?公司", re.M)
_SYMBOLS = re.compile(
    r"(?i:NYSE|NASDAQ)[A-Za-z ]{0,20}: ?([A-Z]{1,5})\b"
    r"|(?i:stock|shares?|value)\b.{0,60}?\s([A-Z]{2,5})\s(?i:(?:the )?(?:new york stock|nasdaq|nyse))"
    r"|(?:公司|股票|证券)(?:代码|简称)[:：] ?(\w+)"
)
_FORM = re.compile(r"\bform \d\d?-[KQF]", re.I)
_PERIOD = re.compile(r"(?:year|period|quarter) ended|date of report", re.I)
_NOT_A_NAME = re.compile(rf"{_LEGAL_FORM}|the|and|com|annual|quarterly|interim|reports?|form|fy|.*报告?")


@dataclass(frozen=True)
class Profile:
    # A company's names, each as words with spaces between.
    names: list[str]
    symbols: list[str]
    year: int | None
    quarter: int | None
    kind: str | None

    def with_metadata(self, metadata: Mapping[str, str]) -> "Profile":
        return replace(
            self,
            names=sorted({*self.names, *_cleaned([metadata.get("company", "")])}),
            symbols=sorted({*self.symbols, *_cleaned([metadata.get("symbol", "")])}),
            year=next(iter(periods.years(metadata.get("year", ""))), self.year),
        )


def profile_of(document: Document) -> Profile:
    stem, cover = PurePath(document.name).stem, _cover(document)
    kind = periods.report_kind(stem) or periods.report_kind(cover[:_HEADLINE_CHARS])
    stated = document.properties.get("DocumentFiscalYearFocus", "")
    years = periods.years(f"{stated} {stem} {_from_period(cover)[:_HEADLINE_CHARS]}")
    focus = document.properties.get("DocumentFiscalPeriodFocus", "")
    quarter = periods.quarter(f"{focus} {stem} {'' if kind == 'annual' else cover[:_HEADLINE_CHARS]}")
    names: list[str] = []
    symbols: list[str] = []
    # Only a report is about one company. A memo that mentions one is not.
    if kind:
        names += _names(document, stem, cover)
        symbols += [document.properties.get("TradingSymbol", ""), *map("".join, _SYMBOLS.findall(cover)[:2])]
    return Profile(_cleaned(names), _cleaned(symbols), years[0] if years else None, quarter, kind)


def _cleaned(names: list[str]) -> list[str]:
    return sorted({" ".join(word for word in words(name) if not _NOT_A_NAME.fullmatch(word)) for name in names} - {""})


def date_of(document: Document) -> date | None:
    """The day in its name, or else a form's period end, a release's day, or a day on a short line near the top."""
    cover = _cover(document)
    opening = _from_period(cover)[: 2 * _HEADLINE_CHARS]
    if not _FORM.search(cover) and periods.report_kind(cover[:_HEADLINE_CHARS]) != "release":
        opening = "\n".join(line for line in opening.split("\n") if len(line) <= _DATELINE_CHARS)
    found = periods.days(f"{PurePath(document.name).name}\n{opening}")
    return found[0] if found else None


def _cover(document: Document) -> str:
    return "\n".join(block.text[:_COVER_CHARS] for block in document.blocks[:_COVER_BLOCKS])[:_COVER_CHARS]


def _from_period(cover: str) -> str:
    period = _PERIOD.search(cover, 0, 2 * _HEADLINE_CHARS) if _FORM.search(cover) else None
    return cover[period.start() :] if period else cover


def _names(document: Document, stem: str, cover: str) -> Iterator[str]:
    yield document.properties.get("EntityRegistrantName", "")
    yield next((match[1] for pattern in _NAMES if (match := pattern.search(cover))), "")
    yield from _CHINESE_NAME.findall(cover)[:1]
    # The part of the file's name before the year or the form, such as "ACME" in "ACME_2031_10K".
    yield re.split(r"(?i)(?<![a-z\d])(?:(?:fy)?(?:19|20)\d\d|10-?[KQ]|[68]-?K|[24]0-?F|Q[1-4])", stem)[0]
