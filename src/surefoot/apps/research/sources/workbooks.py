"""Writes a spreadsheet's sheets as comma-separated text."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime, time

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.sources.sheets import HEADER_SEARCH_LINES, MAX_CELLS
from surefoot.knowledge import UnreadableDocument, read_workbook


def sheets_as_text(data: bytes) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text. Empty rows stay, so that lines are numbered as rows are, and empty columns go."""
    try:
        for name, cells in read_workbook(data, MAX_CELLS):
            yield name, _as_text(name, cells)
    except UnreadableDocument as error:
        cause = str(error).removesuffix(" Split it into parts.").rstrip(".")
        raise UnusableFile(f"a damaged spreadsheet ({cause})" if "damaged" in cause else cause) from error


def _as_text(sheet: str, cells: Iterator[tuple[int, int, object]]) -> str:
    rows: dict[int, dict[int, str]] = {}
    for row, column, value in cells:
        if (written := _written(value)).strip():
            rows.setdefault(row, {})[column] = written
    numbers = sorted(rows)
    # A single cell far below the rest is in no table, and the empty lines that lead to it would each cost time.
    while len(numbers) > 1 and len(rows[numbers[-1]]) == 1 and numbers[-1] - numbers[-2] > HEADER_SEARCH_LINES:
        numbers.pop()
    columns = sorted({column for number in numbers for column in rows[number]})
    if numbers and max(len(numbers) * len(columns), numbers[-1]) > MAX_CELLS:
        raise UnusableFile(f'sheet "{sheet}" is past the limit of {MAX_CELLS:,} cells')
    text, last = io.StringIO(), -1
    writer = csv.writer(text)
    for number in numbers:
        text.write("\n" * (number - last - 1))
        writer.writerow(map(rows[last := number].get, columns))
    return text.getvalue()


def _written(cell: object) -> str:
    if isinstance(cell, float):
        # Fifteen digits are what a spreadsheet shows. A fourth decimal keeps 1.234 from being read as thousands.
        text = str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
        return f"{text}0" if len(text.partition(".")[2]) == 3 else text
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
