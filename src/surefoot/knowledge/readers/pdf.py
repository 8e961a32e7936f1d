"""The only module that calls pdfium: a PDF's lines, with where and how each is set."""

import ctypes
import re
import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.ligatures import with_broken_words
from surefoot.knowledge.readers.margins import without_margins
from surefoot.knowledge.readers.pdf_layout import Line, pdf_blocks, whole_lines

# Page count, not file size, sets the time and memory a PDF takes. Long filings have several hundred.
MAX_PDF_PAGES = 5000
# A scan may still carry a stamp or a page number as text.
_SCAN_CHARS_PER_PAGE = 20
# One page is a scan if it has less text than a header and a footer, and pictures cover this share of it.
_STAMP_CHARS, _SCAN_COVER = 200, 1 / 3

# pdfium is not thread-safe even across documents, and steps run on threads. Every object is closed
# under the lock too, or the garbage collector would close it from any thread.
_PDFIUM = threading.Lock()

# pdfium replaces a hyphen that ends a line, and the line break, with one of these marks.
_HYPHEN_MARKS = "\ufffe\x02"
_LINE = re.compile(rf"[^\s{_HYPHEN_MARKS}][^\r\n{_HYPHEN_MARKS}]*[{_HYPHEN_MARKS}]?")
_WORD = re.compile(r"\S+")
_ENDS_IN_FIGURE = re.compile(r"(?:\d[)%]*|\s[—–%)-]|\sN/?[AM]|\s不适用)$")
_EMPHATIC_FONT = re.compile(rb"bold|black|heavy|demi|italic|oblique", re.I)
_ITALIC_OR_BOLD_FLAGS = 1 << 6 | 1 << 18

_Span = tuple[int, int]


def read_pdf(data: bytes) -> tuple[str, list[Block], tuple[int, ...]]:
    """The title, the blocks and the scanned pages."""
    try:
        title, page_count, lines, scanned = _extract(data)
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableDocument("the PDF needs a password. Save a copy without one.") from error
        raise UnreadableDocument("the PDF is damaged or incomplete. Fetch it again.") from error
    lines = without_margins(whole_lines(lines))
    if not lines or (page_count > 1 and sum(len(line.text) for line in lines) < _SCAN_CHARS_PER_PAGE * page_count):
        raise UnreadableDocument("the PDF is a scan without text. Run it through OCR first.")
    return title, with_broken_words(pdf_blocks(lines)), tuple(scanned)


def _extract(data: bytes) -> tuple[str, int, list[Line], list[int]]:
    with _PDFIUM:
        pdf = pdfium.PdfDocument(data)
    try:
        with _PDFIUM:
            title, page_count = _title(pdf), len(pdf)
        if page_count > MAX_PDF_PAGES:
            raise UnreadableDocument(f"it is past the limit of {MAX_PDF_PAGES:,} pages. Split it into parts.")
        lines: list[Line] = []
        scanned = []
        for index in range(page_count):
            # The lock is taken for each page, so that a long document does not hold up a short one.
            with _PDFIUM, closing(pdf[index]) as page, closing(page.get_textpage()) as text:
                own = list(_lines(_PageText(text), index + 1))
                if sum(len(line.text) for line in own) < _STAMP_CHARS and _is_a_picture(page):
                    scanned.append(index + 1)
            lines += own
        return title, page_count, lines, scanned
    finally:
        with _PDFIUM:
            pdf.close()


def _is_a_picture(page: pdfium.PdfPage) -> bool:
    covered = 0.0
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    # Scanners cut a page into strips, and merging PDFs wraps it in a form.
    for index in range(raw.FPDFPage_CountObjects(page.raw)):
        part = raw.FPDFPage_GetObject(page.raw, index)
        if _holds_an_image(part) and raw.FPDFPageObj_GetBounds(part, left, bottom, right, top):
            covered += (right.value - left.value) * (top.value - bottom.value)
    return bool(covered > _SCAN_COVER * page.get_width() * page.get_height())


def _holds_an_image(part: raw.FPDF_PAGEOBJECT) -> bool:
    kind = raw.FPDFPageObj_GetType(part)
    count = raw.FPDFFormObj_CountObjects(part) if kind == raw.FPDF_PAGEOBJ_FORM else 0
    inside = (raw.FPDFFormObj_GetObject(part, index) for index in range(count))
    return kind == raw.FPDF_PAGEOBJ_IMAGE or any(map(_holds_an_image, inside))


def _title(pdf: pdfium.PdfDocument) -> str:
    try:
        return collapse(pdf.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return ""


class _PageText:
    """A page's text, and the place and type of the character at any offset in it."""

    def __init__(self, page: pdfium.PdfTextPage) -> None:
        self.source: str = page.get_text_range(errors="surrogatepass")
        self._handle = page.raw
        self._astral = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", self.source)]

    def _char(self, offset: int) -> int:
        # pdfium counts UTF-16 units, and its characters include some that its text leaves out.
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._handle, offset + bisect_left(self._astral, offset)))

    def box(self, offset: int) -> raw.FS_RECTF:
        rectangle = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(self._handle, self._char(offset), rectangle)
        return rectangle

    def is_emphasised(self, offset: int) -> bool:
        name, flags = ctypes.create_string_buffer(128), ctypes.c_int()
        raw.FPDFText_GetFontInfo(self._handle, self._char(offset), name, len(name), flags)
        return bool(flags.value & _ITALIC_OR_BOLD_FLAGS or _EMPHATIC_FONT.search(name.value))


def _lines(page: _PageText, number: int) -> Iterator[Line]:
    for match in _LINE.finditer(page.source):
        words = [word.span() for word in _WORD.finditer(page.source, *match.span())]
        for printed in _printed_lines(page, words):
            if (line := _line(page, printed, number)).text:
                yield line


def _printed_lines(page: _PageText, words: list[_Span]) -> Iterator[list[_Span]]:
    """pdfium now and then omits a line break, which would bury a heading in the paragraph above it."""
    first, start = page.box(words[0][0]), 0
    if page.box(words[-1][0]).top < first.bottom:
        boxes = [page.box(offset) for offset, _ in words]
        for index, (before, after) in enumerate(pairwise(boxes), 1):
            if after.top < before.bottom and after.left < before.left:
                yield words[start:index]
                start = index
    yield words[start:]


def _line(page: _PageText, words: list[_Span], number: int) -> Line:
    start, stop = words[0][0], words[-1][1]
    source = page.source[start:stop]
    hyphenated = source[-1] in _HYPHEN_MARKS
    # A soft hyphen in a PDF was drawn, so the reader saw a hyphen.
    text = collapse(source.replace("\xad", "-")) + "-" * hyphenated
    # The middle word gives the line's size: bullets and footnote marks at its ends have their own.
    middle = words[len(words) // 2][0]
    body = page.box(middle)
    height = max(body.top - body.bottom, 1.0)
    # A row ends in a figure that stands apart. The gap after a bullet does not count.
    is_row = bool(_ENDS_IN_FIGURE.search(text)) and any(
        page.box(after).left - page.box(before - 1).right > height
        for (_, before), (after, _) in pairwise(words[-5:])
        if before > start + 1
    )
    emphasised = all(map(page.is_emphasised, (start, middle, words[-1][0])))
    left, right = page.box(start).left, page.box(stop - 1).right
    return Line(text, number, left, right, body.bottom, height, emphasised, hyphenated, is_row)
