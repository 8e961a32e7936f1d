"""Masking known credentials by value: in a run as it is shown, and in messages from other services."""

import string
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from surefoot.model.credentials import Credentials, is_a_credentials_name, is_whole_number
from surefoot.model.spellings import escaped, spellings_of

# The shortest value that is masked in free text, inside a longer word, and in an object's key.
_SHORTEST_IN_TEXT, _SHORTEST_IN_A_WORD, _SHORTEST_AS_A_KEY = 4, 8, 16
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "-_.+/=%~"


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
