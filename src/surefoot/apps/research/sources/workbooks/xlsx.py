"""XLSX.

Calamine reads the values, since it takes every vendor's dialect of strings, styles and dates. But it allocates the
whole rectangle around a sheet's cells, and aborts the process if that fails. So it is given a copy of the workbook in
which the cells stand side by side, and their real places are kept here. In the copy, a sheet's first cell holds the
number of its part.
"""

import io
import re
import zipfile
from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from xml.sax.saxutils import escape, quoteattr

from lxml import etree
from python_calamine import CalamineWorkbook

from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.sources.sheets import MAX_CELLS
from surefoot.apps.research.sources.workbooks.cells import Cell, open_archive, too_many_cells

# Wide enough that the most cells which are allowed fit in a sheet's rows.
_PACKED_COLUMNS = 16
_SHEET_ROOT = re.compile(rb"<(?:\w+:)?(?:worksheet|macrosheet|dialogsheet)[\s>]")

# A row, a column, and the cell as the format writes it, less its place.
_Written = tuple[int, int, bytes]


def read_sheets(data: bytes) -> Iterator[tuple[str, Iterator[Cell]]]:
    copy = io.BytesIO()
    # By the number of the part: the rows and the columns of its cells, or None if it has too many.
    places: dict[int, tuple[array[int], array[int]] | None] = {}
    with open_archive(data) as archive, zipfile.ZipFile(copy, "w") as packed:
        if "xl/workbook.bin" in archive.namelist():
            raise UnusableFile("a spreadsheet in Excel's binary form, XLSB; save it as XLSX")
        for number, name in enumerate(dict.fromkeys(archive.namelist())):
            part = archive.read(name)
            if _SHEET_ROOT.search(part, 0, 4096):
                rows, columns = array("I"), array("I")
                # Counting is far quicker than parsing, so most sheets that are too large are refused unread.
                fits = part.count(b"</v>") + part.count(b"</is>") <= MAX_CELLS
                part = _packed(number, _noting(_cells(part) if fits else iter(()), rows, columns))
                places[number] = (rows, columns) if fits and len(rows) <= MAX_CELLS else None
            packed.writestr(name, part)
    copy.seek(0)
    book = CalamineWorkbook.from_filelike(copy)
    for name in book.sheet_names:
        values = chain.from_iterable(book.get_sheet_by_name(name).to_python())
        # A sheet that is a chart has no cells.
        if isinstance(first := next(values, None), float):
            if (own := places[int(first)]) is None:
                raise too_many_cells(name)
            yield name, zip(*own, values, strict=False)


def _noting(cells: Iterator[_Written], rows: "array[int]", columns: "array[int]") -> Iterator[bytes]:
    for row, column, written in islice(cells, MAX_CELLS + 1):
        rows.append(row)
        columns.append(column)
        yield written


def _cells(part: bytes) -> Iterator[_Written]:
    """A row or a cell that states no place follows the one before it."""
    row = -1
    for _, element in etree.iterparse(io.BytesIO(part), tag="{*}row", resolve_entities=False):
        row, column = int(float(element.get("r") or row + 2)) - 1, -1
        for cell in element.iterchildren("{*}c"):
            letters = (place := cell.get("r", "")).rstrip("0123456789")
            column = _column(letters) if letters else column + 1
            row = int(place[len(letters) :] or row + 1) - 1
            if len(cell) and (value := b"".join(map(_value, cell.iterchildren("{*}v", "{*}is")))):
                yield row, column, _opening(cell.get("t"), cell.get("s")) + value + b"</c>"
        element.clear()
        while (earlier := element.getprevious()) is not None and (parent := element.getparent()) is not None:
            parent.remove(earlier)


def _value(value: etree._Element) -> bytes:
    if len(value):
        return etree.tostring(value, encoding="utf-8", with_tail=False)
    return f"<v>{escape(value.text)}</v>".encode() if value.text else b""


@lru_cache(maxsize=1024)
def _opening(kind: str | None, style: str | None) -> bytes:
    return f"<c{f' t={quoteattr(kind)}' if kind else ''}{f' s={quoteattr(style)}' if style else ''}>".encode()


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"there is no column {letters[:10]}")
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters.upper()))) - 1


def _packed(number: int, cells: Iterator[bytes]) -> bytes:
    sheet = bytearray(b"<worksheet><sheetData><row><c><v>%d</v></c>" % number)
    for at, cell in enumerate(cells, 1):
        sheet += cell if at % _PACKED_COLUMNS else b"</row><row>" + cell
    return bytes(sheet + b"</row></sheetData></worksheet>")
