"""The flows whose code this process has."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from surefoot.flows.code import code_for
from surefoot.flows.definition import Definition
from surefoot.flows.inputs import plain_input
from surefoot.flows.versions import Child, pinned_child
from surefoot.model.errors import InputError, PermanentError, did_you_mean
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.pins import Family, File
from surefoot.model.work import Scope, StepCode
from surefoot.service.declared import DeclaredFlow


class Catalog:
    def __init__(self) -> None:
        self.by_name: dict[str, Definition] = {}
        # Earlier definitions stay, so that a step never loses its code between its claim and its start.
        self.by_version: dict[str, Definition] = {}
        self.offers_saves = False  # as a server does, where a saved flow stands in for its file
        self._files: dict[str, Definition] = {}
        self._bound: dict[tuple[str, str, bool], StepCode] = {}

    def add(self, definition: Definition) -> None:
        self.by_name[definition.graph.name] = self.by_version[definition.graph.version] = definition
        if definition.revision is None:
            # A new dict, since a submission may be reading this one.
            self._files = self._files | {definition.graph.name: definition}
        self._bound = {}

    def queue_keys(self) -> set[str]:
        return {queue_key for flow in list(self.by_version.values()) for queue_key in flow.graph.queue_keys}

    def stamps(self) -> list[str]:
        """The stamps of this process's YAML files. Only those can have a flow saved over them."""
        return [each.file.stamp for each in self._files.values() if each.file.source is not None]

    def family_of(self, definition: Definition) -> Family:
        """The flows to pin for a run that starts from this definition, which need not have been added."""
        own: dict[str, File | None] = {}
        members = [definition] if definition.revision is None else []
        for member in members:
            graph = member.graph
            if (first := own.setdefault(graph.name, member.file)) and first.graph.version != graph.version:
                own[graph.name] = None
            members += [each for child in member.children.values() if (each := child._definition()) not in members]
        others = {name: each.file for name, each in self._files.items()} if self.offers_saves else {}
        return Family(definition.graph, definition.revision, others | own, self.offers_saves)

    def family_at(self, graph: Graph) -> Family:
        """The flows to pin for a run that starts from a stored version."""
        own = self.family_of(file).files if (file := self._files.get(graph.name)) else {}
        return Family(graph, files={**{name: each.file for name, each in self._files.items()}, **own})

    def request_of(self, flow: object, input: object) -> tuple[str, dict[str, Any]]:
        """The name and plain input of a child that a step asks for. Raises PermanentError unless it can run here."""
        name = flow.name if isinstance(flow, DeclaredFlow) else flow
        if not isinstance(name, str):
            raise PermanentError(f"ctx.run takes a Flow, or the name of one, not {flow!r:.60}.")
        if (known := self.by_name.get(name)) is None:
            raise PermanentError(
                f'This worker has no flow "{name:.200}".{did_you_mean(name, self.by_name)} After a restart nothing '
                "would run it. Make it outside the step and name it in the step's code, or start the worker with it."
            )
        if isinstance(flow, DeclaredFlow) and flow._definition() is not known and flow._definition().has_functions:
            raise PermanentError(f'This worker has another flow named "{name}", whose code would run. Rename one.')
        with _as_permanent(name):
            return name, plain_input(name, input)

    def prepare_child(self, scope: Scope, name: str, input: dict[str, Any]) -> tuple[Graph, dict[str, Any]]:
        """The version of the flow to start, and the input as that has checked it."""
        version = pinned_child(scope, self.by_name[name], self.can_run)
        with _as_permanent(name):
            return version.graph, version.check_input(input)

    def can_run(self, graph: Graph) -> bool:
        bodies = [graph.body(spec) for spec in graph.steps if spec.has_body]
        return all(self.find(each, spec) for each in (graph, *bodies) for spec in each.steps)

    def find(self, graph: Graph, spec: StepSpec, undoing: bool = False) -> StepCode | None:
        bound, key = self._bound, (graph.version, spec.name, undoing)
        if key in bound:
            return bound[key]
        flow = self.by_version.get(graph.body_of or graph.version) or self.by_name.get(graph.name)
        if flow is None:
            return None

        def child(name: str) -> Child | None:
            today = flow.children[name]._definition() if name in flow.children else self.by_name.get(name)
            return None if today is None else partial(pinned_child, today=today, can_run=self.can_run)

        if code := code_for(flow, spec, undoing=undoing, child=child):
            bound[key] = code
        return code


@contextlib.contextmanager
def _as_permanent(flow: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PermanentError(f'Flow "{flow}" was not started: {error}') from None
