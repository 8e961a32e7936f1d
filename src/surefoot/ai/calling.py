"""A model call as the engine sees it: reserved, billed and recorded."""

import asyncio
import contextlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from surefoot import Context, InputError, PermanentError, Usage
from surefoot.ai.draft import Draft
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.reply import Json
from surefoot.model.errors import Stopped

if TYPE_CHECKING:
    from surefoot.ai.exchange import Exchange
    from surefoot.ai.prices import Tariff

Bill = Callable[[Usage | None], None]


async def recorded_call(ctx: Context, request: Json) -> Json:
    """Make or replay one call. Return its record, which holds `model`, `usage` and the unparsed `message`."""
    try:
        endpoint = Endpoint.of(ctx.settings, request.get("model"))
    except InputError as error:
        unusable = PermanentError(str(error))

        async def refuse(bill: Bill) -> Json:
            raise unusable

        # Replaying a recorded reply needs no model, so the error is raised only if the call must really be made.
        return dict(await ctx.acall("model", request, refuse))

    # Pricing, and `_prepare` below, run on threads, because each imports a large library on first use.
    tariff, worst = await asyncio.to_thread(_quote, ctx, endpoint, request)

    def watch(text: str) -> None:
        # A stopped step's call is cancelled, and may still learn its bill before it ends.
        with contextlib.suppress(Stopped):
            ctx.stream(text)

    async def call(bill: Bill) -> Json:
        draft, exchange, sent_at = Draft(watch), None, datetime.now(UTC)
        try:
            exchange = await asyncio.to_thread(_prepare, endpoint, request, draft)
            await exchange.run()
        finally:
            usage = tariff.usage(draft.tokens, sent_at)
            bill(usage if exchange and exchange.may_be_billed else None)
        return {"model": usage.model, "message": draft.whole_message(request["max_tokens"]), "usage": as_json(usage)}

    return dict(await ctx.acall("model", request, call, worst=worst))


def as_json(usage: Usage) -> Json:
    return {"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens, "costUsd": usage.cost_usd}


def _quote(ctx: Context, endpoint: Endpoint, request: Json) -> tuple["Tariff", Usage]:
    from surefoot.ai.prices import Tariff

    tariff = Tariff.of(ctx.settings, endpoint, request)
    return tariff, tariff.worst()


def _prepare(endpoint: Endpoint, request: Json, draft: Draft) -> "Exchange":
    from surefoot.ai.exchange import Exchange

    try:
        return Exchange(endpoint, request, draft)
    except InputError as error:
        raise PermanentError(str(error)) from None
