"""The caches of one database.

The database has the true watermark, and each search reads it in its own snapshot. The maps and the
results are good for that watermark only, so no process needs to be told of a sync.
"""

import json
import time
from collections.abc import Callable
from typing import Any, TypeVar

from surefoot import Database
from surefoot.knowledge.analysis.edition import digest
from surefoot.knowledge.caching.backends import Backend, CacheUnavailable, backend
from surefoot.knowledge.storage import catalogue, watermark
from surefoot.knowledge.storage.schema import lock
from surefoot.knowledge.storage.watermark import DamagedWatermark, Watermark

T = TypeVar("T")

RESULT_SECONDS, QUERY_VECTOR_SECONDS = 600, 86_400
# The maps expire only so that a deleted database leaves nothing behind in Redis.
_MAP_SECONDS = 30 * 86_400

_MAPS: dict[str, Callable[[Database], dict[str, Any]]] = {
    "topicMap": catalogue.topic_map,
    "collectionMap": catalogue.collection_map,
}
_CACHES = (*_MAPS, "watermark", "results", "queryVectors")


class Caches:
    """Reads and writes the caches. While Redis is down this process's memory is used, unless `strict` is set."""

    def __init__(self, origin: str, settings: Any, *, strict: bool = False) -> None:
        self._prefix = f"surefoot:{{{origin}}}:knowledge:"
        self._url, self._strict = settings and settings.redis_url, strict

    def _use(self, call: Callable[[Backend], T]) -> T:
        try:
            return call(backend(self._url))
        except CacheUnavailable:
            if self._strict:
                raise
            self._url = None
            return call(backend(None))

    def _get(self, key: str) -> str | None:
        return self._use(lambda kept: kept.get(self._prefix + key))

    def _put(self, entries: dict[str, str], seconds: int) -> None:
        self._use(lambda kept: kept.put({self._prefix + key: text for key, text in entries.items()}, seconds))

    def _count(self, cache: str, is_hit: bool) -> None:
        self._use(lambda kept: kept.count(f"{self._prefix}counts", f"{cache}:{'hits' if is_hit else 'misses'}"))

    def _value(self, key: str) -> Any:
        try:
            return json.loads(self._get(key) or "null")
        except ValueError:
            return None

    def look_up(self, cache: str, key: object) -> Any:
        value = self._value(f"{cache}:{digest(json.dumps(key))}")
        self._count(cache, value is not None)
        return value

    def keep(self, cache: str, key: object, value: object, seconds: int) -> None:
        self._put({f"{cache}:{digest(json.dumps(key))}": json.dumps(value)}, seconds)

    def build(self) -> int | None:
        """The cached watermark's number, or None if there is none."""
        build, duration = self._get("watermark"), self._get("watermark:duration_ms")
        if any(text is not None and watermark.decimal(text) is None for text in (build, duration)):
            raise DamagedWatermark("Redis")
        return watermark.decimal(build)

    def maps(self, db: Database, mark: Watermark) -> list[dict[str, Any]]:
        """The topic map and the collection map as of `mark`."""
        build = self.build()
        self._count("watermark", build == mark.build)
        found = {}
        for name in _MAPS:
            value = self._value(name)
            if is_hit := isinstance(value, dict) and value.get("stamp") == mark.stamp:
                found[name] = value["map"]
            self._count(name, is_hit)
        if len(found) < len(_MAPS) or build != mark.build:
            found = _build_maps(db)
            # A search that began before the last sync must not put the watermark back.
            if (build or 0) <= mark.build:
                self.publish(mark, found)
        return list(found.values())

    def publish(self, mark: Watermark, maps: dict[str, dict[str, Any]]) -> None:
        entries = {name: json.dumps({"stamp": mark.stamp, "map": value}) for name, value in maps.items()}
        self._put(
            entries | {"watermark": str(mark.build), "watermark:duration_ms": str(mark.duration_ms)}, _MAP_SECONDS
        )

    def state(self, mark: Watermark) -> dict[str, Any]:
        counts = self._use(lambda kept: kept.counts(f"{self._prefix}counts"))
        return {
            "build": mark.build,
            "durationMs": mark.duration_ms,
            "backend": "redis" if self._url else "process",
            "caches": {
                name: {kind: counts.get(f"{name}:{kind}", 0) for kind in ("hits", "misses")} for name in _CACHES
            },
        }


def _build_maps(db: Database) -> dict[str, dict[str, Any]]:
    return {name: build(db) for name, build in _MAPS.items()}


def refresh(db: Database, settings: Any, *, strict: bool = True) -> dict[str, Any]:
    """Build the maps and raise the watermark, in a transaction that may write. Returns the caches' state."""
    began = time.monotonic()
    lock(db)
    caches = Caches(watermark.origin(db), settings, strict=strict)
    maps = _build_maps(db)
    try:
        cached = caches.build() or 0
    except DamagedWatermark:
        cached = 0
    mark = watermark.advance(db, above=cached, duration_ms=round(1000 * (time.monotonic() - began)))
    caches.publish(mark, maps)
    return caches.state(mark)


def refresh_on_start(db: Database, settings: Any) -> None:
    # An outage of Redis stops the start only if there are topics and the engine may not fall back either.
    is_used = db.execute("SELECT 1 FROM knowledge_topics LIMIT 1").fetchone() is not None
    refresh(db, settings, strict=is_used and not settings.falls_back)


def cache_state(db: Database, settings: Any) -> dict[str, Any]:
    """The watermark, and each cache's hits and misses: this process's, or with Redis everyone's."""
    mark = watermark.current(db)
    caches = Caches(mark.origin, settings)
    caches.build()
    return caches.state(mark)
