"""/api/knowledge. No route takes a path: a server reads no file that it was not started with."""

import datetime
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Body, Query
from pydantic import BaseModel

from surefoot import Conflict, Database, InputError, knowledge
from surefoot.knowledge.caching import caches
from surefoot.knowledge.storage import catalogue, discards
from surefoot.knowledge.syncing import uploads
from surefoot.web import Application, Caller, Operator, Router, Viewer

T = TypeVar("T")

router = Router(prefix="/knowledge", tags=["knowledge"])
application = Application(router, [uploads.upload, knowledge.sync])


class Topic(BaseModel):
    name: str
    documents: int
    passages: int
    model: str | None
    index: str | None
    embedded: bool
    keys: list[str]


class TopicDocument(BaseModel):
    name: str
    title: str
    date: str | None
    metadata: dict[str, str]
    pages: int | None
    passages: int
    contentHash: str
    outdated: bool


class Hit(BaseModel):
    document: str
    page: int | None
    section: str
    heading: str
    position: int
    date: str | None
    text: str
    score: float
    recognised: bool


class Found(BaseModel):
    mode: str
    notice: str | None
    results: list[Hit]


class CacheCounts(BaseModel):
    hits: int
    misses: int


class Caches(BaseModel):
    build: int
    durationMs: int
    backend: str
    caches: dict[str, CacheCounts]


def _read(caller: Caller, fn: Callable[[Database], T]) -> T:
    return caller.read(fn, schemas=[knowledge.SCHEMA])


def _write(caller: Caller, fn: Callable[[Database], T]) -> T:
    return caller.write(fn, schemas=[knowledge.SCHEMA])


@router.get("/topics", response_model=list[Topic])
def list_topics(caller: Viewer) -> Any:
    """Every topic."""
    return [each.as_json() for each in _read(caller, knowledge.topics)]


@router.get("/documents", response_model=list[TopicDocument])
def list_documents(caller: Viewer, topic: str) -> Any:
    """The documents in a topic."""
    return [each.as_json() for each in _read(caller, lambda db: knowledge.documents(db, topic))]


@router.post("/documents", status_code=202, response_model=dict[str, str])
def upload_document(
    caller: Operator,
    topic: str,
    name: Annotated[str, Query(min_length=1, max_length=255, description="The file's name.")],
    body: Annotated[bytes, Body(media_type="application/octet-stream")],
    date: datetime.date | None = None,
) -> Any:
    """Starts a run that reads and embeds the file, and answers with its `runId`.

    A document of the same name keeps its date and metadata. The run's output says what became of the file.
    """
    given = {"topic": catalogue.checked_name(topic), "name": name, "date": date}
    file = uploads.id_for(given, body, caller.idempotency_key)
    _write(caller, lambda db: uploads.keep(db, file, body))
    try:
        run = caller.submit(uploads.upload, given | {"file": file})
    except Conflict:
        _write(caller, lambda db: uploads.drop(db, file))
        raise
    # A repeated request may come after its run has read the file.
    if run["stepsSucceeded"]:
        _write(caller, lambda db: uploads.drop(db, file))
    return {"runId": run["id"]}


@router.delete("/documents", response_model=list[str])
def remove_documents(
    caller: Operator,
    topic: str,
    name: Annotated[list[str] | None, Query()] = None,
    everything: Annotated[bool, Query(description="Remove the whole topic.")] = False,
) -> Any:
    """Remove the documents of these names, or the whole topic."""
    if bool(name) == everything:
        raise InputError("Give the documents' names, or else everything=true.")
    removed = _write(caller, lambda db: catalogue.discard(db, topic, name))
    caller.audit("documents.removed", f"{topic}: {', '.join(name or ['all'])}")
    while _read(caller, discards.next_to_sweep):
        _write(caller, discards.sweep)
    return removed


@router.get("/search", response_model=Found)
def search_topic(
    caller: Viewer,
    topic: str,
    q: str,
    document: Annotated[list[str] | None, Query()] = None,
    section: str | None = None,
    since: datetime.date | None = None,
    until: datetime.date | None = None,
    limit: int = 5,
    rerank: bool = True,
) -> Any:
    """The passages that best match `q`. `notice` says what the search had to do without, if anything."""
    filters: dict[str, Any] = {"document": document, "section": section, "since": since, "until": until}
    found = _read(
        caller,
        lambda db: knowledge.search(db, topic, q, settings=caller.settings, limit=limit, rerank=rerank, **filters),
    )
    return {"mode": found.mode, "notice": found.notice, "results": found.as_json()}


@router.get("/caches", response_model=Caches)
def get_caches(caller: Viewer) -> Any:
    """The watermark, and each cache's hits and misses."""
    return _read(caller, lambda db: caches.cache_state(db, caller.settings))


@router.post("/refresh", response_model=Caches)
def refresh_caches(caller: Operator) -> Any:
    """Build the maps again and raise the watermark. Answers with the caches' state."""
    state = _write(caller, lambda db: caches.refresh(db, caller.settings))
    caller.audit("knowledge.refreshed", f"build {state['build']}")
    return state
