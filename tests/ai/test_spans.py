"""Each live model call is a span under its step's."""

import asyncio
import threading

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from surefoot import RunFailed, ai
from tests.ai.sdk.callers import APIS, say
from tests.provider import KEY, Refuse, Say


@pytest.fixture
def spans(steps, monkeypatch):
    """A process can set its tracer provider only once, so this one is not set."""
    exporter, tracing = InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: tracing)
    steps.settings["tracing"] = True
    return exporter.get_finished_spans


def ours(spans, prefix):
    return [span for span in spans() if span.name.startswith(prefix) and span.instrumentation_scope.name == "surefoot"]


@pytest.mark.parametrize("wire", [*APIS, "ask"])
async def test_a_live_call_has_a_span_and_its_replay_has_none(steps, provider, spans, wire):
    async def step(ctx):
        await (ai.aask(ctx, "private words") if wire == "ask" else say(provider, wire, "private words", stream=True))
        assert ctx.attempt == 2

    provider.script(Say("private reply", tokens=(11, 7)))
    await steps(step, attempts=2)
    (call,), model = ours(spans, "chat"), provider.requests[0]["model"]
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic" if wire == "messages" else "openai",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 7,
        "surefoot.cost_usd": pytest.approx(steps.run["usage"]["costUsd"]),
    }
    assert call.name == f"chat {model}" and {name: call.attributes[name] for name in expected} == expected
    assert call.attributes["gen_ai.response.finish_reasons"]
    assert "private" not in call.to_json() and KEY not in call.to_json()


async def test_a_call_from_a_steps_own_thread_is_under_the_step(steps, provider, spans):
    def step():
        thread = threading.Thread(target=lambda: asyncio.run(say(provider, "chat")))
        thread.start()
        thread.join()

    await steps(step)
    assert ours(spans, "chat")[0].parent.span_id == ours(spans, "step")[0].context.span_id


async def test_a_refused_call_shows_the_kind_of_error_and_not_its_words(steps, provider, spans):
    provider.script(Refuse(400, "private words"))
    with pytest.raises(RunFailed):
        await steps(lambda: asyncio.run(say(provider, "chat")))
    (call,) = ours(spans, "chat")
    assert not call.status.is_ok and call.attributes["error.type"] and "private" not in call.to_json()
