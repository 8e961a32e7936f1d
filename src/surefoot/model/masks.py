"""Masking known credentials, by value, in what people are shown."""

import json
import string
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from surefoot.model.credentials import Credentials, is_a_credentials_name, is_whole_number

# A shorter value is masked only under a credential's name, and one below the second only as a word of its own.
_SHORTEST_IN_TEXT, _SHORTEST_IN_A_WORD, _SHORTEST_AS_A_KEY = 4, 8, 16
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "-_.+/=%~"


def unfinished_word(text: str) -> int:
    """How many characters at the end of growing text may be the start of a credential."""
    return len(text) - len(text.rstrip(_TOKEN_CHARACTERS))


class Mask:
    """Masks read like those of secrets, so an offline test case fills them in, and a fork refuses them."""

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
        """Those that this JSON text holds."""
        found = self._search(_bytes(text)) if self.credentials else ()
        return {value: self.credentials[value] for value, _, _ in found}

    def _label(self, value: str) -> str:
        return f"[secret {self.credentials[value]}]"

    def _search(self, data: bytes) -> list[tuple[str, int, int]]:
        matcher, spelled = self._matcher
        return [
            (spelled[index], start, end)
            for index, start, end in matcher.find_matches_as_indexes(data)
            if end - start >= _SHORTEST_IN_A_WORD
            or not (data[max(start - 1, 0) : start].isalnum() or data[end : end + 1].isalnum())
        ]

    @cached_property
    def _matcher(self) -> tuple[Any, list[str]]:
        """One pass finds them all, and a reply may list thousands."""
        from ahocorasick_rs import BytesAhoCorasick, MatchKind

        spellings = {
            _bytes(spelling): value
            for value in self.credentials
            if len(value) >= _SHORTEST_IN_TEXT
            for spelling in _spellings(value)
        }
        return BytesAhoCorasick(list(spellings), matchkind=MatchKind.LeftmostLongest), list(spellings.values())


def _spellings(value: str) -> set[str]:
    """As it stands in an address, in JSON inside text, and in a Python error."""
    data = _bytes(value)
    escaped = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    return {value, quote(data), quote(data, safe=""), quote_plus(data), *(each[1:-1] for each in escaped)}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
