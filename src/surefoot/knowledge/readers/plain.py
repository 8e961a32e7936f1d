"""Plain text, and the blocks of Markdown. A form feed starts a new page."""

import re
from collections.abc import Iterator, Sequence

from surefoot.knowledge.characters import collapse, unwrap
from surefoot.knowledge.document import Block, is_chinese_heading, paragraph
from surefoot.knowledge.readers.margins import without_margins
from surefoot.knowledge.readers.text_tables import find_tables

_HASH_HEADING = re.compile(r" {0,3}#{1,6}\s+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}|[-=+ ]{7,}|[\u2500-\u257f]{3,}")
# An entry of a list, or the indent or the number that opens a Chinese paragraph.
_OPENING = re.compile(
    r"\s*(?:[-*+•]|\d{1,2}[.)])\s|\u3000|\s*(?:[一二三四五六七八九十]+、|第[一二三四五六七八九十百]+[节章条]\s)"
)
_CHINESE_FIELD = re.compile(r"\s*\w{1,10}：\S")
# No text is wrapped as narrowly as this.
_SHORT_LINE_CHARS = 30
_FENCE = re.compile(r"\s*(?:```|~~~)")


def read_plain(text: str) -> list[Block]:
    pages = text.split("\f")
    numbered = len(pages) > 1
    return without_margins(
        [block for number, page in enumerate(pages, 1) for block in plain_blocks(page, number if numbered else None)]
    )


def plain_blocks(text: str, page: int | None) -> Iterator[Block]:
    lines = text.splitlines()
    fenced, is_open = [], False
    for line in lines:
        is_open ^= bool(_FENCE.match(line))
        fenced.append(is_open)
    done = 0
    for start, end, table in [*find_tables(lines), (len(lines), len(lines), "")]:
        for is_heading, group in _groups(lines[done:start], fenced[done:start]):
            if prose := unwrap("\n".join(group)):
                yield Block(prose, page, kind="heading") if is_heading else paragraph(prose, page, emphasised=False)
        if table:
            yield Block(table, page, kind="table")
        done = end


def _are_entries(above: str, below: str) -> bool:
    """Whether joining two lines would run one's value into the other, as "100" above "200" would make "100 200"."""
    above = above.strip()
    if len(above) > _SHORT_LINE_CHARS:
        return False
    is_form = _CHINESE_FIELD.match(above) and _CHINESE_FIELD.match(below)
    return bool(is_form) or (above[-1:].isdecimal() and below.lstrip()[:1].isdecimal())


def _groups(lines: Sequence[str], fenced: Sequence[bool]) -> Iterator[tuple[bool, list[str]]]:
    """Runs of lines that belong together, and whether each is marked as a heading."""
    group: list[str] = []
    for line, is_code in zip(lines, fenced, strict=True):
        heading = None if is_code else _HASH_HEADING.match(line)
        underline = not is_code and bool(_UNDERLINE.fullmatch(line.strip()))
        blank = not collapse(line)
        # A numbered line, or one that introduces the next, did not wrap if it stops short of that one.
        last = group[-1].strip() if group and len(group[-1]) + 2 < len(line) else ""
        follows_title = last.endswith("：") or (len(group) == 1 and is_chinese_heading(last))
        opens = follows_title or _OPENING.match(line) or (group and _are_entries(group[-1], line))
        if group and (heading or underline or blank or opens):
            yield underline and len(group) == 1, group
            group = []
        if heading and collapse(heading[1]):
            yield True, [heading[1].rstrip().removesuffix(" " + line.split()[0])]
        elif not (blank or underline):
            group.append(line)
    if group:
        yield False, group
