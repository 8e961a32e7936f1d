"""OpenDocument spreadsheets. A row or a cell may stand for any number of its like, as the empty ones do."""

import io
from collections.abc import Iterator
from datetime import datetime

from lxml import etree

from surefoot.apps.research.sources.sheets import MAX_CELLS
from surefoot.apps.research.sources.workbooks.cells import Cell, open_archive, too_many_cells

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)


def read_sheets(data: bytes) -> Iterator[tuple[str, Iterator[Cell]]]:
    with open_archive(data) as archive:
        content = io.BytesIO(archive.read("content.xml"))
    name, row, count = "", 0, 0
    # Each value once, with the rows and the columns that it fills.
    blocks: list[tuple[range, range, object]] = []
    tags = (f"{_TABLE}table", f"{_TABLE}table-row")
    for event, element in etree.iterparse(content, events=("start", "end"), tag=tags, resolve_entities=False):
        if element.tag == tags[0] and event == "start":
            name, row, count, blocks = element.get(f"{_TABLE}name", ""), 0, 0, []
        elif element.tag == tags[0]:
            yield name, ((y, x, value) for rows, columns, value in blocks for y in rows for x in columns)
        elif event == "end":
            rows = range(row, row := row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            for columns, value in _values(element):
                blocks.append((rows, columns, value))
                count += len(rows) * len(columns)
            if count > MAX_CELLS:
                raise too_many_cells(name)
            element.clear()


def _values(row: etree._Element) -> Iterator[tuple[range, object]]:
    column = 0
    for cell in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
        columns = range(column, column := column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
        if number := cell.get(f"{_OFFICE}value"):
            yield columns, float(number)
        elif day := cell.get(f"{_OFFICE}date-value"):
            yield columns, datetime.fromisoformat(day)
        elif text := cell.get(f"{_OFFICE}string-value") or "\n".join(map(_text, cell.iterchildren(f"{_TEXT}p"))):
            yield columns, text


def _text(element: etree._Element) -> str:
    if element.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        return " "
    return (element.text or "") + "".join(_text(part) + (part.tail or "") for part in element)
