"""The real SDKs, given Surefoot's HTTP clients."""

import asyncio
import json
import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from surefoot import Engine, Flow, RunFailed, ai
from surefoot.testing import ClockedEngine
from tests.ai.sdk.callers import (
    APIS,
    HTTP,
    SYNC_HTTP,
    anthropic_client,
    create,
    every_api,
    openai_client,
    say,
    streamed_or_not,
)
from tests.provider import KEY, Raw, Refuse, Say

HELLO = [{"role": "user", "content": "Hello"}]


def flow_of(step, **options):
    flow = Flow("one")
    flow.add("step", step, **options)
    return flow


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.glob("test.db*") if path.is_file())


@every_api
@streamed_or_not
async def test_a_later_attempt_gets_the_same_bytes_and_pays_nothing(steps, provider, wire, stream):
    seen = []

    async def step(ctx):
        response = (await create(provider, wire, stream=stream)).http_response
        seen.append((await response.aread(), response.headers))
        assert ctx.attempt == 2

    provider.script(Say("Grüße 🐐", tools=[("weather", {"city": "Oslo"})]))
    await steps(step, attempts=2)
    assert seen[0] == seen[1] and len(provider.requests) == 1
    assert provider.usage.items() <= steps.run["usage"].items() and steps.run["usage"]["costUsd"] > 0


@every_api
@streamed_or_not
async def test_outside_a_step_the_client_is_a_plain_one(provider, wire, stream):
    assert await say(provider, wire, stream=stream) == "echo: Hello"
    assert provider.requests[0].keys() <= {"model", "messages", "input", "stream", "max_tokens"}


async def test_one_client_serves_threads_and_loops_even_after_an_sdk_has_closed_it(steps, provider):
    def blocking(text):
        with openai.OpenAI(base_url=provider.url, api_key=KEY, http_client=SYNC_HTTP) as sdk:
            return sdk.responses.create(model="gpt-4o", input=text).output_text

    async def awaited(text):
        async with anthropic_client(provider):
            return await say(provider, "messages", text)

    async def on_a_loop():
        return blocking("on a loop")

    def step(ctx):
        with ThreadPoolExecutor(2) as pool:
            said = [*pool.map(blocking, "ab"), *pool.map(lambda text: asyncio.run(awaited(text)), "cd")]
        said.append(asyncio.run(on_a_loop()))
        assert ctx.attempt == 2
        return said

    assert (blocking("before"), await awaited("before")) == ("echo: before",) * 2
    assert await steps(step, attempts=2) == [f"echo: {text}" for text in (*"abcd", "on a loop")]
    assert (blocking("after"), await awaited("after"), len(provider.requests)) == ("echo: after", "echo: after", 9)


async def test_embeddings_azure_paths_and_beta_queries_are_metered(steps, provider):
    azure = openai.AsyncAzureOpenAI(azure_endpoint=provider.root, api_key=KEY, api_version="1", http_client=HTTP)

    async def step(ctx):
        vectors = await openai_client(provider).embeddings.create(model="text-embedding-3-small", input=["ab", "abc"])
        await azure.chat.completions.create(model="gpt-4o", messages=HELLO)
        await say(provider, "messages", extra_query={"beta": "true"})
        assert ctx.attempt == 2
        return [each.embedding for each in vectors.data]

    assert await steps(step, attempts=2) == [[2, 0.5], [3, 0.5]]
    assert provider.paths[1:] == ["/openai/deployments/gpt-4o/chat/completions?api-version=1", "/v1/messages?beta=true"]
    assert (provider.usage | {"unpricedCalls": 0, "unknownCalls": 0}).items() <= steps.run["usage"].items()


async def test_what_varies_between_passes_does_not_make_a_call_new(steps, provider):
    async def step(ctx):
        new = os.urandom(8).hex()
        client = {"default_headers": {"x-trace": new}, "base_url": provider.url + "/" * ctx.attempt}
        client = client if ctx.attempt == 2 else {}
        await say(provider, "responses", client=client, prompt_cache_key=new, metadata={"run": new}, user=new)
        assert ctx.attempt == 2

    await steps(step, attempts=2)
    assert len(provider.requests) == 1 and "prompt_cache_key" in provider.requests[0]


@every_api
async def test_watchers_get_tokens_before_the_sdk_gets_the_reply(sqlite_url, provider, wire):
    hold, answered = threading.Event(), []

    async def step():
        await create(provider, wire, stream=True)
        answered.append(True)

    async def watched(run):
        return "".join(each["data"]["text"] for each in await run.events() if each["kind"] == "step.tokens")

    provider.script(Say("one two three", hold=hold))
    async with Engine(sqlite_url) as engine:
        run = await engine.submit(flow_of(step))
        while not await watched(run):
            await asyncio.sleep(0.01)
        assert not answered
        hold.set()
        await run.result()
        assert await watched(run) == "one two three"


