"""Where cached text is kept: in this process, or in Redis."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Protocol, TypeVar

from cachetools import TLRUCache

from surefoot import InputError, SurefootError, require_extra

T = TypeVar("T")

log = logging.getLogger("surefoot")

MAX_CACHED_CHARS = 64 * 1024 * 1024
# After a failure Redis is left alone for a while, or every search would wait for it several times.
_REST_SECONDS = 5
# One script, so that the entries appear together in a cluster too.
_PUT = "for at, key in ipairs(KEYS) do redis.call('SET', key, ARGV[at + 1], 'EX', ARGV[1]) end"


class CacheUnavailable(SurefootError):
    code = "cache_unavailable"


class Backend(Protocol):
    def get(self, key: str) -> str | None: ...

    def put(self, entries: dict[str, str], seconds: int) -> None: ...

    def count(self, key: str, field: str) -> None: ...

    def counts(self, key: str) -> dict[str, int]: ...


class InProcess:
    def __init__(self) -> None:
        self._entries: TLRUCache[str, tuple[str, int], float] = TLRUCache(
            MAX_CACHED_CHARS, lambda _, entry, now: now + entry[1], lambda: time.monotonic(), lambda e: len(e[0]) + 200
        )
        self._counts: dict[str, Counter[str]] = {}
        self._lock = threading.Lock()

    def get(self, key: str) -> str | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, entries: dict[str, str], seconds: int) -> None:
        with self._lock:
            self._entries.update({key: (text, seconds) for key, text in entries.items()})

    def count(self, key: str, field: str) -> None:
        with self._lock:
            self._counts.setdefault(key, Counter())[field] += 1

    def counts(self, key: str) -> dict[str, int]:
        with self._lock:
            return dict(self._counts.get(key, {}))


class InRedis:
    def __init__(self, url: str) -> None:
        require_extra("redis", "redis", "SUREFOOT_REDIS_URL")
        from surefoot.redis_client import REDIS_ERRORS, RedisClient

        try:
            self._client = RedisClient(url, retries=1)
        except (TypeError, ValueError, *REDIS_ERRORS):
            raise InputError("SUREFOOT_REDIS_URL is not a valid redis:// or rediss:// URL.") from None
        self._down_until, self._cause = 0.0, ""

    def _ask(self, call: Callable[[], T]) -> T:
        from surefoot.redis_client import REDIS_ERRORS

        if time.monotonic() >= self._down_until:
            try:
                return call()
            except REDIS_ERRORS as error:
                self._cause = (
                    f"The knowledge caches cannot use Redis ({type(error).__name__}). Check SUREFOOT_REDIS_URL."
                )
                self._down_until = time.monotonic() + _REST_SECONDS
                log.warning("knowledge.redis_down: %s", self._cause)
        raise CacheUnavailable(self._cause)

    def get(self, key: str) -> str | None:
        # MGET reads a key of the wrong type as missing, where GET would fail.
        text: str | None = self._ask(lambda: self._client.send("MGET", key))[0]
        return text

    def put(self, entries: dict[str, str], seconds: int) -> None:
        self._ask(lambda: self._client.run(_PUT, list(entries), seconds, *entries.values()))

    def count(self, key: str, field: str) -> None:
        self._ask(lambda: self._client.send("HINCRBY", key, field, 1))

    def counts(self, key: str) -> dict[str, int]:
        counts = self._ask(lambda: self._client.send("HGETALL", key))
        return {field: int(count) for field, count in counts.items()}


@cache
def backend(redis_url: str | None) -> Backend:
    return InRedis(redis_url) if redis_url else InProcess()
