"""A gate in front of the database's single-flight leases. It turns contenders away; it never admits one alone."""

import itertools
import threading
import time
from typing import Protocol


class GateDown(Exception):
    """The gate cannot be asked. The message says why."""


class Gate(Protocol):
    """Hands out at most one ticket for each key. A ticket has the form `owner:token`."""

    def acquire(self, key: str, owner: str, seconds: float) -> str | None:
        """Return a ticket, or None if someone else holds the key."""

    def renew(self, key: str, ticket: str, seconds: float) -> bool: ...

    def release(self, key: str, ticket: str) -> None: ...

    def check(self) -> None:
        """Raises GateDown if `acquire` would."""


class LocalGate:
    """Keeps this process's own contenders off the database."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[str, float]] = {}
        self._tokens = itertools.count(1)
        self._guard = threading.Lock()

    def acquire(self, key: str, owner: str, seconds: float) -> str | None:
        with self._guard:
            if key in self._held and self._held[key][1] > time.monotonic():
                return None
            ticket = f"{owner}:local-{next(self._tokens)}"
            self._held[key] = ticket, time.monotonic() + seconds
            return ticket

    def renew(self, key: str, ticket: str, seconds: float) -> bool:
        with self._guard:
            if mine := self._held.get(key, ("", 0))[0] == ticket:
                self._held[key] = ticket, time.monotonic() + seconds
            return mine

    def release(self, key: str, ticket: str) -> None:
        with self._guard:
            if self._held.get(key, ("", 0))[0] == ticket:
                del self._held[key]

    def check(self) -> None:
        pass
