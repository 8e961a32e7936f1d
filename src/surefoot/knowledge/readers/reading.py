"""Tells a file's format by its content, and reads it."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surefoot import InputError, require_extra
from surefoot.knowledge.characters import decode
from surefoot.knowledge.document import Block, Document, UnreadableDocument
from surefoot.knowledge.readers.layout.page import Page, Recogniser
from surefoot.knowledge.readers.outline import with_sections
from surefoot.knowledge.readers.text_files import is_html, read_text
from surefoot.knowledge.readers.version import can_recognise
from surefoot.knowledge.readers.workbooks.reading import COMPOUND_FILE, ZIP

# A file is read in memory. This leaves room for annual reports full of pictures.
MAX_DOCUMENT_BYTES = 100 * 1024 * 1024

_PDF = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?\s*%PDF-\d")
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]|GIF8[79]a|RIFF....WEBP|BM....\x00{4}", re.S)
_PHONE_PICTURE = re.compile(rb"....ftyp(?:hei[cx]|mif1|avif)", re.S)
# A scan may still carry a stamp or a page number as text.
_SCAN_CHARS_PER_PAGE = 20


def is_document(data: bytes) -> bool:
    """Whether `data` starts like HTML or PDF. It is false for the other formats that `read_document` reads."""
    return _is_pdf(data) or is_html(decode(data) or "")


def read_document(name: str, data: bytes, *, ocr: bool = True) -> Document:
    """Read the bytes of a PDF, picture, HTML, Office, CSV, Markdown or text file, or raise `UnreadableDocument`.

    The format is told by content. `name` becomes the document's name, and its extension only decides how text is read:
    as CSV, as Markdown, or as HTML if it has a few tags.

    With the `ocr` extra, scanned pages are recognised, at a few seconds each. `ocr=False` leaves them unread.
    """

    def recognise(_: int, work: Callable[[], Page]) -> Page | None:
        return work() if can_recognise() else None

    return read_with(name, data, recognise if ocr else None)


def read_with(name: str, data: bytes, recogniser: Recogniser | None) -> Document:
    with _named(name):
        return _read(name, data, recogniser)


def recognise_page(name: str, data: bytes, number: int) -> Page:
    """The work that `read_with` offers its recogniser for this page."""
    from surefoot.knowledge.readers.pdf.reading import recognise_pdf_page
    from surefoot.knowledge.readers.pictures import recognise_picture_page

    with _named(name):
        return recognise_picture_page(data, number) if _PICTURE.match(data) else recognise_pdf_page(data, number)


def ocr_remedy() -> str:
    """What to do about pages that were left unread."""
    try:
        require_extra("ocr", "rapidocr", "OCR")
    except InputError as error:
        return str(error)
    return "OCR found nothing that it can read, which is print in Latin letters, Chinese or Japanese."


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except UnreadableDocument as error:
        raise UnreadableDocument(f"Cannot read {name}: {error}") from error
    # One file must not stop a sync of thousands.
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise UnreadableDocument(
            f"Cannot read {name}: Surefoot's reader failed, and the file may be fine ({cause})."
        ) from error


def _read(name: str, data: bytes, recogniser: Recogniser | None) -> Document:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UnreadableDocument(f"it is past the size limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Split it into parts.")
    title = ""
    properties: dict[str, str] = {}
    unread: tuple[int, ...] = ()
    is_cut_short, kind = False, ""
    if _PICTURE.match(data):
        from surefoot.knowledge.readers.pictures import read_picture

        blocks, unread = read_picture(data, recogniser)
    elif _is_pdf(data):
        from surefoot.knowledge.readers.pdf.reading import read_pdf

        title, blocks, unread = read_pdf(data, recogniser)
    elif data.startswith((ZIP, COMPOUND_FILE)):
        from surefoot.knowledge.readers.office_files import read_office

        kind, title, blocks = read_office(data)
    elif _PHONE_PICTURE.match(data):
        raise UnreadableDocument("it is a picture in HEIC or AVIF, which are not supported. Save it as JPEG.")
    else:
        title, properties, blocks, is_cut_short = read_text(name, data)
    if _is_all_scans(blocks, unread):
        raise UnreadableDocument(
            f"it is a scan without text. {ocr_remedy() if recogniser else 'Run it through OCR first.'}"
        )
    if not blocks:
        raise UnreadableDocument("it holds no text.")
    # Sheets and slides bring their own sections and headings.
    if kind not in ("workbook", "presentation"):
        blocks = with_sections(blocks)
    title = title or next((block.text for block in blocks if block.kind == "heading"), name)
    digest = hashlib.sha256(data).hexdigest()
    return Document(name, digest, title, properties, tuple(blocks), unread, is_cut_short, kind == "document")


def _is_all_scans(blocks: list[Block], unread: tuple[int, ...]) -> bool:
    is_stamps = all(block.page in unread for block in blocks)
    return is_stamps and sum(len(block.text) for block in blocks) < _SCAN_CHARS_PER_PAGE * len(unread)


def _is_pdf(data: bytes) -> bool:
    # PDF readers accept up to a kilobyte of anything before the header.
    return _PDF.search(data, 0, 1024) is not None
