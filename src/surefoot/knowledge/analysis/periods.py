"""The days, years, quarters and kinds of report that a question, a file's name or a cover mentions."""

import re
from contextlib import suppress
from datetime import date

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)\d\d)(?!\d)"
_DATES = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?<!\d){_YEAR} ?[-/._年] ?(?P<month>\d\d?) ?[-/._月] ?(?P<day>\d\d?)(?!\d)",
        rf"(?<!\d){_YEAR[:-6]}(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)",
        rf"\b{_MONTH}\s{_DAY} ?,?\s{_YEAR}",
        rf"\b{_DAY} (?:of )?{_MONTH},? {_YEAR}",
    )
]
_YEARS = re.compile(r"(?<![\d$])(?<!\d[.,])((?:19|20)\d\d)(?!\d|[.,]\d)|(?<![a-z])FY ?'?(\d\d)(?!\d)", re.I)
_QUARTERS = [
    re.compile(
        rf"(?<![a-z])Q{number}(?!\d{{1,3}}(?!\d))|(?<!\d){number}Q|{chinese}"
        rf"|\b(?:{word}|{number}[a-z]{{2}})[ -](?:fiscal )?quarter",
        re.I,
    )
    for number, word, chinese in (
        (1, "first", "一季"),
        (2, "second", "二季|半年|中期报告"),
        (3, "third", "三季"),
        (4, "fourth", "四季"),
    )
]
_KINDS = {
    "current": r"(?<![a-z\d])[68]-?K(?![a-z])|current report",
    "interim": r"(?<![a-z\d])10-?Q(?![a-z])|(?:quarterly|interim)[ _-]report|季度?报|半年度?报",
    "annual": r"(?<![a-z\d])(?:10-?K|[24]0-?F)(?![a-z])|annual[ _-]report|年度?报",
    "release": r"(?:earnings|press|news)[ _-]release|[_-]earnings|(?:reports|announces)\b[^.]{0,80}\bresults|业绩快报",
}


def days(text: str) -> list[date]:
    """The dates that the text mentions, in the order in which it does."""
    found = []
    for match in sorted((match for pattern in _DATES for match in pattern.finditer(text)), key=re.Match.start):
        month = match["month"].lower()
        with suppress(ValueError):
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            found.append(date(int(match["year"]), number, int(match["day"])))
    return found


def years(text: str) -> list[int]:
    return [int(whole) if whole else 2000 + int(short) for whole, short in _YEARS.findall(text)]


def quarter(text: str) -> int | None:
    found = [(match.start(), number) for number, form in enumerate(_QUARTERS, 1) if (match := form.search(text))]
    return min(found)[1] if found else None


def report_kind(text: str) -> str | None:
    found = [(match.start(), kind) for kind, form in _KINDS.items() if (match := re.search(form, text, re.I))]
    return min(found)[1] if found else None
