"""The `wait`, `approval` and `sleep` kinds."""

import datetime
from collections.abc import Mapping
from typing import Any

from surefoot import Context, Decision, PermanentError
from surefoot.worker.kind_support import await_tagged

_ONE_OF = "sleep takes either seconds or until."


async def wait(ctx: Context, signal: str | None = None, timeout: float | None = None) -> Any:
    """Wait for a signal, and output its data. `signal` defaults to the step's name. `timeout` is in seconds."""
    return await await_tagged(ctx, signal or ctx.step, timeout)


async def approval(ctx: Context, request: Any, timeout: float | None = None) -> Decision:
    """Show `request` to a person, and wait for their answer. The output is {approved, by, reason, data, expired}.

    If `timeout`, in seconds, passes first, it is not approved and has expired.
    """
    return await ctx.aconfirm(request, timeout)


async def sleep(ctx: Context, seconds: float | None = None, until: datetime.datetime | None = None) -> None:
    """Wait for `seconds`, or `until` a moment that has a time zone. The step holds no slot meanwhile."""
    if (length := until if seconds is None else seconds) is None:
        raise PermanentError(_ONE_OF)
    await ctx.asleep(length)


def _check_sleep(args: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [] if ("seconds" in args) != ("until" in args) else [("seconds", _ONE_OF)]


vars(sleep)["check"] = _check_sleep
