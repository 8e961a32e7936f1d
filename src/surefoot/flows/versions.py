"""Starting a run on the version that was pinned for it, which need not be the one that this process has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefoot.flows.definition import Definition
from surefoot.model.errors import PermanentError
from surefoot.model.graph import Graph
from surefoot.model.pins import read_pins
from surefoot.model.work import Scope


@dataclass(frozen=True)
class OtherVersion:
    """A stored version of a flow, to be run with today's code."""

    graph: Graph
    today: Definition

    def check_input(self, given: dict[str, Any]) -> dict[str, Any]:
        return self.today.check_input_of(self.graph, given)

    def check_changes(self, stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        if self.graph.input is None and self.today.has_input_model:
            return self.today.check_changes(stored, changes)
        return self.check_input(stored | changes)


Version = Definition | OtherVersion
# Gives the version of a child flow that a step's run is to start.
Child = Callable[[Scope], Version]


def pinned_child(scope: Scope, today: Definition, can_run: Callable[[Graph], bool]) -> Version:
    name = today.graph.name
    pin = read_pins(scope.claim.pins).get(name)
    if pin is None or pin.version == today.graph.version:
        return today
    graph = scope.stored_graph(pin.version)
    # Code is always today's. If a deploy removed a function that the pinned version needs, the child runs today's
    # version instead. A batch of test cases does not, since it reports one version for all its cases.
    follows_deploys = pin.revision is None and today.revision is None and scope.claim.replay is None
    if graph is not None and (pin.revision is not None or can_run(graph)):
        return OtherVersion(graph, today)
    if follows_deploys:
        return today
    cause = "has been purged" if graph is None else "needs a function that is gone"
    raise PermanentError(
        f'This run calls flow "{name}" as it was when the run began, and that version {cause}. Start a new run.'
    )
