"""The sync flow: read, embed, refresh. Each step asks the tables what is left, so any of them can resume."""

import datetime
import hashlib
import os
from collections.abc import Iterable, Iterator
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
from surefoot.knowledge.storage.schema import MIGRATIONS
from surefoot.knowledge.syncing.embedding import embed_topic
from surefoot.knowledge.syncing.files import find_files, name_documents
from surefoot.knowledge.syncing.reader import Job, contents, prepare_all

SCHEMA = Schema("knowledge", MIGRATIONS, on_start=caches.refresh_on_start, after_copy=keywords.add_all)
_OUTCOMES = ("added", "replaced", "reread", "unchanged", "removed", "skipped")


class SyncInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    topic: str = Field(min_length=1, max_length=catalogue.MAX_TOPIC_CHARS)
    paths: list[str] = Field(default=[], description="Files and folders. With none, outdated documents are read again.")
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
    report: dict[str, list[Any]] = {outcome: [] for outcome in _OUTCOMES}
    partly_scanned, recognised = [], []
    moved: dict[str, str] = {}
    rereads = [] if given.paths else list(_rereads(known.values()))

    def jobs() -> Iterator[Job]:
        yield from rereads
        for path in files:
            old = known.get(names[path])
            if job := _job(path, names[path], old, given):
                yield job
            else:
                report["unchanged"].append(names[path])
                if old and not os.path.exists(old.source or ""):  # noqa: PTH110 (false, too, where it may not look)
                    moved[old.name] = str(path)

    with closing(prepare_all(ctx, jobs())) as prepared_files:
        for job, prepared in prepared_files:
            if isinstance(prepared, UnreadableDocument):
                reason = why_skipped(prepared, is_known=job.name in known)
                report["skipped"].append({"document": job.name, "reason": reason})
                ctx.note(reason)
                continue
            indexing.store(ctx, given.topic, prepared)
            report[_outcome(known.get(job.name), prepared)].append(job.name)
            if prepared.scanned_pages:
                partly_scanned.append({"document": job.name, "pages": prepared.scanned_pages})
            if prepared.recognised_pages:
                recognised.append({"document": job.name, "pages": prepared.recognised_pages})
            ctx.note(f"Read {job.name} ({sum(map(len, report.values())):,} of {len(files) + len(rereads):,})")
    if given.date and report["unchanged"]:
        indexing.write(ctx, lambda db: labels.confirm_days(db, given.topic, report["unchanged"]))
    if moved:
        indexing.write(ctx, lambda db: labels.set_sources(db, given.topic, moved))
    exists = bool(known or report["added"])
    if given.prune and files and exists:
        report["removed"] = ctx.transact("prune", lambda db: catalogue.unlist_others(db, given.topic, names.values()))
    indexing.free_space(ctx, given.topic)
    for key in given.resource_keys if exists else ():
        try:
            indexing.write(ctx, partial(catalogue.bind, key=key, topic=given.topic))
        except InputError as error:
            raise PermanentError(str(error)) from None
    return {**report, "scannedPages": partly_scanned, "recognisedPages": recognised, "otherFiles": len(other_files)}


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
    outdated = [document.name for document in stored if document.outdated]
    # A run that an earlier release began lacks these in its report.
    read = {"reread": [], "recognisedPages": []} | read
    return {"topic": topic, **sizes, **read, "outdated": outdated, **embed, "build": state["build"]}


def why_skipped(error: UnreadableDocument, *, is_known: bool) -> str:
    return f"{error} Searches still find its earlier text." if is_known else str(error)


def stored_documents(db: Database, topic: str) -> list[StoredDocument]:
    try:
        return catalogue.documents(db, topic)
    except NotFound:
        return []


def _outcome(old: StoredDocument | None, new: indexing.Prepared) -> str:
    if old is None:
        return "added"
    return "reread" if old.outdated and old.content_hash == new.entry["content_hash"] else "replaced"


def _job(path: Path, name: str, old: StoredDocument | None, given: SyncInput) -> Job | None:
    """The job that reads this file, or None if the topic already has it with the same content, reading and labels."""
    job = Job(path, name, given.date, given.metadata)
    if old is None or old.outdated or not _is_same_file(job, old):
        return job
    return None if given.date in (None, old.date) and given.metadata.items() <= old.metadata.items() else job


def _rereads(stored: Iterable[StoredDocument]) -> Iterator[Job]:
    """Jobs for the outdated documents whose files are still there. A file that has changed was not asked for."""
    for old in stored:
        if old.outdated and old.source and _is_same_file(job := Job(Path(old.source), old.name, None, {}), old):
            yield job


def _is_same_file(job: Job, old: StoredDocument) -> bool:
    try:
        return hashlib.sha256(contents(job)).hexdigest() == old.content_hash
    except UnreadableDocument:
        return False
