"""Figures that a Chinese annual report prints outside its statements."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from surefoot.apps.research.evidence import Citation, KeyFigure, TaggedNumber
from surefoot.apps.research.fiscal_calendar import month_end
from surefoot.apps.research.lines import HEADLINE, LINES, is_instant, unit_of
from surefoot.apps.research.sources.amounts import read_amount
from surefoot.apps.research.sources.captions import chinese_line, stated_scale
from surefoot.apps.research.sources.printed_lines import Line, figure_of

# The last page on which a report gives its key figures and a bank its key ratios.
SUMMARY_PAGES = 60
# How many lines the table of key figures is taken to run for.
_SUMMARY_LINES = 120
# How many lines above its figures a wrapped caption may begin.
_WRAPPED_LINES = 3

_KEY_LINES = (*HEADLINE, "recurring_income", "equity", "basic_eps", "diluted_eps")
_KEY_TITLE = re.compile(r".{0,12}(主要会计数据|会计数据[和及]财务指标|主要财务数据|关键指标|财务概要)\D{0,10}")
_YEAR = re.compile(r"(20\d\d) ?年(?:[度末]| ?12 ?月 ?31 ?日)?(?:[(（]\w{2,4}[)）]|调整[前后]|重述[前后])?")
_UNITS = {0: "元", 3: "千元", 4: "万元", 6: "百万元", 8: "亿元"}


def front(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if (line.page or 0) <= SUMMARY_PAGES]


def unit_in(line: Line) -> int | None:
    is_stated = not line.has_figures and re.search("单位|人民币", line.text) and "美元" not in line.text
    return stated_scale(line.text) if is_stated else None


def unit_above(lines: Sequence[Line], at: int) -> int | None:
    return next(
        (unit for line in reversed(lines[max(at - 12, 0) : at + 1]) if (unit := unit_in(line)) is not None), None
    )


def years_of(line: Line, above: dict[int, int]) -> dict[int, int]:
    """The year of each cell, after this line of heads. Of two columns for one year, the restated one is kept."""
    words = re.sub(r"(?<=\d) (?=[年月日])|(?<=[年月]) (?=\d\d? ?[月日])", "", line.text).split()
    cells = line.cells if line.is_tabbed else ["", *words]
    named = {
        at: found
        for at, cell in enumerate(cells)
        if at and (found := _YEAR.fullmatch(cell.removesuffix("金额").strip()))
    }
    if len(named) > 1:
        years = {at: int(found[1]) for at, found in named.items() if "前" not in found[0]}
        # In text, only the first two figures of a row are surely under their heads.
        return years if line.is_tabbed else dict(enumerate(list(years.values())[:2], 1))
    bases = {at: found[1] for at, cell in enumerate(cells) if (found := re.fullmatch("(?:调整|重述)([前后])", cell))}
    if not bases or not above:
        return above
    if not line.is_tabbed:
        return {1: above[1], 3 if bases[min(bases)] == "前" else 2: above[1] - 1}
    # A year's head stands over the first of its two columns.
    pairs = {at: at + 1 for at in above if {bases.get(at), bases.get(at + 1)} == {"前", "后"}}
    return {pairs[at] if bases.get(at) == "前" and at in pairs else at: year for at, year in above.items()}


def key_figures(document: str, lines: Sequence[Line], period: date) -> tuple[list[KeyFigure], list[TaggedNumber]]:
    """The summary that the exchanges prescribe. It is text even where the audited statements are a scan."""
    lines = front(lines)
    for start in (at for at, line in enumerate(lines) if _KEY_TITLE.fullmatch(line.text) and "季度" not in line.text):
        rows: dict[str, KeyFigure] = {}
        numbers: dict[tuple[str, date], TaggedNumber] = {}
        for line, caption, years, unit in _key_rows(lines[start + 1 : start + _SUMMARY_LINES], period):
            own = stated_scale(" ".join(re.findall(r"[(（].*", caption)))
            named, scale = chinese_line(caption), unit if own is None else own
            is_money = not re.search("率|%|％|每股|倍|股本|股数|比例|[(（]", caption) and "%" not in "".join(
                years.values()
            )
            shown = _UNITS.get(unit, "") if is_money and unit is not None else ""
            rows.setdefault(
                caption, KeyFigure(caption, tuple(years.items()), shown, Citation(document, line.text, line.page))
            )
            for year, cell in years.items() if named and named[0] in _KEY_LINES and scale is not None else ():
                for number in _number(line, caption, cell, scale or 0, date(year, 1, 1), date(year, 12, 31)):
                    numbers.setdefault((number.line, number.end), number)
        if numbers:
            return list(rows.values()), list(numbers.values())
    return [], []


def _key_rows(lines: Sequence[Line], period: date) -> Iterator[tuple[Line, str, dict[int, str], int | None]]:
    unit, years = None, dict[int, int]()
    for at, line in enumerate(lines):
        if re.search("分季度|第一季度|境内外会计准则", line.text):
            return
        if not line.has_figures:
            unit, years = unit if (own := unit_in(line)) is None else own, years_of(line, years)
        elif period.year == max(years.values(), default=None) and (caption := _caption(lines, at)):
            cells = {year: line.cells[cell] for cell, year in years.items() if "".join(line.cells[cell : cell + 1])}
            if cells and (line.is_tabbed or len(line.cells) > max(years)):
                yield line, caption, cells, unit


def _caption(lines: Sequence[Line], at: int) -> str:
    """With the lines above that it began on, if only then it is one that is known. The longest comes first."""
    captions = [lines[at].caption]
    for line in reversed(lines[max(at - _WRAPPED_LINES, 0) : at]):
        if line.has_figures or any(line.cells[1:]):
            break
        captions.insert(0, line.text + captions[0])
    return next((each for each in captions if chinese_line(each)), lines[at].caption)


def _number(row: Line, caption: str, cell: str, scale: int, start: date, end: date) -> Iterator[TaggedNumber]:
    line, rank = chinese_line(caption) or ("", 0)
    nature = LINES[line].nature
    amount = (
        read_amount(f"{cell.rstrip('%')}%") if nature == "ratio" else figure_of(cell, scale * (nature != "per-share"))
    )
    if amount and amount.step:
        tag, first = re.sub(r"[(（].*?[)）]", "", caption).strip(), None if is_instant(line) else start
        yield TaggedNumber(
            line, tag, rank, amount.value, unit_of(line, "CNY"), first, end, row.text, page=row.page, step=amount.step
        )


def quarters(lines: Sequence[Line], period: date) -> Iterator[list[TaggedNumber]]:
    """For each row of the table of the year's quarters, its four figures."""
    lines = front(lines)
    head = next((at for at, line in enumerate(lines) if re.search("一季度.*二季度.*三季度.*四季度", line.text)), None)
    if head is None or (scale := unit_above(lines, head)) is None:
        return
    for at in range(head + 1, min(head + 14, len(lines))):
        cells, caption = [cell for cell in lines[at].cells[1:] if cell], _caption(lines, at)
        if len(cells) == 4 and (named := chinese_line(caption)) and LINES[named[0]].nature == "flow":
            spans = ((date(period.year, month - 2, 1), month_end(period.year, month)) for month in (3, 6, 9, 12))
            own = zip(cells, spans, strict=True)
            yield [number for cell, span in own for number in _number(lines[at], caption, cell, scale, *span)]


