"""Search. It reads one snapshot, so it sees one version of every document."""

import json
import shlex
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from surefoot import Database, InputError, SurefootError
from surefoot.knowledge.analysis.edition import POSITION_BITS, embedded_text
from surefoot.knowledge.caching.caches import QUERY_VECTOR_SECONDS, RESULT_SECONDS, Caches
from surefoot.knowledge.characters import storable
from surefoot.knowledge.models import choice
from surefoot.knowledge.models.errors import ModelUnavailable
from surefoot.knowledge.ranking.glossary import load_glossary
from surefoot.knowledge.ranking.weights import WEIGHTS
from surefoot.knowledge.storage import catalogue, watermark
from surefoot.knowledge.storage.schema import among
from surefoot.model.errors import command_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from surefoot.knowledge.ranking.collection import Collection
    from surefoot.knowledge.ranking.fusion import Ranked

# Several pages of text, and far more than any model reads of a question.
MAX_QUERY_CHARS = 10_000
MAX_RESULTS = 1000
# The reranker reads this many of the best. It can move a passage by half of the best score.
RERANKED, _RERANK_WEIGHT = 20, 0.5
_EMBEDS = "Adding a document, even again, embeds the whole topic."


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage that a search has found, with the name and date of its `document`.

    `page`, `section`, `heading`, `position` and `text` are those of the `Passage`. A higher `score` is a better match,
    but scores can be compared only within one search.
    """

    document: str
    page: int | None
    section: str
    heading: str
    position: int
    date: date | None
    text: str
    score: float
    # Whether OCR read the text, so that a figure is worth checking on its page.
    recognised: bool = False

    def as_json(self) -> dict[str, Any]:
        """The fields as a dict, with the date as ISO text."""
        return {name: getattr(self, name) for name in self.__slots__} | {"date": self.date and self.date.isoformat()}


class Results(list[Hit]):
    """A list of hits, the best first.

    `mode` is "hybrid" if vectors were used, and otherwise "keyword". `notice` is None, or says what the search had to
    do without, such as an embedding model. `command` is then what to type to mend that, if anything.
    """

    def __init__(self, hits: Iterable[Hit], mode: str, notice: str | None) -> None:
        super().__init__(hits)
        self.mode, self.notice, self.command = mode, notice, ""

    def as_json(self) -> list[dict[str, Any]]:
        """Each hit as a dict, with `mode` added, as `kb search --json` prints it."""
        return [hit.as_json() | {"mode": self.mode} for hit in self]


@dataclass(frozen=True)
class _Filters:
    documents: list[str] | None
    section: str | None
    since: str | None
    until: str | None
    metadata: dict[str, str]

    def admitted(self, collection: "Collection") -> list[bool]:
        present, wanted = {entry.name for entry in collection.documents}, set(self.documents or ())
        if unknown := wanted - present:
            raise catalogue.no_such_document(min(unknown), present)
        return [
            (self.documents is None or entry.name in wanted)
            and (self.since is None or (entry.day is not None and entry.day >= self.since))
            and (self.until is None or (entry.day is not None and entry.day <= self.until))
            and self.metadata.items() <= entry.metadata.items()
            for entry in collection.documents
        ]


def search(
    db: Database,
    topic: str,
    query: str,
    *,
    settings: Any = None,
    document: str | Iterable[str] | None = None,
    section: str | None = None,
    since: date | None = None,
    until: date | None = None,
    metadata: Mapping[str, object] | None = None,
    limit: int = 10,
    rerank: bool = True,
) -> Results:
    """Find the passages of `topic` that best answer `query`, which is plain text with no operators.

    In a step, use `retrieve`, which records its result.

    - `settings`: the engine's settings. Without them the search is by keyword only, and Redis is not used.
    - `document`: search only the documents of this name, or these names.
    - `section`: search only the sections whose name contains this text, in any case.
    - `since`, `until`: search only the documents dated in this range, which includes both ends.
    - `metadata`: search only the documents that have all of these values.
    - `limit`: the most hits to return, up to 1,000.
    - `rerank`: whether to use the `rerank_model` setting, if it is set.
    """
    from surefoot.knowledge.ranking.collection import open_collection
    from surefoot.knowledge.ranking.fusion import Ranking

    if len(query) > MAX_QUERY_CHARS:
        raise InputError(f"The query has {len(query):,} characters, and the limit is {MAX_QUERY_CHARS:,}. Shorten it.")
    if not 1 <= limit <= MAX_RESULTS:
        raise InputError(f"The limit must be from 1 to {MAX_RESULTS:,}, not {limit}.")
    names = None if document is None else sorted(map(storable, [document] if isinstance(document, str) else document))
    wanted = {key: str(value) for key, value in sorted((metadata or {}).items())}
    filters = _Filters(names, section, _day(since), _day(until), wanted)
    query = " ".join(query.encode("utf-8", "replace").decode().split())
    glossary = load_glossary(settings and settings.glossary)
    reranker = settings.rerank_model if settings and rerank else None

    mark = watermark.current(db)
    caches = Caches(mark.origin, settings)
    topic_map, collection_map = caches.maps(db, mark)
    if (name := topic_map.get(storable(topic))) is None:
        raise catalogue.no_such_topic(topic, topic_map)
    state = collection_map[name]
    embedder, notice, command = _embedder_for(name, state, settings)
    key = [mark.stamp, name, query, vars(filters), limit, glossary.digest, reranker, notice]
    if (cached := caches.look_up("results", key)) is not None:
        return _results(map(_revived, cached), embedder is not None, notice, command)

    collection = open_collection(db, mark.origin, name, state)
    admitted = filters.admitted(collection)
    faults: list[tuple[str, SurefootError]] = []

    def vector() -> "NDArray[np.float32] | None":
        try:
            return _query_vector(caches, embedder, state, query) if embedder and query else None
        except SurefootError as error:
            faults.append(("Keyword search only.", error))
            return None

    # The question is embedded while its keywords are looked up.
    with ThreadPoolExecutor(1) as aside:
        ranking, count = Ranking(db, collection, glossary, WEIGHTS), max(limit, RERANKED if reranker else 0)
        ranked = ranking.best(query, aside.submit(vector).result, admitted, section, count)
    if faults:
        embedder, notice, command = None, None, ""
    hits = _hits(db, collection, ranked)
    if reranker and hits:
        try:
            hits = _reranked(reranker, query, hits)
        except ModelUnavailable as error:
            faults.append(("Not reranked.", error))
    if not faults:
        caches.keep("results", key, [hit.as_json() for hit in hits[:limit]], RESULT_SECONDS)
    for effect, fault in faults:
        notice, command = f"{notice or ''} {effect} {fault.in_words or fault}".strip(), command_of(fault) or command
    return _results(hits[:limit], embedder is not None, notice, command)


def _results(hits: Iterable[Hit], used_vectors: bool, notice: str | None, command: str) -> Results:
    results = Results(hits, "hybrid" if used_vectors else "keyword", notice)
    results.command = command
    return results


def _day(day: date | None) -> str | None:
    return None if day is None else day.isoformat()[:10]


def _revived(hit: dict[str, Any]) -> Hit:
    return replace(Hit(**hit), date=hit["date"] and date.fromisoformat(hit["date"]))


def _embedder_for(topic: str, state: dict[str, Any], settings: Any) -> tuple[choice.Embedder | None, str | None, str]:
    """Return the embedder to search with, if any, a notice for the user, and the command that would remove it."""
    if settings is None:
        return None, "Keyword search only. Pass `settings` to use an embedding model.", ""
    try:
        embedder = choice.embedder(settings)
    except ModelUnavailable as error:
        return None, f"Keyword search only. {error.in_words or error}", command_of(error)
    command = f"Or, if no sync is at work on it, run: surefoot kb add {shlex.quote(topic)}"
    if state["model"] is None:
        return None, f"Keyword search only. The topic has no vectors yet. {_EMBEDS}", command
    if embedder.name not in (state["model"], state["model"].rpartition("@")[0]):
        cause = f'The vectors are from "{state["model"]}", not "{embedder.name}".'
        return None, f"Keyword search only. {cause} {_EMBEDS}", command
    return embedder, None if state["embedded"] else f"New passages may have no vectors yet. {_EMBEDS}", command


def _query_vector(
    caches: Caches, embedder: choice.Embedder, state: dict[str, Any], query: str
) -> "NDArray[np.float32]":
    import numpy as np

    key = [state["model"], query]
    if (numbers := caches.look_up("queryVectors", key)) is None:
        numbers = embedder.embed([query], query=True)[0].tolist() if embedder.id == state["model"] else []
        if len(numbers) != state["dimension"]:
            changed = f'"{embedder.name}" has changed since the topic was embedded. {_EMBEDS}'
            raise ModelUnavailable(changed).with_command("Or run: surefoot kb add TOPIC")
        caches.keep("queryVectors", key, numbers, QUERY_VECTOR_SECONDS)
    return np.array(numbers, np.float32)


def _hits(db: Database, collection: "Collection", ranked: "list[Ranked]") -> list[Hit]:
    rows = db.execute(
        f"SELECT id, page, section, heading, text, is_recognised FROM knowledge_passages WHERE id {among(db, 'ids')}",
        {"ids": json.dumps([each.passage for each in ranked])},
    )
    stored, hits = {row[0]: row[1:] for row in rows}, []
    for each in ranked:
        (page, section, heading, text, by_ocr), entry = stored[each.passage], collection.documents[each.document]
        day, position = date.fromisoformat(entry.day) if entry.day else None, each.passage % (1 << POSITION_BITS)
        score = round(each.score, 6)
        hits.append(Hit(entry.name, page, section or heading, heading, position, day, text, score, bool(by_ocr)))
    return hits


def _reranked(model: str, query: str, hits: list[Hit]) -> list[Hit]:
    """Add the reranker's scores to ours. They cannot replace ours, since it sees no company, year or statement."""
    read = hits[:RERANKED]
    scores = choice.rerank_scores(model, query, [embedded_text(hit.heading, hit.text) for hit in read])
    low, span = min(scores), max(scores) - min(scores) or 1
    raised = [
        replace(hit, score=round(hit.score + _RERANK_WEIGHT * hits[0].score * (score - low) / span, 6))
        for hit, score in zip(read, scores, strict=True)
    ]
    return sorted(raised, key=lambda hit: -hit.score) + hits[RERANKED:]
