"""A spreadsheet costs what its cells do, wherever they stand. The saved XLS holds `TABLE` and one stray cell."""

import io
import json
import re
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from surefoot.apps.research.sources.workbooks import sheets_as_text
from tests.apps.research.invented import PRICES, findings_of, read_folder, write

SAVED = Path(__file__).with_name("workbooks")
TABLE = [
    ["period_end", "currency", "unit", "revenue", "net_income"],
    [date(2023, 12, 31), "CNY", "millions", 100, 10],
    [date(2022, 12, 31), "CNY", "millions", 90, -2.5],
]
TURNED = list(zip(*TABLE, strict=True))
CLOSES = [["Date", "Close"], [date(2023, 3, 1), 10.5], [date(2024, 3, 1), 12.25]]
TEXT = "".join(",".join(map(str, row)) + "\r\n" for row in TABLE)
YEARS = [(2022, 90e6, -2.5e6), (2023, 100e6, 10e6)]
SHEET = "xl/worksheets/sheet1.xml"


def xlsx(rows=TABLE, corner=(1, 1), **strays):
    """A stray of None is a cell that is formatted and empty."""
    sheet = (book := openpyxl.Workbook()).active
    for y, row in enumerate(rows, corner[0]):
        for x, value in enumerate(row, corner[1]):
            sheet.cell(y, x, value)
    for place, value in strays.items():
        sheet[place], sheet[place].font = value, openpyxl.styles.Font(bold=True)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def archive(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in parts.items():
            zipped.writestr(name, content)
    return saved.getvalue()


def edited(data, pattern, replacement):
    parts = {
        name: zipfile.ZipFile(io.BytesIO(data)).read(name) for name in zipfile.ZipFile(io.BytesIO(data)).namelist()
    }
    sheet, count = re.subn(pattern, replacement, parts[SHEET])
    assert count
    return archive(parts | {SHEET: sheet})


def ods(last_rows):
    def cell(value):
        if isinstance(value, str):
            return f'<t:table-cell o:value-type="string"><x:p>{value}</x:p></t:table-cell>'
        kind, name = ("date", "date-value") if isinstance(value, date) else ("float", "value")
        return f'<t:table-cell o:value-type="{kind}" o:{name}="{value}"><x:p>as shown</x:p></t:table-cell>'

    names = {"o": "office", "t": "table", "x": "text"}
    spaces = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in names.items())
    rows = "".join(f"<t:table-row>{''.join(map(cell, row))}</t:table-row>" for row in TABLE)
    body = f'<o:body><o:spreadsheet><t:table t:name="Sheet">{rows}{last_rows}</t:table></o:spreadsheet></o:body>'
    kind = {zipfile.ZipInfo("mimetype"): "application/vnd.oasis.opendocument.spreadsheet"}
    return archive(kind | {"content.xml": f"<o:document-content {spaces}>{body}</o:document-content>"})


def ods_rows(rows, columns, content="", then=""):
    cell = f'<t:table-cell t:number-columns-repeated="{columns}">{content}</t:table-cell>'
    return f'<t:table-row t:number-rows-repeated="{rows}">{cell}{then}</t:table-row>'


def years(folder):
    return [(year.fiscal_year, year.revenue, year.net_income) for year in findings_of(folder).financials]


LIKE_THE_CLEAN_FILE = {
    "a far number": lambda: xlsx(CQ1048576=1),
    "text in the last cell": lambda: xlsx(XFD1048576="checked"),
    "several far cells": lambda: xlsx(A1048576="x", XFD500000=2024, CQ900000=date(2024, 1, 1)),
    "formatted empty cells": lambda: xlsx(XFD1048576=None, XFD1=None, F2=None),
    "a space": lambda: xlsx(XFD2=" "),
    "too large a dimension": lambda: edited(xlsx(), rb'ref="A1:E3"', b'ref="A1:XFD1048576"'),
    "too small a dimension": lambda: edited(xlsx(), rb'ref="A1:E3"', b'ref="A1"'),
    "no places": lambda: edited(xlsx(), rb' r="\w+"', b""),
    "prefixed tags": lambda: edited(edited(xlsx(), rb"<(/?)(\w)", rb"<\1x:\2"), b"xmlns=", b"xmlns:x="),
    "xls": (SAVED / "stray_at_IV65536.xls").read_bytes,
    "ods": lambda: ods(
        ods_rows(1_048_572, 16_384) + ods_rows(1, 16_383, then="<t:table-cell><x:p>x</x:p></t:table-cell>")
    ),
}


