"""Lists of a Chinese company's announcements: cninfo's own reply, or a table of titles and dates."""

import io
import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone
from typing import Any

from surefoot.apps.research.event_types import events_of_title
from surefoot.apps.research.evidence import Citation, Company, Filing, UnusableFile
from surefoot.apps.research.sources.chinese_cover import form_of, report_named
from surefoot.apps.research.sources.sheets import DELIMITERS, possible_headers, split_rows
from surefoot.apps.research.sources.spelling import date_reader

BEIJING = timezone(timedelta(hours=8))


def is_cninfo_list(value: dict[str, Any]) -> bool:
    return "announcements" in value and "totalAnnouncement" in value


def read_cninfo_list(document: str, value: dict[str, Any]) -> tuple[Company, list[Filing]]:
    try:
        rows = [
            (str(row["secCode"]), str(row["secName"]), str(row["announcementTitle"]), published(row))
            for row in value["announcements"] or ()
        ]
    except (LookupError, TypeError, ValueError, OverflowError, OSError) as error:
        raise UnusableFile(f"a damaged cninfo list ({type(error).__name__}: {error}); download it again") from error
    return _listed(document, rows)


def published(row: dict[str, Any]) -> date:
    return datetime.fromtimestamp(row["announcementTime"] / 1000, BEIJING).date()


def read_announcement_table(document: str, text: str) -> tuple[Company, list[Filing]] | None:
    lines = io.StringIO(text, newline=None).readlines()
    heads = possible_headers(lines)
    at = next((at for at, line in heads if "公告标题" in line and re.search("公告(时间|日期)", line)), None)
    if at is None:
        return None
    (_, header), *body = split_rows(lines[at:], max(DELIMITERS, key=lines[at].count), at + 1)
    # A note below the table fills one cell.
    body = [(line, cells) for line, cells in body if sum(map(bool, cells)) > 1 and cells != header]
    rows = [(line, dict(zip(header, cells, strict=False))) for line, cells in body]
    days = [(line, row.get("公告时间") or row.get("公告日期") or "") for line, row in rows]
    read_date, listed = date_reader(days), []
    for (line, row), (_, written) in zip(rows, days, strict=True):
        if (day := read_date(written)) is None:
            raise UnusableFile(f'line {line}: "{written}" is not a date; save dates as YYYY-MM-DD')
        listed.append((row.get("代码", ""), row.get("简称") or row.get("名称", ""), row.get("公告标题", ""), day))
    return _listed(document, listed)


def _listed(document: str, rows: Iterable[tuple[str, str, str, date]]) -> tuple[Company, list[Filing]]:
    filings, names = [], {}
    for code, name, marked, day in sorted(rows, key=lambda row: row[3]):
        names[code.zfill(6) if code else ""] = name
        # A search marks the words that it matched.
        title = re.sub(r"</?em>", "", marked)
        report, events = report_named(title), events_of_title(title)
        if report or events:
            kind, period = report or ("current", day)
            citation = Citation(document, marked, None, str(day))
            filings.append(Filing(f"{day}:{title}", form_of(kind, period), kind, day, period, events, citation, title))
    if len(names) > 1:
        raise UnusableFile(f"announcements of several companies ({', '.join(sorted(names)[:4])}); list only one's")
    code, name = next(iter(names.items()), ("", ""))
    return Company(name or None, symbols=(code,) if code else (), is_chinese=True), filings
