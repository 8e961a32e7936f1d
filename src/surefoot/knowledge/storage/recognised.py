"""Pages that OCR has read, by their file's hash. They let a sync resume, and go with their documents."""

import datetime
import json

from surefoot import Database
from surefoot.knowledge.readers.layout.page import Page, Rule, Word
from surefoot.knowledge.readers.version import RECOGNITION_VERSION

# The pages of a file that never became a document are deleted after this long.
_KEPT = datetime.timedelta(days=30)


def pages_of(db: Database, content_hash: str) -> dict[int, Page]:
    rows = db.execute(
        "SELECT page, layout FROM knowledge_recognised WHERE content_hash = :hash AND version = :version",
        {"hash": content_hash, "version": RECOGNITION_VERSION},
    )
    return {number: _page(number, layout) for number, layout in rows}


def add(db: Database, content_hash: str, page: Page) -> None:
    today = datetime.date.today()
    db.execute("DELETE FROM knowledge_recognised WHERE pending_since < :old", {"old": str(today - _KEPT)})
    layout = json.dumps(
        [page.is_unread, page.paper, page.words, page.horizontals, page.verticals, page.edges], default=float
    )
    db.execute(
        """INSERT INTO knowledge_recognised VALUES (:hash, :page, :version, :today, :layout)
           ON CONFLICT (content_hash, page) DO UPDATE SET version = excluded.version, layout = excluded.layout""",
        {
            "hash": content_hash,
            "page": page.number,
            "version": RECOGNITION_VERSION,
            "today": str(today),
            "layout": layout,
        },
    )


def keep(db: Database, content_hash: str) -> None:
    """Keep a file's pages for as long as it is a document, so that a better reader need not recognise them again."""
    db.execute(
        "UPDATE knowledge_recognised SET pending_since = NULL WHERE content_hash = :hash", {"hash": content_hash}
    )


def delete_unused(db: Database, content_hash: str) -> None:
    db.execute(
        """DELETE FROM knowledge_recognised WHERE content_hash = :hash
           AND NOT EXISTS (SELECT 1 FROM knowledge_documents WHERE content_hash = :hash)""",
        {"hash": content_hash},
    )


def _page(number: int, layout: str) -> Page:
    is_unread, (top, bottom), words, *rules = json.loads(layout)
    horizontals, verticals, edges = ([Rule(*rule) for rule in own] for own in rules)
    words = [Word(*word) for word in words]
    return Page(
        number, words, horizontals, verticals, edges, (top, bottom), is_recognised=bool(words), is_unread=is_unread
    )
