"""Every row of a vendor's export, as a statement with a column for each period."""

import re
from collections import Counter
from collections.abc import Sequence

from surefoot.apps.research.lines import kind_of_line
from surefoot.apps.research.sources.amounts import NO_VALUE, read_amount
from surefoot.apps.research.sources.captions import chinese_line, plain_name, stated_scale
from surefoot.apps.research.sources.eastmoney import TEMPLATES
from surefoot.apps.research.sources.table_shape import Cell, Record
from surefoot.apps.research.statement import Row, Span, Statement

# A table of key figures has lines of all three statements, and is none of them.
_OWN_SHARE = 0.7
_MIN_ROWS = 6


def exported_statement(
    document: str, periods: Sequence[tuple[Record, Span, int]], is_eastmoney: bool, currency: str, point: str
) -> Statement | None:
    """`periods` has, each record with its span and its unit."""
    columns = [_in_order(record.cells, is_eastmoney) for record, _, _ in periods]
    lines = {found[0] for caption, _ in columns[0] if (found := chinese_line(caption))}
    kinds = Counter(map(kind_of_line, lines)).most_common(1)
    if not kinds or kinds[0][1] < _OWN_SHARE * len(lines) or len(columns[0]) < _MIN_ROWS:
        return None
    rows = []
    for cells in zip(*columns, strict=True):
        caption = cells[0][0]
        is_each, own = "每股" in caption, stated_scale(" ".join(re.findall(r"[(（].*", caption)))
        amounts = [
            None
            if cell.text.lower() in NO_VALUE
            else read_amount(cell.text, 0 if is_each else unit if own is None else own, point)
            for (_, cell), (_, _, unit) in zip(cells, periods, strict=True)
        ]
        values, step = tuple(each and each.value for each in amounts), max((e.step for e in amounts if e), default=1)
        name = re.sub(r"[(（][十百千万亿]*元[)）]$", "", caption)
        rows.append(Row(name, values, cells[0][1].caption, measure="per-share" if is_each else "money", step=step))
    spans = tuple(Span(None, span.end) if kinds[0][0] == "balance" else span for _, span, _ in periods)
    return Statement(kinds[0][0], document, None, spans, currency, tuple(rows), is_exported=True)


def _in_order(cells: Sequence[Cell], is_eastmoney: bool) -> list[tuple[str, Cell]]:
    if not is_eastmoney:
        # Tonghuashun repeats a few rows at the top, with a star, and adds a total of its own.
        return [
            (cell.caption, cell) for cell in cells if not re.match(r"\*|报表(核心|全部)指标|总现金|$", cell.caption)
        ]
    by_name = {plain_name(cell.caption): cell for cell in cells}
    fitted = (
        [(caption, by_name[key]) for name, caption in each.items() if (key := plain_name(name)) in by_name]
        for each in TEMPLATES
    )
    return max(fitted, key=len)
