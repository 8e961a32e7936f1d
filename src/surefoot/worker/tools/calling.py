"""A call of a tool inside a step: its approval, its checkpoint, and its result."""

import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefoot.model import values
from surefoot.model.conversion import convert
from surefoot.model.decision import Decision
from surefoot.model.errors import PermanentError, Throttled
from surefoot.model.hints import return_hint, usable
from surefoot.worker.context import Context
from surefoot.worker.history.subjects import Traits
from surefoot.worker.history.waits import Duration
from surefoot.worker.outcomes import outcome_of
from surefoot.worker.pace import BLOCKING, Pace, run_now
from surefoot.worker.tools.changes import Changes, Snapshot
from surefoot.worker.tools.lifetimes import Lifetimes
from surefoot.worker.tools.members import dotted
from surefoot.worker.tools.traits import traits_of

_OF_AN_ERROR = "_changes_of_the_tool"
_KEEP_IT_STORABLE = "Use plain data, dataclasses or Pydantic models there, and sign in where the object is made."
_lifetimes = weakref.WeakKeyDictionary[object, Lifetimes]()  # by pass


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    # The arguments by name, without what a framework adds. A default is shown to a person, and does not name the call.
    given: dict[str, Any]
    defaults: dict[str, Any]
    # What else it works on: objects that belong to the call, and others that are around it, as in its closure.
    subjects: dict[str, Any]
    surrounding: dict[str, Any]
    cells: dict[str, Any]
    needs_approval: bool
    timeout: Duration | None


class _Refusal(str):
    """The result of a call that was not approved: a sentence for a model, and false for code."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def call_tool(ctx: Context, use: ToolUse) -> Any:
    return run_now(_call(ctx, BLOCKING, use))


async def acall_tool(ctx: Context, use: ToolUse) -> Any:
    """A sync function is called on a thread."""
    return await _call(ctx, ctx._awaiting, use)


async def _call(ctx: Context, pace: Pace, use: ToolUse) -> Any:
    history, what, is_live = ctx._history, f'The result of tool "{use.name}"', False
    lifetimes = _lifetimes.setdefault(history.trail, Lifetimes(ctx._attempt.active.code.function))
    changes = Changes(use.function, use.cells | use.subjects, lifetimes)

    async def checked(work: Callable[[], Any]) -> Any:
        # A framework would show the model any error, and the model would try again.
        try:
            return work()
        except PermanentError as error:
            await history.suspension.halt(pace, outcome_of(ctx._attempt, error))

    async def run(number: int | None) -> dict[str, Any]:
        nonlocal is_live
        is_live = True
        if use.needs_approval:
            request = {"tool": use.name, "arguments": use.given | use.defaults}
            if not (decision := await history.waits.confirm(pace, request, use.timeout, number)):
                return {"value": _refusal(decision), "rejected": True}
        before = changes.before()
        try:
            value = await _invoke(pace, use)
        except Exception as error:
            # An error is stored with its attributes, so these go with it.
            vars(error).update(noted(before, _OF_AN_ERROR))
            raise
        return dict(await checked(lambda: _stored(value, hint, what))) | noted(before, "changes")

    def noted(before: Snapshot, name: str) -> dict[str, Any]:
        made = changes.since(before)
        history.calls.subjects.note_changes({dotted(each["path"]) for each in made})
        return {name: made} if made else {}

    async def redo(made: list[dict[str, Any]] | None) -> None:
        if made and not is_live and (lost := await checked(lambda: changes.redo(made))):
            cause = f'Tool "{use.name}" has put something in {lost} that cannot be stored, so a replay would lack it.'
            await history.departures.pause_run(pace, f"{cause} {_KEEP_IT_STORABLE}")

    hint = await checked(lambda: usable(return_hint(use.function)))
    await checked(lambda: values.encode(use.given | use.defaults, f'An argument of tool "{use.name}"'))
    traits = Traits(*traits_of(use.function, use.subjects, use.surrounding), use.needs_approval)
    try:
        reply = await history.calls.call_tool(pace, use.name, use.given, traits, run)
    except Throttled as error:
        await history.suspension.halt(pace, outcome_of(ctx._attempt, error))
    except Exception as error:
        await redo(vars(error).pop(_OF_AN_ERROR, None))
        raise
    await redo(reply.get("changes"))
    if reply.get("rejected"):
        return _Refusal(reply["value"])
    return await checked(lambda: convert(values.extract(reply), hint, what))


async def _invoke(pace: Pace, use: ToolUse) -> Any:
    if inspect.iscoroutinefunction(use.function):
        return await use.function(*use.args, **use.keywords)
    value = await pace.call(lambda: use.function(*use.args, **use.keywords))
    return await value if pace is not BLOCKING and inspect.isawaitable(value) else value


def _refusal(decision: Decision) -> str:
    if decision.expired:
        return f"This call was not made: it needs a person's approval. {decision.reason}"
    return "This call was not made: a person rejected it." + (f" Reason: {decision.reason}" if decision.reason else "")


def _stored(value: object, hint: Any, what: str) -> dict[str, Any]:
    convert(values.extract(stored := values.embed(value, what)), hint, what)  # Fail now, not in every later attempt.
    return stored
