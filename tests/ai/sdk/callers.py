"""One question through each API of the real SDKs, streamed or not."""

import anthropic
import openai
import pytest

from surefoot import ai
from tests.provider import KEY

HTTP, SYNC_HTTP = ai.http_client(), ai.sync_http_client()
APIS = ["chat", "responses", "messages"]

every_api = pytest.mark.parametrize("wire", APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def openai_client(provider, **options):
    return openai.AsyncOpenAI(**{"base_url": provider.url, "api_key": KEY, "http_client": HTTP} | options)


def anthropic_client(provider, **options):
    return anthropic.AsyncAnthropic(**{"base_url": provider.root, "api_key": KEY, "http_client": HTTP} | options)


async def create(provider, wire, said="Hello", *, client=None, **fields):
    """Return the raw response. `said` is text or a list of messages, and `client` holds the SDK client's options."""
    messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
    if wire == "messages":
        fields = {"model": "claude-haiku-4-5", "max_tokens": 1_000, "messages": messages} | fields
        return await anthropic_client(provider, **client or {}).messages.with_raw_response.create(**fields)
    sdk = openai_client(provider, **client or {})
    if wire == "chat":
        return await sdk.chat.completions.with_raw_response.create(**{"model": "gpt-4o", "messages": messages} | fields)
    return await sdk.responses.with_raw_response.create(**{"model": "gpt-4o", "input": messages} | fields)


async def say(provider, wire, said="Hello", *, stream=False, **fields):
    """Return the reply's text, as the SDK parses it."""
    reply = (await create(provider, wire, said, stream=stream, **fields)).parse()
    reply = await reply if hasattr(reply, "__await__") else reply
    if not stream:
        read = {
            "chat": lambda: reply.choices[0].message.content,
            "responses": lambda: reply.output_text,
            "messages": lambda: reply.content[0].text,
        }
        return read[wire]()
    pieces = {
        "chat": lambda event: event.choices[0].delta.content or "",
        "responses": lambda event: event.delta if event.type == "response.output_text.delta" else "",
        "messages": lambda event: event.delta.text if event.type == "content_block_delta" else "",
    }
    return "".join([pieces[wire](event) async for event in reply])
