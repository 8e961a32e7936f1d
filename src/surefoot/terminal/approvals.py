"""Approvals, as text for the person who is to answer them."""

import contextlib
import json
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.text import Text

from surefoot.model import replies
from surefoot.model.invisible import INVISIBLE
from surefoot.service.approvals import Approvals
from surefoot.terminal import render
from surefoot.worker.threads import MaintenanceTask

_LISTED_CHARS = 4_000
_ANNOUNCED_AT_ONCE = 10
_LOOK_EVERY_SECONDS = 0.5


def request_text(request: object) -> str:
    """As JSON, in which no value can pass for another field. Characters that cannot be seen are written as escapes."""
    return INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(request, ensure_ascii=False, indent=2))


def report(approval: replies.Approval, *, whole: bool = True) -> list[RenderableType]:
    """A request that is cut short comes with the command that shows it, and not with the one that approves it."""
    id, request = approval["id"], approval["request"] if approval["withheld"] else request_text(approval["request"])
    is_cut = not whole and len(request) > _LISTED_CHARS
    ends = f", until {_moment(approval['deadline'])}" if approval["deadline"] and approval["state"] == "open" else ""
    asker = f'Step "{approval["step"]}" of {approval["flow"]}, run {approval["runId"]}'
    parts: list[RenderableType] = [
        Text.assemble((f"Approval {id}: ", "bold"), render.state(approval["state"])),
        render.text(f"{asker}, asked {_moment(approval['askedAt'])}{ends}", "dim"),
        render.text(request[:_LISTED_CHARS] if is_cut else request),
    ]
    if is_cut:
        left = len(request) - _LISTED_CHARS
        parts.append(Text(f"… {left:,} more characters. Read it all with: surefoot approvals {id}", "yellow"))
    elif approval["state"] == "open":
        yes = "It can only be rejected:" if approval["withheld"] else f"Answer with: surefoot approve {id}, or"
        parts.append(Text(f"{yes} surefoot reject {id}", "yellow"))
    if (decision := approval["decision"]) and not decision["expired"]:
        who, why = f" by {decision['by']}" * bool(decision["by"]), f": {decision['reason']}" * bool(decision["reason"])
        parts.append(render.text(f"{approval['state'].capitalize()}{who}{why}"))
    return parts


def listing(approvals: list[replies.Approval]) -> RenderableType:
    return Group(*[part for each in approvals for part in ("", *report(each, whole=False))][1:])


def _moment(iso: str) -> str:
    return f"{iso[:19].replace('T', ' ')} UTC"


@contextlib.contextmanager
def announcing(approvals: Approvals, run_id: str, console: Console) -> Iterator[None]:
    """Print what a run and its children ask, each question once. Of many, the later ones wait for answers."""
    told = set[str]()

    def look() -> float:
        page = approvals.list(run=run_id, limit=_ANNOUNCED_AT_ONCE)
        new = [each for each in page.items if each["id"] not in told]
        told.update(each["id"] for each in new)
        parts = [part for each in new for part in report(each, whole=False)]
        if new and page.cursor:
            parts.append(Text(f"More are open. List them with: surefoot approvals --run {run_id}", "yellow"))
        for part in parts:
            console.print(part, soft_wrap=True)
        return _LOOK_EVERY_SECONDS

    # On its own thread, so that a database that is away cannot keep the command from hearing Ctrl-C.
    reader = MaintenanceTask("approvals", look)
    reader.start()
    try:
        yield
    finally:
        reader.stop()
