"""Applies commands, each in one transaction."""

import random
from collections.abc import Callable
from typing import TypeVar

from surefoot.engine import intake, notices, streaming
from surefoot.engine.effects import Effects
from surefoot.engine.lifecycle.outputs import note_outputs
from surefoot.engine.propagation import propagate
from surefoot.engine.row_cache import RowCache
from surefoot.engine.transaction import Chance, Transaction
from surefoot.store.base import Store, Tx

T = TypeVar("T")


class Core:
    """Randomness comes from here and time from the store, so that the simulation can seed both."""

    def __init__(self, store: Store, randomness: random.Random | None = None) -> None:
        self.store = store
        self.keeps_notices = False  # With no webhook to send them to, the outbox would only grow.
        self._chance = Chance(randomness or random.Random())

    def apply(
        self, command: Callable[[Transaction], T], *, for_user: bool = False, cache: RowCache | None = None
    ) -> tuple[T, Effects]:
        """Run `command` in a transaction and commit. It is called again if the transaction must be repeated."""

        def transaction(tx: Tx) -> tuple[T, Transaction]:
            txn = Transaction(tx, self._chance, cache or RowCache())
            result = command(txn)
            propagate(txn)
            intake.hold_back(txn)
            streaming.index_tokens(txn)
            if self.keeps_notices:
                notices.add_to_outbox(txn)
            note_outputs(txn)
            txn.flush()
            return result, txn

        result, txn = self.store.write(transaction, for_user=for_user)
        if cache:
            txn.keep_rows()
        return result, txn.effects
