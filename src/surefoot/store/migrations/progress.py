"""Tells a person how far a long migration has come. A short one says nothing."""

import time

from surefoot.store.base import log

_EVERY_SECONDS = 2.0


class Progress:
    """It logs warnings, since those are shown by default, and the program seems to hang meanwhile."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done = what, total, 0
        self._next_at, self._has_spoken = time.monotonic() + _EVERY_SECONDS, False

    def add(self, count: int) -> None:
        self._done += count
        if time.monotonic() >= self._next_at:
            self._next_at, self._has_spoken = time.monotonic() + _EVERY_SECONDS, True
            percent = min(99, 100 * self._done // max(self._total, 1))
            log.warning("store.migrating: %s: %d%%. If it is stopped, nothing is changed.", self._what, percent)

    def finish(self) -> None:
        if self._has_spoken:
            log.warning("store.migrating: %s: 100%%. Committing.", self._what)
