"""Anthropic's Messages API."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import anthropic

from surefoot.ai.draft import UNSTATED, Call, Draft, anthropic_tokens
from surefoot.ai.endpoint import Endpoint
from surefoot.ai.extraction import read_json
from surefoot.ai.question import instructed
from surefoot.ai.reply import Json
from surefoot.ai.shapes import subschemas

SdkError = anthropic.APIError

# Features that a model may not support, each with a pattern for the error in which the API says so.
FEATURES = {
    "temperature": r"(?=.*temperature).*(support|deprecated|only|not permitted)",
    "json_schema": r"output_config|output.format|schema|grammar|structured output",
}
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}


def body(endpoint: Endpoint, request: Json, lacks: Callable[[str], bool]) -> Json:
    system, turns = _conversation(instructed(request))
    sent = {"model": endpoint.model, "messages": turns, "max_tokens": request["max_tokens"], "stream": True}
    if system:
        sent["system"] = system
    if "temperature" in request and not lacks("temperature"):
        sent["temperature"] = request["temperature"]
    if "tools" in request:
        sent["tools"] = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in request["tools"]
        ]
    if choice := request.get("tool_choice"):
        is_mode = choice in _TOOL_CHOICES
        sent["tool_choice"] = {"type": _TOOL_CHOICES[choice]} if is_mode else {"type": "tool", "name": choice}
    sent |= request.get("options", {})
    if "schema" in request and not lacks("json_schema") and (enforced := _enforceable(request["schema"])):
        sent["output_config"] = {"format": {"type": "json_schema", "schema": enforced}} | sent.get("output_config", {})
    return sent


def _enforceable(schema: Json) -> Json | None:
    """The schema in the form that the API enforces, or None if it has no such form.

    The SDK forbids every key that an object does not list, which would force a free-form mapping to be empty.
    """
    for part in subschemas(schema):
        is_object = "object" in (kind if isinstance(kind := part.get("type"), list) else [kind])
        if is_object and (
            not part.get("properties") or part.get("additionalProperties") or "patternProperties" in part
        ):
            return None
    # The SDK raises these for a schema that it cannot express. The model still sees the schema in its prompt.
    with contextlib.suppress(ValueError, TypeError):
        return anthropic.transform_schema(schema)
    return None


def _conversation(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    system: list[Json] = []
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] in ("system", "developer"):
            system += _blocks(message)
        elif turns and turns[-1]["role"] == role:
            # The results of parallel tool calls must come in one turn.
            turns[-1]["content"] += _blocks(message)
        elif blocks := _blocks(message):
            turns.append({"role": role, "content": blocks})
    return system, turns


def _blocks(message: Json) -> list[Json]:
    content = message.get("content") or ""
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}]
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    calls = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": read_json(call["function"]["arguments"], lambda value: value),
        }
        for call in message.get("tool_calls") or ()
    ]
    # The API refuses a blank block of text.
    return [*message.get("thinking_blocks", ()), *(part for part in parts if part["text"].strip()), *calls]


async def send(sent: Json, **connection: Any) -> anthropic.AsyncStream[object]:
    client = anthropic.AsyncAnthropic(**connection)
    stream = anthropic.AsyncStream[object]
    return await client.post("/v1/messages", body=sent, cast_to=object, stream=True, stream_cls=stream)


class Reader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._usage: Json = {}

    def whole(self, message: Json) -> None:
        for block in message["content"]:
            self._open(block)
        self._draft.finish = message.get("stop_reason") or UNSTATED
        self._count(message.get("usage"))

    def event(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._open(event["content_block"])
            case "content_block_delta":
                self._extend(event["delta"])
            case "message_delta":
                self._draft.finish = event["delta"].get("stop_reason") or self._draft.finish
                # The opening event's output count is a placeholder, which must not stand in for a missing one.
                self._usage.pop("output_tokens", None)
                self._count(event.get("usage"))

    def _open(self, block: Json) -> None:
        if block["type"] == "text":
            self._draft.add("content", block["text"])
        elif block["type"] == "tool_use":
            self._draft.calls.append(Call(block["id"], block["name"]))
            if block.get("input"):
                self._draft.add_arguments(self._draft.calls[-1], json.dumps(block["input"], ensure_ascii=False))
        elif block["type"] in ("thinking", "redacted_thinking"):
            # These must go back unchanged with a tool's result.
            self._draft.signed_thoughts.append(dict(block))
            self._draft.add("reasoning", block.get("thinking", ""))

    def _extend(self, delta: Json) -> None:
        if delta["type"] == "text_delta":
            self._draft.add("content", delta["text"])
        elif delta["type"] == "input_json_delta":
            self._draft.add_arguments(self._draft.calls[-1], delta["partial_json"])
        elif delta["type"] in ("thinking_delta", "signature_delta"):
            part, thought = delta["type"].removesuffix("_delta"), self._draft.signed_thoughts[-1]
            thought[part] = thought.get(part, "") + delta[part]
            self._draft.add("reasoning", delta.get("thinking", ""))

    def _count(self, figures: Any) -> None:
        usage = self._usage = self._usage | {name: n for name, n in (figures or {}).items() if n is not None}
        tokens = anthropic_tokens(usage)
        self._draft.tokens = tokens if self._draft.finish else replace(tokens, output_tokens=None)
