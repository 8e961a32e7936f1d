"""Large values, parsed once, so that each of many steps pays only for the parts that it takes."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from surefoot.model import values
from surefoot.store.base import Store
from surefoot.store.queries import large_values
from surefoot.worker.secrets import reveal

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

# Each may be as large as a value can be.
_VALUES_KEPT = 8


class LargeValues:
    def __init__(self, store: Store, settings: "Settings") -> None:
        self._store, self._settings = store, settings
        self._cached = lru_cache(_VALUES_KEPT)(self._read)
        self._one_at_a_time = threading.Lock()  # or every step of a fan-out would parse it at once

    def shared(self, root_id: str, reference: str, what: str) -> tuple[Any, dict[str, str]]:
        """Tagged JSON, and the secrets in it. Other steps get the same object, so copy what users' code is given."""
        with self._one_at_a_time:
            return self._cached(root_id, reference, what)

    def _read(self, root_id: str, reference: str, what: str) -> tuple[Any, dict[str, str]]:
        stored = self._store.read(lambda tx: large_values.get(tx, root_id, reference))
        text, secrets = reveal(stored or "null", self._settings, what)
        return values.unpack(text), secrets
