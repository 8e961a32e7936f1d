"""Word's headers and footers. Each is read once, since a letter keeps its sender and its reference there."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.office.package import Element, attribute, is_on
from surefoot.knowledge.readers.office.word_text import Story

_PAGE_FIELD = re.compile(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES)\b", re.I)


def margin_parts(body: Story, section: Element, settings: Element) -> Iterator[tuple[str, str]]:
    """The kind, `header` or `footer`, and the part of each that the section prints."""
    printed = {"first": _is_set(section, "titlePg"), "even": _is_set(settings, "evenAndOddHeaders")}
    for kind in ("header", "footer"):
        for reference in section.iterchildren(f"{{*}}{kind}Reference"):
            part = body.package.target(body.part, reference)
            if part and printed.get(attribute(reference, "type") or "", True):
                yield kind, part


def margin_blocks(body: Story, parts: Iterable[str], page: int) -> list[Block]:
    """Their blocks, without repeats and without the lines that number the pages. None is a heading."""
    blocks: list[Block] = []
    for part in parts:
        # The document is worth reading without a header that is damaged.
        with suppress(UnreadableDocument):
            root = body.package.tree(part)
            for paragraph in list(filter(_numbers_pages, root.iter("{*}p"))):
                paragraph.clear()
            blocks += Story(body.package, part, body.styles, body.numbering, lambda _: "", lambda _: []).blocks(root)
    return list(dict.fromkeys(Block(b.text, page, kind="table" if b.kind == "table" else "text") for b in blocks))


def _is_set(settings: Element, name: str) -> bool:
    return any(is_on(attribute(each) or "on") for each in settings.iterchildren(f"{{*}}{name}"))


def _numbers_pages(paragraph: Element) -> bool:
    fields = paragraph.iter("{*}instrText", "{*}fldSimple")
    return any(_PAGE_FIELD.match(attribute(each, "instr") or each.text or "") for each in fields)
