"""Recognises a file's scanned pages one at a time, and stores each, so that an interrupted sync goes on at the next."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from surefoot import Context
from surefoot.knowledge.document import Document, UnreadableDocument
from surefoot.knowledge.readers.layout.page import Page
from surefoot.knowledge.readers.reading import read_with
from surefoot.knowledge.readers.version import can_recognise
from surefoot.knowledge.storage import recognised
from surefoot.knowledge.storage.indexing import write


@dataclass(frozen=True)
class Unrecognised:
    """The pages that a file needs recognised before it can be read."""

    content_hash: str
    pages: list[int]


def read_known(name: str, data: bytes, known: Mapping[int, Page]) -> Document | Unrecognised:
    """Read the file with these recognised pages, or say which it needs."""
    missing = []

    def look_up(number: int, _: object) -> Page | None:
        if number not in known:
            missing.append(number)
        return known.get(number)

    try:
        document = read_with(name, data, look_up)
    except UnreadableDocument:
        if not (missing and can_recognise()):
            raise
    else:
        if not (missing and can_recognise()):
            return document
    return Unrecognised(hashlib.sha256(data).hexdigest(), missing)


def recognise_all(ctx: Context, name: str, wanted: Unrecognised, recognise: Callable[[int], Page]) -> dict[int, Page]:
    pages = ctx.read(partial(recognised.pages_of, content_hash=wanted.content_hash))
    for count, number in enumerate(wanted.pages, 1):
        if number not in pages:
            ctx.note(f"Recognising {name}, page {number:,} ({count:,} of {len(wanted.pages):,} scanned)")
            pages[number] = recognise(number)
            write(ctx, partial(recognised.add, content_hash=wanted.content_hash, page=pages[number]))
    return pages
