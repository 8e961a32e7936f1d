"""Collects a streamed reply as it arrives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from surefoot import PermanentError
from surefoot.ai.reply import IncompleteReply, Json

# Several times the longest reply that any model gives. Past it, an endpoint is ignoring `max_tokens`.
MAX_REPLY_CHARS = 4_000_000

# The finish reason for a reply that came in one body and did not say why it ended.
UNSTATED = "unstated"

_WHOLE = {"stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "tool_use", "eos", "eos_token"}
_WITHHELD = {"content_filter", "refusal", "sensitive"}


@dataclass(frozen=True, slots=True)
class Tokens:
    """Token counts, under genai-prices' names. `input_tokens` includes the cached ones. None means unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    input_audio_tokens: int = 0
    output_audio_tokens: int = 0
    # The provider's own tools are billed by the use.
    web_searches: int = 0
    storage_searches: int = 0

    def consistent(self) -> "Tokens":
        """A copy in which the cached counts do not exceed the input count, as a gateway's figures sometimes do."""
        read = min(self.cache_read_tokens, self.input_tokens or 0)
        written = min(self.cache_write_tokens, (self.input_tokens or 0) - read)
        for_an_hour = min(self.cache_write_1h_tokens, written)
        return replace(
            self,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=for_an_hour,
            input_audio_tokens=min(self.input_audio_tokens, (self.input_tokens or 0) - read - written),
            output_audio_tokens=min(self.output_audio_tokens, self.output_tokens or 0),
        )


def count(figures: object, *path: str) -> int | None:
    """The number of tokens at this path, if there is one."""
    for key in path:
        figures = figures.get(key) if isinstance(figures, dict) else None
    return figures if type(figures) is int and figures >= 0 else None


def chat_tokens(usage: object) -> Tokens:
    """Read the `usage` of a chat completion. A gateway that does not know it sends zeros."""
    if not (sent := count(usage, "prompt_tokens")):
        return Tokens()
    received = count(usage, "completion_tokens")
    # Some providers bill reasoning tokens but count them only in the total.
    if (beyond_prompt := (count(usage, "total_tokens") or 0) - sent) > (received or 0):
        received = beyond_prompt
    read = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    return Tokens(
        sent,
        received,
        cache_read_tokens=read or 0,
        cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
        input_audio_tokens=count(usage, "prompt_tokens_details", "audio_tokens") or 0,
        output_audio_tokens=count(usage, "completion_tokens_details", "audio_tokens") or 0,
    )


def anthropic_tokens(usage: object) -> Tokens:
    """Read the `usage` of Anthropic's Messages API, whose input count leaves out the cached parts."""
    read, written = (count(usage, f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    if not (sent := (count(usage, "input_tokens") or 0) + read + written):
        return Tokens()
    for_an_hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens") or 0
    searches = count(usage, "server_tool_use", "web_search_requests") or 0
    return Tokens(sent, count(usage, "output_tokens"), read, written, for_an_hour, web_searches=searches)


@dataclass(slots=True)
class Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)


class Draft:
    def __init__(self, watch: Callable[[str], None]) -> None:
        self.calls: list[Call] = []
        self.signed_thoughts: list[Json] = []
        self.finish: str | None = None
        self.tokens = Tokens()
        self.has_begun = False
        self._parts: dict[str, list[str]] = defaultdict(list)
        self._watch, self._length = watch, 0

    def add(self, part: str, text: str) -> None:
        """Append text to one part of the reply: `content`, `reasoning` or `refusal`."""
        if text:
            self._parts[part].append(text)
            self._advance(text, shown=part == "content")

    def add_arguments(self, call: Call, text: str) -> None:
        call.arguments.append(text)
        self._advance(text, shown=False)

    def whole_message(self, max_tokens: int) -> Json:
        """The finished message, in the form of OpenAI's API. Raise if the reply was declined or cut off."""
        finish = (self.finish or "").lower()
        if finish == UNSTATED:
            finish = "length" if (self.tokens.output_tokens or 0) >= max_tokens else "stop"
        content, reasoning, refusal = ("".join(self._parts[part]) for part in ("content", "reasoning", "refusal"))
        if refusal or finish in _WITHHELD:
            raise PermanentError(f"The model declined to answer ({refusal[:300] or finish}). Change the prompt.")
        if finish == "model_context_window_exceeded":
            raise PermanentError("The reply was cut off because the model's context is full. Shorten the prompt.")
        if finish in ("length", "max_tokens"):
            where = " while the model was still reasoning" if reasoning and not content else ""
            raise IncompleteReply(
                f"The reply was cut off{where}, by max_tokens ({max_tokens:,}) or by the size of the model's context. "
                "Raise max_tokens, or ask for less."
            )
        if finish not in _WHOLE:
            raise IncompleteReply(f"The reply broke off before its end ({finish[:80] or 'no finish reason came'}).")
        calls = [
            {
                "id": call.id or f"call_{number}",
                "type": "function",
                "function": {"name": call.name, "arguments": "".join(call.arguments).strip() or "{}"},
                **call.extras,
            }
            for number, call in enumerate(self.calls)
        ]
        optional = {"tool_calls": calls, "reasoning_content": reasoning, "thinking_blocks": self.signed_thoughts}
        return {"role": "assistant", "content": content} | {name: value for name, value in optional.items() if value}

    def _advance(self, text: str, shown: bool) -> None:
        self._length += len(text)
        if self._length > MAX_REPLY_CHARS:
            raise PermanentError(f"The reply passed {MAX_REPLY_CHARS:,} characters: the endpoint ignores max_tokens.")
        # Text that is not shown is still reported as progress, or a long thought would be taken for a hang.
        self._watch(text if shown else "")
