"""What every reader produces, whatever the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from surefoot import SurefootError
from surefoot.knowledge.characters import HAN

Kind = Literal["text", "heading", "table"]

# Risk factors are headed by whole sentences in bold. Anything longer is an emphasised paragraph.
MAX_HEADING_CHARS = 500

# Chinese reports mark a heading by its number, and a statement by its name, seldom by their type.
_CHINESE_HEADING = re.compile(
    r"(?:第[一二三四五六七八九十]+[节章]|[一二三四五六七八九十]+、|[（(][一二三四五六七八九十]+[)）]|\d{1,2}、)[^，。：；]{2,30}"
    r"|\w{0,8}(?:资产负债|利润|现金流量|权益变动)表(?: ?[（(]续[)）])?"
)


class UnreadableDocument(SurefootError):
    """The file cannot be read, and trying again will not help."""

    code = "unreadable_document"


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a heading, or the part of a table on one page, with a line for each row.

    `kind` says which: `text`, `heading` or `table`. `page` counts from 1, and is None if the format has no pages.
    `section` is the part of the document, such as an item of a filing, and `heading` is the nearest sub-heading.
    """

    text: str
    page: int | None = None
    section: str = ""
    heading: str = ""
    kind: Kind = "text"
    # Offsets at which a PDF's text may not be what is printed: a broken ligature, or a hyphen that ended a line.
    flaws: tuple[int, ...] = ()
    # Whether its page was read from a picture by OCR, which can mistake a character.
    recognised: bool = False
    # For each row of a table in HTML or a PDF, where its first cell starts, in points from some common edge.
    indents: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Document:
    """A file as `read_document` returns it, with its `blocks` in reading order.

    `content_hash` is the SHA-256 of its bytes. `title` is its own, or else its first heading or its `name`.
    `properties` holds the cover facts of an inline XBRL filing.
    """

    name: str
    content_hash: str
    title: str
    properties: Mapping[str, str]
    blocks: tuple[Block, ...]
    # The pages with a picture of text that was not recognised. That text is missing from `blocks`.
    scanned_pages: tuple[int, ...] = ()
    # True for HTML that opens <html> and never closes it, as after an interrupted download.
    is_cut_short: bool = False
    # True for DOCX, whose page breaks move with every edit, so that passages are cut without regard to them.
    reflows: bool = False

    @property
    def recognised_pages(self) -> tuple[int, ...]:
        """The pages that were read by OCR."""
        return tuple(sorted({block.page for block in self.blocks if block.recognised and block.page}))


def is_chinese_heading(text: str) -> bool:
    return _CHINESE_HEADING.fullmatch(text) is not None


def paragraph(text: str, page: int | None, *, emphasised: bool) -> Block:
    """A heading if it is set apart by its type or by capitals and reads like one; otherwise text."""
    shouted = text.isupper() and len(text) > 3 and not text.endswith(".") and not HAN.search(text)
    aside = text.startswith(("(", "⁽", "•")) or text.endswith((",", "，", "。")) or text[:2].islower()
    wordy = sum(map(str.isalpha, text[:MAX_HEADING_CHARS])) > 1
    is_heading = (emphasised or shouted) and not aside and wordy and len(text) <= MAX_HEADING_CHARS
    return Block(text, page, kind="heading" if is_heading or is_chinese_heading(text) else "text")
