"""The two parts of a model request: its dialogue, which is what was said, and its instructions, which are the rest.

A deploy may change instructions without changing what has happened. The digests are stored, so their form is fixed.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from surefoot.model import values

_DIGEST_CHARS = 20
_NOT_A_TOOL = ("parameters", "input_schema", "arguments", "input")
# With these, a request continues a conversation that its provider keeps.
_KEPT_ELSEWHERE = ("previous_response_id", "conversation")


def is_instruction(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")


def split_request(request: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return the dialogue and the instructions. Embedding a text decides nothing, so that has no dialogue."""
    if not isinstance(request, dict):
        return [request], {}
    if "embed" in request or request.get("api") == "embeddings":
        return [], request
    field = "input" if request.get("api") == "responses" else "messages"
    if field not in request:
        return [request], {}
    items = request[field] if isinstance(request[field], list) else [request[field]]
    before = [request[name] for name in _KEPT_ELSEWHERE if request.get(name)]
    rest = {name: each for name, each in request.items() if name not in _KEPT_ELSEWHERE}
    said = [each for each in items if not is_instruction(each)]
    return before + said or [None], rest | {field: list(filter(is_instruction, items))}


def tools_offered(request: Any) -> set[str]:
    tools = request.get("tools") if isinstance(request, dict) else None
    return {each["name"] for each in _mappings_in(tools, _NOT_A_TOOL) if isinstance(each.get("name"), str)}


def tools_called(reply: Any) -> set[str]:
    """In every API, a call is a name beside its `arguments` or its `input`."""
    calls = (each for each in _mappings_in(reply, _NOT_A_TOOL) if "arguments" in each or "input" in each)
    return {each["name"] for each in calls if isinstance(each.get("name"), str)}


def _mappings_in(value: Any, skipped: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = [each for name, each in value.items() if name not in skipped]
    for each in value if isinstance(value, list) else ():
        yield from _mappings_in(each, skipped)


def digests(dialogue: list[Any], fingerprint: Callable[[Any], str] = values.fingerprint) -> list[str]:
    """A digest of the dialogue up to each of its messages. The last stands for the whole."""
    running, found = hashlib.sha256(), []
    for message in dialogue:
        running.update(fingerprint(message).encode())
        found.append(running.hexdigest()[:_DIGEST_CHARS])
    return found
