"""How many steps a worker may hold: fewer than its setting for a while, after one could not be started."""

import time

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10.0


class Slots:
    def __init__(self, configured: int) -> None:
        self._configured = self.usable = configured
        self._pause, self._until = _FIRST_PAUSE_SECONDS, 0.0

    def shrink_to(self, started: int) -> bool:
        """Claim no more steps than the process could start, for a while. Return True if this begins a pause."""
        now, begins = time.monotonic(), self.usable == self._configured
        if begins:
            recurs = now < self._until + _LONGEST_PAUSE_SECONDS
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS) if recurs else _FIRST_PAUSE_SECONDS
            self._until = now + self._pause
        self.usable = min(started, self._configured - 1)
        return begins

    def grow_back(self) -> bool:
        """Restore all slots if the pause is over, and return True if this call did so."""
        if ends := self.usable < self._configured and time.monotonic() >= self._until:
            self.usable = self._configured
        return ends
