"""A sheet's rows as blocks, and the rows of delimited text."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice

from surefoot.knowledge.characters import unwrap_cell
from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.grid import tabbed

# In one file, not counting blank cells. More is a database, which is better queried than searched.
MAX_SHEET_CELLS = 1_000_000

# Where two fit equally, the first wins: a comma may be part of a number, and a tab is part of nothing.
_DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.I)
_SAMPLE_CHARS, _SAMPLE_ROWS = 200_000, 200
_GUARDED = re.compile(r"""="(.*)"|'([-+=@][^']*|\d[^'a-z]*)""", re.S)
_NUMBER_WITH_COMMAS = re.compile(r"[-+$€£]?\d[\d. ]*(?:,\d+)*(?:\.\d+)? ?[%€]?")
_FIGURE = re.compile(r"[-−+($€£¥ ]*\d[\d,. ]*[)%€ ]*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_HEADING = re.compile(r"(?!(?:n/?[am]|n\.a\.|nil|none|tb[acd])$)[^\W\d]", re.I)


def sheet_blocks(rows: Sequence[Mapping[int, str]]) -> list[Block]:
    """A table for each that stands on the sheet. An empty row stands for blank ones."""
    return [block for table in _tables(rows) for block in _table_blocks(table)]


def _tables(rows: Sequence[Mapping[int, str]]) -> Iterator[list[Mapping[int, str]]]:
    """Headings below a blank row start another table. In one table, its figures would stand under the first's."""
    table: list[Mapping[int, str]] = []
    full = 0
    for is_filled, group in groupby(rows, key=bool):
        part = list(group) if is_filled else []
        wide = [row for row in part if len(row) > 1]
        if full > 1 and len(wide) > 1 and _heads(wide[0], table[-1], wide[1]):
            yield table
            table, full = [], 0
        table += part
        full += len(wide)
    yield table


def _heads(row: Mapping[int, str], above: Mapping[int, str], below: Mapping[int, str]) -> bool:
    cells = {column: text for column, text in row.items() if column > min(below)}
    if len(cells) > 1 and all(map(_YEAR.fullmatch, cells.values())):
        return True
    # One word where figures stood may be a remark, but a whole row of words is not.
    near = [below, above] if len(cells) > 1 and all(map(_HEADING.match, cells.values())) else [below]
    over_figures = [text for at, text in cells.items() if any(_FIGURE.fullmatch(each.get(at, "")) for each in near)]
    return bool(over_figures) and all(map(_HEADING.match, over_figures))


def _table_blocks(rows: Sequence[Mapping[int, str]]) -> list[Block]:
    """Titles above the table are paragraphs, so that its first row is its headings."""
    first = next((at for at, row in enumerate(rows) if len(row) > 1), len(rows))
    left = min((min(row) for row in rows[first:]), default=0)
    # A lone heading over a later column belongs to the table.
    while 0 < first < len(rows) and min(rows[first - 1]) > left:
        first -= 1
    blocks = [Block(text) for row in rows[:first] for text in row.values()]
    return blocks + [Block("\n".join(tabbed(rows[first:])), kind="table")] * (first < len(rows))


def declares_delimiter(text: str) -> bool:
    return _DECLARED.match(text) is not None


def read_delimited(text: str) -> list[Block]:
    declared = _DECLARED.match(text)
    text = text[declared.end() if declared else 0 :].replace("\0", "")
    delimiter = declared[1] if declared else _delimiter(text[:_SAMPLE_CHARS])
    rows, count = list[dict[int, str]](), 0
    for cells in _rows(text, delimiter):
        row = {at: shown for at, cell in enumerate(cells) if cell and (shown := _shown(cell))}
        if row or (rows and rows[-1]):
            rows.append(row)
        if (count := count + len(row)) > MAX_SHEET_CELLS:
            raise UnreadableDocument(f"it is past the limit of {MAX_SHEET_CELLS:,} cells. Split it into parts.")
    return sheet_blocks(rows)


def _delimiter(sample: str) -> str:
    heading, *lines = sample.splitlines()[:_SAMPLE_ROWS] or [""]
    # Below a single heading, the comma of "1,50" or "1,234" is part of the figure.
    if not set(heading) & set(_DELIMITERS) and all(map(_NUMBER_WITH_COMMAS.fullmatch, filter(None, lines))):
        return ";"
    return max(_DELIMITERS, key=lambda each: _fit(sample, each))


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter cuts into the same number of cells, less those where it leaves a stray quote."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(filter(None, _reader(io.StringIO(sample, newline=""), delimiter)), _SAMPLE_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    stray = sum(any(cell.endswith('"') and cell.count('"') == 1 for cell in row) for row in rows)
    # Rows may leave out their last blank cells, but seldom have more cells than the headings.
    first = next((len(row) for row in rows if len(row) > 1), 0)
    within = sum(count for width, count in widths.items() if width <= first)
    return max(within, *widths.values(), 0) - stray // 2, max(widths.values(), default=0)


def _reader(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter not in "\t ")


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    # Many programs write tab-separated text without quoting, and then a quotation mark is only a character.
    if delimiter == "\t" and not _is_well_quoted(text):
        yield from (line.split("\t") for line in io.StringIO(text, newline=""))
        return
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            taken.append(line)
            yield line

    number = 1
    try:
        for cells in _reader(lines(), delimiter):
            # The reader forgives stray quotation marks, but one that is left open would swallow the rows below it.
            if len(taken) > 1:
                next(csv.reader((line.replace('" ', '"') for line in taken), delimiter=delimiter, strict=True))
            yield cells
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        is_long = len(taken) == 1 and "limit" in str(error)
        cause = f"is past the limit of {csv.field_size_limit():,} characters" if is_long else "has an unclosed quote"
        raise UnreadableDocument(f"a cell on line {number} {cause}. Mend that cell.") from error


def _is_well_quoted(text: str) -> bool:
    try:
        deque(csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _shown(cell: str) -> str:
    """Exports keep a spreadsheet from reading 000001 as a number with '000001 or ="000001"."""
    guarded = _GUARDED.fullmatch(text := unwrap_cell(cell))
    return (guarded[1] or guarded[2] or "") if guarded else text
