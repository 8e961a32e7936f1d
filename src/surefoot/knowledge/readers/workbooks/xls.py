"""Excel's format until 2003."""

import io
from collections.abc import Iterator

import xlrd

from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.readers.runs import BASELINE, LOWERED, RAISED, joined
from surefoot.knowledge.readers.workbooks.built_in_formats import BUILT_IN_FORMATS
from surefoot.knowledge.readers.workbooks.cells import Cell, Sheet

_LEVELS = {1: RAISED, 2: LOWERED}


def read_sheets(data: bytes) -> Iterator[Sheet]:
    # Vendors' exports often break the container's rules in ways that Excel forgives. xlrd would print its warnings.
    options = {"ragged_rows": True, "on_demand": True, "ignore_workbook_corruption": True, "logfile": io.StringIO()}
    try:
        with xlrd.open_workbook(file_contents=data, formatting_info=True, **options) as book:
            for number, name in enumerate(book.sheet_names()):
                sheet = book.sheet_by_index(number)
                merged = [(range(top, bottom), range(left, right)) for top, bottom, left, right in sheet.merged_cells]
                yield Sheet(name, bool(sheet.visibility), _cells(book, sheet), merged)
                book.unload_sheet(number)
    # xlrd's errors have no base class in common.
    except Exception as error:
        if "encrypted" in str(error):
            raise UnreadableDocument("it needs a password. Save it without one.") from error
        raise UnreadableDocument(
            f"it is damaged, or a kind of XLS file that is not supported ({error}). Save it as XLSX."
        ) from error


def _cells(book: xlrd.Book, sheet: xlrd.sheet.Sheet) -> Iterator[Cell]:
    styles = {at: _style(book, style) for at, style in enumerate(book.xf_list)}
    hidden_columns = {column for column, look in sheet.colinfo_map.items() if look.hidden}
    for row in range(sheet.nrows):
        is_hidden = row in sheet.rowinfo_map and bool(sheet.rowinfo_map[row].hidden)
        for column, (kind, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            code, font = styles.get(sheet.cell_xf_index(row, column), ("General", 0))
            shown = None
            if kind == xlrd.XL_CELL_ERROR:
                value, shown = None, xlrd.error_text_from_code.get(value, "#N/A")
            elif kind == xlrd.XL_CELL_BOOLEAN:
                value = bool(value)
            elif changes := sheet.rich_text_runlist_map.get((row, column)):
                shown = _rich(book, value, [(0, font), *changes])
            elif any(each.struck_out for each in book.font_list[font : font + 1]):
                shown = ""
            yield Cell(row, column, value, code, shown, is_hidden or column in hidden_columns, bool(book.datemode))


def _style(book: xlrd.Book, style: xlrd.formatting.XF) -> tuple[str, int]:
    own = book.format_map.get(style.format_key)
    return BUILT_IN_FORMATS.get(style.format_key) or (own and own.format_str) or "General", style.font_index


def _rich(book: xlrd.Book, text: str, changes: list[tuple[int, int]]) -> str:
    """`changes` are the offsets at which the font changes, each with the new font."""
    ends = [start for start, _ in changes[1:]] + [len(text)]
    return joined(
        [
            (text[start:end], _LEVELS.get(font.escapement, BASELINE))
            for (start, number), end in zip(changes, ends, strict=True)
            for font in book.font_list[number : number + 1]
            if not font.struck_out
        ]
    )
