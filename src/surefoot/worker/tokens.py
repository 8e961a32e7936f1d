"""The growing text that a step passes to whoever watches its run."""

import time

from surefoot.engine import fencing
from surefoot.model import values
from surefoot.model.masks import unfinished_word
from surefoot.worker.attempt import Attempt

# Each batch of tokens is a commit. This often still reads as a stream.
_EVERY_SECONDS = 0.25


class Tokens:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._unsent: list[str] = []
        self._sent_at = 0.0

    def add(self, text: str) -> None:
        self._attempt.active.require_live()
        self._attempt.active.note_progress()
        self._unsent.append(text)
        if time.monotonic() - self._sent_at >= _EVERY_SECONDS:
            self.send(more_may_come=True)

    def send(self, *, more_may_come: bool = False) -> None:
        if not self._unsent:
            return
        attempt, (tokens, self._unsent) = self._attempt, (self._unsent, [])
        text = "".join(tokens)
        # The tail is held back, since a secret that was split between two batches would be masked in neither.
        credentials = text and (attempt.read_credentials() if attempt.credentials is None else attempt.credentials)
        held = max(attempt.secrets.unfinished_tail(text), unfinished_word(text) if credentials else 0)
        if more_may_come and held:
            self._unsent.insert(0, text[-held:])
            text = text[:-held]
        if text and not attempt.active.ended:
            self._sent_at = time.monotonic()
            data = values.encode({"attempt": attempt.claim.attempt, "text": attempt.scrub(text)}, "Streamed text")
            attempt.write(lambda txn: fencing.add_event(txn, attempt.claim, "step.tokens", data))
