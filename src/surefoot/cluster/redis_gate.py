"""The single-flight gate on Redis, and its fallback to an in-process gate while Redis is down."""

import contextlib
import logging
import time
from collections.abc import Iterator

from surefoot.cluster.gates import Gate, GateDown, LocalGate
from surefoot.model.errors import InputError
from surefoot.model.urls import ServiceUrl
from surefoot.redis_client import REDIS_ERRORS, RedisClient

log = logging.getLogger("surefoot")

_ACQUIRE = """
if redis.call('EXISTS', KEYS[1]) == 1 then return false end
local ticket = ARGV[1] .. ':' .. redis.call('INCR', KEYS[2])
redis.call('SET', KEYS[1], ticket, 'PX', ARGV[2])
return ticket
"""
_RENEW = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2])"
_RELEASE = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])"
# After a failure, callers get the same answer for this long rather than each waiting out a timeout.
_REST_SECONDS = 0.5


class RedisGate:
    def __init__(self, url: ServiceUrl, deployment: str) -> None:
        self._url = url
        # The braces keep a deployment's keys in one cluster slot, as a script needs.
        self._prefix = f"surefoot:{{{deployment}}}"
        try:
            self._client = RedisClient(url.whole, retries=0)
        except (TypeError, ValueError, *REDIS_ERRORS) as error:
            raise InputError(f"REDIS_URL has an option that cannot be used: {url.explain(error)}") from None
        self._down_until, self._cause = 0.0, ""

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        if time.monotonic() < self._down_until:
            raise GateDown(self._cause)
        try:
            yield
        except REDIS_ERRORS as error:
            self._cause = f"Redis at {self._url} cannot be used: {self._url.explain(error)}"
            self._down_until = time.monotonic() + _REST_SECONDS
            raise GateDown(self._cause) from None

    def _key(self, key: str) -> str:
        return f"{self._prefix}:lease:{key}"

    def acquire(self, key: str, owner: str, seconds: float) -> str | None:
        with self._asking():
            keys = [self._key(key), f"{self._prefix}:fencing"]
            ticket: str | None = self._client.run(_ACQUIRE, keys, owner, _ms(seconds))
            return ticket

    def renew(self, key: str, ticket: str, seconds: float) -> bool:
        with self._asking():
            return bool(self._client.run(_RENEW, [self._key(key)], ticket, _ms(seconds)))

    def release(self, key: str, ticket: str) -> None:
        with self._asking():
            self._client.run(_RELEASE, [self._key(key)], ticket)

    def check(self) -> None:
        # This runs the real script, because a Redis that is full or read-only still answers PING.
        self.acquire("", "check", 0)


def _ms(seconds: float) -> int:
    return max(1, int(seconds * 1000))


class GateWithFallback:
    def __init__(self, shared: Gate) -> None:
        self._shared, self._local = shared, LocalGate()
        self._warned = False

    def acquire(self, key: str, owner: str, seconds: float) -> str | None:
        try:
            ticket = self._shared.acquire(key, owner, seconds)
        except GateDown as down:
            if not self._warned:
                log.warning("gate.fallback: using an in-process gate, and the database still admits one. %s", down)
            self._warned = True
            return self._local.acquire(key, owner, seconds)
        self._warned = False
        return ticket

    def renew(self, key: str, ticket: str, seconds: float) -> bool:
        return self._local.renew(key, ticket, seconds) or self._shared.renew(key, ticket, seconds)

    def release(self, key: str, ticket: str) -> None:
        self._local.release(key, ticket)
        self._shared.release(key, ticket)

    def check(self) -> None:
        pass
