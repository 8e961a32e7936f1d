"""Flows and their versions. A name may hold slashes, so it comes last in a path."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from surefoot.engine.saved_flows.saving import Base
from surefoot.engine.schedules import scheduling
from surefoot.engine.tokens import Role
from surefoot.model.graph import Graph
from surefoot.server import shapes
from surefoot.service import flow_views, operations
from surefoot.web import Admin, Router, Shape, Viewer
from surefoot.web.callers import Caller

router = Router(tags=["flows"])


class Source(Shape):
    source: str


class Save(Source):
    base: str | None = Field(
        None,
        description="The `revision` that the edit began from, or null for a new flow. "
        "If it is left out, the save replaces whatever is there.",
    )
    renames: str | None = Field(None, description="A saved flow that takes the name in `source`. `base` is then its.")


def _for(caller: Caller, graph: Graph, shown: dict[str, Any]) -> dict[str, Any]:
    """An admin gets the text whole, since that is what an edit begins from."""
    return shown if caller.role.covers(Role.ADMIN) else flow_views.masked(graph, shown)


@router.get("/flows", response_model=list[shapes.FlowSummary])
def list_flows(caller: Viewer) -> Any:
    shelf = caller._library().refresh()
    return caller._look(lambda tx: flow_views.listed(tx, shelf))


@router.post("/flows", status_code=201, response_model=shapes.Flow)
def save_flow(caller: Admin, body: Save) -> Any:
    """Save a YAML flow as its name's current version. If the flow is no longer as `base` says, that is a 409."""
    is_checked = "base" in body.model_fields_set or body.renames is not None
    graph, revision = caller._library().save(body.source, Base(body.base, body.renames) if is_checked else None)
    # Somebody may have saved again already, and their revision must not become the base of this caller's next save.
    return get_flow(caller, graph.name) | {"version": graph.version, "revision": revision, "source": body.source}


@router.post("/flow-checks", response_model=shapes.Checked)
def check_flow(caller: Admin, body: Source) -> Any:
    """Every fault that saving this would meet, with its line."""
    return flow_views.checked(caller._library(), body.source)


@router.get("/flows/{name:path}", response_model=shapes.Flow)
def get_flow(caller: Viewer, name: str) -> Any:
    shelf, file = caller._library().refresh(), caller._library().files.get(name)
    return _for(caller, *caller._look(lambda tx: flow_views.whole(tx, shelf, name, file)))


@router.delete("/flows/{name:path}", response_model=dict[str, int])
def purge_flow(caller: Admin, name: str, confirm: Annotated[str, Query(description="The flow's name again.")]) -> Any:
    """Remove all that belongs to the flow, whatever its state. If another flow still needs it, that is a 409."""
    return operations.purge(caller._runtime, name, confirm)


@router.get("/versions/{version}", response_model=shapes.Version)
def get_version(caller: Viewer, version: str, revision: str | None = None) -> Any:
    """`source` is the text of that `revision`, or else the first that the version had."""
    files = caller._library().files
    return _for(caller, *caller._look(lambda tx: flow_views.version(tx, version, files, revision)))


@router.get("/kinds", response_model=list[shapes.Kind])
def list_kinds(caller: Viewer) -> Any:
    """The step kinds, each with the JSON Schema of its arguments."""
    return flow_views.step_kinds()


@router.get("/schedules", response_model=list[shapes.Schedule])
def list_schedules(caller: Viewer) -> Any:
    schedules = caller._look(scheduling.listed)
    return schedules if caller.role.covers(Role.ADMIN) else flow_views.masked_schedules(schedules)
