"""Python values to text that both databases store unchanged.

The text is JSON. After it may come a separator and an annex: more JSON, which says what the first cannot, such as the
value's Python types or where secrets were masked. People are shown the first part alone.
"""

import hashlib
import json
from typing import Any

from surefoot.model import tagging, tags
from surefoot.model.classes import short_name
from surefoot.model.errors import UnstorableValue
from surefoot.model.limits import MAX_VALUE_BYTES

# JSON always escapes a control character, so no user's text can pass for an annex.
_SEPARATOR = "\x1e"
_TYPES = "types"
_FLAT_KEYS = 8
_TOO_LARGE = f"The limit is {MAX_VALUE_BYTES // 2**20} MB: store it elsewhere and pass its address."
_write = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def encode(value: object, what: str = "The value") -> str:
    """JSON text for `value`. `what` names it in the error if it cannot be stored."""
    return _text(_walked(value, what, typed=False), what)


def pack(value: object, what: str = "The value") -> str:
    """Like `encode`, and with the value's types in the annex."""
    made = _walked(value, what, typed=True)
    text = _text(made, what)
    return join(text, {_TYPES: tags.table_of(made)}) if isinstance(made, tags.Tagged) else text


def decode(text: str | None) -> Any:
    """Plain JSON, whatever the annex holds."""
    return None if text is None else json.loads(text.partition(_SEPARATOR)[0])


def unpack(text: str | None) -> Any:
    """Read what `pack` wrote, as JSON that is tagged with its Python types."""
    if text is None:
        return None
    written, annex = split(text)
    return tags.from_table(json.loads(written), annex[_TYPES]) if _TYPES in annex else json.loads(written)


def embed(value: object, what: str = "The value") -> dict[str, Any]:
    """A value with its types as plain JSON, to go inside another value. `extract` gives back what `unpack` would."""
    text, annex = split(pack(value, what))
    return {"value": decode(text), **annex}


def extract(embedded: dict[str, Any]) -> Any:
    return unpack(join(encode(embedded["value"]), {_TYPES: embedded.get(_TYPES)}))


def has_annex(text: str) -> bool:
    return _SEPARATOR in text


def split(text: str) -> tuple[str, dict[str, Any]]:
    """The JSON text, and the annex."""
    written, _, annex = text.partition(_SEPARATOR)
    return written, json.loads(annex) if annex else {}


def join(text: str, more: dict[str, Any]) -> str:
    """The text with more in its annex. What is empty is left out."""
    written, annex = split(text)
    annex = {name: each for name, each in (annex | more).items() if each}
    return written + _SEPARATOR + json.dumps(annex, separators=(",", ":")) if annex else written


def has_losses(text: str) -> bool:
    """Whether some part of it cannot be made again as the type that it had."""
    return has_annex(text) and any(tag[0] == tags.Kind.LOST for row in split(text)[1].get(_TYPES, ()) for tag in row[0])


def class_names(text: str) -> set[str]:
    """The names of the models and dataclasses in a stored value, without their modules."""
    found = (tag for row in split(text)[1].get(_TYPES, ()) for tag in row[0])
    return {short_name(tag[1]) for tag in found if tag[0] == tags.Kind.INSTANCE}


def fingerprint(plain: object) -> str:
    """A hash that ignores the order of keys."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def place(path: list[object]) -> str:
    """Describe a place in a value for a message, as in " at ['a'][0]". `path` starts at the innermost key."""
    return " at " + "".join(f"[{tags.untagged(key)!r}]" for key in reversed(path[-8:])) if path else ""


def _walked(value: object, what: str, *, typed: bool) -> Any:
    try:
        return value if _is_flat(value) else tagging.to_json(value, typed=typed)
    except tagging.Refused as refusal:
        raise UnstorableValue(f"{what}{place(refusal.path)} {refusal.reason}") from None
    except tagging.TooLarge as large:
        raise UnstorableValue(f"{what} is {large.least_bytes / 2**20:,.1f} MB or more. {_TOO_LARGE}") from None
    except ValueError as error:
        raise UnstorableValue(f"{what} cannot be stored: {error}") from None


def _text(made: object, what: str) -> str:
    try:
        text = _write(made)
    except ValueError as error:
        raise UnstorableValue(f"{what} cannot be stored: {error}") from None
    size = len(text)
    if not text.isascii():
        # A lone surrogate is not UTF-8, but its backslash form is the JSON escape for it.
        data = text.encode("utf-8", "backslashreplace")
        text, size = data.decode(), len(data)
    if size > MAX_VALUE_BYTES:
        raise UnstorableValue(f"{what} is {size / 2**20:,.1f} MB ({size:,} bytes). {_TOO_LARGE}")
    return text


def _is_flat(value: object) -> bool:
    """Most values are a few scalars, and need no walk."""
    if type(value) is not dict:
        return type(value) in tagging.SCALARS
    if len(value) > _FLAT_KEYS:
        return False
    for key, item in value.items():  # noqa: SIM110 - a generator would cost as much as this saves
        if type(key) is not str or type(item) not in tagging.SCALARS:
            return False
    return True
