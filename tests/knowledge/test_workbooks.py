import io
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.readers.office.number_formats import formatted
from surefoot.knowledge.readers.workbooks import reading
from tests.knowledge.office import archive, links, root
from tests.knowledge.samples import texts

ACCOUNTING = '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)'


def read(book):
    book.save(saved := io.BytesIO())
    return read_document("book", saved.getvalue())


def with_rows(rows):
    book = root("workbook", '<sheets><sheet name="A" r:id="a.xml"/></sheets><calcPr fullCalcOnLoad="1"/>')
    parts = {"xl/workbook.xml": book, "xl/_rels/workbook.xml.rels": links(("worksheet", "a.xml"))}
    return read_document("book", archive(parts | {"xl/a.xml": f"<worksheet>{rows}</worksheet>"}))


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.1255, "0.0%", "12.6%"),
        (2.5, "0", "3"),
        (-1234567.891, "#,##0.00", "-1,234,567.89"),
        (-1234.5, ACCOUNTING, "$ (1,234.50)"),
        (0, ACCOUNTING, "$ -"),
        (-5, "0.0;[Red]0.0", "-5.0"),
        (-0.001, "0.0", "0.0"),
        (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
        (12_345_678, '0.0,,"m"', "12.3m"),
        (1500, '[>=1000000]0.0,,"m";[>=1000]0.0,"k";0', "1.5k"),
        (42, "00000", "00042"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (99_999, "0.00E+00", "1.00E+05"),
        (1.5, "# ?/?", "1 1/2"),
        (7, ";;;", ""),
        (47_908.75, "dddd d mmm yyyy h:mm AM/PM", "Saturday 1 Mar 2031 6:00 PM"),
        (47_908, 'yyyy"年"m"月"d"日"', "2031年3月1日"),
        (45_000, '[$-411]ggge"年"m"月"d"日"', "令和5年3月15日"),
        (43_585, "[$-411]gee.m.d", "H31.4.30"),
        (1.5, "[h]:mm", "36:00"),
        (61.25 / 86_400, "mm:ss.00", "01:01.25"),
    ],
)
def test_a_number_reads_as_its_format_shows_it(number, code, expected):
    assert formatted(number, code) == expected


def test_each_sheet_that_is_shown_is_a_section_with_the_cells_that_are_shown():
    sheet = (book := openpyxl.Workbook()).active
    sheet.title = "Fees"
    marked = CellRichText("$45", TextBlock(InlineFont(vertAlign="superscript"), "2"))
    rows = [["Harbour fees"], [], [None, "Due", "No", "Rate"], ["Oil", date(2031, 3, 1), 1, 0.25], ["No", 1]]
    for row in [*rows, ["Tin", 9, 1, marked], ["Total", None, 1, "=D4*2"]]:
        sheet.append(row)
    sheet["D4"].number_format, sheet["B6"].font = "0%", openpyxl.styles.Font(strike=True)
    sheet.merge_cells("A7:B7")
    sheet.row_dimensions[5].hidden = sheet.column_dimensions["C"].hidden = True
    book.create_sheet("Draft").append(["No"])
    book["Draft"].sheet_state = "hidden"
    book.create_sheet("Far").append(["a", 1])
    book["Far"]["XFD1048576"] = True
    assert [(block.section, block.text) for block in read(book).blocks] == [
        ("Fees", "Harbour fees"),
        ("Fees", "\tDue\tRate\nOil\t2031-03-01\t25%\nTin\t\t$45²\nTotal\t\t[not calculated: =D4*2]"),
        ("Far", "a\t1\n\t\tTRUE"),
    ]


def test_a_formula_reads_as_its_stored_result_and_a_covered_cell_as_blank():
    cells = '<c><f>1+2</f><v>3</v></c><c t="e"><f>1/0</f><v>#DIV/0!</v></c><c><f>2+2</f><v>0</v></c><c><v>9</v></c>'
    assert texts(with_rows(f'<row>{cells}</row><mergeCell ref="C1:XFD1048576"/>')) == [
        "3\t#DIV/0!\t[not calculated: =2+2]"
    ]


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_SHEET_CELLS", 2)
    with pytest.raises(UnreadableDocument, match='"A" is past the limit of 2 cells'):
        with_rows("<row><c><v>1</v></c></row>" * 3)


def test_the_older_format_is_read():
    saved = Path(__file__).parents[1] / "apps" / "research" / "workbooks" / "stray_at_IV65536.xls"
    [table] = texts(read_document("book", saved.read_bytes()))
    assert table.split("\n")[2].split("\t")[1:] == ["CNY", "millions", "90", "-2.5"]


def test_an_opendocument_sheet_reads_as_it_is_shown():
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    own = 'office:value="0.25" table:number-columns-repeated="2"'
    cells = f"<table:table-cell {own}><text:p>25%</text:p></table:table-cell>"
    for shown in ("$5.00", "(5)"):
        cells += f'<table:table-cell office:value="-5"><text:p>{shown}</text:p></table:table-cell>'
    rows = "".join(
        f'<table:table-row table:visibility="{each}">{cells}</table:table-row>' for each in ("visible", "collapse")
    )
    content = (
        f'<office:document-content {spaces}><table:table table:name="A">{rows}</table:table></office:document-content>'
    )
    data = archive({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})
    assert texts(read_document("book", data)) == ["25%\t25%\t-$5.00\t(5)"]


def test_a_second_table_on_a_sheet_has_its_own_headings():
    sheet = (book := openpyxl.Workbook()).active
    for row in [
        ["Port", "Fee"],
        ["North", 1],
        [],
        [None, 2030, 2031],
        ["Oil", 3, 4],
        [],
        ["Tin", 5, 6],
        ["All", 8, 10],
    ]:
        sheet.append(row)
    assert texts(read(book)) == ["Port\tFee\nNorth\t1", "\t2030\t2031\nOil\t3\t4\nTin\t5\t6\nAll\t8\t10"]


def test_a_text_box_on_a_sheet_is_read():
    box = "<sp><nvSpPr><cNvPr hidden='{}'/></nvSpPr><txBody><p><r><t>{}</t></r></p></txBody></sp>"
    parts = {
        "xl/workbook.xml": root("workbook", '<sheets><sheet name="A" r:id="a.xml"/></sheets>'),
        "xl/_rels/workbook.xml.rels": links(("worksheet", "a.xml")),
        "xl/a.xml": "<worksheet/>",
        "xl/_rels/a.xml.rels": links(("drawing", "b.xml")),
        "xl/b.xml": root("wsDr", box.format(0, "Fees rise in May.") + box.format(1, "No")),
    }
    assert texts(read_document("book", archive(parts))) == ["Fees rise in May."]
