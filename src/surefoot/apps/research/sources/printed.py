"""Finds the tables that are titled as statements, and reads every row of them. Nothing here is added up yet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from surefoot.apps.research.sources.calendars import Calendar
from surefoot.apps.research.sources.captions import chinese_line
from surefoot.apps.research.sources.column_heads import Head, currency_of, heads_of, scale_of
from surefoot.apps.research.sources.printed_lines import Line, figure_of, is_figure
from surefoot.apps.research.sources.spelling import decimal_marks
from surefoot.apps.research.sources.titles import Title, is_not_the_groups, title_of
from surefoot.apps.research.statement import Amount, Row

# From a statement's title to its first figure. More is a table of contents, or prose.
MAX_HEADER_LINES = 24
# The longest statements, those of Chinese reports, have about 130 rows.
MAX_ROWS = 400
# So many lines of text may stand between the pages of one statement: a footer, a title and a unit.
_MAX_GAP_LINES = 12
# Indents closer than this, in points, are one level.
_INDENT_STEP = 3

_NOTE = re.compile(r"\s+(?:附注)?[一二三四五六七八九十]+[、.(（][\d一二三四五六七八九十、.,，/()（）a-z\s-]*$")
_UNFINISHED = re.compile(r"(?:[,&–—、的及和与]|\b(?:and|or|of|to|for|from|in|on|by|the|before|after|per))$", re.I)
_RECAST = re.compile(r"restated|recast|revised|as adjusted|重述|调整后", re.I)
_INTRODUCES_A_TABLE = re.compile(r"following table|as follows|table below|^notes? to|^reconciliation", re.I)


@dataclass(frozen=True)
class Printed:
    """Values are as printed, in the statement's own unit."""

    title: Title
    # The place of its title among the document's lines.
    position: int
    page: int | None
    heads: list[Head]
    currency: str | None
    scale: int | None
    rows: list[Row]
    # Where each table after the first begins among the rows.
    breaks: list[int]
    # For a row of text with too few figures, the columns that they may stand in.
    readings: dict[int, list[tuple[Amount | None, ...]]]
    is_recast: bool = False


def printed_statements(lines: Sequence[Line], calendar: Calendar, is_annual: bool) -> Iterator[Printed]:
    titles = {at: title for at, line in enumerate(lines) if (title := _title(line))}
    taken = 0
    for at, title in titles.items():
        if at < taken or title.kind == "other" or title.scope == "parent":
            continue
        if any(is_not_the_groups(line.text) for line in lines[max(at - 2, 0) : at + 3] if not line.has_figures):
            continue
        # The same title on the next page only says that the statement goes on.
        following = range(at + 1, min(at + MAX_ROWS, len(lines)))
        own = [lines[n] for n in takewhile(lambda n: titles.get(n, title) == title, following)]  # noqa: B023
        if found := _read([lines[at], *own], title, calendar, is_annual):
            yield replace(found[0], position=at)
            taken = at + found[1]


def _title(line: Line) -> Title | None:
    if len(line.text) > 240 or not re.search("[表sS]", line.text):
        return None
    title = title_of(line.text.strip("\t").partition("\t")[0])
    # In a table of contents, a page number follows.
    return None if title and line.is_tabbed and line.has_figures else title


def _read(lines: Sequence[Line], title: Title, calendar: Calendar, is_annual: bool) -> tuple[Printed, int] | None:
    """The statement, and how many of the lines it takes."""
    first = next((at for at, line in enumerate(lines[:MAX_HEADER_LINES]) if at and line.has_figures), None)
    if first is None or any(len(line.text) > 300 for line in lines[:first]):
        return None
    header = lines[:first]
    heads = heads_of(header, calendar, title.kind == "balance", is_annual)
    if not any(head.span and abs((head.span.end - calendar.period).days) <= 7 for head in heads):
        return None
    start = first
    while start > 1 and _is_heading(lines[start - 1], lines[first]):
        start -= 1
    tables = list(_tables(lines[start:], calendar, title.kind == "balance", is_annual, heads))
    body = [line for table, _ in tables for line in table]
    point = _decimal_point(body)
    rows: list[Row] = []
    breaks: list[int] = []
    readings: dict[int, list[tuple[Amount | None, ...]]] = {}
    for table, own_heads in tables:
        table = _realigned(table, len(own_heads))
        if (columns := _columns(table, own_heads)) is None:
            break
        breaks.append(len(rows))
        levels = _levels(table)
        for line in table:
            row, others = _row(line, columns, point, levels[line.indent])
            if rows and (joined := _joined(rows[-1], row)):
                rows[-1] = joined
            else:
                rows.append(row)
            readings |= {len(rows) - 1: others} if others else {}
    if not rows:
        return None
    above = " ".join(line.text for line in header)
    currency = currency_of(above, (line.text for line in body if line.has_figures))
    printed = Printed(title, 0, lines[first].page, heads, currency, scale_of(above), rows, breaks[1:], readings)
    printed = replace(printed, is_recast=bool(_RECAST.search(above)))
    return printed, next(at for at, line in enumerate(lines) if line is body[-1])


