"""XLSX. A sheet is read as a stream of rows."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import lru_cache

from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.readers.office.drawings import paragraphs
from surefoot.knowledge.readers.office.package import (
    Element,
    Package,
    damaged,
    integer,
    is_on,
    name_of,
    release,
    stream,
)
from surefoot.knowledge.readers.runs import BASELINE, LOWERED, RAISED, Run, joined
from surefoot.knowledge.readers.workbooks.built_in_formats import BUILT_IN_FORMATS
from surefoot.knowledge.readers.workbooks.cells import Cell, Sheet, too_many_cells, uncalculated

_COLUMNS = 16_384
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_LEVELS = {"superscript": RAISED, "subscript": LOWERED}

# The text, and what is shown of it if that differs.
_String = tuple[str, str | None]


def read_sheets(package: Package, most_cells: int) -> Iterator[Sheet]:
    if package.main.endswith(".bin"):
        raise UnreadableDocument("it is a spreadsheet in Excel's binary form, XLSB; save it as XLSX.")
    root = package.tree(package.main)
    book = _Book(package, root, most_cells)
    for entry in root.iterfind("{*}sheets/{*}sheet"):
        name, merged = entry.get("name", ""), list[tuple[range, range]]()
        if part := package.target(package.main, entry):
            is_hidden = entry.get("state", "visible") != "visible"
            yield Sheet(name, is_hidden, book.cells(name, part, merged), merged, _boxed(package, part))
        # A sheet of macros may have no part.
        elif entry.get("state", "visible") == "visible":
            raise damaged(f'for the sheet "{name}"')


def _boxed(package: Package, sheet: str) -> Iterator[str]:
    for shape in package.tree(package.linked(sheet, "drawing")).iter("{*}sp"):
        # A fallback only tells older programs that they cannot show a slicer or a chart.
        is_fallback = next(shape.iterancestors("{*}Fallback"), None) is not None
        if not is_fallback and not any(is_on(each.get("hidden")) for each in shape.iterfind("*/{*}cNvPr")):
            for body in shape.iterchildren("{*}txBody"):
                yield from paragraphs(body)


class _Book:
    def __init__(self, package: Package, root: Element, most_cells: int) -> None:
        self._package, self._most_cells = package, most_cells
        self._is_1904 = any(is_on(each.get("date1904")) for each in root.iterchildren("{*}workbookPr"))
        # Programs that cannot work out formulas store 0 for each, and ask for them to be worked out on opening.
        self._is_stale = any(is_on(each.get("fullCalcOnLoad")) for each in root.iterchildren("{*}calcPr"))
        self._styles = _styles(package.tree(package.linked(package.main, "styles")))
        self._strings: list[_String] = []
        if part := package.linked(package.main, "sharedStrings"):
            for string in stream(part, package.read(part), "si"):
                self._strings.append(_string(string))
                release(string)

    def cells(self, name: str, part: str, merged: list[tuple[range, range]]) -> Iterator[Cell]:
        data = self._package.read(part)
        # Counting is far quicker than parsing, so most sheets that are too large are refused unread.
        if data.count(b"</v>") + data.count(b"</is>") > self._most_cells:
            raise too_many_cells(name, self._most_cells)
        try:
            for count, cell in enumerate(self._cells(stream(part, data, "row", "col", "mergeCell"), merged), 1):
                if count > self._most_cells:
                    raise too_many_cells(name, self._most_cells)
                yield cell
        except (ValueError, IndexError) as error:
            raise damaged(part) from error

    def _cells(self, elements: Iterator[Element], merged: list[tuple[range, range]]) -> Iterator[Cell]:
        """A row or a cell that states no place follows the one before it."""
        row, hidden_columns = -1, bytearray(_COLUMNS + 1)
        for element in elements:
            name = name_of(element)
            is_hidden = is_on(element.get("hidden")) or element.get("ht", element.get("width")) == "0"
            if name == "col" and is_hidden:
                start, end = max(integer(element.get("min")) - 1, 0), min(integer(element.get("max")), _COLUMNS)
                hidden_columns[start:end] = b"\1" * max(end - start, 0)
            elif name == "mergeCell" and ":" in (corners := element.get("ref", "")):
                (top, left), (bottom, right) = (_place(corner, 0, 0) for corner in corners.split(":"))
                merged.append((range(top, bottom + 1), range(left, right + 1)))
            elif name == "row":
                row, column = integer(element.get("r"), row + 2) - 1, -1
                for cell in element.iterchildren("{*}c"):
                    row, column = _place(cell.get("r", ""), row, column + 1)
                    if len(cell) and (found := self._value(cell)):
                        code, is_struck = self._styles.get(cell.get("s", "0"), ("General", False))
                        shown = "" if is_struck and found[1] is None else found[1]
                        is_unseen = is_hidden or bool(hidden_columns[min(column, _COLUMNS)])
                        yield Cell(row, column, found[0], code, shown, is_unseen, self._is_1904)
            release(element)

    def _value(self, cell: Element) -> tuple[object, str | None] | None:
        kind, text, formula = cell.get("t"), None, None
        for child in cell:
            match name_of(child):
                case "v":
                    text = child.text
                case "f":
                    formula = child.text or ""
                case "is":
                    return _string(child)
        # A formula whose result is empty text says that it is text.
        if formula is not None and ((not text and kind != "str") or (text == "0" and self._is_stale)):
            return None, uncalculated(formula)
        if not text:
            return None
        match kind:
            case "s":
                return self._strings[int(text)]
            case "b":
                return is_on(text), None
            case "e":
                return None, text
            case "d":
                return _days(text, self._is_1904), None
            case "str" | "inlineStr":
                return _unescaped(text), None
        try:
            return float(text), None
        except ValueError:
            return text, None


def _styles(root: Element) -> dict[str, tuple[str, bool]]:
    """Each style's number format, and whether its font is struck out."""
    own = {integer(each.get("numFmtId")): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")}
    codes = BUILT_IN_FORMATS | own
    struck = {at for at, font in enumerate(root.iterfind("{*}fonts/{*}font")) if _is_struck(font)}
    return {
        str(at): (codes.get(integer(style.get("numFmtId")), "General"), integer(style.get("fontId")) in struck)
        for at, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    }


def _is_struck(font: Element) -> bool:
    return any(is_on(each.get("val", "1")) for each in font.iterchildren("{*}strike"))


def _string(string: Element) -> _String:
    """The reading that may be kept for Japanese text is left out."""
    whole, runs, is_rich = "", list[Run](), False
    for child in string:
        if (name := name_of(child)) in ("t", "r"):
            whole += (text := _unescaped((child.text if name == "t" else child.findtext("{*}t")) or ""))
            level = BASELINE
            for font in child.iterchildren("{*}rPr"):
                level = next((_LEVELS.get(each.get("val", ""), BASELINE) for each in font.iter("{*}vertAlign")), level)
                text, is_rich = "" if _is_struck(font) else text, True
            runs.append((text, level))
    return whole, joined(runs) if is_rich else None


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text


def _days(written: str, is_1904: bool) -> float:
    epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    is_time = "-" not in written[:8]
    when = datetime.combine(epoch, time.fromisoformat(written)) if is_time else datetime.fromisoformat(written)
    return (when.replace(tzinfo=None) - epoch) / timedelta(days=1)


def _place(place: str, row: int, column: int) -> tuple[int, int]:
    """The row and the column of a place such as "B7". The given ones stand for what it omits."""
    letters = place.rstrip("0123456789")
    return int(place[len(letters) :] or row + 1) - 1, _column(letters) if letters else column


@lru_cache(maxsize=1024)
def _column(written: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters := written.replace("$", "").upper()):
        raise ValueError(f"there is no column {letters[:10]}")
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters))) - 1