def test_far_cells_and_wrong_dimensions_give_the_clean_files_text_in_little_memory(tmp_path):
    write(tmp_path / "books", {name: make() for name, make in LIKE_THE_CLEAN_FILE.items()})
    # The smallest of these rectangles, that of the XLS file, would take 512 MiB.
    program = """
import json, pathlib, resource
from surefoot.apps.research.sources.workbooks import sheets_as_text
from surefoot.knowledge.readers.workbooks import ods, xls, xlsx
size = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
books = pathlib.Path("books").iterdir()
print(json.dumps({path.name: [text for _, text in sheets_as_text(path.read_bytes())] for path in books}))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {name: [TEXT] for name in LIKE_THE_CLEAN_FILE}


@pytest.mark.parametrize(
    "layout",
    [
        {"XFD1": "x"},
        {"XFD2": 7, "CQ3": "x"},
        {"XFC1048576": "a", "XFD1048576": "b"},
        {"corner": (5000, 300), "A1": "x"},
        {"corner": (3, 2), "A1048576": "x", "XFD1": "x"},
    ],
    ids=str,
)
def test_a_stray_cell_beside_or_above_a_table_changes_no_figure(tmp_path, layout):
    for name, rows in {"rows": TABLE, "columns": TURNED}.items():
        folder = write(tmp_path / name / "ACME", {"table": xlsx(rows, **layout), "prices": xlsx(CLOSES, **layout)})
        assert years(folder) == YEARS
        assert read_folder(folder).intake.prices.closes == tuple(map(tuple, CLOSES[1:]))


def test_a_fault_is_named_by_its_row_in_the_sheet(tmp_path):
    folder = write(tmp_path / "ACME", {"good": xlsx(), "bad": xlsx(corner=(5000, 1), D5002="ninety")})
    (left_out,) = read_folder(folder).intake.left_out
    assert left_out.note.startswith('sheet "Sheet", line 5002')


def test_text_that_is_written_in_its_cell_keeps_its_marks_and_runs():
    inline = (
        '<c r="B2" t="inlineStr"><is><r><t xml:space="preserve">R&amp;D </t></r><r><t>费用</t></r></is></c>'.encode()
    )
    ((_, text),) = sheets_as_text(edited(xlsx(), rb'<c r="B2".*?</c>', inline))
    assert text == TEXT.replace("CNY", "R&D 费用", 1)


def test_a_huge_or_damaged_sheet_is_left_out_by_name_and_the_other_files_are_read(tmp_path):
    rows = (b"<row>" + b"<c><v>1</v></c>" * 100 + b"</row>") * 50_001
    files = {
        "huge.xlsx": edited(xlsx(), b"</sheetData>", rows + b"</sheetData>"),
        "huge.ods": ods(ods_rows(1_000_000, 16_384, "<x:p>x</x:p>")),
        "binary.xlsb": archive({"xl/workbook.bin": b""}),
        "cut.xlsx": edited(xlsx(), b"</sheetData>.*", b""),
        "cut.xls": LIKE_THE_CLEAN_FILE["xls"]()[:1500] + "Workbook".encode("utf-16-le"),
    }
    folder = write(tmp_path / "ACME", files | {"table.xlsx": xlsx(XFD1048576="x"), "prices": PRICES})
    notes = {each.document: each.note for each in read_folder(folder).intake.left_out}
    assert notes.keys() == files.keys() and years(folder) == YEARS
    assert notes["huge.xlsx"] == notes["huge.ods"] == 'sheet "Sheet" is past the limit of 5,000,000 cells'
    assert all(notes[name].startswith("a damaged spreadsheet") for name in ("cut.xlsx", "cut.xls"))
    assert notes["binary.xlsb"].endswith("save it as XLSX")
