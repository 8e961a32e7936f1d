"""A run's stored values as people see them: with the credentials of its HTTP steps masked."""

from functools import cached_property
from typing import Any

from surefoot.engine.outputs import load
from surefoot.model.credentials import Mask
from surefoot.store import credentials
from surefoot.store.base import Tx


class Display:
    """Whatever shows or exports a value reads it through this. Steps' code never does."""

    def __init__(self, tx: Tx, root_id: str) -> None:
        self._tx, self._root_id = tx, root_id

    @cached_property
    def mask(self) -> Mask:
        return Mask(credentials.of_run(self._tx, self._root_id))

    def __call__(self, stored: str | None) -> Any:
        return None if stored is None else self.mask(load(self._tx, self._root_id, stored))

    def text(self, text: str) -> str:
        return self.mask.text(text)
