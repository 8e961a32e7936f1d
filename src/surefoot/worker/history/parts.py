"""The parts that serve one pass through a step, wired together."""

from surefoot.worker.attempt import Attempt
from surefoot.worker.history.calls import Calls
from surefoot.worker.history.departures import Departures
from surefoot.worker.history.named import Named
from surefoot.worker.history.suspension import Suspension
from surefoot.worker.history.trail import Trail
from surefoot.worker.history.waits import Waits
from surefoot.worker.pace import Awaiting
from surefoot.worker.tokens import Tokens


class History:
    def __init__(self, attempt: Attempt, tokens: Tokens) -> None:
        self.awaiting, self.trail = Awaiting(attempt.services.threads), Trail(attempt)
        self.suspension = Suspension(attempt, self.trail, self.awaiting)
        departures = self.departures = Departures(attempt, self.trail, self.suspension)
        self.calls = Calls(attempt, self.trail, self.suspension, departures, tokens)
        self.named = Named(attempt, self.trail, self.suspension)
        self.waits = Waits(attempt, self.trail, self.suspension, departures)
