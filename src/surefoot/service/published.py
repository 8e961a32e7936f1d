"""Flows as workers publish them in the database, and as a client without their code finds and checks them."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from surefoot.flows import inputs
from surefoot.flows.definition import Definition
from surefoot.model import values
from surefoot.model.errors import NotFound, did_you_mean
from surefoot.model.graph import Graph
from surefoot.model.pins import Family, File
from surefoot.service.catalog import Catalog
from surefoot.store.base import Store, Tx
from surefoot.store.queries import graphs, published, schedules, sources, workers

_FAULTS_TOLD = 20


@dataclass(frozen=True)
class Published:
    family: Family
    schema: dict[str, Any] | None = None  # of an input that only the flow's code can check in full
    has_model: bool = False

    @property
    def needs_code(self) -> bool:
        return self.schema is not None

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        """Check an input as far as can be done here. Raises InputError."""
        graph = self.family.top
        if graph.input is not None:
            return inputs.check_against_schema(graph.name, values.decode(graph.input), given)
        if self.schema is not None:
            if not self.has_model:  # This finds the misspelt names too.
                names = {"properties": {name: {} for name in self.schema.get("properties", ())}, "required": []}
                inputs.check_against_schema(graph.name, names, given)
            if faults := _faults(self.schema, values.decode(values.encode(given))):
                raise inputs.invalid_input(graph.name, faults)
        return given


def publish(store: Store, catalog: Catalog, definitions: Sequence[Definition]) -> None:
    """Store what a client must know of these flows. A saved flow is in the database already."""
    files = [each for each in definitions if each.revision is None]
    bodies = {each.graph.name: (each.graph.version, _body(catalog, each)) for each in files}
    changed = store.read(lambda tx: [name for name in sorted(bodies) if published.latest(tx, name) != bodies[name]])

    def write(tx: Tx) -> None:
        for name in changed:
            published.put(tx, name, *bodies[name])

    if changed:
        store.write(write)


def _body(catalog: Catalog, definition: Definition) -> str:
    files, names = catalog.family_of(definition).files, [definition.graph.name]
    for name in names:
        if file := files.get(name):
            names += [child for child in file.graph.children if child not in names]
    own = {name: files[name] for name in names if name in files}
    body = {
        "graph": definition.graph.text,
        "stamp": definition.file.stamp,
        "children": {name: each and [each.graph.text, each.stamp] for name, each in list(own.items())[1:]},
        "isClear": own[definition.graph.name] is not None,
        "schema": _schema_of(definition),
        "hasModel": definition.has_input_model,
    }
    return json.dumps(body)


def _schema_of(definition: Definition) -> dict[str, Any] | None:
    if definition.graph.input is not None:
        return None
    try:
        schema = json.loads(json.dumps(definition.input_schema()))
    except Exception:
        return {}  # The flow runs all the same, and the worker checks its input.
    return _bare(schema) if definition.has_input_model or schema.get("properties") else None


def _bare(schema: Any, is_names: bool = False) -> Any:
    """Leave out what no check reads. A default may be a secret that the program took from its environment."""
    if isinstance(schema, list):
        return list(map(_bare, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: each
        if key in ("const", "enum") and not is_names
        else _bare(each, not is_names and key in ("properties", "$defs"))
        for key, each in schema.items()
        if is_names or key not in ("default", "examples", "description", "title")
    }


def _faults(schema: dict[str, Any], given: dict[str, Any]) -> list[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # Null may stand for an optional input, and the flow's code decides whether it does.
    given = {name: each for name, each in given.items() if each is not None or name in schema.get("required", ())}
    faults = []
    # An empty registry fetches no reference. A pattern that Python cannot read is left to the worker.
    with contextlib.suppress(re.error, Unresolvable):
        for error in islice(Draft202012Validator(schema, registry=Registry()).iter_errors(given), _FAULTS_TOLD):
            # The message leaves out the value itself, which may be large or secret.
            reason = error.message.replace(repr(error.instance), "it", 1)[:300]
            faults.append(": ".join(filter(None, [".".join(map(str, error.absolute_path)), f"{reason}."])))
    return faults


def find(tx: Tx, name: str, is_dead: Callable[[str], bool]) -> Published:
    """Return the flow of this name as it is now, with those that it may call. Raises NotFound."""
    held = {id for each in workers.alive(tx, is_dead).values() for id in values.decode(each.serves).get("declared", ())}
    live = sorted(schedules.declarations(tx, held).values(), key=lambda row: -row.seq) if held else []

    def file_of(flow: str) -> Published | None:
        # Live workers count first, so that an old one which restarted during a deploy does not have the last word.
        bodies = (published.body_of(tx, flow, row.version) for row in live if row.flow == flow)
        if (body := next(filter(None, bodies), None)) is None and schedules.is_declared(tx, flow):
            body = (published.latest(tx, flow) or (None, None))[1]
        return None if body is None else _parsed(body)

    found, saved = file_of(name), sources.latest(tx, [name]).get(name)
    files = dict(found.family.files) if found else {}
    if saved is not None and saved.outranks(files.get(name)):
        found = Published(Family(graphs.load(tx, saved.version), saved.revision))
    if found is None:
        raise _unknown(tx, name, saved.renamed_to if saved else None)
    # A saved flow may call flows that the file which it stands in for does not.
    reached, seen = [found.family.top], {name}
    for graph in reached:
        for child in (child for child in graph.children if child not in seen):
            seen.add(child)
            if child not in files and (other := file_of(child)):
                files = {**other.family.files, **files}
            if (save := sources.latest(tx, [child]).get(child)) and save.outranks(files.get(child)):
                reached.append(graphs.load(tx, save.version))
            elif file := files.get(child):
                reached.append(file.graph)
    return Published(Family(found.family.top, found.family.revision, files, True), found.schema, found.has_model)


@lru_cache(maxsize=64)
def _parsed(text: str) -> Published:
    body = json.loads(text)
    top = Graph.parse(body["graph"])
    files = {name: each and File(Graph.parse(each[0]), None, each[1]) for name, each in body["children"].items()}
    files[top.name] = File(top, None, body["stamp"]) if body["isClear"] else None
    return Published(Family(top, files=files), body["schema"], body["hasModel"])


def _unknown(tx: Tx, name: str, renamed_to: str | None) -> NotFound:
    if renamed_to:
        return NotFound(f'Flow "{name}" has been renamed to "{renamed_to}".')
    others = [each for each in published.declared_names(tx) if each != name]
    advice = (
        did_you_mean(name, others) or " Start a worker or a server with it once. Runs can be submitted from then on."
    )
    return NotFound(f"No worker has declared a flow {name!r:.220} in this database.{advice}")
