"""Giving concurrent branches their results in the order in which those first came.

Code that takes the first of several results, or lists them as they finish, then replays as it ran.
"""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future

from surefoot.store.queries.checkpoints import Checkpoint
from surefoot.worker.pace import THREAD_SECONDS, Pace, blocks_a_loop

# If a replay has not moved for this long, what it has not asked for yet is taken to be gone from the code.
PATIENCE_SECONDS = 2.0
# Where there is a sign that a branch is still on its way, it may take this long.
LONGEST_PATIENCE_SECONDS = 60.0
# Whoever waits for that looks more often than this, so a longer gap means that the whole step was held up.
_LOOK_SECONDS = 0.1


class Order:
    def __init__(self, results: Sequence[Checkpoint]) -> None:
        names = [each.name for each in results]
        # Where a result was asked for only after the one before it had come, the code itself keeps the order.
        self._after = {
            each.name: before for before, each in zip(names, results[1:], strict=False) if each.is_concurrent
        }
        self._turns = {before: _pending() for before in self._after.values()}
        self._last = names[-1] if names else None
        self._in_line: set[str] = set()
        self._is_patient = True
        self.given: set[str] = set()
        self.moved_at = self._looked_at = time.monotonic()
        self._quiet = 0.0

    @property
    def is_concurrent(self) -> bool:
        return bool(self._after)

    @property
    def quiet_seconds(self) -> float:
        before, self._looked_at = self._looked_at, time.monotonic()
        self._quiet += min(self._looked_at - before, _LOOK_SECONDS)
        return self._quiet

    @property
    def has_given_all(self) -> bool:
        return self._last is None or self._last in self.given

    @property
    def is_caught_up(self) -> bool:
        """Whether the replay has reached the end of the history, or has stopped short of it."""
        return not self._in_line and (self.has_given_all or self.quiet_seconds > PATIENCE_SECONDS)

    async def take_turn(self, pace: Pace, name: str) -> None:
        if (before := self._after.get(name)) and name not in self.given and not blocks_a_loop(pace):
            self._in_line.add(name)
            try:
                await self._follow(pace, before)
            finally:
                self._in_line.discard(name)
        self.given.add(name)
        self.moved_at, self._quiet = time.monotonic(), 0.0
        if turn := self._turns.get(name):
            with _resolving:
                if not turn.done():
                    turn.set_result(threading.get_ident())

    async def _follow(self, pace: Pace, before: str) -> None:
        turn = self._turns[before]
        while not turn.done():
            if not self._is_patient:
                await pace.give_way()
            self._is_patient &= self.quiet_seconds <= PATIENCE_SECONDS
            if not self._is_patient and before not in self._in_line:
                break
            await pace.until(turn, _LOOK_SECONDS)
        if turn.done() and turn.result() != threading.get_ident():
            await pace.sleep(THREAD_SECONDS)
        await pace.give_way()


_resolving = threading.Lock()


def _pending() -> Future[int]:
    future = Future[int]()
    future.set_running_or_notify_cancel()  # A branch that is canceled must not cancel it for the others.
    return future
