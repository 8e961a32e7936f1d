"""The forms in which a secret may turn up in a value: escaped, taken apart, in base64, or as a number."""

import base64
import contextlib
import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote, urlsplit

from pydantic_core import Url

# A shorter secret occurs in ordinary text by chance, where a mask would give it away. A secret that the step has not
# asked for must be longer still, which also leaves placeholder keys such as "ollama" alone.
SHORTEST_ASKED_FOR, SHORTEST_OTHER = 4, 12


class Spellings(NamedTuple):
    """Each maps a spelling to the secret's name. A text matches anywhere in a string, and a number only whole."""

    texts: dict[str, str]
    numbers: dict[str, str]


@lru_cache(maxsize=256)
def spellings_of(*secrets: tuple[str, str]) -> Spellings:
    """The spellings of these (name, secret) pairs. The result is cached, so callers must not change it."""
    return Spellings(
        {each: name for name, secret in secrets for each in _texts(secret) if len(each) >= SHORTEST_ASKED_FOR},
        {each: name for name, secret in secrets for each in numbers(secret)},
    )


def numbers(secret: str) -> Iterator[str]:
    """How JSON writes the secret once it has been converted to an int or a float."""
    for kind in (int, float):
        with contextlib.suppress(ValueError, OverflowError):
            # A secret that is all zeros is a placeholder, and would put a mask on every 0.
            if (number := kind(secret)) and math.isfinite(number):
                yield repr(number)


def escaped(secret: str) -> set[str]:
    """The secret as it is, and as it is escaped in a URL, in JSON and in a Python error. These are cheap to list."""
    data, in_json = secret.encode(errors="surrogatepass"), json.dumps(secret)[1:-1]
    # JSON text is escaped once more in an error's message, or inside other JSON.
    quoted = (json.dumps(secret, ensure_ascii=False), repr(secret), repr(f'"{in_json}"')[1:-1], json.dumps(in_json))
    return {secret, in_json, quote(data), quote(data, safe=""), quote_plus(data), *(each[1:-1] for each in quoted)}


def _texts(secret: str) -> Iterator[str]:
    parts = list(_parts(secret))
    yield from (*sorted(escaped(secret)), secret.strip(), *parts)
    # A URL that has been parsed has its host in lower case.
    yield re.sub(r"^(\w+://(?:[^/@]*@)?)([^/?#]*)", lambda found: found[1] + found[2].lower(), secret)
    # A parsed URL escapes only a few characters, which differ between its path and its query.
    for start in ("https://host/", "https://host/?"):
        with contextlib.suppress(ValueError):
            # Parsing also drops what lies before a "..", and the rest alone is no secret.
            if len(parsed := str(Url(start + secret)).removeprefix(start)) >= len(secret):
                yield parsed
    with contextlib.suppress(ValueError):
        if password := urlsplit(secret).password:
            yield f":{password}@"
    with contextlib.suppress(ValueError):
        yield str(int(secret))  # without its leading zeros, as in a mapping's key or a Decimal
    for each in (secret.strip(), *parts):
        yield from _in_base64(each)


def _parts(secret: str) -> Iterator[str]:
    found: list[object] = []
    with contextlib.suppress(ValueError, AttributeError):
        # A key file is a JSON object, and a template may take it apart.
        found += json.loads(secret).values()
    with contextlib.suppress(ValueError):
        if password := urlsplit(secret).password:
            found += password, unquote(password)
    return (each for each in found if isinstance(each, str) and len(each) >= SHORTEST_OTHER)


def _in_base64(secret: str) -> Iterator[str]:
    """Base64 takes three bytes at a time, so the spelling depends on how many come before, as in `user:secret`."""
    data = secret.encode(errors="surrogatepass")
    for before in range(3):
        # A character holds six bits. One at either end may hold some of the neighbour's, and is then left out.
        start, end = math.ceil(8 * before / 6), 8 * (before + len(data)) // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            text = encode(bytes(before) + data).decode()
            yield from (text[start:], text[start:end])
