"""Excel's format until 2003."""

import io
from collections.abc import Iterator

import xlrd

from surefoot.apps.research.sources.workbooks.cells import Cell


def read_sheets(data: bytes) -> Iterator[tuple[str, Iterator[Cell]]]:
    # Vendors' exports often break the container's rules in ways that Excel forgives. xlrd would print its warnings.
    with xlrd.open_workbook(
        file_contents=data, ragged_rows=True, on_demand=True, ignore_workbook_corruption=True, logfile=io.StringIO()
    ) as book:
        for number, name in enumerate(book.sheet_names()):
            yield name, _cells(book.sheet_by_index(number), book.datemode)
            book.unload_sheet(number)


def _cells(sheet: xlrd.sheet.Sheet, datemode: int) -> Iterator[Cell]:
    for row in range(sheet.nrows):
        for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
            if kind == xlrd.XL_CELL_DATE:
                yield row, column, _date(value, datemode)
            elif kind in (xlrd.XL_CELL_TEXT, xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_BOOLEAN):
                yield row, column, bool(value) if kind == xlrd.XL_CELL_BOOLEAN else value


def _date(days: float, datemode: int) -> object:
    try:
        moment = xlrd.xldate_as_datetime(days, datemode)
    except OverflowError:
        return days
    return moment.time() if 0 <= days < 1 else moment
