"""The `llm` step kind."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from surefoot import Context, PermanentError
from surefoot.ai.asking import aask
from surefoot.ai.calling import as_json
from surefoot.ai.question import DEFAULT_MAX_TOKENS, DEFAULT_REPAIRS, Question
from surefoot.ai.reply import Json


async def llm(
    ctx: Context,
    prompt: Any = None,
    messages: list[dict[str, Any]] | None = None,
    system: str | None = None,
    schema: dict[str, Any] | None = None,
    tools: list[dict[str, Any]] | None = None,
    tool_choice: str | None = None,
    model: str | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float | None = None,
    options: dict[str, Any] | None = None,
    repairs: int = DEFAULT_REPAIRS,
) -> dict[str, Any]:
    """Ask the model. The output is {text, data, usage}, and with `tools` also {toolCalls, message}.

    The arguments are those of `surefoot.ai.ask`. A `prompt` that is not text is sent as JSON.
    """
    reply = await aask(
        ctx,
        # A template that is one expression keeps its type, so a prompt may be another step's whole output.
        prompt if isinstance(prompt, str | None) else json.dumps(prompt, ensure_ascii=False),
        messages=messages,
        system=system,
        schema=schema,
        tools=tools,
        tool_choice=tool_choice,
        model=model,
        max_tokens=max_tokens,
        temperature=temperature,
        options=options,
        repairs=repairs,
    )
    output = {"text": reply.text, "data": reply.data, "usage": as_json(reply.usage)}
    if tools:
        output |= {"toolCalls": [asdict(call) for call in reply.tool_calls], "message": reply.message}
    return output


def _faults(arguments: Json) -> Iterator[tuple[str, str]]:
    """Check the arguments when the flow loads, so that a mistake is found before any earlier step is paid for."""
    if not arguments.keys() & {"prompt", "messages"}:
        yield "prompt", "it needs `prompt` or `messages`."
    for name in ("messages", "schema", "tools", "max_tokens", "temperature", "options"):
        value = arguments.get(name)
        is_template = isinstance(value, str) or any(mark in repr(value) for mark in ("{{", "{%"))
        if value is not None and not is_template:
            try:
                Question.of("?", **{name: value})
            except PermanentError as fault:
                yield name, str(fault)


llm.check = lambda arguments: list(_faults(arguments))  # type: ignore[attr-defined]
