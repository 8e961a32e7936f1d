"""Flows and their versions. A name may hold slashes, so it comes last in a path."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from surefoot.model import replies
from surefoot.server.callers import Admin, Viewer
from surefoot.service.offer import step_kinds
from surefoot.web import Router, Shape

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


@router.get("/flows")
def list_flows(caller: Viewer) -> list[replies.FlowSummary]:
    """The flows that this server offers, and those that it knows only from runs."""
    return caller.offer.flows()


@router.post("/flows", status_code=201)
def save_flow(caller: Admin, body: Save) -> replies.Flow:
    """Save a YAML flow as its name's current version. If the flow is no longer as `base` says, that is a 409."""
    is_checked = "base" in body.model_fields_set or body.renames is not None
    return caller.offer.save(body.source, body.base, body.renames, checks_base=is_checked)


@router.post("/flow-checks")
def check_flow(caller: Admin, body: Source) -> replies.Checked:
    """Every fault that saving this would meet, with its line."""
    return caller.offer.check(body.source)


@router.get("/flows/{name:path}")
def get_flow(caller: Viewer, name: str) -> replies.Flow:
    """The flow's steps, source, versions and schedules. Its credentials are masked, except for an admin."""
    return caller.offer.flow(name, caller.role)


@router.delete("/flows/{name:path}")
def purge_flow(
    caller: Admin, name: str, confirm: Annotated[str, Query(description="The flow's name again.")]
) -> dict[str, int]:
    """Remove all that belongs to the flow, whatever its state. If another flow still needs it, that is a 409."""
    return caller.service.purge(name, confirm)


@router.get("/versions/{version}")
def get_version(caller: Viewer, version: str, revision: str | None = None) -> replies.Version:
    """`source` is the text of that `revision`, or else the first that the version had."""
    return caller.offer.version(version, revision, caller.role)


@router.get("/kinds")
def list_kinds(caller: Viewer) -> list[replies.Kind]:
    """The step kinds, each with the JSON Schema of its arguments."""
    return step_kinds()


@router.get("/schedules")
def list_schedules(caller: Viewer) -> list[replies.Schedule]:
    """The schedules that workers have declared."""
    return caller.offer.schedules(caller.role)
