"""A row's indent, and its place on a picture of its page."""

import io

import pytest
from PIL import Image

from surefoot.knowledge import UnreadableDocument, preview_page, read_document
from tests.apps.research.printed import BALANCE, as_html, as_pdf

HTML = as_html(BALANCE)


def table_of(name, data):
    return next(block for block in read_document(name, data).blocks if "Inventories" in block.text)


@pytest.mark.parametrize("name", ["sheet.html", "sheet.pdf"])
def test_each_row_of_a_table_says_how_far_it_is_set_in(name):
    table = table_of(name, as_pdf(HTML) if name.endswith("pdf") else f"<html><body>{HTML}".encode())
    indent = {row.partition("\t")[0]: own for row, own in zip(table.text.split("\n"), table.indents, strict=True)}
    assert indent["Goodwill"] < indent["Inventories"] < indent["Total current assets"]


def test_rows_are_found_on_the_picture_in_their_order_and_a_strange_one_is_not():
    rows = table_of("sheet.pdf", pdf := as_pdf(HTML)).text.split("\n")[-3:]
    preview = preview_page(pdf, 1, [*rows, "Anvils\t7,777\t8,888"])
    assert Image.open(io.BytesIO(preview.png)).size == (preview.width, preview.height)
    first, second, third, strange = preview.boxes
    assert 0 < first[1] < second[1] < third[1] < 1 and strange is None
    with pytest.raises(UnreadableDocument, match="no page 9"):
        preview_page(pdf, 9)
