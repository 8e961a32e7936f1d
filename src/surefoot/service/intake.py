"""A worker's check of the inputs that clients have submitted, with the validators and defaults of the flow's code."""

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from surefoot.engine import intake
from surefoot.engine.core import Core
from surefoot.engine.effects import Effects
from surefoot.flows.inputs import to_stored
from surefoot.flows.versions import OtherVersion
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph
from surefoot.service.catalog import Catalog
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, large_values, runs
from surefoot.store.queries.intake import waiting
from surefoot.worker.secrets import Secrets, always_hidden, reveal
from surefoot.worker.threads import MaintenanceTask
from surefoot.worker.worker import Worker

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

_RUNS_AT_ONCE = 50
# Every commit of another process is a hint to look. This keeps a busy cluster from making that a load.
_LEAST_PAUSE_SECONDS = 0.025


class Intake:
    def __init__(
        self,
        core: Core,
        catalog: Catalog,
        settings: "Settings",
        salt: str,
        worker: Worker,
        committed: Callable[[Effects], None],
    ) -> None:
        self._core, self._catalog, self._settings, self._salt = core, catalog, settings, salt
        self._worker, self._committed = worker, committed
        self._task = MaintenanceTask("intake", self._check_all)
        self.nudge, self.close = self._task.nudge, self._task.stop
        self._task.start()

    def _check_all(self) -> float:
        after = ""
        while not self._worker.draining and (found := self._waiting(after)):
            checked: dict[str, str | ErrorInfo | None] = {}
            for id, submitted in found.items():
                if submitted is None:
                    checked[id] = None
                elif (input := self._check(*submitted)) is not None:
                    checked[id] = input
            if checked:
                self._committed(self._core.apply(partial(intake.admit, checked=checked))[1])
            after = max(found)
        time.sleep(_LEAST_PAUSE_SECONDS)
        return self._settings.sweep_seconds

    def _waiting(self, after: str) -> dict[str, tuple[Graph, str] | None]:
        """Return each run's graph and input, or None if it has ended or is gone."""
        flows = [name for name, each in list(self._catalog.by_name.items()) if each.graph.input is None]

        def read(tx: Tx) -> dict[str, tuple[Graph, str] | None]:
            ids = waiting(tx, flows, only=self._worker.claimant.only_root, after=after, limit=_RUNS_AT_ONCE)
            return dict.fromkeys(ids) | {
                run.id: (graphs.load(tx, run.version), large_values.get(tx, run.id, run.input) or "{}")
                for run in (runs.by_ids(tx, ids) if ids else ())
                if run.ended_at is None
            }

        return self._core.store.read(read) if flows else {}

    def _check(self, graph: Graph, stored: str) -> str | ErrorInfo | None:
        """Return the input to store, or why it is not valid. None leaves it to a worker that has this version."""
        today = self._catalog.by_version.get(graph.version) or self._catalog.by_name[graph.name]
        if today.graph.version != graph.version and not self._catalog.can_run(graph):
            return None
        version = today if today.graph.version == graph.version else OtherVersion(graph, today)
        secrets = Secrets(always_hidden(self._settings), self._salt)
        try:
            text, held = reveal(stored, self._settings, "The input")
            secrets.learn(held)
            given = values.unpack(text)
            return secrets.mask(to_stored(version.check_input(given), given if today.has_input_model else {}))
        except Exception as error:  # A validator may raise anything, and must not hold up the other runs.
            return ErrorInfo(type(error).__name__, secrets.scrub(str(error)))
