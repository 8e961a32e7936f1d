"""What metrics, traces and logs are told. An observer is called on the engine's threads, so it must be quick."""

import contextlib
import contextvars
from contextlib import AbstractContextManager

from surefoot.engine.effects import Effects
from surefoot.model.work import Claim, Outcome

# This is set while a step's code runs, so that its log lines can name the step.
current_claim: contextvars.ContextVar[Claim | None] = contextvars.ContextVar("surefoot_claim", default=None)


class Observer:
    def running(self, claim: Claim) -> AbstractContextManager[object]:
        """Wrap the step's code. This is called twice if it begins on a thread and goes on in the event loop."""
        return contextlib.nullcontext()

    def ended(self, claim: Claim, outcome: Outcome | None, seconds: float) -> None:
        """Note the end of an attempt. `outcome` is None if the step was no longer this worker's."""

    def renewed(self, result: str, count: int) -> None:
        pass

    def committed(self, effects: Effects) -> None:
        pass