def bank_ratios(lines: Sequence[Line], period: date) -> list[TaggedNumber]:
    found: dict[str, list[TaggedNumber]] = {}
    for line in front(lines):
        # The percent sign stands in each cell, or once in a head.
        text = " ".join(filter(None, line.cells))
        ratio = re.match(r"([^\d\s]+)(?: ?[(（]\d[)）])? (\d+\.\d\d)%? (\d+\.\d\d)%?(?= |$)(?! \d+\.\d\d% )", text)
        if ratio and (named := chinese_line(ratio[1])) and LINES[named[0]].nature == "ratio":
            found.setdefault(named[0], list(_two_years(line, ratio[1], [ratio[2], ratio[3]], period)))
    return [number for own in found.values() for number in own]


def depreciation(lines: Sequence[Line], period: date) -> list[TaggedNumber]:
    """From the note on cash flow. Only where it is printed to the cent, since the note's own unit is not read."""
    for at, line in enumerate(lines):
        if line.text[-3:-2] == "." and "折旧" in lines[at - 1].text + line.text and len(line.cells) == 3:
            caption = _caption(lines, at)
            if chinese_line(caption) in (("depreciation", 0), ("depreciation", 1)):
                return list(_two_years(line, caption, line.cells[1:], period))
    return []


def _two_years(line: Line, caption: str, cells: Sequence[str], period: date) -> Iterator[TaggedNumber]:
    for year, cell in zip((period.year, period.year - 1), cells, strict=True):
        yield from _number(line, caption, cell, 0, date(year, 1, 1), date(year, 12, 31))
