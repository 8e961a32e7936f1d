"""A running step's way to the database: fenced reads and writes, with secrets masked going in and put back after."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot.engine.core import Core
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import PermanentError, StoreError
from surefoot.model.masks import Mask
from surefoot.model.work import Catalog, Claim
from surefoot.store.base import Store, Tx
from surefoot.store.queries import credentials, large_values
from surefoot.worker.active_task import ActiveTask
from surefoot.worker.committer import Committer
from surefoot.worker.secrets import Secrets, reveal
from surefoot.worker.threads import ThreadPool

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

# Only a few parsed values are kept, since each may be as large as a value can be.
_VALUES_KEPT = 8
T = TypeVar("T")

# An async step does not wait for its notes to be written, until it is this far ahead of the database.
_UNWRITTEN_NOTES = 1_000

in_transaction = contextvars.ContextVar("surefoot_in_transaction", default=False)


class LargeValues:
    def __init__(self, store: Store, settings: "Settings") -> None:
        self._store, self._settings = store, settings
        self._cached = lru_cache(_VALUES_KEPT)(self._read)
        self._one_at_a_time = threading.Lock()  # Otherwise all steps of a fan-out would parse it at once.

    def shared(self, root_id: str, reference: str, what: str) -> tuple[Any, dict[str, str]]:
        """Return a large value, parsed once, and its secrets. Steps share it, so copy it for users' code."""
        with self._one_at_a_time:
            return self._cached(root_id, reference, what)

    def _read(self, root_id: str, reference: str, what: str) -> tuple[Any, dict[str, str]]:
        stored = self._store.read(lambda tx: large_values.get(tx, root_id, reference))
        text, secrets = reveal(stored or "null", self._settings, what)
        return values.unpack(text), secrets


@dataclass(frozen=True, slots=True)
class Services:
    core: Core
    committer: Committer
    threads: ThreadPool
    settings: "Settings"
    large_values: LargeValues
    hidden: dict[str, str]
    salt: str
    make_context: Callable[[Any], Any]  # It makes an Attempt's Context. Both import this module.
    catalog: Catalog


class StepStore:
    def __init__(self, active: ActiveTask, services: Services) -> None:
        self.active, self.services = active, services
        self.claim: Claim = active.claim
        self.secrets = Secrets(services.hidden, services.salt)
        self.credentials: Mask | None = None  # the run's, once they have been read
        self._unwritten: list[Future[None]] = []

    def read(self, work: Callable[[Tx], T]) -> T:
        return self.services.core.store.read(work)

    async def aread(self, work: Callable[[Tx], T]) -> T:
        return await self.services.threads.call(lambda: self.read(work))

    def write(self, command: Callable[[Transaction], T]) -> Future[T]:
        return self.services.committer.write(self.claim, command)

    def require_free(self, what: str) -> None:
        self.active.require_live()
        if in_transaction.get():
            raise PermanentError(f"{what} was asked for inside a transaction. Compute first, then write.")

    def report(self, command: Callable[[Transaction], None]) -> None:
        self.active.require_live()
        self.active.note_progress()
        written = self.write(command)
        if in_transaction.get():
            return  # It can be written only after the transaction, so waiting would never end.
        self._unwritten.append(written)
        if asyncio._get_running_loop() is None or len(self._unwritten) >= _UNWRITTEN_NOTES:
            pending, self._unwritten = self._unwritten, []
            for each in pending:
                each.result()

    def checkpoint(self, key: str) -> str | None:
        return self.read(lambda tx: checkpointing.load(tx, self.claim, key))

    def read_credentials(self) -> Mask:
        """Read the run's credentials, which blocks. A database error is left for the next write to report."""
        with contextlib.suppress(StoreError):
            self.credentials = Mask(self.read(lambda tx: credentials.of_run(tx, self.claim.root_id)))
        return self.credentials or Mask({})

    def scrub(self, text: str) -> str:
        """Mask secrets and credentials in text that also goes to logs and traces, which nothing masks later."""
        text = self.secrets.scrub(text)
        return self.credentials.text(text) if self.credentials else text

    def whole(self, text: str, what: str) -> str:
        """Return stored text with its secrets put back."""
        if not values.has_annex(text):
            return text
        text, secrets = reveal(text, self.services.settings, what)
        self.secrets.learn(secrets)
        return text

    def load(self, stored: str | None, what: str, *, shared: bool = False) -> Any:
        """Read a stored value as tagged JSON, with its secrets put back."""
        if stored is not None and large_values.is_reference(stored):
            if shared:
                value, secrets = self.services.large_values.shared(self.claim.root_id, stored, what)
                self.secrets.learn(secrets)
                return value
            stored = self.read(lambda tx: large_values.get(tx, self.claim.root_id, stored))
        return values.unpack(stored and self.whole(stored, what))
