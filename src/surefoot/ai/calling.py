"""A model call as the engine sees it: reserved, billed and recorded."""

import asyncio
import contextlib
import functools
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from surefoot import Context, InputError, PermanentError, Usage
from surefoot.ai import spans
from surefoot.ai.draft import Draft
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.reply import Json
from surefoot.ai.stand_ins import stand_in_for
from surefoot.ai.transcript import message_of
from surefoot.model.errors import Stopped

if TYPE_CHECKING:
    from surefoot.ai.exchange import Exchange
    from surefoot.ai.prices import Tariff

Bill = Callable[[Usage | None], None]


async def recorded_call(ctx: Context, request: Json) -> Json:
    """Make or replay one call. Return its record, which holds `model`, `usage` and the unparsed `message`."""

    # A replay needs neither a model nor its prices, so both are looked up only if the call must really be made.
    # That happens on a thread, as `_prepare` does, because each imports a large library on first use.
    @functools.cache
    def quote() -> tuple[Endpoint, "Tariff"]:
        from surefoot.ai.prices import Tariff

        try:
            endpoint = Endpoint.of(ctx.settings, request.get("model"))
        except InputError as error:
            raise PermanentError(str(error)) from None
        return endpoint, Tariff.of(ctx.settings, endpoint, request)

    async def call(bill: Bill) -> Json:
        endpoint, tariff = quote()
        draft, exchange, sent_at = Draft(watcher(ctx)), None, datetime.now(UTC)
        with spans.model_call(ctx, endpoint, "messages" if endpoint.api == "anthropic" else "chat", request) as span:
            try:
                exchange = await asyncio.to_thread(_prepare, ctx, endpoint, request, draft)
                await exchange.run()
            finally:
                usage = tariff.usage(draft.tokens, sent_at)
                bill(usage if exchange and exchange.may_be_billed else None)
                span.describe(draft.tokens, usage, [draft.finish] if draft.finish else [], {})
            message = draft.whole_message(request["max_tokens"])
        return {"model": usage.model, "message": message, "usage": as_json(usage)}

    record = dict(await ctx.acall("model", request, call, worst=lambda: quote()[1].worst()))
    # Before a deploy, the step may have made this call through an SDK.
    return record if "message" in record else record | {"message": message_of(record)}


def watcher(ctx: Context) -> Callable[[str], None]:
    """What passes a reply's text on to those who watch the run."""

    def watch(text: str) -> None:
        # A stopped step's call is cancelled, and may still learn its bill before it ends.
        with contextlib.suppress(Stopped):
            ctx.stream(text)

    return watch


def as_json(usage: Usage) -> Json:
    return {"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens, "costUsd": usage.cost_usd}


def _prepare(ctx: Context, endpoint: Endpoint, request: Json, draft: Draft) -> "Exchange":
    from surefoot.ai.exchange import Exchange

    try:
        return Exchange(endpoint, request, draft, stand_in_for(ctx.settings))
    except InputError as error:
        raise PermanentError(str(error)) from None
