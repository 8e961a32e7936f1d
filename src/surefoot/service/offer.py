"""All that a server may start, and how it is shown: its library of flows, the applications' flows, and batches."""

import heapq
import inspect
import itertools
import logging
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

from surefoot.engine import scheduler
from surefoot.engine.saved_flows.saving import Base, revision_of
from surefoot.flows import inputs, kinds
from surefoot.flows.flow_credentials import without_credentials
from surefoot.flows.signatures import read_signature
from surefoot.model import replies, values
from surefoot.model.credentials import found_in
from surefoot.model.errors import InputError, NotFound
from surefoot.model.graph import COMPUTED, Graph
from surefoot.model.masks import Mask
from surefoot.model.pins import File
from surefoot.model.states import Role
from surefoot.model.times import iso
from surefoot.service.cases import Batches, Cases
from surefoot.service.declared import DeclaredFlow
from surefoot.service.library import PLACED, Library, Shelf
from surefoot.service.service import Service
from surefoot.store.base import Tx
from surefoot.store.migrations.runner import NameTaken
from surefoot.store.queries import graphs, sources
from surefoot.worker.context import Context

log = logging.getLogger("surefoot")

# How soon a worker can take what another process has saved or started.
_REFRESH_SECONDS = 2

Shown = TypeVar("Shown", replies.Flow, replies.Version)

_VERSIONS_LISTED = 100


class Offer:
    """Registers all these flows with this process's worker. Only an admin is shown the credentials in a flow."""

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
        return [_summary(shelf, name) for name in sorted({*shelf.flows, *self._store.read(graphs.flow_names)})]

    def flow(self, name: str, role: Role) -> replies.Flow:
        shelf, file = self.library.refresh(), self.library.files.get(name)
        graph, shown = self._store.read(lambda tx: _whole(tx, shelf, name, file))
        return shown if role.covers(Role.ADMIN) else _masked(graph, shown)

    def version(self, id: str, revision: str | None, role: Role) -> replies.Version:
        graph, shown = self._store.read(lambda tx: _version(tx, id, self.library.files, revision))
        return shown if role.covers(Role.ADMIN) else _masked(graph, shown)

    def schedules(self, role: Role) -> list[replies.Schedule]:
        found = self.service.schedules()
        return found if role.covers(Role.ADMIN) else _masked_schedules(found)

    def check(self, source: str) -> replies.Checked:
        try:
            return {"ok": True, "faults": [], "steps": _steps_of(self.library.check(source)._definition().graph)}
        except InputError as error:
            placed = [(PLACED.fullmatch(fault), fault) for fault in error.faults]
            faults = [replies.Fault(line=int(at[1]) if at else 1, message=at[2] if at else text) for at, text in placed]
            return {"ok": False, "faults": faults, "steps": []}

    def save(self, source: str, base: str | None, renames: str | None, *, checks_base: bool) -> replies.Flow:
        graph, revision = self.library.save(source, Base(base, renames) if checks_base else None)
        # Somebody may have saved again already, and their revision must not become the base of this caller's next save.
        return self.flow(graph.name, Role.ADMIN) | {"version": graph.version, "revision": revision, "source": source}


def _steps_of(graph: Graph) -> list[replies.GraphStep]:
    return [
        {
            "name": spec.name,
            "after": list(spec.after),
            "catch": list(spec.catch),
            "use": spec.use,
            "child": spec.child,
            "stage": spec.stage,
            "join": spec.join,
            "loops": spec.loops,
            "when": "(a function)" if spec.when == COMPUTED else spec.when,
            "hasUndo": spec.undo is not None,
        }
        for spec in graph.steps
    ]


def _summary(shelf: Shelf, name: str) -> replies.FlowSummary:
    """A flow that the shelf lacks is known only from runs that other processes have made."""
    flow, unusable, problem = shelf.flows.get(name), shelf.unusable.get(name), shelf.problem(name)
    graph = None if flow is None else flow._definition().graph
    return {
        "name": name,
        "version": unusable.version if unusable else graph.version if graph else None,
        "stepCount": len(graph.steps) if graph else None,
        "startable": flow is not None and problem is None,
        "editable": unusable is not None or (flow is not None and flow._declaration.source is not None),
        "problem": problem,
        "renamedTo": shelf.saves[name].renamed_to if name in shelf.saves and flow is None else None,
    }


