"""A step's writes to its own tables, committed together with their record."""

from collections.abc import Callable
from typing import TypeVar

from surefoot.engine import progress
from surefoot.engine.change import Change
from surefoot.model.database import Database
from surefoot.store.app_database import lend_briefly
from surefoot.store.base import Passing
from surefoot.worker.attempt import Attempt, in_transaction

T = TypeVar("T")


def transact(attempt: Attempt, key: str, fn: Callable[[Database], T], encode: Callable[[T], str]) -> str:
    """The record under `key`: an earlier one, or the encoded value of `fn(db)`."""
    claim = attempt.claim

    def guarded(db: Database) -> T:
        in_transaction.set(True)
        return fn(db)

    def verb(change: Change) -> str:
        if (earlier := progress.recorded(change.tx, claim, key)) is not None:
            return earlier
        value = lend_briefly(change.tx, guarded, attempt.services.settings.lease_seconds / 2)
        attempt.holding.require_live()
        text = encode(value)
        # The run is locked only now, so that on PostgreSQL `fn` holds up none of its other steps.
        if progress.record(change, claim, key, text) is not None:
            raise Passing("the same name was recorded meanwhile", expected=True)
        return text

    return attempt.services.core.apply(verb, lent=True)[0]
