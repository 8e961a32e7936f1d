"""Divergence: telling a step's next call from a changed form of one that it has acted on. This does no I/O.

Before an effect or a wait, a step *marks* the replies that it has been given. Order alone would not say which those
are, since a reply to a prompt that has since been mended lies before later effects too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from surefoot.model import values


@dataclass(frozen=True, slots=True)
class Mark:
    """A model call, as it is stored in an `acted` checkpoint. Never rename a field."""

    key: str  # the name of its checkpoint
    dialogue: str  # a digest of what was said, without the instructions
    nth: int  # of the calls with that dialogue, which differ in their instructions or are samples
    follows: str | None  # the dialogue of the earlier call that it continues
    asked_after: float = 0.0  # seconds from the top of the step
    is_answered: bool = True  # if not, it is listed only to show that it was asked beside the others


def encode_marks(marks: Iterable[Mark]) -> str:
    return values.encode([asdict(mark) for mark in marks])


class Precedents:
    """What one pass through a step must still ask for, if it is to replay its history."""

    def __init__(self, stored: Iterable[dict[str, Any]], answered: Iterable[str], *, is_concurrent: bool) -> None:
        """`answered` names the checkpoints that the step can still be given, in the order in which they were made."""
        marks, there = [Mark(**each) for each in stored], {name: at for at, name in enumerate(answered)}
        self._acted = {mark.key: mark for mark in marks if mark.is_answered and mark.key in there}
        self._order, self._last_acted = there, max((there[key] for key in self._acted), default=-1)
        self.unasked = dict(self._acted)
        self._by_turn = {(mark.dialogue, mark.nth): mark for mark in self._acted.values()}
        self._asked_beside = {mark.key for mark in marks if (mark.dialogue, mark.nth) not in self._by_turn}
        self._continued = {mark.follows for mark in self._acted.values()}
        self._is_concurrent = is_concurrent
        self._turns: dict[str, set[int]] = defaultdict(set)
        self._lowest_free = Counter[str]()
        self._given_away: set[str] = set()

    def ask(self, key: str, digests: list[str], seconds: float) -> Mark:
        """Describe a call that is being asked for. `digests` are those of its dialogue, message by message."""
        follows = next((each for each in reversed(digests[:-1]) if each in self._turns), None)
        taken, nth = self._turns[digests[-1]], self._lowest_free[digests[-1]] + 1
        while nth in taken:
            nth += 1
        taken.add(nth)
        self._lowest_free[digests[-1]] = nth
        return Mark(key, digests[-1], nth, follows, round(seconds, 1))

    def failed(self, call: Mark) -> None:
        """A retry or a fallback takes the place of a call that failed."""
        self._turns[call.dialogue].discard(call.nth)
        self._lowest_free[call.dialogue] = min(self._lowest_free[call.dialogue], call.nth - 1)

    def was_acted_on(self, key: str) -> bool:
        return key in self._acted

    def may_be_replaced(self, key: str) -> bool:
        """Whether the step acted on later replies without this one, as after a deploy that has been rolled back."""
        return bool(self.unasked) and key not in self._acted and self._order.get(key, 0) < self._last_acted

    def take_own(self, call: Mark) -> bool:
        """Note that a call has found its own checkpoint. Return False if that has been given to another."""
        self.unasked.pop(call.key, None)
        return call.key not in self._given_away

    def with_other_instructions(self, call: Mark) -> Mark | None:
        """The call that was acted on, and that this one repeats but for its instructions."""
        found = self._by_turn.get((call.dialogue, call.nth))
        return found if found and found.key in self.unasked and call.key not in self._asked_beside else None

    def give_away(self, old: Mark) -> None:
        del self.unasked[old.key]
        self._given_away.add(old.key)

    def is_other_branch(self, call: Mark) -> bool:
        """Whether a new call belongs beside those that have not been asked for, and so replaces none of them."""
        if call.key in self._asked_beside:
            return True
        return self._is_concurrent and call.follows is not None and call.follows not in self._continued

    def nearest(self, call: Mark) -> Mark:
        """The call that a changed one has most likely replaced."""
        return min(self.unasked.values(), key=lambda each: each.follows != call.follows)
