"""Recognises a file by its content and reads it."""

import hashlib
import re

from surefoot.knowledge.characters import decode
from surefoot.knowledge.document import Document, UnreadableDocument
from surefoot.knowledge.readers.outline import with_sections
from surefoot.knowledge.readers.plain import read_plain

# A file is read in memory. This leaves room for annual reports full of pictures.
MAX_DOCUMENT_BYTES = 100 * 1024 * 1024

_SNIFF_CHARS = 8192
_PDF = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?\s*%PDF-\d")
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_HTML_TAG = re.compile(r"<(?:!doctype\s+html|html|head|body|div|p|h[1-6]|table|article|section)[\s>]", re.I)
# Part of a page may open with any tag, or with text.
_HTML_NAME, _ANY_END_TAG = re.compile(r"\.x?html?$", re.I), re.compile(r"</[a-z][a-z0-9]*>|<(?:br|p)\b[^<>]*>", re.I)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")


def is_document(data: bytes) -> bool:
    """Whether `data` starts like HTML or PDF. It is false for the other formats that `read_document` reads."""
    return _is_pdf(data) or _is_html(decode(data) or "")


def read_document(name: str, data: bytes) -> Document:
    """Read the bytes of an HTML, PDF, DOCX, Markdown or text file, or raise `UnreadableDocument`.

    The format is recognised by content. `name` becomes the document's name, and its extension only decides whether text
    with a few tags is HTML.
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
    is_cut_short = is_docx = False
    if _is_pdf(data):
        from surefoot.knowledge.readers.pdf import read_pdf

        title, blocks, scanned = read_pdf(data)
    elif is_docx := data.startswith(_ZIP):
        from surefoot.knowledge.readers.word import read_docx

        title, blocks = read_docx(data)
    elif data.startswith(_COMPOUND_FILE):
        raise UnreadableDocument("it is an old Office file, or one with a password. Save it as DOCX without one.")
    elif _is_html(text := _text(data)) or (_HTML_NAME.search(name) and _ANY_END_TAG.search(text)):
        from surefoot.knowledge.readers.html import read_html

        title, properties, blocks = read_html(text)
        is_cut_short = bool(re.search(r"<html[\s>]", text, re.I)) and not re.search("</(body|html)", text, re.I)
    else:
        blocks = read_plain(text)
    if not blocks:
        raise UnreadableDocument("it holds no text.")
    blocks = with_sections(blocks)
    title = title or next((block.text for block in blocks if block.kind == "heading"), name)
    digest = hashlib.sha256(data).hexdigest()
    return Document(name, digest, title, properties, tuple(blocks), scanned, is_cut_short, is_docx)


def _text(data: bytes) -> str:
    text = decode(data)
    sample = (text or "")[:_SNIFF_CHARS]
    # A stray control character is forgiven; in binary data about one byte in ten is one.
    if text is None or len(_CONTROL.findall(sample)) > 1 + len(sample) // 100:
        raise UnreadableDocument(
            "it is not a document. Give HTML, PDF, DOCX, Markdown or plain text, encoded as UTF-8, UTF-16 or GB18030."
        )
    return text


def _is_pdf(data: bytes) -> bool:
    # PDF readers accept up to a kilobyte of anything before the header.
    return _PDF.search(data, 0, 1024) is not None


def _is_html(text: str) -> bool:
    start = text[:_SNIFF_CHARS].lstrip()
    # Markdown may open with a tag or a comment, but is no page.
    is_markdown = re.search(r"^#{1,6} \w", start, re.M) and not re.search(r"<(?:!doctype|html|body)", start, re.I)
    return start.startswith("<") and _HTML_TAG.search(start) is not None and not is_markdown
