"""Durable timers. A deadline is a checkpoint, so it stays the same however often the step starts again."""

from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.states import WaitKind
from surefoot.model.work import Claim, Wait


def deadline(txn: Transaction, claim: Claim, name: list[object], moment: float) -> float:
    text = values.encode(moment)
    return float(checkpointing.save(txn, claim, values.encode(name), text, quiet=True) or text)


def sleep(txn: Transaction, claim: Claim, number: int, seconds: float, since: float | None) -> Wait | None:
    until = deadline(txn, claim, ["timer", number], (txn.now if since is None else since) + seconds)
    return Wait(WaitKind.TIMER, "It is sleeping.", until=until) if until > txn.now else None
