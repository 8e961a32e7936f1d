"""Flows, their versions and the step kinds, as replies."""

import heapq
import inspect
import itertools
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from surefoot.engine import scheduler
from surefoot.engine.saved_flows.saving import revision_of
from surefoot.flows import inputs, kinds
from surefoot.flows.flow_credentials import without_credentials
from surefoot.flows.signatures import read_signature
from surefoot.model import replies, values
from surefoot.model.credentials import found_in
from surefoot.model.errors import InputError, NotFound
from surefoot.model.graph import COMPUTED, Graph
from surefoot.model.masks import Mask
from surefoot.model.pins import File
from surefoot.model.times import iso
from surefoot.service.library import PLACED, Library, Shelf
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, sources
from surefoot.worker.context import Context

Shown = TypeVar("Shown", replies.Flow, replies.Version)

_VERSIONS_LISTED = 100


def steps_of(graph: Graph) -> list[replies.GraphStep]:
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


def listed(tx: Tx, shelf: Shelf) -> list[replies.FlowSummary]:
    return [_summary(shelf, name) for name in sorted({*shelf.flows, *graphs.flow_names(tx)})]


def whole(tx: Tx, shelf: Shelf, name: str, file: File | None) -> tuple[Graph, replies.Flow]:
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
        "steps": steps_of(graph),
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


def version(tx: Tx, id: str, files: Mapping[str, File], revision: str | None) -> tuple[Graph, replies.Version]:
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
    return graph, {"flow": graph.name, "version": id, "revision": revision, "steps": steps_of(graph), "source": source}


def masked(graph: Graph, whole: Shown) -> Shown:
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
        changed |= {"schedules": masked_schedules(shown["schedules"]), "problem": mask(shown["problem"])}
    return cast(Shown, shown | changed)


def masked_schedules(schedules: list[replies.Schedule]) -> list[replies.Schedule]:
    return [each | {"input": Mask(found_in(each["input"]))(each["input"])} for each in schedules]


def checked(library: Library, source: str) -> replies.Checked:
    try:
        return {"ok": True, "faults": [], "steps": steps_of(library.check(source)._definition().graph)}
    except InputError as error:
        placed = [(PLACED.fullmatch(fault), fault) for fault in error.faults]
        faults = [replies.Fault(line=int(at[1]) if at else 1, message=at[2] if at else fault) for at, fault in placed]
        return {"ok": False, "faults": faults, "steps": []}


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
