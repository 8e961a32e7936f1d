"""Chat completions, as OpenAI and the many servers that imitate it speak them."""

import json
from collections.abc import Callable
from typing import Any

import openai

from surefoot.ai.draft import UNSTATED, Call, Draft, chat_tokens, count
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.question import instructed, text_of
from surefoot.ai.reply import Json

SdkError = openai.APIError

# Features that an endpoint may not support, each with a pattern for the error in which it says so. After such an error
# the call is repeated without the first feature that matches.
FEATURES = {
    "max_tokens": r"(?=.*max_completion_tokens).*(support|instead|deprecated)",
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
    "temperature": r"(?=.*temperature).*(support|deprecated|only)",
    "json_schema": r"response_format|schema|grammar|structured output",
    "json_object": r"response_format|json_object|json mode",
}


def body(endpoint: Endpoint, request: Json, lacks: Callable[[str], bool]) -> Json:
    # OpenAI's newer models refuse the old name. Other servers silently ignore the new one, which would lift the cap.
    is_renamed = lacks("max_tokens") or endpoint.is_at("api.openai.com", "openai.azure.com")
    sent = {
        "model": endpoint.model,
        "messages": [_message(message) for message in instructed(request)],
        "max_completion_tokens" if is_renamed else "max_tokens": request["max_tokens"],
    }
    if not lacks("stream"):
        sent["stream"] = True
        if not lacks("stream_options"):
            sent["stream_options"] = {"include_usage": True}
    if "temperature" in request and not lacks("temperature"):
        sent["temperature"] = request["temperature"]
    if "tools" in request:
        sent["tools"] = [{"type": "function", "function": tool} for tool in request["tools"]]
        if choice := request.get("tool_choice"):
            named = {"type": "function", "function": {"name": choice}}
            sent["tool_choice"] = choice if choice in ("auto", "required", "none") else named
    # No format is sent along with tools, because a server that enforces it leaves the model no way to call one.
    elif "schema" in request:
        if not lacks("json_schema"):
            described = {"name": "reply", "schema": request["schema"]}
            sent["response_format"] = {"type": "json_schema", "json_schema": described}
        elif request["schema"].get("type") == "object" and not lacks("json_object"):
            sent["response_format"] = {"type": "json_object"}
    return sent | dict(request.get("options", {}))


def _message(message: Json) -> Json:
    # DeepSeek requires the reasoning behind a tool call to be sent back. Other reasoning is dropped, since some servers
    # refuse it.
    dropped = ("thinking_blocks",) if message.get("tool_calls") else ("thinking_blocks", "reasoning_content")
    return {name: value for name, value in message.items() if name not in dropped}


async def send(sent: Json, **connection: Any) -> openai.AsyncStream[object]:
    client = openai.AsyncOpenAI(**connection)
    # Plain JSON, not the SDK's types: compatible servers add fields and leave others out.
    stream = openai.AsyncStream[object]
    return await client.post("/chat/completions", body=sent, cast_to=object, stream=True, stream_cls=stream)


class Reader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._calls: dict[object, Call] = {}

    def whole(self, completion: Json) -> None:
        choice = completion["choices"][0]
        calls = [call | {"index": at} for at, call in enumerate(choice["message"].get("tool_calls") or ())]
        ending = {"delta": choice["message"] | {"tool_calls": calls}, "finish_reason": choice.get("finish_reason")}
        self._draft.finish = UNSTATED
        self.event(completion | {"choices": [ending]})

    def event(self, chunk: Json) -> None:
        draft = self._draft
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        draft.add("reasoning", text_of(delta.get("reasoning_content") or delta.get("reasoning")))
        draft.add("content", text_of(delta.get("content")))
        draft.add("refusal", text_of(delta.get("refusal")))
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        draft.finish = choice.get("finish_reason") or draft.finish
        # Only the count that comes with or after the finish is final. A gateway that does not know it sends zeros.
        if draft.finish and count(usage := chunk.get("usage") or choice.get("usage"), "prompt_tokens"):
            draft.tokens = chat_tokens(usage)

    def _add_to_call(self, piece: Json) -> None:
        call = self._calls.get(piece.get("index"))
        # Some servers give every call the same index, or none, and only the id tells them apart.
        if call is None or (piece.get("id") and call.id and piece["id"] != call.id):
            call = self._calls[piece.get("index")] = Call()
            self._draft.calls.append(call)
        function = piece.get("function") or {}
        call.id, call.name = piece.get("id") or call.id, function.get("name") or call.name
        # Gemini signs its calls here, and wants the signature back.
        if piece.get("extra_content"):
            call.extras["extra_content"] = piece["extra_content"]
        arguments = function.get("arguments") or ""
        self._draft.add_arguments(call, arguments if isinstance(arguments, str) else json.dumps(arguments))
