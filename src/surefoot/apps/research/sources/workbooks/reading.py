"""Recognises a spreadsheet, and writes its sheets as comma-separated text."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime, time

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.sources.sheets import HEADER_SEARCH_LINES, MAX_CELLS
from surefoot.apps.research.sources.workbooks.cells import Cell, too_many_cells

_COMPOUND_FILE, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"


def is_workbook(data: bytes) -> bool:
    if data.startswith(_ZIP):
        return b"xl/workbook" in data or b"opendocument.spreadsheet" in data
    return data.startswith(_COMPOUND_FILE) and any(name.encode("utf-16-le") in data for name in ("Workbook", "Book"))


def sheets_as_text(data: bytes) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text. Empty rows stay, so that lines are numbered as rows are, and empty columns go."""
    from surefoot.apps.research.sources.workbooks import ods, xls, xlsx

    reader = xls if data.startswith(_COMPOUND_FILE) else xlsx if b"xl/workbook" in data else ods
    try:
        for name, cells in reader.read_sheets(data):
            yield name, _as_text(name, cells)
    except UnusableFile:
        raise
    # The readers of archives, of XML and of the formats have no base class of errors in common.
    except Exception as error:
        raise UnusableFile(f"a damaged spreadsheet, or one with a password ({error}); save it again") from error


def _as_text(sheet: str, cells: Iterator[Cell]) -> str:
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
        raise too_many_cells(sheet)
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
