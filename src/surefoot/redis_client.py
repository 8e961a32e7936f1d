"""The one way to Redis, whether the URL names a single server or a node of a cluster."""

import threading
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.cluster import RedisCluster
from redis.exceptions import MovedError, RedisClusterException
from redis.retry import Retry

# The errors of a cluster's client are not all a RedisError.
REDIS_ERRORS = (redis.RedisError, RedisClusterException)

_TIMEOUT_SECONDS = 1.0


class RedisClient:
    """The keys of one command must share a hash tag, which keeps them on one node of a cluster."""

    def __init__(self, url: str, retries: int) -> None:
        """It opens no connection. It raises ValueError, TypeError or a RedisError for an option that cannot be used."""
        self._url = url
        self._options: dict[str, Any] = {
            "decode_responses": True,
            "encoding_errors": "replace",
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), retries),
        }
        self._server: Any = redis.Redis.from_url(url, **self._options)
        # The client looks at most options only when it makes a connection.
        pool = self._server.connection_pool
        pool.connection_class(**pool.connection_kwargs)
        self._chosen: Any = None
        self._choosing = threading.Lock()

    def send(self, *command: str | int) -> Any:
        # Asked at first use and not at start, since Redis may be away then.
        client = self._chosen or self._choose(self._is_cluster())
        try:
            return client.execute_command(*command)
        except MovedError:
            if client is not self._server:
                raise
            return self._choose(is_cluster=True).execute_command(*command)

    def run(self, script: str, keys: list[str], *arguments: str | int) -> Any:
        # Sent whole, since loading a script into a cluster needs every one of its nodes.
        return self.send("EVAL", script, len(keys), *keys, *arguments)

    def _is_cluster(self) -> bool:
        try:
            return bool(self._server.info("cluster").get("cluster_enabled"))
        except redis.ResponseError:
            # This user may not ask. A cluster then shows itself when it redirects a command.
            return False

    def _choose(self, is_cluster: bool) -> Any:
        # Connecting happens outside the lock, so that callers do not wait out each other's timeouts.
        client = RedisCluster.from_url(self._url, require_full_coverage=False, **self._options) if is_cluster else None
        with self._choosing:
            if self._chosen in (None, self._server):
                self._chosen = client or self._server
            return self._chosen
