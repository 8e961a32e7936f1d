"""A document made ready to store: its passages with their terms, and what ranking must know of each."""

import hashlib
import json
import re
import struct
from dataclasses import dataclass
from typing import Any

from surefoot.knowledge.analysis.cutting import Passage, cut_passages
from surefoot.knowledge.analysis.statements import STATEMENTS, find_statements
from surefoot.knowledge.analysis.words import terms
from surefoot.knowledge.characters import storable
from surefoot.knowledge.document import Document, UnreadableDocument

# A passage's id is its edition's, followed by this many bits for its position.
POSITION_BITS = 24
# Marks a term as coming from the headings over a passage.
HEADING_MARK = "^"
# For each passage: its count of terms, its page, its section, its statement (from 1), and whether it is minor.
LAYOUT = [("length", "<u4"), ("page", "<u4"), ("section", "<u4"), ("statement", "u1"), ("minor", "?")]
_PACKED = struct.Struct("<IIIB?")

_HEADING_CHARS = 200
_NOTE = re.compile(r"(?:note \d{1,2}\b|\d{1,2}\. )\W*[A-Z]", re.I)
_ATTACHED = re.compile(r"Exhibit (?!\(?(?:13|99))|Signatures")
_CONTENTS_ROW = re.compile(r"^\D{0,10}\d{0,2}\D{8,}[\s.](?:F-)?(\d{1,3})$", re.M)
_CONTENTS_ROWS = 6


@dataclass(frozen=True)
class Edition:
    digest: str
    rows: list[dict[str, Any]]
    layout: bytes
    sections: list[str]


def edition_of(document: Document) -> Edition:
    passages = cut_passages(document)
    if len(passages) >> POSITION_BITS:
        raise UnreadableDocument(f"Cannot read {document.name}: it has too many passages. Split it into parts.")
    statements = find_statements(passages)
    headings = {block.text for block in document.blocks if block.kind == "heading"}
    rows, layout, sections = [], bytearray(), dict[str, int]()
    is_filing = any(passage.section.startswith("Item ") for passage in passages)
    note = section = ""
    for passage in passages:
        own = [line for line in passage.text.split("\n\n") if line in headings]
        note = next(filter(_NOTE.match, reversed(own)), note if passage.section == section else "")
        section = passage.section
        above = (text[:_HEADING_CHARS] for text in (section, note, passage.heading, *own))
        body = terms(passage.text)
        context = [HEADING_MARK + term for term in dict.fromkeys(terms("\n".join(above)))]
        rows.append(_row(passage, " ".join(body + context)))
        statement = STATEMENTS.index(statements[passage.position]) + 1 if passage.position in statements else 0
        place = sections.setdefault(storable(section or passage.heading), len(sections))
        is_minor = _is_minor(passage, is_filing)
        layout += _PACKED.pack(len(body), passage.page or 0, place, statement, is_minor)
    return Edition(digest(json.dumps(rows) + layout.hex()), rows, bytes(layout), list(sections))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:32]


def embedded_text(heading: str, text: str) -> str:
    """The text to embed for a passage. It omits the document and page, so that equal passages share a vector."""
    return text if heading in text else f"{heading}\n{text}"


def _row(passage: Passage, indexed: str) -> dict[str, Any]:
    heading, text = storable(passage.heading), storable(passage.text)
    return {
        "page": passage.page,
        "section": storable(passage.section),
        "heading": heading,
        "kind": passage.kind,
        "text_hash": digest(embedded_text(heading, text)),
        "text": text,
        "terms": indexed,
        "is_recognised": int(passage.recognised),
    }


def _is_minor(passage: Passage, is_filing: bool) -> bool:
    """Whether a passage should rank lower: a bare heading, a table of contents, or a contract attached to a filing."""
    pages = [int(page) for page in _CONTENTS_ROW.findall(passage.text)] if passage.kind == "table" else []
    is_contents = len(set(pages)) >= _CONTENTS_ROWS and pages == sorted(pages)
    return passage.kind == "heading" or is_contents or (is_filing and _ATTACHED.match(passage.section) is not None)
