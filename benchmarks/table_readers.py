"""Surefoot's reader and other libraries, each as a function from a file to its table rows by page."""

import re
from collections import defaultdict


def surefoot(name, data):
    from surefoot.knowledge import read_document

    rows = defaultdict(list)
    for block in read_document(name, data).blocks:
        if block.kind == "table":
            rows[block.page] += [line.split("\t") for line in block.text.split("\n")]
    return rows


def pdfplumber(path):
    import pdfplumber

    with pdfplumber.open(path) as pdf:
        return {page.page_number: _joined(page.extract_tables()) for page in pdf.pages}


def camelot(path):
    import camelot

    rows = defaultdict(list)
    for table in camelot.read_pdf(str(path), pages="all", flavor="stream", suppress_stdout=True):
        rows[int(table.page)] += table.data
    return rows


def liteparse(path):
    from liteparse import LiteParse

    pages = LiteParse(ocr_enabled=False, output_format="markdown", quiet=True).parse(path).pages
    return {page.page_num: _from_markdown(page.markdown) for page in pages}


def pdf_inspector(path):
    from pdf_inspector import extract_pages_markdown

    return {page.page + 1: _from_markdown(page.markdown) for page in extract_pages_markdown(str(path)).pages}


def pdf_oxide(path):
    from pdf_oxide import PdfDocument

    pdf = PdfDocument(str(path))
    return {index + 1: _from_markdown(pdf.to_markdown(index)) for index in range(pdf.page_count())}


READERS = {
    "surefoot": lambda path: surefoot(path.name, path.read_bytes()),
    **{reader.__name__: reader for reader in (pdfplumber, camelot, liteparse, pdf_inspector, pdf_oxide)},
}


def _joined(tables):
    return [[cell or "" for cell in row] for table in tables for row in table]


def _from_markdown(text):
    lines = (re.sub(r"[*\\]|</?\w+>", "", line).strip() for line in text.splitlines())
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines if line.startswith("|")]
