"""Recognises a spreadsheet, and gives its sheets as values or as they are printed."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from surefoot.knowledge.characters import collapse, unwrap_cell
from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.grid import MAX_TABLE_CELLS
from surefoot.knowledge.readers.sheets import MAX_SHEET_CELLS, sheet_blocks
from surefoot.knowledge.readers.workbooks.cells import MAX_WORKBOOK_BYTES, Sheet, too_many_cells

COMPOUND_FILE, ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"


def is_workbook(data: bytes) -> bool:
    """Whether `data` is a spreadsheet from Excel or an OpenDocument one."""
    if data.startswith(ZIP):
        return b"xl/workbook" in data or b"opendocument.spreadsheet" in data
    names = {name for name in ("Workbook", "Book", "WordDocument", "PowerPoint Document") if _has_stream(data, name)}
    # A document or a presentation may have a workbook inside it.
    return bool(names) and names <= {"Workbook", "Book"}


def _has_stream(data: bytes, name: str) -> bool:
    return data.startswith(COMPOUND_FILE) and name.encode("utf-16-le") in data


def read_workbook(data: bytes, most_cells: int) -> Iterator[tuple[str, Iterator[tuple[int, int, object]]]]:
    """Yield the name and the cells of each sheet in an XLSX, XLS or ODS file, hidden ones too.

    A cell is its row and its column, both from 0, and its value: text, a float, a bool, a datetime or a time. Read a
    sheet's cells before going on to the next. It raises `UnreadableDocument` for a damaged file, and for a sheet with
    more than `most_cells` values.
    """
    for sheet in _sheets(data, most_cells):
        yield sheet.name, ((cell.row, cell.column, cell.value) for cell in sheet.cells if cell.stored is not None)


def workbook_blocks(data: bytes) -> list[Block]:
    """Each sheet that is shown is a section."""
    blocks, count = list[Block](), 0
    for sheet in _sheets(data, MAX_SHEET_CELLS):
        rows: dict[int, dict[int, str]] = {}
        for cell in () if sheet.is_hidden else sheet.cells:
            if (count := count + 1) > MAX_SHEET_CELLS:
                raise UnreadableDocument(f"it is past the limit of {MAX_SHEET_CELLS:,} cells. Split it into parts.")
            row = rows.setdefault(cell.row, {})
            if not cell.is_hidden and (text := unwrap_cell(cell.text)):
                row[cell.column] = text
        _clear_covered(rows, sheet)
        name = collapse(sheet.name)
        found = sheet_blocks(list(_in_order(rows))) + ([] if sheet.is_hidden else list(map(Block, sheet.boxed)))
        blocks += [replace(block, section=name, heading=name) for block in found]
    return blocks


def _in_order(rows: dict[int, dict[int, str]]) -> Iterator[dict[int, str]]:
    """The rows that show something, with an empty one for each gap. A hidden row leaves no gap."""
    for number in sorted(rows):
        if number - 1 not in rows:
            yield {}
        if rows[number]:
            yield rows[number]


def _sheets(data: bytes, most_cells: int) -> Iterator[Sheet]:
    from surefoot.knowledge.readers.office.package import Package
    from surefoot.knowledge.readers.workbooks import ods, xls, xlsx

    if data.startswith(COMPOUND_FILE):
        return xls.read_sheets(data)
    package = Package(data)
    package.limit = MAX_WORKBOOK_BYTES
    if not package.main:
        raise UnreadableDocument("it is an archive. Unpack it.")
    read_sheets = xlsx.read_sheets if package.kind() == "workbook" else ods.read_sheets
    return read_sheets(package, most_cells)


def _clear_covered(rows: dict[int, dict[int, str]], sheet: Sheet) -> None:
    """A merged cell shows only its first value, though the cells under it may keep theirs."""
    numbers, work = sorted(rows), 0
    for down, across in sheet.merged:
        for number in numbers[bisect_left(numbers, down.start) : bisect_left(numbers, down.stop)]:
            row = rows[number]
            columns = across if len(across) < len(row) else list(row)
            if (work := work + len(columns) + 1) > MAX_TABLE_CELLS:
                raise too_many_cells(sheet.name, MAX_TABLE_CELLS)
            for column in columns:
                if column in across and (number, column) != (down.start, across.start):
                    row.pop(column, None)
