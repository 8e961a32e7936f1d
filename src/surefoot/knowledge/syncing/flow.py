"""The sync flow: read, embed, refresh. Each step asks the tables what is left, so any of them can resume."""

import datetime
import hashlib
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from surefoot import Context, Database, Flow, InputError, NotFound, PermanentError, Schema
from surefoot.knowledge.caching import caches
from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.storage import catalogue, indexing, keywords, labels
from surefoot.knowledge.storage.catalogue import StoredDocument
from surefoot.knowledge.storage.schema import create_tables, note_given_days
from surefoot.knowledge.syncing.embedding import embed_topic
from surefoot.knowledge.syncing.files import find_files, name_documents
from surefoot.knowledge.syncing.reader import Job, contents, prepare_all

SCHEMA = Schema(
    "knowledge", [create_tables, note_given_days], on_start=caches.refresh_on_start, after_copy=keywords.add_all
)


class SyncInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    topic: str = Field(min_length=1, max_length=catalogue.MAX_TOPIC_CHARS)
    paths: list[str] = Field(default=[], description="Files and folders. With none, the topic is only embedded.")
    date: datetime.date | None = Field(default=None, description="The documents' date, in place of the one they show.")
    metadata: dict[str, str] = Field(default={}, description="Added to each document's, for searches to filter by.")
    resource_keys: list[str] = Field(default=[], description="Resource keys that stand for the topic.")
    prune: bool = Field(default=False, description="Remove the topic's documents that are not among the paths.")


sync = Flow("knowledge-sync", input=SyncInput, schemas=[SCHEMA])
READING: dict[str, Any] = {"stage": "READING", "single_flight": lambda topic: f"knowledge:read:{topic}"}
# One at a time, or two topics that share a text would each pay for it.
EMBEDDING: dict[str, Any] = {"stage": "EMBEDDING", "after": "read", "single_flight": "knowledge:embed"}


@sync.step(**READING)
def read(ctx: Context) -> dict[str, Any]:
    given = SyncInput.model_validate(ctx.input)
    files, other_files = find_files(given.paths)
    known = {document.name: document for document in ctx.read(partial(stored_documents, topic=given.topic))}
    names = name_documents(files, {document.source: name for name, document in known.items()})
    report: dict[str, list[Any]] = {outcome: [] for outcome in ("added", "replaced", "unchanged", "removed", "skipped")}
    partly_scanned = []

    def jobs() -> Iterator[Job]:
        for path in files:
            old = known.get(names[path])
            if job := _job(path, names[path], old, given):
                yield job
            else:
                report["unchanged"].append(names[path])

    with closing(prepare_all(jobs())) as prepared_files:
        for job, prepared in prepared_files:
            if isinstance(prepared, UnreadableDocument):
                reason = why_skipped(prepared, is_known=job.name in known)
                report["skipped"].append({"document": job.name, "reason": reason})
                ctx.note(reason)
                continue
            indexing.store(ctx, given.topic, prepared)
            report["replaced" if job.name in known else "added"].append(job.name)
            if prepared.scanned_pages:
                partly_scanned.append({"document": job.name, "pages": prepared.scanned_pages})
            ctx.note(f"Read {job.name} ({sum(map(len, report.values())):,} of {len(files):,})")
    if given.date and report["unchanged"]:
        indexing.write(ctx, lambda db: labels.confirm_days(db, given.topic, report["unchanged"]))
    exists = bool(known or report["added"])
    if given.prune and files and exists:
        report["removed"] = ctx.transact("prune", lambda db: catalogue.keep_only(db, given.topic, names.values()))
    for key in given.resource_keys if exists else ():
        try:
            indexing.write(ctx, partial(catalogue.bind, key=key, topic=given.topic))
        except InputError as error:
            raise PermanentError(str(error)) from None
    indexing.free_space(ctx)
    return {**report, "scannedPages": partly_scanned, "otherFiles": len(other_files)}


@sync.step(**EMBEDDING)
def embed(ctx: Context, topic: str) -> dict[str, Any]:
    if not ctx.read(partial(stored_documents, topic=topic)):
        return {"model": None, "embedded": 0, "notice": None}
    return embed_topic(ctx, topic)


@sync.step(stage="REFRESHING")
def refresh(ctx: Context, topic: str, read: dict[str, Any], embed: dict[str, Any]) -> dict[str, Any]:
    state = indexing.write(ctx, lambda db: caches.refresh(db, ctx.settings, strict=False))
    stored = ctx.read(partial(stored_documents, topic=topic))
    sizes = {"documents": len(stored), "passages": sum(document.passages for document in stored)}
    return {"topic": topic, **sizes, **read, **embed, "build": state["build"]}


def why_skipped(error: UnreadableDocument, *, is_known: bool) -> str:
    return f"{error} Searches still find its earlier text." if is_known else str(error)


def stored_documents(db: Database, topic: str) -> list[StoredDocument]:
    try:
        return catalogue.documents(db, topic)
    except NotFound:
        return []


def _job(path: Path, name: str, old: StoredDocument | None, given: SyncInput) -> Job | None:
    """The job that reads this file, or None if the topic already has it with the same content and labels."""
    job = Job(path, name, given.date, given.metadata)
    try:
        if old is None or hashlib.sha256(contents(job)).hexdigest() != old.content_hash:
            return job
    except UnreadableDocument:
        return job
    return None if given.date in (None, old.date) and given.metadata.items() <= old.metadata.items() else job
