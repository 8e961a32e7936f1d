"""A run's stored values as people see them: with its credentials masked, and without what has been withheld since."""

from functools import cached_property
from typing import Any

from surefoot.engine.lifecycle.outputs import load
from surefoot.model.errors import Conflict
from surefoot.model.masks import Mask
from surefoot.store.base import Tx
from surefoot.store.queries import credentials, withholding

WITHHELD = "[withheld: it may hold data that has been hidden since]"

# The parts of an error or an event that are a step's own words. The rest is the engine's.
_QUOTED = {"message": WITHHELD, "traceback": "", "text": WITHHELD, "data": {}}


class Display:
    """Everything that shows or exports a value reads it through this class. Steps' own code never does."""

    def __init__(self, tx: Tx, root_id: str) -> None:
        self._tx, self._root_id = tx, root_id

    @cached_property
    def mask(self) -> Mask:
        return Mask(credentials.of_run(self._tx, self._root_id))

    @cached_property
    def _still_shown(self) -> frozenset[str] | None:
        return withholding.steps_still_shown(self._tx, self._root_id)

    def withholds(self, step: str | None) -> bool:
        return self._still_shown is not None and step not in self._still_shown

    def __call__(self, stored: str | None, output_of: str | None = None) -> Any:
        return WITHHELD if stored is not None and self.withholds(output_of) else self.given(stored)

    def given(self, stored: str | None) -> Any:
        """Show what the run was started with. That is masked but never withheld, since the run did not read it."""
        return None if stored is None else self.mask(load(self._tx, self._root_id, stored))

    def report(self, stored: str | None, step: str | None = None) -> Any:
        """Show an error or an event's data. If it is withheld, its shape stays and its quoted text goes."""
        found = self.given(stored)
        is_whole = not isinstance(found, dict) or not self.withholds(step or found.get("step"))
        return found if is_whole else _unquoted(found)

    def quotation(self, text: str) -> str:
        """Show text that may repeat any of the run's values."""
        return WITHHELD if self.withholds(None) else self.text(text)

    def text(self, text: str) -> str:
        return self.mask.text(text)


def _unquoted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _QUOTED[key] if key in _QUOTED else _unquoted(each) for key, each in value.items()}
    return list(map(_unquoted, value)) if isinstance(value, list) else value


def require_shown(tx: Tx, root_id: str, done: str) -> None:
    """Refuse a run with withheld data, which its steps would hand to a model or to the reader of a copy."""
    if withholding.steps_still_shown(tx, root_id) is not None:
        raise Conflict(f"Run {root_id} has read data that has been hidden since, so it cannot be {done}. Start anew.")
