"""All that a server may start: its library of flows, the applications' flows, and batches of test cases."""

import logging
from collections.abc import Iterable

from surefoot.engine.saved_flows.saving import Base
from surefoot.model import replies
from surefoot.model.states import Role
from surefoot.service import flow_views
from surefoot.service.cases import Batches, Cases
from surefoot.service.declared import DeclaredFlow
from surefoot.service.library import Library
from surefoot.service.service import Service
from surefoot.store.migrations.runner import NameTaken

log = logging.getLogger("surefoot")

# How soon a worker can take what another process has saved or started.
_REFRESH_SECONDS = 2


class Offer:
    """Making one lets this process's worker take all of it. Only an admin is shown the credentials in a flow."""

    def __init__(self, service: Service, started: Iterable[DeclaredFlow], applications: Iterable[DeclaredFlow]) -> None:
        self.service, runtime, self._store = service, service._runtime, service._store
        self._of_applications = {flow.name: flow for flow in applications}
        self._unusable: set[str] = set()
        for flow in self._of_applications.values():
            try:
                runtime.register(flow)
            except NameTaken as error:
                # That application's requests get the same error, and everything else is still served.
                log.warning('flow.unusable: the flow "%s" cannot run here. %s', flow.name, error)
                self._unusable.add(flow.name)
        self.library = Library(runtime, started, self._of_applications.values())
        self.cases, self.batches = Cases(service), Batches(service)
        self.refresh()
        runtime.repeat("offer", self.refresh, _REFRESH_SECONDS)

    def to_test(self, name: str) -> DeclaredFlow:
        return self._of_applications.get(name) or self.library.get(name)

    def refresh(self) -> None:
        self.library.end_superseded()
        known = self._of_applications | self.library.flows()
        for name in {batch["flow"] for batch in self.batches.unfinished()} & (known.keys() - self._unusable):
            self.batches.serve(known[name])

    def flows(self) -> list[replies.FlowSummary]:
        shelf = self.library.refresh()
        return self._store.read(lambda tx: flow_views.listed(tx, shelf))

    def flow(self, name: str, role: Role) -> replies.Flow:
        shelf, file = self.library.refresh(), self.library.files.get(name)
        graph, shown = self._store.read(lambda tx: flow_views.whole(tx, shelf, name, file))
        return shown if role.covers(Role.ADMIN) else flow_views.masked(graph, shown)

    def version(self, id: str, revision: str | None, role: Role) -> replies.Version:
        graph, shown = self._store.read(lambda tx: flow_views.version(tx, id, self.library.files, revision))
        return shown if role.covers(Role.ADMIN) else flow_views.masked(graph, shown)

    def schedules(self, role: Role) -> list[replies.Schedule]:
        found = self.service.schedules()
        return found if role.covers(Role.ADMIN) else flow_views.masked_schedules(found)

    def save(self, source: str, base: str | None, renames: str | None, *, checks_base: bool) -> replies.Flow:
        graph, revision = self.library.save(source, Base(base, renames) if checks_base else None)
        # Somebody may have saved again already, and their revision must not become the base of this caller's next save.
        return self.flow(graph.name, Role.ADMIN) | {"version": graph.version, "revision": revision, "source": source}
