"""Stores a document's passages in short transactions, then publishes them in one."""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any, Self, TypeVar

from surefoot import Context, Database
from surefoot.knowledge.analysis.edition import POSITION_BITS, Edition, edition_of
from surefoot.knowledge.analysis.profile import date_of, profile_of
from surefoot.knowledge.characters import storable
from surefoot.knowledge.document import Document
from surefoot.knowledge.readers import version
from surefoot.knowledge.storage import catalogue, discards, labels, recognised
from surefoot.knowledge.storage.keywords import BATCH_PASSAGES, add_batch
from surefoot.knowledge.storage.labels import Labels
from surefoot.knowledge.storage.schema import lock

T = TypeVar("T")

_COLUMNS = ("content_hash", "title", "pages", "reading_version", "needs_ocr", *labels.COLUMNS)


@dataclass(frozen=True)
class Prepared:
    """All that is stored of a document. Making it needs no database, so another process may."""

    name: str
    entry: dict[str, Any]
    labels: Labels
    edition: Edition
    scanned_pages: tuple[int, ...]
    recognised_pages: tuple[int, ...]

    @classmethod
    def of(cls, document: Document, day: date | None, metadata: Mapping[str, str], source: str | None = None) -> Self:
        entry = {
            "content_hash": document.content_hash,
            "title": storable(document.title),
            "pages": max((block.page or 0 for block in document.blocks), default=0) or None,
            "reading_version": version.READING_VERSION,
            # A page that OCR has tried and could not read is no reason to read the file again.
            "needs_ocr": int(bool(document.scanned_pages) and not version.can_recognise()),
        }
        own = Labels(day, date_of(document), dict(metadata), profile_of(document), source and storable(source))
        return cls(
            storable(document.name), entry, own, edition_of(document), document.scanned_pages, document.recognised_pages
        )


def index_document(
    ctx: Context, topic: str, document: Document, *, date: date | None = None, metadata: Mapping[str, str] | None = None
) -> int:
    """Make `document` searchable by keyword in `topic`, and return its passage count.

    It takes the place of any document of the same name, whose given date and metadata stay unless they are given anew.
    """
    texts = {key: str(value) for key, value in (metadata or {}).items()}
    count = store(ctx, topic, Prepared.of(document, date, texts))
    free_space(ctx, topic)
    return count


def store(ctx: Context, topic: str, prepared: Prepared) -> int:
    """Publish the document. The text that it replaces keeps its vectors until `free_space` is called."""
    if pages := prepared.scanned_pages:
        ctx.note(f"{prepared.name}: scanned pages are not indexed: {', '.join(map(str, pages))}.")
    key = {"topic": ctx.read(lambda db: catalogue.resolve(db, topic)), "name": prepared.name}
    prepared = replace(prepared, entry=prepared.entry | key | {"digest": prepared.edition.digest})
    published = ctx.read(partial(_is_published, prepared=prepared))
    while not published:
        published = write(ctx, partial(_advance, prepared=prepared))
    return len(prepared.edition.rows)


def free_space(ctx: Context, topic: str) -> None:
    """Delete what the topic no longer has, and whatever an interrupted removal has left."""
    topic = ctx.read(lambda db: catalogue.resolve(db, topic))
    if ctx.read(partial(discards.held_for, topic=topic)):
        write(ctx, partial(discards.release, topic=topic))
    while ctx.read(discards.next_to_sweep):
        write(ctx, discards.sweep)


def write(ctx: Context, work: Callable[[Database], T]) -> T:
    """Run `work` in a transaction under a new name, so that no checkpoint skips it. It must be safe to repeat."""
    result: T = ctx.transact(f"knowledge/{secrets.token_hex(8)}", work)
    return result


def _row(db: Database, prepared: Prepared) -> dict[str, Any]:
    return prepared.entry | labels.merged(db, prepared.entry, prepared.labels)


def _is_published(db: Database, prepared: Prepared) -> bool:
    entry = _row(db, prepared)
    found = db.execute(
        f"""SELECT {", ".join(_COLUMNS)} FROM knowledge_documents d JOIN knowledge_editions e ON e.id = d.edition
            WHERE d.topic = :topic AND d.name = :name AND e.digest = :digest""",
        entry,
    )
    return found.fetchone() == tuple(entry[column] for column in _COLUMNS)


def _advance(db: Database, prepared: Prepared) -> bool:
    """Store the next batch. If it is the last, publish the document and return True."""
    lock(db)
    edition = prepared.edition
    number, stored = _claim(db, edition)
    if batch := edition.rows[stored : stored + BATCH_PASSAGES]:
        first = (number << POSITION_BITS) + stored
        db.executemany(
            """INSERT INTO knowledge_passages
               VALUES (:id, :text_hash, :page, :section, :heading, :kind, :terms, :text, :is_recognised)""",
            [row | {"id": passage} for passage, row in enumerate(batch, first)],
        )
        add_batch(db, first)
        stored += len(batch)
        db.execute("UPDATE knowledge_editions SET stored = :stored WHERE id = :id", {"stored": stored, "id": number})
    if stored == len(edition.rows):
        _publish(db, _row(db, prepared) | {"edition": number})
    else:
        discards.hold_if_unused(db, number, prepared.entry["topic"])
    return stored == len(edition.rows)


def _claim(db: Database, edition: Edition) -> tuple[int, int]:
    """The edition's id, and how many of its passages are stored."""
    key = {"digest": edition.digest}
    row = db.execute("SELECT id, stored FROM knowledge_editions WHERE digest = :digest", key).fetchone()
    if row is None:
        (row,) = db.execute(
            """INSERT INTO knowledge_editions (digest, size, stored, layout, sections)
               VALUES (:digest, :size, 0, :layout, :sections) RETURNING id, stored""",
            {**key, "size": len(edition.rows), "layout": edition.layout, "sections": json.dumps(edition.sections)},
        )
    return row[0], row[1]


def _publish(db: Database, entry: dict[str, Any]) -> None:
    delete = "DELETE FROM knowledge_documents WHERE topic = :topic AND name = :name RETURNING edition, content_hash"
    old = db.execute(delete, entry).fetchall()
    columns = ("topic", "name", "edition", *_COLUMNS)
    db.execute(f"INSERT INTO knowledge_documents ({', '.join(columns)}) VALUES (:{', :'.join(columns)})", entry)
    discards.withdraw(db, entry["edition"])
    recognised.keep(db, entry["content_hash"])
    for edition, content_hash in old:
        discards.hold_if_unused(db, edition, entry["topic"])
        recognised.delete_unused(db, content_hash)
    catalogue.mark_changed(db, entry["topic"])
