"""The exported workbook, recalculated by LibreOffice, and the pages that the HTML report shows."""

import base64
import io
import shutil
import subprocess

import lxml.html
import openpyxl
import pytest
from PIL import Image

from surefoot.apps.research.flow import ANALYSIS, input_for, research
from surefoot.apps.research.report.render import render, render_html
from surefoot.apps.research.versions import load_report
from tests.apps.research.invented import read, report_of, write
from tests.apps.research.printed import INCOME, WHOLE, annual_report, as_pdf, changed
from tests.apps.research.test_parts_and_quarters import DOWN, TAX
from tests.servers import missing

FORMULA = '=HYPERLINK("http://example.com","Click")'


def quarterly_report():
    months = changed(INCOME, "Year Ended December 31,", "Three Months Ended March 31,", "|2023|2022", "|2024|2023")
    return annual_report(months, form="10-Q", signed="May 1, 2024").replace(
        "year ended December 31, 2023", "period ended March 31, 2024"
    )


def cell(book, sheet, caption, column):
    return next(row for row in book[sheet].iter_rows() if row[0].value == caption)[column]


def test_the_workbook_recalculates_to_the_reports_figures_and_follows_a_changed_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = changed(f"{WHOLE}\n\n{DOWN}\n\n{TAX}", "Deferred income taxes", FORMULA + " taxes")
    report = report_of(write(tmp_path / "ACME", {"10-K.htm": annual_report(text), "10-Q.htm": quarterly_report()}))
    data = render(report, "xlsx")
    book, stored = (openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (False, True))
    # Saved by openpyxl, a formula has no value, so whatever comes back was calculated.
    book.save("same.xlsx")
    cell(book, "Income 2023-12-31", "Product sales", 1).value += 1000
    book.save("changed.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", "out", "same.xlsx", "changed.xlsx"]
    subprocess.run(
        [shutil.which("soffice") or missing("LibreOffice"), profile, *convert], check=True, capture_output=True
    )
    same, moved = (openpyxl.load_workbook(f"out/{name}.xlsx", data_only=True) for name in ("same", "changed"))

    live = [
        (sheet.title, each.coordinate)
        for sheet in book
        for row in sheet.iter_rows()
        for each in row
        if each.data_type == "f"
    ]
    assert {title for title, _ in live} == set(book.sheetnames) >= {"Metrics", "Quarters", "Segments", "One-offs"}
    assert [same[title][at].value for title, at in live] == pytest.approx(
        [stored[t][at].value for t, at in live], abs=1e-6
    )
    assert cell(same, "Metrics", "Gross margin", 2).value == pytest.approx(1 - 4984 / 9215)
    assert cell(moved, "Metrics", "Gross margin", 2).value == pytest.approx(1 - 4984 / 10_215)
    assert cell(moved, "Figures", "Net income", 3).value == (1300 + 1000 + 1300 - 1210) * 10**6
    assert cell(moved, "Segments", "Difference from the statements", 1).value == -(10**9)
    assert cell(same, "Balance 2023-12-31", FORMULA + " taxes", 3).value == "10-K.htm"


def test_a_figure_in_the_html_opens_the_pdfs_own_page_with_its_row_marked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    issued = research.run(input_for(write(tmp_path / "ACME", {"10-K.pdf": as_pdf(annual_report())})))[ANALYSIS]
    page = lxml.html.fromstring(render_html(read(lambda db: load_report(db, issued["symbol"], with_pages=True))))
    links = page.xpath("//td/a/@href")
    assert len(links) > 100 and all(page.get_element_by_id(each[1:]).tag == "mark" for each in links)

    def place(caption):
        mark = page.get_element_by_id(page.xpath(f"//tr[th='{caption}']//a/@href")[-1][1:])
        style = dict(each.strip(" %").split(": ") for each in mark.get("style").split(";"))
        return mark.getparent().find("img").get("src"), float(style["top"])

    (picture, upper), (same, lower) = place("Term loan"), place("Deferred income taxes")
    assert picture == same != place("Product sales")[0] and 0 < lower - upper < 3
    assert Image.open(io.BytesIO(base64.b64decode(picture.partition(",")[2]))).width > 900
