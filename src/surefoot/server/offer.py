"""All that a server may start: its library of flows, the applications' flows, and batches of test cases."""

import logging
from collections.abc import Iterable
from functools import cache
from importlib import metadata

from surefoot.cases import Batches
from surefoot.model.database import Schema
from surefoot.service.declared import DeclaredFlow
from surefoot.service.flow import Flow
from surefoot.service.library import Library
from surefoot.service.runtime import Runtime
from surefoot.store.migrations.runner import NameTaken
from surefoot.web import Application

log = logging.getLogger("surefoot")

# How soon a worker can take what another process has saved or started.
_REFRESH_SECONDS = 2


@cache
def applications() -> list[Application]:
    return [
        entry.load() for entry in sorted(metadata.entry_points(group="surefoot.applications"), key=lambda e: e.name)
    ]


def application_schemas() -> list[Schema]:
    flows = (member for each in applications() for flow in each.flows for member in flow._family())
    return list({schema.name: schema for flow in flows for schema in flow._definition().schemas}.values())


class Offer:
    """Making one lets the runtime's worker take all of it."""

    def __init__(self, runtime: Runtime, started: Iterable[Flow]) -> None:
        self._of_applications = {flow.name: flow for each in applications() for flow in each.flows}
        self._unusable: set[str] = set()
        for flow in self._of_applications.values():
            try:
                runtime.register(flow)
            except NameTaken as error:
                # Its requests get the same error. Everything else is served.
                log.warning('flow.unusable: the flow "%s" cannot run here. %s', flow.name, error)
                self._unusable.add(flow.name)
        self.library = Library(runtime, started, self._of_applications.values())
        self.batches = Batches(runtime)
        self.refresh()
        runtime.repeat("offer", self.refresh, _REFRESH_SECONDS)

    def to_test(self, name: str) -> DeclaredFlow:
        return self._of_applications.get(name) or self.library.get(name)

    def refresh(self) -> None:
        self.library.end_superseded()
        known = self._of_applications | self.library.flows()
        for name in {batch["flow"] for batch in self.batches.unfinished()} & (known.keys() - self._unusable):
            self.batches.serve(known[name])
