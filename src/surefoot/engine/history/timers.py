"""Durable timers. A deadline is a checkpoint, so it stays the same however often the step starts again."""

from dataclasses import dataclass

from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.states import WaitKind
from surefoot.model.work import Claim, Wait


def deadline(txn: Transaction, claim: Claim, name: list[object], moment: float) -> float:
    text = values.encode(moment)
    return float(checkpointing.save(txn, claim, values.encode(name), text, quiet=True) or text)


@dataclass(frozen=True, slots=True)
class Timer:
    """Its going off is checkpointed too. Otherwise a timer that lost a race would win it in a later replay."""

    number: int
    seconds: float
    since: float | None = None

    @property
    def endings(self) -> tuple[str, ...]:
        return (f'["woke",{self.number}]',)

    def poll(self, txn: Transaction, claim: Claim) -> Wait | float:
        moment = (txn.now if self.since is None else self.since) + self.seconds
        until = deadline(txn, claim, ["timer", self.number], moment)
        return Wait(WaitKind.TIMER, "It is sleeping.", until=until) if until > txn.now else until

    def take(self, txn: Transaction, claim: Claim) -> tuple[str, str]:
        return self.endings[0], "null"
