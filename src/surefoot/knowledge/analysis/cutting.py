"""Cuts a document into passages, at places chosen by the text and not by counting from the start."""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from surefoot.knowledge.document import Block, Document, Kind

# About 400 tokens, which fits the window of small embedding models together with a heading.
MAX_PASSAGE_CHARS = 1600
# Below this a passage has too few words to be ranked fairly. No cut leaves less.
MIN_PASSAGE_CHARS = 400
# A full-page financial statement stays whole.
MAX_TABLE_CHARS = 4000

# These are the last resort, as for Chinese, which has no spaces. Even they beat cutting at a fixed count, where every
# earlier edit would move the cut.
_LAST_BREAKS = [re.compile(r"[，；、：,;.!?]"), re.compile(".")]
# Best first: between paragraphs, between sentences, between words.
_PROSE_BREAKS = [re.compile(r"\n\n"), re.compile(r"(?<=[a-z)”\"]{2}[.!?]) (?=[A-Z“\"])|(?<=[。！？])"), re.compile(" ")]
_ROW_BREAKS = [re.compile(r"\n"), re.compile(r"\s")]
_HASHED_CHARS = 48
_CAPTION_CHARS = 300
_AMOUNT = re.compile(r"[$€£¥]|\d[,.]\d|\b(?!19|20)\d{3,}\b")


@dataclass(frozen=True, slots=True)
class Passage:
    """The unit of search: a few paragraphs, or a table, of one document.

    `position` is its place in the document, from 0. `page`, `section`, `heading`, `kind` and `recognised` are as in
    `Block`. In `text` a blank line separates paragraphs, and a heading or caption opens the passage that it introduces.
    """

    position: int
    page: int | None
    section: str
    heading: str
    kind: Kind
    text: str
    recognised: bool = False


def cut_passages(document: Document) -> list[Passage]:
    cut: list[Passage] = []
    for _, blocks in groupby(document.blocks, key=lambda block: (document.reflows or block.page, block.section)):
        for run in _runs(list(blocks)):
            last = run[-1]
            for page, text in _table_pieces(run) if last.kind == "table" else _prose_pieces(run):
                cut.append(Passage(len(cut), page, last.section, last.heading, last.kind, text, last.recognised))
    return cut


def _runs(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Group the blocks: each heading with the paragraphs below it, and each table with its caption."""
    run: list[Block] = []
    for block in blocks:
        if block.kind == "table":
            lead = _caption_start(run)
            if lead:
                yield run[:lead]
            yield [*run[lead:], block]
            run = []
            continue
        if block.kind == "heading" and run and run[-1].kind == "text":
            yield run
            run = []
        run.append(block)
    if run:
        yield run


def _caption_start(run: Sequence[Block]) -> int:
    start, size = len(run), 0
    while start:
        block = run[start - 1]
        size += len(block.text)
        if size > _CAPTION_CHARS or (block.kind == "text" and block.text.endswith((".", "。"))):
            break
        start -= 1
    return start


def _prose_pieces(run: Sequence[Block]) -> Iterator[tuple[int | None, str]]:
    ends = list(accumulate(len(block.text) + 2 for block in run))
    for start, text in _split("\n\n".join(block.text for block in run), MAX_PASSAGE_CHARS, _PROSE_BREAKS):
        yield run[bisect_right(ends, start)].page, text


def _table_pieces(run: Sequence[Block]) -> Iterator[tuple[int | None, str]]:
    caption, table = "".join(block.text + "\n\n" for block in run[:-1]), run[-1].text
    if len(caption + table) <= MAX_TABLE_CHARS:
        yield run[-1].page, caption + table
        return
    header = _header(table)
    for _, rows in _split(table[len(header) :], MAX_TABLE_CHARS - len(caption + header), _ROW_BREAKS):
        yield run[-1].page, caption + header + rows


def _header(table: str) -> str:
    """A table's header: its first row, and any that follow before the first amount."""
    header = ""
    for row in table.split("\n", 4)[:-1]:
        if len(header + row) > MAX_TABLE_CHARS // 8 or (header and _AMOUNT.search(row)):
            break
        header += row + "\n"
    return header


def _split(text: str, limit: int, breaks: Sequence[re.Pattern[str]]) -> Iterator[tuple[int, str]]:
    # Of the possible breaks, take the one whose following text has the lowest hash. After an edit the same break
    # usually wins again, so all but a passage or two keep their text, and need not be embedded again.
    start = 0
    while len(text) - start > limit:
        end = min(start + limit, len(text) - MIN_PASSAGE_CHARS)
        for pattern in (*breaks, *_LAST_BREAKS):
            offsets = [match.end() for match in pattern.finditer(text, start + MIN_PASSAGE_CHARS, end)]
            if offsets:
                end = min(offsets, key=lambda at: zlib.crc32(text[at : at + _HASHED_CHARS].encode("utf-8", "replace")))
                break
        # A tab at the start is a blank cell, and holds the next one in its column.
        yield start, text[start:end].rstrip().lstrip(" \n")
        start = end
    if rest := text[start:].rstrip().lstrip(" \n"):
        yield start, rest
