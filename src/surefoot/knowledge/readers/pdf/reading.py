"""Opens a PDF and reads its pages, from their text or, where they are pictures, by recognition."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.layout.page import Page, Recogniser
from surefoot.knowledge.readers.pdf.annotations import flattened
from surefoot.knowledge.readers.pdf.drawing import drawing_of
from surefoot.knowledge.readers.pdf.hiding import without_hidden
from surefoot.knowledge.readers.pdf.ligatures import with_broken_words
from surefoot.knowledge.readers.pdf.rendering import needs_recognition, picture_of
from surefoot.knowledge.readers.pdf.text import page_of
from surefoot.knowledge.readers.pdf.words import words_of
from surefoot.knowledge.readers.scans import MAX_PAGES, blocks_and_unread, with_recognised

# pdfium is not thread-safe even across documents, and steps run on threads. Every object is closed
# under the lock too, or the garbage collector would close it from any thread.
PDFIUM = threading.Lock()


def read_pdf(data: bytes, recogniser: Recogniser | None) -> tuple[str, list[Block], tuple[int, ...]]:
    """The title, the blocks, and the pages that are left unread."""
    with opened(data) as (pdf, count):
        blocks, unread = blocks_and_unread(_page(pdf, number, recogniser) for number in range(1, count + 1))
        with PDFIUM:
            return _title(pdf), with_broken_words(blocks), unread


def recognise_pdf_page(data: bytes, number: int) -> Page:
    with opened(data) as (pdf, _):
        return _recognised(pdf, number)


@contextmanager
def opened(data: bytes) -> Iterator[tuple[pdfium.PdfDocument, int]]:
    try:
        with PDFIUM:
            pdf = pdfium.PdfDocument(data)
        try:
            with PDFIUM:
                count, form = len(pdf), pdf.get_formtype()
                if form == raw.FORMTYPE_ACRO_FORM:
                    # Draws the values of the fields that were saved without their appearance.
                    pdf.init_forms()
            if form == raw.FORMTYPE_XFA_FULL:
                raise UnreadableDocument(
                    "it is an XFA form, whose pages only Adobe's reader draws. Print it to PDF there."
                )
            if count > MAX_PAGES:
                raise UnreadableDocument(f"it is past the limit of {MAX_PAGES:,} pages. Split it into parts.")
            yield pdf, count
        finally:
            with PDFIUM:
                pdf.close()
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableDocument("the PDF needs a password. Save a copy without one.") from error
        raise UnreadableDocument("the PDF is damaged or incomplete. Fetch it again.") from error


def _page(pdf: pdfium.PdfDocument, number: int, recogniser: Recogniser | None) -> Page:
    # The lock is taken for each page, so that a long document does not hold up a short one.
    with PDFIUM:
        source, boxes = flattened(pdf, number - 1)
        with closing(source):
            drawing = drawing_of(source)
            words = without_hidden(source, drawing, words_of(source, drawing))
            paper = source.get_bbox()
            is_picture = needs_recognition(source, drawing, words)
    page = page_of(number, paper, words, drawing, boxes)
    return with_recognised(page, recogniser, partial(_recognised, pdf, number)) if is_picture else page


def _recognised(pdf: pdfium.PdfDocument, number: int) -> Page:
    from surefoot.knowledge.readers.ocr.recognition import recognise

    with PDFIUM, closing(flattened(pdf, number - 1)[0]) as source:
        drawing = drawing_of(source)
        picture, placement = picture_of(source, without_hidden(source, drawing, words_of(source, drawing)))
    return recognise(picture, number, placement)


def _title(pdf: pdfium.PdfDocument) -> str:
    try:
        return collapse(pdf.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return ""