def _whole(tx: Tx, shelf: Shelf, name: str, file: File | None) -> tuple[Graph, replies.Flow]:
    flow, saved, versions = shelf.flows.get(name), shelf.saves.get(name), _history(tx, name)
    if flow is None and not versions:
        raise NotFound(f"There is no flow {name!r}.")
    summary = _summary(shelf, name)
    version = summary["version"] or versions[0]["version"]
    graph = graphs.load(tx, version) if flow is None else flow._definition().graph
    return graph, {
        **summary,
        "version": version,
        "revision": revision_of(saved, file),
        "hasFile": file is not None,
        "stepCount": len(graph.steps),
        "inputSchema": None if flow is None else flow._definition().input_schema(),
        "steps": _steps_of(graph),
        "source": shelf.texts.get(name) or (file.source if file else None),
        "versions": versions,
        "schedules": [each for each in scheduler.listed(tx) if each["flow"] == name],
    }


def _history(tx: Tx, name: str) -> list[replies.VersionSummary]:
    """Newest first: each save, and each version that came from a file."""
    saves = [(s.saved_at, s.version, s.revision, s.saved_by) for s in sources.newest(tx, name, _VERSIONS_LISTED)]
    filed = [(at, id, None, None) for id, at in sources.unsaved_versions(tx, name, _VERSIONS_LISTED)]
    # A file that was first stored by a save of its own version is older than that save.
    first = {id: at for at, id, _, _ in saves}
    filed = [(min(at, first.get(id, at)), id, None, None) for at, id, _, _ in filed]
    merged = heapq.merge(saves, filed, key=lambda each: each[0], reverse=True)
    return [
        {"version": id, "revision": revision, "createdAt": iso(at), "savedBy": by}
        for at, id, revision, by in itertools.islice(merged, _VERSIONS_LISTED)
    ]


def _version(tx: Tx, id: str, files: Mapping[str, File], revision: str | None) -> tuple[Graph, replies.Version]:
    """A version, with the text of this revision, or else with the first text that the version had."""
    if not sources.has_version(tx, id):
        raise NotFound(f"There is no version {id!r}.")
    graph, saves = graphs.load(tx, id), sources.of_version(tx, id)
    if revision is not None and not (saves := [each for each in saves if each.revision == revision]):
        raise NotFound(f"Version {id!r} has no revision {revision!r}.")
    file, source = files.get(graph.name), None
    if saves and (revision is not None or saves[0].replaces != id):
        revision, source = saves[0].revision, values.decode(sources.source_of(tx, saves[0].revision))
    elif file and file.graph.version == id:
        source = file.source
    return graph, {"flow": graph.name, "version": id, "revision": revision, "steps": _steps_of(graph), "source": source}


def _masked(graph: Graph, whole: Shown) -> Shown:
    """A flow or a version, for someone who cannot edit flows. Names stay, so that the graph can be drawn."""
    shown: dict[str, Any] = dict(whole)
    mask, source = without_credentials(graph, shown["source"])
    changed = {"source": source, "steps": [step | {"when": mask(step["when"])} for step in shown["steps"]]}
    if (schema := shown.get("inputSchema")) and "properties" in schema:
        properties = {
            name: own | {key: mask(own[key], name) for key in ("default", "examples", "description") if key in own}
            for name, own in schema["properties"].items()
        }
        changed["inputSchema"] = schema | {"properties": properties}
    if "schedules" in shown:
        changed |= {"schedules": _masked_schedules(shown["schedules"]), "problem": mask(shown["problem"])}
    return cast(Shown, shown | changed)


def _masked_schedules(schedules: list[replies.Schedule]) -> list[replies.Schedule]:
    return [each | {"input": Mask(found_in(each["input"]))(each["input"])} for each in schedules]


def step_kinds() -> list[replies.Kind]:
    properties = {"file": {"type": "string"}, "input": {"type": "object"}}
    child = {"type": "object", "properties": properties, "required": ["file"]}
    found: list[replies.Kind] = [
        {"name": kinds.VALUE, "description": "Gives its arguments, rendered.", "arguments": {}},
        {"name": kinds.FLOW, "description": "Runs another flow as a child.", "arguments": child},
    ]
    for name in kinds.names():
        fn = kinds.resolve(name)
        arguments = inputs.described(None, {each.name: [(name, each)] for each in read_signature(fn, Context).wanted})
        found.append({"name": name, "description": inspect.getdoc(fn), "arguments": arguments})
    return found
