"""OpenDocument spreadsheets. A row or a cell may stand for any number of its like, as the empty ones do."""

import re
from collections.abc import Iterator
from datetime import datetime

from surefoot.knowledge.readers.office.package import Element, Package, damaged, integer, name_of, release, stream
from surefoot.knowledge.readers.runs import BASELINE, LOWERED, RAISED, Run, joined
from surefoot.knowledge.readers.workbooks.cells import Cell, Sheet, too_many_cells, uncalculated

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_COLUMNS = 16_384
_UNSIGNED = re.compile(r"(?=.*[1-9])[\d\s.,'%$€£¥￥]+")

# By the name of a style: the level of its text, or None if the text is struck out or the sheet is hidden.
_Styles = dict[str, int | None]
# A cell, and the rows and the columns that it fills.
_Repeated = tuple[range, range, Cell]


def read_sheets(package: Package, most_cells: int) -> Iterator[Sheet]:
    styles: _Styles = {}
    row, count, filled, hidden_columns = 0, 0, list[_Repeated](), bytearray()
    for element in stream(package.main, package.read(package.main), "style", "table-column", "table-row", "table"):
        is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
        match name_of(element):
            case "style":
                styles[element.get(f"{_STYLE}name", "")] = _level(element)
            case "table-column":
                hidden_columns += bytes([is_hidden]) * min(_repeats(element, "columns"), _COLUMNS - len(hidden_columns))
            case "table-row":
                rows = range(row, row := row + _repeats(element, "rows"))
                try:
                    cells = [(rows, columns, cell) for columns, cell in _row(element, styles, is_hidden)]
                except ValueError as error:
                    raise damaged(package.main) from error
                filled += cells
                if (count := count + sum(len(rows) * len(columns) for _, columns, _ in cells)) > most_cells:
                    sheet = next(element.iterancestors("{*}table"), element)
                    raise too_many_cells(sheet.get(f"{_TABLE}name", ""), most_cells)
            case _:
                is_hidden = styles.get(element.get(f"{_TABLE}style-name", ""), BASELINE) is None
                yield Sheet(element.get(f"{_TABLE}name", ""), is_hidden, _each(filled, hidden_columns))
                row, count, filled, hidden_columns = 0, 0, [], bytearray()
        release(element)


def _repeats(element: Element, kind: str) -> int:
    return min(max(integer(element.get(f"{_TABLE}number-{kind}-repeated")), 1), 1 << 31)


def _each(filled: list[_Repeated], hidden_columns: bytearray) -> Iterator[Cell]:
    for rows, columns, cell in filled:
        for row in rows:
            for column in columns:
                is_hidden = cell.is_hidden or any(hidden_columns[column : column + 1])
                yield cell._replace(row=row, column=column, is_hidden=is_hidden)


def _level(style: Element) -> int | None:
    settings = {name: value for each in style for name, value in each.items()}
    if (
        settings.get(f"{_TABLE}display") == "false"
        or settings.get(f"{_STYLE}text-line-through-style", "none") != "none"
    ):
        return None
    position = settings.get(f"{_STYLE}text-position", "0")
    return LOWERED if position.startswith(("sub", "-")) else BASELINE if position.startswith("0") else RAISED


def _row(row: Element, styles: _Styles, is_hidden: bool) -> Iterator[tuple[range, Cell]]:
    column = 0
    for cell in row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
        columns = range(column, column := column + _repeats(cell, "columns"))
        lines = cell.findall(f"{_TEXT}p")
        stored: object = None
        if number := cell.get(f"{_OFFICE}value"):
            stored = float(number)
        elif day := cell.get(f"{_OFFICE}date-value"):
            stored = _day(day)
        elif text := cell.get(f"{_OFFICE}string-value") or "\n".join(_plain(line) for line in lines):
            stored = text
        # The file holds each cell's text as it is shown.
        level = styles.get(cell.get(f"{_TABLE}style-name", ""), BASELINE)
        shown = "\n".join(joined(list(_runs(line, styles, level))) for line in lines) if lines else None
        # A negative number may be marked only by its colour, and then the text needs a sign.
        if shown and isinstance(stored, float) and stored < 0 and _UNSIGNED.fullmatch(shown):
            shown = f"-{shown.strip()}"
        if stored is None and not lines and (formula := cell.get(f"{_TABLE}formula")):
            shown = None if cell.get(f"{_OFFICE}value-type") else uncalculated(formula.partition("=")[2])
        if stored is not None or shown:
            yield columns, Cell(0, 0, stored, shown=shown, is_hidden=is_hidden or name_of(cell) != "table-cell")


def _day(written: str) -> datetime | str:
    try:
        return datetime.fromisoformat(written)
    except ValueError:
        return written  # The format has years before 1 and after 9999, which Python has not.


def _plain(line: Element) -> str:
    return "".join(text for text, _ in _runs(line, {}, BASELINE))


def _runs(element: Element, styles: _Styles, level: int | None) -> Iterator[Run]:
    level = styles.get(element.get(f"{_TEXT}style-name", ""), level)
    if level is not None:
        yield " " if name_of(element) in ("s", "tab", "line-break") else element.text or "", level
    for part in element:
        yield from _runs(part, styles, level)
        if level is not None:
            yield part.tail or "", level
