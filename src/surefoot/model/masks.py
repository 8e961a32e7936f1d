"""Masking known credentials by value, however they are spelled: in a run as it is shown, and in messages."""

import base64
import contextlib
import json
import math
import re
import string
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote, urlsplit

from pydantic_core import Url

from surefoot.model.credentials import Credentials, is_a_credentials_name, is_whole_number

# The shortest value that is masked in free text, inside a longer word, and in an object's key.
_SHORTEST_IN_TEXT, _SHORTEST_IN_A_WORD, _SHORTEST_AS_A_KEY = 4, 8, 16
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "-_.+/=%~"

# A shorter secret occurs in ordinary text by chance, where a mask would give it away. A secret that the step has not
# asked for must be longer still, which also leaves placeholder keys such as "ollama" alone.
SHORTEST_ASKED_FOR, SHORTEST_OTHER = 4, 12


def unfinished_word(text: str) -> int:
    """How many characters at the end of growing text may be the start of a credential."""
    return len(text) - len(text.rstrip(_TOKEN_CHARACTERS))


class Mask:
    """Replaces credentials by `[secret NAME]`. As with a secret's mask, an offline case fills it in."""

    _shortest_in_a_word = _SHORTEST_IN_A_WORD

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials

    def __bool__(self) -> bool:
        return bool(self.credentials)

    def __call__(self, value: Any, key: str = "") -> Any:
        """A masked copy of plain JSON."""
        if not self.credentials:
            return value
        if isinstance(value, dict):
            return {
                self.text(name) if len(name) >= _SHORTEST_AS_A_KEY else name: self(each, name)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self(each, key) for each in value]
        is_known = (isinstance(value, str) or is_whole_number(value)) and str(value) in self.credentials
        if is_known and (len(str(value)) >= _SHORTEST_IN_TEXT or is_a_credentials_name(key)):
            return self._label(str(value))
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        if not self.credentials or not (found := self._search(data := _bytes(text))):
            return text
        parts, at = list[bytes](), 0
        for value, start, end in found:
            parts += data[at:start], _bytes(self._label(value))
            at = end
        return (b"".join(parts) + data[at:]).decode(errors="surrogatepass")

    def present_in(self, text: str) -> Credentials:
        """The credentials that occur in this JSON text."""
        found = self._search(_bytes(text)) if self.credentials else ()
        return {value: self.credentials[value] for value, _, _ in found}

    def _label(self, value: str) -> str:
        return f"[secret {self.credentials[value]}]"

    def _spellings(self, value: str) -> Iterable[str]:
        return escaped(value) if len(value) >= _SHORTEST_IN_TEXT else ()

    def _search(self, data: bytes) -> list[tuple[str, int, int]]:
        (matcher, spelled), found, at = self._matcher, [], 0
        # Overlapping matches are listed, so that a short one that is passed over cannot hide a long one.
        matches = matcher.find_matches_as_indexes(data, overlapping=True)
        for index, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            is_in_a_word = data[max(start - 1, 0) : start].isalnum() or data[end : end + 1].isalnum()
            if start >= at and (end - start >= self._shortest_in_a_word or not is_in_a_word):
                found.append((spelled[index], start, at := end))
        return found

    @cached_property
    def _matcher(self) -> tuple[Any, list[str]]:
        """An automaton that finds all the credentials in one pass, since a reply may list thousands."""
        from ahocorasick_rs import BytesAhoCorasick

        spellings = {_bytes(spelling): value for value in self.credentials for spelling in self._spellings(value)}
        return BytesAhoCorasick(list(spellings)), list(spellings.values())


class _Stars(Mask):
    def _label(self, value: str) -> str:
        return "***"

    def _spellings(self, value: str) -> Iterable[str]:
        return {value, *spellings_of(("", value)).texts}


def hide_secrets(text: str, secrets: Iterable[str | None], *, inside_words: bool = False) -> str:
    """Return `text` with `***` for each of `secrets`, even if it is escaped or in base64. Empty ones are ignored.

    A secret of under 8 characters is hidden only as a word of its own, unless `inside_words` is true.
    """
    mask = _Stars(dict.fromkeys(filter(None, secrets), ""))
    mask._shortest_in_a_word = 1 if inside_words else _SHORTEST_IN_A_WORD
    return mask.text(text)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Spellings(NamedTuple):
    """The forms in which a secret may turn up in a value: escaped, taken apart, in base64, or as a number.

    Each maps a spelling to the secret's name. A text matches anywhere in a string, and a number only whole.
    """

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