def _is_heading(line: Line, row: Line) -> bool:
    """Whether a line above the first figures is a caption, such as "Current assets", and not a column's head."""
    if line.is_tabbed != row.is_tabbed and not line.text.endswith((":", "：")):
        return False
    is_about_columns = re.search(
        r"\d\d|thousand|million|audited|单位|合并|本集团|^项目|[$£€]|\bended\b", line.text, re.I
    )
    return bool(line.caption) and not any(line.cells[1:]) and not is_about_columns


def _tables(
    lines: Sequence[Line], calendar: Calendar, is_balance: bool, is_annual: bool, heads: list[Head]
) -> Iterator[tuple[list[Line], list[Head]]]:
    """The parts of one statement, each with the heads over it. A page break or a lone heading parts them."""
    if not next(line for line in lines if line.has_figures).is_tabbed:
        yield _lines_of_text(lines), heads
        return
    gap: list[Line] = []
    page = lines[0].page
    for number, (_, group) in enumerate(groupby(lines, key=lambda line: line.block)):
        block = list(group)
        first = next((at for at, line in enumerate(block) if line.has_figures), None)
        if first is None:
            gap += block
            prose = [line.text for line in gap if not line.is_tabbed]
            if len(prose) > _MAX_GAP_LINES or any(map(_INTRODUCES_A_TABLE.search, prose)):
                return
            continue
        if (block[0].page or 0) > (page or 0) + 1:
            return
        if not block[0].is_tabbed and len(block[first].cells) <= len(heads):
            continue
        above = [line for line in (*gap, *block[:first]) if line.is_tabbed and any(line.cells[1:])]
        own = heads_of([*gap, *block[:first]], calendar, is_balance, is_annual) if number and above else []
        if own and [head.span and head.span.end for head in own] != [head.span and head.span.end for head in heads]:
            return
        captions = [line for line in (*gap, *block[:first]) if _is_a_caption(line)]
        yield [*captions, *block[first:]], own or heads
        gap, page = [], block[-1].page


def _is_a_caption(line: Line) -> bool:
    """Of the lines between two tables, those that belong to the statement."""
    if any(line.cells[1:]) or not line.caption or title_of(line.caption):
        return False
    is_remark = re.search(r"\d\d|[.。]$|^[(（]|notes|continued|subsidiaries|本集团|单位|负责人", line.text, re.I)
    return line.is_tabbed or (len(line.text) < 90 and not is_remark)


def _lines_of_text(lines: Sequence[Line]) -> list[Line]:
    """With no table to end, a statement ends where its figures do."""
    end = 0
    for at, line in enumerate(lines):
        if len(line.text) > 300 or at - end > 2 * _MAX_GAP_LINES or _INTRODUCES_A_TABLE.search(line.text):
            break
        end = at if line.has_figures else end
    closes_a_caption = end + 1 < len(lines) and _unclosed(lines[end + 1].text) < 0
    return list(lines[: end + 1 + closes_a_caption])


def _decimal_point(lines: Sequence[Line]) -> str:
    digits = [re.sub(r"[^\d.,]", "", cell) for line in lines for cell in line.cells[1:] if is_figure(cell)]
    thousands = {mark: sum(bool(re.search(rf"[1-9]\d*\{mark}\d{{3}}\b", each)) for each in digits) for mark in ".,"}
    return "," if decimal_marks(digits) == {","} or thousands["."] > max(thousands[","], 3) else "."


def _realigned(table: list[Line], count: int) -> list[Line]:
    """Where a rule shifts part way down a page, the last column is read as two, and no row has a figure in both."""
    rows = [line.cells for line in table if line.is_tabbed and line.has_figures]
    last = max(map(len, rows), default=0) - 1
    filled = {at for cells in rows for at, cell in enumerate(cells) if at and re.search(r"\d,\d{3}|\d\.\d\d", cell)}
    if len(filled) != count + 1 or last - 1 not in filled or any(len(c) > last and c[last - 1] for c in rows):
        return table
    return [replace(line, shift=last - 1) if len(line.cells) > last else line for line in table]


