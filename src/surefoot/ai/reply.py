"""A model's reply, and the errors for one that cannot be used."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from surefoot import SurefootError, Usage

Json = dict[str, Any]


class IncompleteReply(SurefootError):
    """The reply was cut off, as by `max_tokens` or a broken connection. It is not recorded, so a retry asks again."""

    code = "incomplete_reply"


class InvalidReply(SurefootError):
    """No reply was valid, even after the repairs. `replies` counts them, and `fault` says why the last failed."""

    code = "invalid_reply"

    def __init__(self, fault: str, replies: int) -> None:
        super().__init__(fault, replies)
        self.fault, self.replies = fault, replies

    def __str__(self) -> str:
        return (
            f"The model gave no valid reply in {self.replies} {'try' if self.replies == 1 else 'tries'}. {self.fault}"
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to call the tool `name`. `arguments` have been checked against the tool's parameters."""

    id: str
    name: str
    arguments: Json

    def result(self, value: object) -> Json:
        """Make the message that answers this call, to follow `reply.message`. Any value but text is sent as JSON."""
        content = value if isinstance(value, str) else to_json(value).decode()
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer.

    - `text`: the answer, without the reasoning.
    - `data`: the parsed value, if a `schema` was given and no tool was called. Otherwise None.
    - `tool_calls`: the calls that the model asks for.
    - `reasoning`: the model's thoughts, if the provider shows them.
    - `message`: the reply in the form to append to `messages`, to continue the conversation.
    - `usage`: the tokens and cost, including those of replies that were rejected and repaired.
    """

    text: str
    data: Any
    tool_calls: list[ToolCall]
    reasoning: str
    message: Json
    usage: Usage
