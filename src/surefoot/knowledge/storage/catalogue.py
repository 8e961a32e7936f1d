"""Topics, their resource keys and their documents."""

import difflib
import json
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from surefoot import Database, InputError, NotFound
from surefoot.knowledge.analysis.cutting import Passage
from surefoot.knowledge.analysis.edition import POSITION_BITS
from surefoot.knowledge.characters import folded, storable
from surefoot.knowledge.readers.version import is_outdated
from surefoot.knowledge.storage import discards, recognised, watermark
from surefoot.knowledge.storage.schema import lock, with_passages

# Names are indexed, and PostgreSQL refuses index entries of more than about 2,700 bytes.
MAX_TOPIC_CHARS = 200


@dataclass(frozen=True)
class Topic:
    name: str
    keys: list[str]
    documents: int
    passages: int
    model: str | None
    dimension: int | None
    index: str | None
    # Whether every passage has a vector of `model`.
    embedded: bool

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class StoredDocument:
    name: str
    title: str
    date: date | None
    metadata: dict[str, str]
    pages: int | None
    passages: int
    source: str | None
    content_hash: str
    # Whether reading the file again may give more, because a reader has improved or OCR has been installed.
    outdated: bool

    def as_json(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name != "content_hash"}
        return shown | {"date": self.date and self.date.isoformat(), "contentHash": self.content_hash}


def checked_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_TOPIC_CHARS:
        raise InputError(f"A topic's name or key has 1 to {MAX_TOPIC_CHARS} characters, and {name[:40]!r} does not.")
    return storable(name)


def no_such(what: str, name: str, known: Collection[str], command: str) -> NotFound:
    missing = f'There is no {what} "{name}".'
    if nearest := difflib.get_close_matches(name, list(known)[:1000], n=1):
        return NotFound(f'{missing} Did you mean "{nearest[0]}"?')
    return NotFound(missing).with_command(command)


def no_such_topic(name: str, known: Collection[str]) -> NotFound:
    return no_such("topic", name, known, "Make it with: surefoot kb add TOPIC PATH")


def no_such_document(name: str, known: Collection[str]) -> NotFound:
    return no_such("document", name, known, "See the topic's documents with: surefoot kb list TOPIC")


def topic_map(db: Database) -> dict[str, str]:
    """Map each resource key, and each topic's own name, to its topic."""
    rows = db.execute(
        "SELECT resource_key, topic FROM knowledge_keys UNION ALL SELECT name, name FROM knowledge_topics"
    )
    return {row[0]: row[1] for row in rows}


def collection_map(db: Database) -> dict[str, dict[str, Any]]:
    rows = db.execute("SELECT name, revision, embedded, model, dimension, vector_index FROM knowledge_topics")
    return {
        name: {"revision": revision, "embedded": done == revision, "model": model, "dimension": size, "index": index}
        for name, revision, done, model, size, index in rows
    }


def resolve(db: Database, key: str) -> str:
    """The topic that has this name or key, or else the name for a new one."""
    row = db.execute("SELECT topic FROM knowledge_keys WHERE resource_key = :key", {"key": storable(key)}).fetchone()
    return str(row[0]) if row else checked_name(key)


def existing(db: Database, key: str) -> str:
    topic = resolve(db, key)
    if db.execute("SELECT 1 FROM knowledge_topics WHERE name = :topic", {"topic": topic}).fetchone() is None:
        raise no_such_topic(key, topic_map(db))
    return topic


def topics(db: Database) -> list[Topic]:
    """List every topic in order of name, with its keys, its counts of documents and passages, and its model."""
    sizes = db.execute(
        """SELECT d.topic, count(*), sum(e.size) FROM knowledge_documents d
           JOIN knowledge_editions e ON e.id = d.edition GROUP BY d.topic"""
    )
    counts = {topic: (count, int(size)) for topic, count, size in sizes}
    keys: dict[str, list[str]] = {}
    for key, topic in sorted(db.execute("SELECT resource_key, topic FROM knowledge_keys")):
        keys.setdefault(topic, []).append(key)
    return [
        Topic(
            name,
            keys.get(name, []),
            *counts.get(name, (0, 0)),
            of["model"],
            of["dimension"],
            of["index"],
            of["embedded"],
        )
        for name, of in sorted(collection_map(db).items())
    ]


def documents(db: Database, topic: str) -> list[StoredDocument]:
    """List a topic's documents in order of name. Raise `NotFound` if there is no such topic."""
    rows = db.execute(
        """SELECT d.name, d.title, d.day, d.metadata, d.pages, e.size, d.source, d.content_hash,
                  d.reading_version, d.needs_ocr
           FROM knowledge_documents d JOIN knowledge_editions e ON e.id = d.edition WHERE d.topic = :topic""",
        {"topic": existing(db, topic)},
    )
    return [
        StoredDocument(
            name,
            title,
            day and date.fromisoformat(day),
            json.loads(metadata),
            pages,
            size,
            source,
            content_hash,
            outdated=is_outdated(version, needs_ocr=bool(needs_ocr)),
        )
        for name, title, day, metadata, pages, size, source, content_hash, version, needs_ocr in sorted(rows)
    ]


