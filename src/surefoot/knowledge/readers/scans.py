"""What PDFs and picture files have in common: pages, some of which must be recognised."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.layout.blocks import blocks_of
from surefoot.knowledge.readers.layout.page import Page, Recogniser

# Pages, not bytes, set the time and memory that a file takes. Long filings have several hundred.
MAX_PAGES = 5000
# More than this, an A4 page at 300 dots an inch, makes nothing easier to read.
RECOGNISED_PIXELS = 9_000_000
# A scan may carry a stamp, or a header and a footer, as text.
STAMP_CHARS = 200


def with_recognised(page: Page, recogniser: Recogniser | None, work: Callable[[], Page]) -> Page:
    """A page's own text, together with what was found in its picture."""
    found = recogniser(page.number, work) if recogniser else None
    if found is None or not found.words:
        # Beside a page of text, a picture with no print in it is a photograph. Alone, it may be handwriting.
        is_alone = sum(len(word.text) for word in page.words) < STAMP_CHARS
        return replace(page, is_unread=found is None or found.is_unread or is_alone)
    return replace(found, words=page.words + found.words, turned=page.turned)


def blocks_and_unread(pages: Iterable[Page]) -> tuple[list[Block], tuple[int, ...]]:
    unread, recognised = [], set()

    def noted() -> Iterator[Page]:
        for page in pages:
            unread.extend([page.number] * page.is_unread)
            recognised.update([page.number] * page.is_recognised)
            yield page

    blocks = blocks_of(noted())
    return [replace(block, recognised=True) if block.page in recognised else block for block in blocks], tuple(unread)
