"""A document's date and metadata, and what stays of them when another file takes its place."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from surefoot import Database
from surefoot.knowledge.analysis import periods
from surefoot.knowledge.analysis.profile import Profile
from surefoot.knowledge.characters import storable
from surefoot.knowledge.readers.version import is_outdated
from surefoot.knowledge.storage.catalogue import existing
from surefoot.knowledge.storage.schema import with_passages

COLUMNS = ("source", "day", "is_day_given", "metadata", "profile")
# A cover is at most 60 blocks, and so at most as many passages.
_COVER_PASSAGES = 60


@dataclass(frozen=True)
class Labels:
    """The date, metadata and source that come with one file."""

    given_day: date | None
    shown_day: date | None
    metadata: dict[str, str]
    profile: Profile
    source: str | None


def merged(db: Database, entry: Mapping[str, Any], new: Labels) -> dict[str, Any]:
    """The values of `COLUMNS` for a new file, merged with those of the document that it replaces."""
    found = db.execute(
        """SELECT content_hash, source, day, is_day_given, metadata, reading_version, needs_ocr FROM knowledge_documents
           WHERE topic = :topic AND name = :name""",
        dict(entry),
    ).fetchone()
    content_hash, source, day, is_given, stored, version, needs_ocr = found or (None, None, None, 0, "{}", None, 0)
    is_same_file, shown = content_hash == entry["content_hash"], new.shown_day and new.shown_day.isoformat()
    if is_given is None:
        is_given = day is not None and (day != shown if is_same_file else not _shows(db, entry, day))
    if new.given_day:
        day, is_given = new.given_day.isoformat(), True
    elif is_same_file and is_outdated(version, needs_ocr=bool(needs_ocr)):
        # Searches filter by date, so reading the same file again only fills in a date that is missing.
        day = day or shown
    elif not is_given:
        # A date that was only read from the old text is replaced by the date in the new text.
        day = shown or day
    metadata = json.loads(stored) | new.metadata
    return {
        "source": new.source or (source if is_same_file else None),
        "day": day,
        "is_day_given": int(is_given),
        "metadata": json.dumps(metadata, sort_keys=True),
        "profile": json.dumps(vars(new.profile.with_metadata(metadata))),
    }


def confirm_days(db: Database, topic: str, names: Iterable[str]) -> None:
    """Mark these documents' dates as given by a person, so that a new file does not change them."""
    topic = existing(db, topic)
    rows = [{"topic": topic, "name": name} for name in names]
    db.executemany("UPDATE knowledge_documents SET is_day_given = 1 WHERE topic = :topic AND name = :name", rows)


def set_sources(db: Database, topic: str, sources: Mapping[str, str]) -> None:
    """Note where the files of these documents are now."""
    topic = existing(db, topic)
    rows = [{"topic": topic, "name": name, "source": storable(source)} for name, source in sources.items()]
    db.executemany("UPDATE knowledge_documents SET source = :source WHERE topic = :topic AND name = :name", rows)


def _shows(db: Database, entry: Mapping[str, Any], day: str) -> bool:
    """Whether the stored name or cover shows `day`. For old rows, this is how a given date is told from a read one."""
    cover = db.execute(
        f"""SELECT p.section, p.heading, p.text FROM knowledge_documents d {with_passages(db, "d.edition")}
            WHERE d.topic = :topic AND d.name = :name ORDER BY p.id LIMIT {_COVER_PASSAGES}""",
        dict(entry),
    )
    return date.fromisoformat(day) in periods.days("\n".join([entry["name"], *(text for row in cover for text in row)]))