async def test_a_chat_stream_is_billed_though_its_caller_did_not_ask_for_usage(steps, provider):
    async def step():
        chunks = await openai_client(provider).chat.completions.create(model="gpt-4o", messages=HELLO, stream=True)
        return [len(chunk.choices) async for chunk in chunks]

    assert set(await steps(step)) == {1}
    assert provider.usage.items() <= steps.run["usage"].items()


async def test_a_server_that_refuses_to_give_usage_is_asked_as_the_caller_did(steps, provider):
    provider.script(Refuse(400, "Unknown field: stream_options"))
    assert await steps(lambda: asyncio.run(say(provider, "chat", stream=True))) == "echo: Hello"
    assert steps.run["usage"]["unknownCalls"] == 1


@every_api
@streamed_or_not
async def test_a_broken_reply_is_unknown_spend_and_never_reaches_the_sdk(steps, provider, wire, stream):
    async def step(ctx):
        said = await say(provider, wire, stream=stream)
        assert ctx.attempt == 2
        return said

    provider.script(Say("half a reply", broken=True), "whole")
    assert await steps(step, attempts=2) == "whole"
    assert (len(provider.requests), steps.run["usage"]["unknownCalls"]) == (2, 1)


@every_api
@pytest.mark.parametrize("status", [429, 529])
async def test_a_throttle_is_a_wait_that_no_except_clause_sees(sqlite_url, provider, wire, status):
    async def step():
        try:
            return await say(provider, wire)
        except Exception:
            return "caught"

    provider.script(Refuse(status, headers={"Retry-After": "3600"}))
    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(flow_of(step, attempts=1))
        await engine.advance(3_000)
        assert len(provider.requests) == 1
        await engine.advance(1_200)
        assert await run.result() == {"step": "echo: Hello"}


async def test_an_overload_in_the_middle_of_a_stream_is_a_wait(sqlite_url, provider):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5}}}
    provider.script(Raw([start, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]))
    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(flow_of(lambda: asyncio.run(say(provider, "messages", stream=True)), attempts=1))
        await engine.advance(600)
        assert await run.result() == {"step": "echo: Hello"}
        assert (await run.describe())["usage"]["unknownCalls"] == 1


async def test_another_error_in_a_stream_is_raised_by_the_sdk(steps, provider):
    async def step():
        with pytest.raises(openai.APIError, match="The GPU fell over"):
            await say(provider, "chat", stream=True)

    provider.script(Raw([{"choices": [{"delta": {"content": "a"}}]}, {"error": {"message": "The GPU fell over"}}]))
    await steps(step)
    assert steps.run["usage"]["unknownCalls"] == 1


@every_api
async def test_other_errors_reach_the_sdk_which_retries_or_raises_in_every_pass(steps, provider, wire):
    sdk = anthropic if wire == "messages" else openai

    async def step(ctx):
        with pytest.raises(sdk.BadRequestError, match="Too long") as refused:
            await say(provider, wire, "long")
        said = await say(provider, wire, "short")
        await ctx.asleep(0.01)
        return [refused.value.request_id, said]

    ids = {"x-request-id": "r1", "request-id": "r1"}
    provider.script(Refuse(400, "Too long", headers=ids), Refuse(500))
    assert await steps(step) == ["r1", "echo: short"]
    assert (len(provider.requests), steps.run["usage"]["unknownCalls"]) == (3, 0)


async def test_a_step_that_failed_on_server_errors_asks_again_in_its_next_attempt(steps, provider):
    provider.script(*[Refuse(500)] * 3)
    assert await steps(lambda: asyncio.run(say(provider, "chat")), attempts=2) == "echo: Hello"


async def test_an_empty_account_is_the_sdks_error_and_no_wait(steps, provider):
    provider.script(Refuse(429, "You exceeded your current quota.", "insufficient_quota"))
    with pytest.raises(RunFailed, match="current quota"):
        await steps(lambda: asyncio.run(say(provider, "chat", client={"max_retries": 0})))
    assert steps.run["error"]["type"] == "RateLimitError"


