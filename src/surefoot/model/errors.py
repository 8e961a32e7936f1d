"""Errors with stable codes, and the stored form of any error."""

import difflib
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from surefoot.model.limits import MAX_ERROR_CHARS

# Comparing one name with thousands takes long, and a list of faults may hold thousands.
_MAX_SUGGESTION_CANDIDATES = 500


class SurefootError(Exception):
    """The base of Surefoot's errors. `code` is stable; the message is for people."""

    code = "error"
    in_words: str | None = None  # the message without its command
    _command = ""

    def with_command(self, command: str) -> Self:
        """Append a command that fixes the problem, and return this error. The HTTP API shows `in_words` without it."""
        self.in_words, self._command, self.args = str(self), command, (f"{self} {command}",)
        return self


class PermanentError(SurefootError):
    """Raise this in a step when another attempt cannot help."""

    code = "permanent"


class InputError(SurefootError):
    """A flow, an input or a setting is wrong. `faults` lists everything that is."""

    code = "invalid"

    def __init__(self, message: str, faults: Sequence[str] = ()) -> None:
        self.faults = list(faults) or [message]
        super().__init__("\n".join([message, *(f"  - {fault}" for fault in faults)]))


class NotFound(SurefootError):
    """There is no run, flow, step or other thing of the given name or id."""

    code = "not_found"


class Conflict(SurefootError):
    """The request does not fit the state that the run is in."""

    code = "conflict"


class StoreError(SurefootError):
    """The database cannot be used."""

    code = "store"


class UnstorableValue(PermanentError):
    code = "unstorable_value"


class WaitTimeout(PermanentError):
    """The signal that a step waited for did not come within its `timeout`. Catch this to go on without it."""

    code = "wait_timeout"


class ChildFailed(PermanentError):
    """A child run has failed or was terminated. `ctx.run` raises it, and the message has the child's own error."""

    code = "child_failed"


class Throttled(SurefootError):
    """Raise this in a step to run again after `seconds` (None backs off), with no slot held and no attempt used."""

    code = "throttled"

    def __init__(self, seconds: float | None = None, reason: str = "The service is throttling us.") -> None:
        super().__init__(seconds, reason)
        self.seconds, self.reason = seconds, reason

    def __str__(self) -> str:
        return self.reason


class ValidationIssue(str):
    """A fault in a flow. `path` leads to it in the flow's file."""

    path: tuple[str | int, ...]

    def __new__(cls, message: str, *path: str | int) -> "ValidationIssue":
        issue = super().__new__(cls, message)
        issue.path = path
        return issue


class RunFailed(SurefootError):
    """Run `run_id` failed or was terminated, as `state` says. `error` has its step, type, message and traceback."""

    code = "run_failed"

    def __init__(self, run_id: str, state: str, error: dict[str, Any] | None) -> None:
        super().__init__(run_id, state, error)
        self.run_id, self.state, self.error = run_id, state, error

    def __str__(self) -> str:
        if self.error is None:
            return f"Run {self.run_id} was {self.state}."
        where = f' at step "{self.error["step"]}"' if self.error.get("step") else ""
        return f"Run {self.run_id} failed{where}: {self.error['type']}: {self.error['message']}"


class Stopped(BaseException):
    """The step is no longer this worker's. Not an Exception, so that a step's `except Exception` lets it pass."""


@dataclass(frozen=True, slots=True)
class ErrorInfo:
    """An error as it is stored."""

    type: str
    message: str
    traceback: str | None = None

    @classmethod
    def of(cls, error: BaseException, scrub: Callable[[str], str] = str) -> "ErrorInfo":
        described = traceback.TracebackException.from_exception(error)
        # The engine's own frames above the step say nothing about the fault.
        while described.stack and "/surefoot/" in described.stack[0].filename and len(described.stack) > 1:
            del described.stack[0]
        # The console shows a stored message, so only the traceback has the command.
        message = (isinstance(error, SurefootError) and error.in_words) or str(described)
        return cls(type(error).__name__, _cut(scrub(message)), _cut(scrub("".join(described.format()))))

    @property
    def headline(self) -> str:
        return f"{self.type}: {self.message}".partition("\n")[0][:200]

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type, "message": self.message, "traceback": self.traceback}


def _cut(text: str) -> str:
    if len(text) <= MAX_ERROR_CHARS:
        return text
    half = MAX_ERROR_CHARS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest name, or nothing."""
    candidates = list(known)
    if len(candidates) > _MAX_SUGGESTION_CANDIDATES:
        return ""
    nearest = difflib.get_close_matches(name, candidates, n=1, cutoff=cutoff)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def command_of(error: SurefootError) -> str:
    """The remedy that `with_command` added to the error, or an empty string."""
    return error._command
