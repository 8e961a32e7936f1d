"""`transact` and `read` in an offline test case, which leaves nothing in the application's tables.

The function runs and its value is checkpointed, but its transaction is rolled back. Its statements go to the case's
redo log, and each later call of the same case runs them again first, so that it sees what the case has written.
"""

import dataclasses
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.database import Database
from surefoot.store import rehearsal
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, large_values, runs
from surefoot.store.rehearsal import Redo, Statement
from surefoot.store.user_transaction import Repeatable, call_with_database, call_with_time_limit
from surefoot.worker.step_store import StepStore, in_transaction

T = TypeVar("T")

_ENTRY = '["redo",'
_WHAT = "What a transaction wrote in an offline case"
# This notes what the case's own run has read, so that it can be withheld later. It must last as long as the run.
_NOTES_A_READING = "INSERT INTO sf_readings "
# Each transaction must see all that came before it. Taking turns here saves repeating it.
_turn = threading.Lock()


def transact(attempt: StepStore, key: str, fn: Callable[[Database], T], encode: Callable[[T], str]) -> str:
    """Return the checkpoint under `key`: an earlier one, or the encoded value of `fn(db)`."""
    log, repeatable = _RedoLog(attempt), Repeatable(fn)

    def call(tx: Tx) -> str:
        return encode(_call(attempt, tx, repeatable))

    with _turn:
        while (stored := attempt.checkpoint(key)) is None:
            earlier = log.entries()
            text, redo = rehearsal.rehearse(attempt.services.core.store, earlier, call)
            if log.append(len(earlier), redo, key, text):
                return text
    return stored


def read(attempt: StepStore, fn: Callable[[Database], T]) -> T:
    store = attempt.services.core.store
    if earlier := _RedoLog(attempt).entries():
        return rehearsal.read_after(store, earlier, partial(_call, attempt, fn=fn))
    return store.read(lambda tx: call_with_database(tx, fn), for_user=True)


def _call(attempt: StepStore, tx: Tx, fn: Callable[[Database], T]) -> T:
    def guarded(db: Database) -> T:
        in_transaction.set(True)
        return fn(db)

    attempt.active.require_live()
    value = call_with_time_limit(tx, guarded, attempt.services.settings.lease_seconds / 2)
    attempt.active.require_live()
    return value


class _RedoLog:
    """The writes of one case. They are checkpoints of no step, under the case's run, and are deleted with it."""

    def __init__(self, attempt: StepStore) -> None:
        self._attempt, self._claim = attempt, attempt.claim
        *_, case, _ = attempt.read(lambda tx: runs.lineage(tx, self._claim.run_id))
        self._owner = f"{case.id}-redos"

    def entries(self) -> list[Redo]:
        def texts(tx: Tx) -> list[str]:
            found = sorted(checkpoints.starting(tx, self._owner, _ENTRY))
            return [large_values.get(tx, self._claim.root_id, stored) or "" for _, stored in found]

        loaded = (values.decode(self._attempt.whole(text, _WHAT)) for text in self._attempt.read(texts))
        return [Redo([Statement(**each) for each in entry["statements"]], entry["sequences"]) for entry in loaded]

    def append(self, seen: int, redo: Redo, key: str, value: str) -> bool:
        """Store a transaction with its checkpoint. Return False if the log has grown past the entries `seen`."""
        claim, name = self._claim, f'{_ENTRY}"{seen:09d}"]'
        lasting = [each for each in redo.statements if each.sql.startswith(_NOTES_A_READING)]
        redo.statements = [each for each in redo.statements if each not in lasting]
        text = self._attempt.secrets.mask(values.encode(dataclasses.asdict(redo), _WHAT))

        def write(txn: Transaction) -> bool:
            fencing.locked(txn, claim)
            if checkpoints.value(txn.sql, self._owner, name) is not None:
                return False
            if checkpointing.save(txn, claim, key, value) is not None:
                return False
            if redo.statements:
                checkpoints.add(txn.sql, self._owner, name, claim.attempt, txn.put(claim.root_id, text))
            for statement in lasting:
                rehearsal.execute(txn.sql, statement)
            return True

        return self._attempt.write(write).result()