def _columns(table: Sequence[Line], heads: Sequence[Head]) -> list[int] | None:
    """The cell that holds each head's figures. None if the table has other columns than the heads name."""
    rows = [line.cells for line in table if line.is_tabbed and line.has_figures]
    filled = sorted({at for cells in rows for at, cell in enumerate(cells) if at and figure_of(cell, 0, ".")})
    headed = [head.cell for head in heads]
    # A column of notes stands before the figures, and a column of figures may be blank on this page.
    is_under_heads = len(set(headed)) == len(heads) and 0 not in headed and set(headed) & set(filled)
    before = [at for at in filled if at < headed[0]]
    are_notes = all(len("".join(cells[at : at + 1])) < 5 or not figure_of(cells[at]) for cells in rows for at in before)
    if not rows or (is_under_heads and set(filled) <= {*headed, *before} and (are_notes or set(headed) <= set(filled))):
        return headed
    return filled[-len(heads) :] if len(filled) - len(heads) in (0, 1) else None


def _levels(table: Sequence[Line]) -> dict[int, int]:
    """The level of each indent. A centred heading stands far to the right of any row with figures."""
    indents = sorted({line.indent for line in table if line.caption})
    furthest = max((line.indent for line in table if line.has_figures and line.caption), default=0)
    levels = dict.fromkeys((line.indent for line in table), 0)
    for before, indent in pairwise(indents):
        levels[indent] = levels[before] + (indent - before >= _INDENT_STEP) if indent <= furthest else 0
    return levels


def _row(line: Line, columns: list[int], point: str, indent: int) -> tuple[Row, list[tuple[Amount | None, ...]]]:
    """The row, and for text with too few figures, each way to place them."""
    count, caption, cells = len(columns), line.caption, line.cells[1:]
    # In a statement, even one small number after a caption may be a figure.
    is_lone = not line.is_tabbed and len(cells) == 1 and re.fullmatch(r"\(?\d{1,3}(\.\d)?\)?", cells[0])
    if not line.has_figures and not is_lone:
        caption, cells = line.caption if line.is_tabbed else line.text, [""] * count
    elif line.is_tabbed:
        # A caption that is set far in may have a cell of its own.
        words = (cell for cell in line.cells[1 : columns[0]] if re.search("[A-Za-z]{4}|[一-鿿]{3}", cell))
        caption, cells = " ".join([caption, *words]).strip(), ["".join(line.cells[at : at + 1]) for at in columns]
    else:
        caption = _NOTE.sub("", f" {caption}").strip()
        is_note = re.fullmatch(r"\d\d?", cells[0]) and len(cells) > 1 and re.search(r"\.\d\d$", cells[-1])
        if len(cells) > count and not cells[-count - 1][-1].isdigit() and not cells[-count - 1].endswith(")"):
            # A dash before the figures may be a minus sign that stands apart.
            cells = [""] * count
        cells = cells[-count:] if len(cells) > count or not is_note else cells[1:]
    figures = [figure_of(cell, 0, point) for cell in cells]
    values = tuple(figure and figure.value for figure in figures)
    step = min((figure.step for figure in figures if figure and figure.step), default=1)
    row = Row(caption, values, line.text, line.page, indent, step=step)
    if len(values) == count:
        return row, []
    blank = (None,) * (count - len(values))
    return replace(row, values=(None,) * count), [values + blank, blank + values]


def _joined(above: Row, below: Row) -> Row | None:
    """One row, if the two hold the parts of a wrapped caption."""
    if not (above.is_blank or below.is_blank) or not above.caption or above.caption.endswith((":", "：")):
        return None
    is_chinese = not above.caption[-1].isascii() or re.match("[一-鿿（“]", below.caption)
    caption = f"{above.caption}{'' if is_chinese else ' '}{below.caption}".strip()
    goes_on = (
        _UNFINISHED.search(above.caption)
        or (below.caption[:1].islower() and not re.match("[a-z][A-Z]", below.caption))
        or (_unclosed(above.caption) > 0 > _unclosed(below.caption))
        or (
            is_chinese
            and above.is_blank
            and chinese_line(caption)
            and chinese_line(caption) != chinese_line(above.caption)
            and below.caption
        )
    )
    return replace(below if above.is_blank else above, caption=caption, indent=above.indent) if goes_on else None


def _unclosed(text: str) -> int:
    return len(re.findall("[(（]", text)) - len(re.findall("[)）]", text))
