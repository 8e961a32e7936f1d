"""A call of a tool inside a step: its approval, its checkpoint, and its result."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefoot.model import values
from surefoot.model.conversion import convert
from surefoot.model.decision import Decision
from surefoot.model.errors import PermanentError, Throttled
from surefoot.model.hints import NO_HINT, return_hint, usable
from surefoot.worker.context import Context
from surefoot.worker.history.waits import Duration
from surefoot.worker.outcomes import outcome_of
from surefoot.worker.pace import BLOCKING, Pace, run_now


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    # The arguments by name, without what a framework adds. A default is shown to a person, and does not name the call.
    given: dict[str, Any]
    defaults: dict[str, Any]
    needs_approval: bool
    timeout: Duration | None


def call_tool(ctx: Context, use: ToolUse) -> Any:
    return run_now(_call(ctx, BLOCKING, use))


async def acall_tool(ctx: Context, use: ToolUse) -> Any:
    """A sync function is called on a thread."""
    return await _call(ctx, ctx._awaiting, use)


async def _call(ctx: Context, pace: Pace, use: ToolUse) -> Any:
    history, what = ctx._history, f'The result of tool "{use.name}"'

    async def checked(work: Callable[[], Any]) -> Any:
        # A framework would show the model any error, and the model would try again.
        try:
            return work()
        except PermanentError as error:
            await history.suspension.halt(pace, outcome_of(ctx._attempt, error))

    async def run(_: object) -> dict[str, Any]:
        if use.needs_approval:
            request = {"tool": use.name, "arguments": use.given | use.defaults}
            if not (decision := await history.waits.confirm(pace, request, use.timeout)):
                return {"value": _refusal(decision), "rejected": True}
        if inspect.iscoroutinefunction(use.function):
            value = await use.function(*use.args, **use.keywords)
        else:
            value = await pace.call(lambda: use.function(*use.args, **use.keywords))
            value = await value if pace is not BLOCKING and inspect.isawaitable(value) else value
        return dict(await checked(lambda: _stored(value, hint, what)))

    hint = await checked(lambda: usable(return_hint(use.function)))
    await checked(lambda: values.encode(use.given | use.defaults, f'An argument of tool "{use.name}"'))
    try:
        reply = await history.calls.call_tool(pace, use.name, use.given, run)
    except Throttled as error:
        await history.suspension.halt(pace, outcome_of(ctx._attempt, error))
    return await checked(lambda: _revived(reply, NO_HINT if reply.get("rejected") else hint, what))


def _refusal(decision: Decision) -> str:
    if decision.expired:
        return f"This call was not made: it needs a person's approval. {decision.reason}"
    return "This call was not made: a person rejected it." + (f" Reason: {decision.reason}" if decision.reason else "")


def _stored(value: object, hint: Any, what: str) -> dict[str, Any]:
    text, annex = values.split(values.pack(value, what))
    stored = {"value": values.decode(text), **annex}
    _revived(stored, hint, what)  # Fail now, not in every later attempt.
    return stored


def _revived(stored: dict[str, Any], hint: Any, what: str) -> Any:
    text = values.join(values.encode(stored["value"], what), {"types": stored.get("types")})
    return convert(values.unpack(text), hint, what)
