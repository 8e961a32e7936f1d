"""Recognises a file by its content and reads it."""

import hashlib
import re

from surefoot.knowledge.characters import decode
from surefoot.knowledge.document import Document, UnreadableDocument
from surefoot.knowledge.readers.outline import with_sections
from surefoot.knowledge.readers.text_files import is_html, read_text
from surefoot.knowledge.readers.workbooks.reading import COMPOUND_FILE, ZIP

# A file is read in memory. This leaves room for annual reports full of pictures.
MAX_DOCUMENT_BYTES = 100 * 1024 * 1024

_PDF = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?\s*%PDF-\d")


def is_document(data: bytes) -> bool:
    """Whether `data` starts like HTML or PDF. It is false for the other formats that `read_document` reads."""
    return _is_pdf(data) or is_html(decode(data) or "")


def read_document(name: str, data: bytes) -> Document:
    """Read the bytes of a PDF, HTML, Office, CSV, Markdown or text file, or raise `UnreadableDocument`.

    The format is recognised by content. `name` becomes the document's name, and its extension only decides how text is
    read: as CSV, as Markdown, or as HTML if it has a few tags.
    """
    try:
        return _read(name, data)
    except UnreadableDocument as error:
        raise UnreadableDocument(f"Cannot read {name}: {error}") from error


def _read(name: str, data: bytes) -> Document:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UnreadableDocument(f"it is past the size limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Split it into parts.")
    title = ""
    properties: dict[str, str] = {}
    scanned: tuple[int, ...] = ()
    is_cut_short, kind = False, ""
    if _is_pdf(data):
        from surefoot.knowledge.readers.pdf.reading import read_pdf

        title, blocks, scanned = read_pdf(data)
    elif data.startswith((ZIP, COMPOUND_FILE)):
        from surefoot.knowledge.readers.office_files import read_office

        kind, title, blocks = read_office(data)
    else:
        title, properties, blocks, is_cut_short = read_text(name, data)
    if not blocks:
        raise UnreadableDocument("it holds no text.")
    # Sheets and slides bring their own sections and headings.
    if kind not in ("workbook", "presentation"):
        blocks = with_sections(blocks)
    title = title or next((block.text for block in blocks if block.kind == "heading"), name)
    digest = hashlib.sha256(data).hexdigest()
    return Document(name, digest, title, properties, tuple(blocks), scanned, is_cut_short, kind == "document")


def _is_pdf(data: bytes) -> bool:
    # PDF readers accept up to a kilobyte of anything before the header.
    return _PDF.search(data, 0, 1024) is not None