@every_api
async def test_no_key_reaches_storage_or_the_log(steps, provider, wire, tmp_path, caplog):
    secrets = {"header": "sk-wrong-0123456789", "query": "in-query-0123456789", "mcp": "mcp-token-0123456789"}
    server = {"url": f"https://mcp.example/{secrets['mcp']}", "authorization_token": secrets["mcp"], "name": "x"}
    secrets |= {"path": "in-path-0123456789", "gateway": "let-me-in-0123456789"}
    servers = [server, {"url": f"https://mcp.example/s/{secrets['path']}/sse", "name": "y"}]
    fields = {"extra_query": {"key": secrets["query"]}, "extra_body": {"mcp_servers": servers}}
    fields["extra_headers"] = {"x-gateway-pass": secrets["gateway"]}

    async def step():
        await say(provider, wire, **fields)
        with pytest.raises(Exception, match=r"Bad \*\*\* and \*\*\*"):
            await say(provider, wire, "again", **fields)
        await say(provider, wire, client={"api_key": secrets["header"]}, **fields)

    provider.script("fine", Refuse(400, "Bad {query} and {mcp} at /s/{path}/sse with {gateway}".format(**secrets)))
    caplog.set_level(logging.INFO)
    with pytest.raises(RunFailed, match="Incorrect API key"):
        await steps(step)
    kept = stored_bytes(tmp_path) + caplog.text.encode() + json.dumps(steps.run).encode()
    assert b"again" in kept and not [secret for secret in (KEY, *secrets.values()) if secret.encode() in kept]


@pytest.mark.parametrize(
    ("wire", "stream", "turns"), [("responses", True, 500), ("chat", False, 80), ("messages", True, 80)]
)
async def test_a_long_conversation_is_stored_once(steps, provider, wire, stream, turns, tmp_path):
    # Each request repeats the system prompt, and so does each reply of the Responses API.
    field = {"responses": "instructions", "messages": "system"}.get(wire)
    instructions = {field: os.urandom(10_000).hex()} if field else {}
    sdk = anthropic_client(provider) if wire == "messages" else openai_client(provider)
    path = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}[wire]

    def answer(body):
        provider.requests.clear()
        replies.append(os.urandom(250).hex())
        return replies[-1]

    async def step():
        said = []
        for _ in range(turns):
            said.append({"role": "user", "content": os.urandom(750).hex()})
            body = {"model": "gpt-4o", "stream": stream, "input" if wire == "responses" else "messages": said}
            # The SDKs' typed methods take longer to copy a long conversation than all the rest takes.
            await sdk.post(path, body=body | instructions, cast_to=bytes)
            said.append({"role": "assistant", "content": replies[-1]})

    replies, provider.answer = [], answer
    await steps(step)
    size = len(stored_bytes(tmp_path))
    assert len(replies) == turns and size < turns * 20_000


@pytest.mark.parametrize("before", [*APIS, "ask"])
@pytest.mark.parametrize("after", ["chat", "messages", "ask"])
async def test_a_reply_that_was_acted_on_is_served_in_the_form_now_asked_for(sqlite_url, provider, before, after):
    def deploy(wire, stream):
        async def step(ctx):
            said = (await ai.aask(ctx, "Hello")).text if wire == "ask" else await say(provider, wire, stream=stream)
            await ctx.await_for("go")
            return said

        return flow_of(step)

    provider.script("the first reply")
    async with ClockedEngine(sqlite_url, **provider.settings()) as engine:
        run = await engine.submit(deploy(before, stream=False))
        await engine.settle()
    async with ClockedEngine(sqlite_url, flows=[deploy(after, stream=True)], **provider.settings()) as engine:
        await (run := engine.get(run.id)).signal("go")
        await engine.settle()
        assert ((await run.describe())["output"], len(provider.requests)) == ({"step": "the first reply"}, 1)


async def test_other_endpoints_are_checkpointed_and_those_that_cost_are_unknown_spend(steps, provider):
    async def step(ctx):
        counted = await anthropic_client(provider).messages.count_tokens(model="claude-haiku-4-5", messages=HELLO)
        drawn = await openai_client(provider).images.generate(prompt="A goat")
        assert ctx.attempt == 2
        return [counted.input_tokens, drawn.data[0].b64_json]

    bodies = ['{"input_tokens": 8}', '{"data": [{"b64_json": "AAAA"}]}']
    provider.script(*(Raw(body, content_type="application/json") for body in bodies))
    assert await steps(step, attempts=2) == [8, "AAAA"]
    assert (len(provider.requests), steps.run["usage"]["unknownCalls"]) == (2, 1)


async def test_a_terminated_run_hangs_up(sqlite_url, provider):
    provider.script(Say("never ends", hold=threading.Event()))
    async with Engine(sqlite_url) as engine:
        run = await engine.submit(flow_of(lambda: asyncio.run(say(provider, "chat", stream=True))))
        while not provider.requests:
            await asyncio.sleep(0.01)
        await run.terminate()
        while not provider.hangups:
            await asyncio.sleep(0.01)
        assert (await run.describe())["usage"]["unknownCalls"] == 1
