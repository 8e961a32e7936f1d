"""The error of a call or a tool, as it is stored and as it is raised again in a replay."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from typing import Any

from surefoot.model import values
from surefoot.model.conversion import revive
from surefoot.model.errors import ErrorInfo, PermanentError, UnstorableValue

Json = dict[str, Any]

# This is room for a provider's whole error response.
_MOST_STATE_CHARS = 200_000
# Python's own exceptions keep these outside their `__dict__`.
_BUILT_IN = ("errno", "strerror", "filename", "filename2", "name", "path", "reason", "encoding", "start", "end")
_KEPT_HEADER = re.compile(r"retry-after|content-type$|(x-)?(rate-?limit|request-id)", re.IGNORECASE)
# A call that the step's own code canceled, as a time-out does, is stored as an error of this type.
_CANCELED = "asyncio:CancelledError"


@dataclass(frozen=True)
class StoredResponse:
    """What is kept of the response in an HTTP client's error. Its request and other headers may hold credentials."""

    status_code: int
    text: str
    headers: Message

    def json(self) -> Any:
        return json.loads(self.text)


def cancellation(seconds: float) -> Json:
    return {"type": _CANCELED, "message": "The step canceled this call.", "state": {"seconds": round(seconds, 2)}}


def canceled_after(error: Json) -> float | None:
    return float(error.get("state", {}).get("seconds", 0)) if error["type"] == _CANCELED else None


def described(error: Exception, scrub: Callable[[str], str], *, with_state: bool = False) -> Json:
    """With its `state`, an error can be raised again so that code which quotes or inspects it sees the same."""
    kind = type(error)
    plain = {
        "type": f"{kind.__module__}:{kind.__name__}",
        "message": ErrorInfo.of(error, scrub).message,
        "permanent": isinstance(error, PermanentError),
    }
    return plain | {"state": _state(error)} if with_state else plain


def _state(error: Exception) -> Json:
    own = {"args": list(error.args), **vars(error)}
    own |= {name: each for name in _BUILT_IN if (each := getattr(error, name, None)) is not None}
    state: Json = {"attributes": {name: each for name, each in own.items() if _is_small_json(each)}}
    typed = ((name, _typed(each)) for name, each in own.items() if name not in state["attributes"])
    state |= {"class": type(error).__qualname__, "typed": {name: each for name, each in typed if each}}
    # As a subprocess's error has its output. Latin-1 maps every byte to a character.
    if raw := {name: each[:_MOST_STATE_CHARS].decode("latin-1") for name, each in own.items() if type(each) is bytes}:
        state["bytes"] = raw
    if isinstance(status := getattr(response := own.get("response"), "status_code", None), int):
        state["response"] = {"status_code": status, "text": "", "headers": {}}
        with contextlib.suppress(Exception):  # The body of a stream may never have been read.
            headers = getattr(response, "headers", {}).items()
            state["response"]["headers"] = {name: each for name, each in headers if _KEPT_HEADER.match(name)}
            state["response"]["text"] = getattr(response, "text", "")[:_MOST_STATE_CHARS]
    texts = {"text": str(error), "repr": repr(error)}
    return state | {name: text for name, text in texts.items() if len(text) <= _MOST_STATE_CHARS}


def _typed(value: object) -> Json | None:
    with contextlib.suppress(UnstorableValue):
        return values.embed(value) if len(values.encode(value)) <= _MOST_STATE_CHARS else None
    return None


def _is_small_json(value: object) -> bool:
    with contextlib.suppress(UnstorableValue):
        return len(text := values.pack(value)) <= _MOST_STATE_CHARS and not values.has_annex(text)
    return False


def revived(error: Json) -> Exception:
    """Rebuild an error, with its own class if that is imported. A case's file must never cause an import."""
    module, _, name = error["type"].rpartition(":")
    # Cases from the first release name the errors of these two steps by the modules that they were in then.
    module = re.sub(r"^(surefoot\.steps\.(?:sql|http))_", r"\1.", module)
    state = error.get("state", {})
    known = vars(sys.modules[module]).get(name) if module in sys.modules else None
    if "." in (nested := str(state.get("class"))):
        known = next(
            (each for each in _classes(Exception) if (each.__module__, each.__qualname__) == (module, nested)), None
        )
    is_usable = isinstance(known, type) and issubclass(known, Exception) and not issubclass(known, ExceptionGroup)
    bases: list[Any] = [*known.__mro__] if is_usable and known else [PermanentError] * bool(error.get("permanent"))
    own = {"__init__": lambda *_: None, "__str__": lambda _: state.get("text", error["message"]), "__module__": module}
    own |= {"__repr__": lambda _: state["repr"]} if "repr" in state else {}
    made = next(filter(None, (_instance(name, base, own) for base in (*bases, Exception))))
    attributes = dict(state.get("attributes", {}))
    attributes |= {name: text.encode("latin-1", "replace") for name, text in state.get("bytes", {}).items()}
    for key, each in state.get("typed", {}).items():
        with contextlib.suppress(UnstorableValue):
            attributes[key] = revive(values.extract(each), key)
    if response := state.get("response"):
        headers = Message()  # Its names are found in any letter case.
        for key, each in response["headers"].items():
            headers[key] = each
        attributes["response"] = StoredResponse(response["status_code"], response["text"], headers)
    made.args = tuple(attributes.pop("args", [error["message"]]))
    vars(made).update(attributes)
    for name in attributes.keys() & _BUILT_IN:
        with contextlib.suppress(AttributeError, TypeError):
            setattr(made, name, attributes[name])
    return made


def _classes(base: type) -> Iterator[type]:
    """The newest come first, since a class that a function defines is made again in each pass."""
    below: list[type] = type.__subclasses__(base)
    for each in reversed(below):
        yield each
        yield from _classes(each)


def _instance(name: str, base: type, own: Json) -> Exception | None:
    """None for a class that cannot be extended or made, such as Pydantic's ValidationError. A base then stands in."""
    with contextlib.suppress(TypeError):
        return made if isinstance(made := type(name, (base,), own)(), Exception) else None
    return None
