"""DOCX. Pages are those that the word processor noted when it last saved the file."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import docx
from docx.opc.exceptions import OpcError
from docx.oxml.ns import qn
from lxml import etree

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.document import MAX_HEADING_CHARS, Block, UnreadableDocument, paragraph

# Every part is unpacked in memory, and parsed XML takes some ten times its size.
MAX_DOCX_XML_BYTES, MAX_DOCX_UNPACKED_BYTES = 100 * 1024 * 1024, 400 * 1024 * 1024

_P, _TABLE, _ROW, _CELL, _RUN, _TEXT = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:r", "w:t"))
_NOTED_BREAK = qn("w:lastRenderedPageBreak")
_MARKS = {qn("w:tab"): " ", qn("w:br"): " ", qn("w:cr"): " ", qn("w:noBreakHyphen"): "-"}
# Text that was deleted or moved away with changes tracked, and the second copy that is kept of a text box.
_UNSEEN = (qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback")


def read_docx(data: bytes) -> tuple[str, list[Block]]:
    """The title and the blocks."""
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        xml = sum(part.file_size for part in parts if part.filename.endswith(".xml"))
        if xml > MAX_DOCX_XML_BYTES or sum(part.file_size for part in parts) > MAX_DOCX_UNPACKED_BYTES:
            raise UnreadableDocument("it unpacks to more than the size limit. Split it into parts.")
        file = docx.Document(io.BytesIO(data))
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, RuntimeError) as error:
        raise UnreadableDocument("the file is damaged or incomplete. Fetch it again.") from error
    except (OpcError, KeyError, ValueError) as error:
        raise UnreadableDocument("it is an archive or another Office format. Unpack it, or save it as PDF.") from error
    body = file.element.body
    etree.strip_elements(body, *_UNSEEN)
    headings = {style.style_id for style in file.styles if (style.name or "").lower().startswith(("heading", "title"))}
    is_noted = body.find(f".//{_NOTED_BREAK}") is not None
    page, blocks = 1, []
    for element in _children(body, _P, _TABLE):
        before, within = _page_breaks(element, is_noted)
        page += before
        if (block := _table(element) if element.tag == _TABLE else _paragraph(element, headings)).text:
            blocks.append(replace(block, page=page))
        page += within
    paged = is_noted or page > 1
    return collapse(file.core_properties.title), blocks if paged else [replace(block, page=None) for block in blocks]


def _children(parent: Any, *tags: str) -> Iterator[Any]:
    """Yield the children that have these tags, including those wrapped in content controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        else:
            yield from _children(child, *tags)


def _page_breaks(element: Any, is_noted: bool) -> tuple[int, int]:
    """Count the page breaks before the element's first text, and those after it."""
    counts, has_text = [0, 0], False
    for node in element.iter(_TEXT, _NOTED_BREAK if is_noted else qn("w:br")):
        has_text = has_text or node.tag == _TEXT
        counts[has_text] += node.tag == _NOTED_BREAK or node.get(qn("w:type")) == "page"
    return counts[0], counts[1]


def _text(element: Any) -> str:
    nodes = element.iter(_P, _TEXT, *_MARKS)
    return collapse("".join((node.text or "") if node.tag == _TEXT else _MARKS.get(node.tag, " ") for node in nodes))


def _paragraph(element: Any, heading_styles: set[str]) -> Block:
    text = _text(element)
    if element.style in heading_styles and len(text) <= MAX_HEADING_CHARS:
        return Block(text, kind="heading")
    runs = [run for run in element.iter(_RUN) if run.text.strip()]
    is_bold = all(run.rPr is not None and run.rPr.b is not None and run.rPr.b.val for run in runs)
    return paragraph(text, None, emphasised=is_bold)


def _table(element: Any) -> Block:
    rows = ("\t".join(map(_text, _children(row, _CELL))) for row in _children(element, _ROW))
    return Block("\n".join(row for row in rows if row.strip()), kind="table")