def passages(db: Database, topic: str, document: str, *, section: str | None = None) -> list[Passage]:
    """A document's passages in order. `section` matches any part of a section's name, in any case."""
    rows = db.execute(
        f"""SELECT p.id % {1 << POSITION_BITS}, p.page, p.section, p.heading, p.kind, p.text, p.is_recognised
            FROM knowledge_documents d {with_passages(db, "d.edition")}
            WHERE d.topic = :topic AND d.name = :name ORDER BY p.id""",
        {"topic": resolve(db, topic), "name": storable(document)},
    )
    found = (replace(Passage(*row[:-1]), recognised=bool(row[-1])) for row in rows)
    return [passage for passage in found if folded(section or "") in folded(passage.section or passage.heading)]


def mark_changed(db: Database, topic: str) -> None:
    """Give the topic a new revision and raise the watermark. This creates the topic if it is new."""
    db.execute(
        """INSERT INTO knowledge_topics (name, revision) VALUES (:topic, :revision)
           ON CONFLICT (name) DO UPDATE SET revision = excluded.revision""",
        {"topic": topic, "revision": secrets.token_hex(8)},
    )
    watermark.advance(db)


def bind(db: Database, key: str, topic: str) -> None:
    """Let a resource key, such as "symbol:AAPL", stand for a topic wherever one is named."""
    lock(db)
    entry = {"key": checked_name(key), "topic": existing(db, topic)}
    if db.execute("SELECT 1 FROM knowledge_topics WHERE name = :key", entry).fetchone():
        raise InputError(f'"{key}" is the name of a topic, so it cannot be a key.')
    db.execute(
        """INSERT INTO knowledge_keys VALUES (:key, :topic)
           ON CONFLICT (resource_key) DO UPDATE SET topic = excluded.topic""",
        entry,
    )
    watermark.advance(db)


def keep_only(db: Database, topic: str, names: Iterable[str]) -> list[str]:
    """Remove the topic's documents that are not in `names`, and return the names of those removed.

    Their passages go in the same transaction, and so do the vectors that no other document uses.
    """
    topic = resolve(db, topic)
    removed = unlist_others(db, topic, names)
    discards.sweep_held(db, topic)
    return removed


def remove(db: Database, topic: str, names: Iterable[str] | None = None) -> list[str]:
    """Remove these documents, or with None the whole topic. Returns the names of the documents removed.

    Their passages go in the same transaction, and so do the vectors that no other document uses.
    """
    topic = existing(db, topic)
    removed = _unlist(db, topic, names)
    discards.sweep_held(db, topic)
    return removed


def discard(db: Database, topic: str, names: Iterable[str] | None) -> list[str]:
    """Like `remove`, but leave the passages and vectors to sweeps, so that no other writer waits for long."""
    topic = existing(db, topic)
    removed = _unlist(db, topic, names)
    discards.release(db, topic)
    return removed


def unlist_others(db: Database, topic: str, names: Iterable[str]) -> list[str]:
    """Take the documents that are not in `names` out of the topic, and hold their editions as discards."""
    lock(db)
    kept, topic = set(map(storable, names)), resolve(db, topic)
    sql = "SELECT name, edition, content_hash FROM knowledge_documents WHERE topic = :topic"
    dropped = {name: rest for name, *rest in db.execute(sql, {"topic": topic}) if name not in kept}
    for name, (edition, content_hash) in dropped.items():
        key = {"topic": topic, "name": name}
        db.execute("DELETE FROM knowledge_documents WHERE topic = :topic AND name = :name", key)
        discards.hold_if_unused(db, edition, topic)
        recognised.delete_unused(db, content_hash)
    if dropped:
        mark_changed(db, topic)
    return sorted(dropped)


def _unlist(db: Database, topic: str, names: Iterable[str] | None) -> list[str]:
    lock(db)
    present = {document.name for document in documents(db, topic)}
    doomed = present if names is None else set(map(storable, names))
    if unknown := doomed - present:
        raise no_such_document(min(unknown), present)
    dropped = unlist_others(db, topic, present - doomed)
    if names is None:
        db.execute("DELETE FROM knowledge_keys WHERE topic = :topic", {"topic": topic})
        db.execute("DELETE FROM knowledge_topics WHERE name = :topic", {"topic": topic})
        watermark.advance(db)
    return dropped
