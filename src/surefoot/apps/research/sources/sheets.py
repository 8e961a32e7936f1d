"""Delimited text, as rows of text."""

import csv
from collections.abc import Iterator
from itertools import islice

from surefoot.apps.research.evidence import UnusableFile

# Room for a title, a source line and a disclaimer above the header.
HEADER_SEARCH_LINES = 30
# Decades of daily prices, or of quarters with every line, take a tenth of this.
MAX_CELLS = 5_000_000
DELIMITERS = ",;\t|"

# The line that a row ends on, and its cells.
Row = tuple[int, list[str]]


def possible_headers(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The first lines that are not empty, each with its index."""
    return islice(((at, line) for at, line in enumerate(lines) if line.strip()), HEADER_SEARCH_LINES)


def split_rows(lines: list[str], delimiter: str, first_line: int = 1) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    try:
        return [(first_line - 1 + reader.line_num, [_unwrapped(cell) for cell in cells]) for cells in reader if cells]
    except csv.Error as error:
        raise UnusableFile(f"line {first_line - 1 + reader.line_num}: damaged table: {error}") from error


def _unwrapped(cell: str) -> str:
    """Exports keep a spreadsheet from reading 000001 as a number with '000001 or ="000001"."""
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell.removeprefix("'")
