"""Passwords and tokens that pass through HTTP steps: finding them by their names, and masking them for people.

Unlike a secret, such a value has no source but the run, so it is stored whole. It is masked by value wherever the run
is shown, since steps pass it on under other names.
"""

import json
import re
import string
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote_plus

# By value, the name that it was first seen under.
Credentials = dict[str, str]


class _Claim(IntEnum):
    """How surely a name marks a credential."""

    NONE = 0
    LOOSE = 1  # a list of tokens, or an object that holds some
    LIKELY = 2  # "token" also names words and coins
    SURE = 3


_SURE = re.compile(
    r"(passw(or)?d|passphrase|passcode|pwd|secret|authorization|cookie|jwt|otp|totp|密码|口令|令牌|密钥|秘钥"
    r"|(api|access|secret|private|app|auth|session|signing|encryption|subscription|license|master)key"
    r"|(access|refresh|id|auth|api|session|bearer|security)token)(\d|confirm(ation)?|hash|value|string)?$"
)
_LIKELY = re.compile(r"(token(value|string)?|bearer|credential|session(id)?|assertion|verifier)$|^(pass|pw|auth)$")
_LOOSE = re.compile(r"(token|secret|credential|password|apikey|cookie)s$")
# A cursor says where to go on, and opens nothing.
_CURSOR = re.compile(r"next|prev|page|pagination|continuation|cursor|sync|delta|skip")
# Beside a credential, in an object that holds one.
_DESCRIPTION = re.compile(r"type|expir|scope|name|user|email|url|uri|created|updated|issued|id$|at$")
_NAME_IN_TEXT = re.compile(r"""(?<![\w-])[\w-]{2,60}+(?=["']?\s{0,4}[:=>]|\s[^<>]{0,100}>)""")
_VALUE_IN_TEXT = re.compile(
    r"""=([^\s&;"'<>\\]++)                                                        # a form, or a query
      | ["']?\s{0,4}[:=]\s{0,4}(?:"((?:[^"\\\n]|\\.){1,8192}+)"|'([^'\n]{1,8192}+)')  # JSON in text, or GraphQL
      | (?:\s[^<>]{0,100})?>\s*+([^<>\s]++)\s*+</                                 # XML
    """,
    re.VERBOSE,
)
_MAY_BE_IN_TEXT = re.compile(r"pass|pw|secret|token|key|auth|jwt|otp|sess|cred|密|令", re.IGNORECASE)
_LOGIN = re.compile(r"://[^\s/:@]*+:([^\s/@]++)@")
_SCHEME = re.compile(r"^(bearer|basic|token)\s+(?=\S)", re.IGNORECASE)
_AN_INPUT = re.compile(r"(?:Bearer )?\{\{\s*input\.([\w.]+)\s*\}\}")
_MASKED = re.compile(r"\[secret \w+|\{\{|\{%")
# A shorter value is masked only under a credential's name, and one below the second only as a word of its own.
_SHORTEST_IN_TEXT, _SHORTEST_IN_A_WORD, _SHORTEST_AS_A_KEY = 4, 8, 16
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "-_.+/=%~"


@lru_cache(maxsize=4096)
def _claim_of(name: str) -> _Claim:
    bare = re.sub(r"[\W_]", "", name[-100:].lower())
    if _SURE.search(bare):
        return _Claim.SURE
    if _CURSOR.search(bare):
        return _Claim.NONE
    return _Claim.LIKELY if _LIKELY.search(bare) else _Claim.LOOSE if _LOOSE.search(bare) else _Claim.NONE


def _fits(value: str, claim: _Claim) -> bool:
    if claim is _Claim.SURE:
        return bool(value.strip())
    if claim is _Claim.NONE or not value.isascii() or " " in value:
        return False
    if claim is _Claim.LIKELY:
        return len(value) >= (8 if value.isalpha() else 5)
    return len(value) >= (20 if value.isalpha() else 8)


def found_in(value: object) -> Credentials:
    """In JSON, at any depth, and in text that is itself a form, JSON or XML."""
    found: Credentials = {}
    pending: list[tuple[object, str, _Claim]] = [(value, "", _Claim.NONE)]
    while pending:
        item, name, claim = pending.pop()
        if isinstance(item, dict):
            pending += reversed([(each, *_inside(item, str(key), name, claim)) for key, each in item.items()])
        elif isinstance(item, list):
            pending += ((each, name, claim) for each in reversed(item))
        elif isinstance(item, str) or (claim is _Claim.SURE and _is_whole_number(item)):
            for text, known_as in _in_scalar(str(item), name, claim):
                if not _MASKED.search(text):
                    found.setdefault(text, re.sub(r"\W", "_", known_as[-60:]).upper())
    return found


def known_beforehand(http_arguments: list[Any], input: object) -> Credentials:
    """Those that a flow's HTTP steps spell out or take from its input. They are on show before any step sends them."""
    return found_in([_with_input(http_arguments, input), input])


def _with_input(written: Any, input: Any) -> Any:
    """Fills in the templates that only name an input, so that `password: "{{ input.word }}"` marks that input."""
    if isinstance(written, dict):
        return {name: _with_input(each, input) for name, each in written.items()}
    if isinstance(written, list):
        return [_with_input(each, input) for each in written]
    if not (named := isinstance(written, str) and _AN_INPUT.fullmatch(written)):
        return written
    for name in named[1].split("."):
        input = input.get(name) if isinstance(input, dict) else None
    return input


def _is_whole_number(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _inside(holder: Mapping[str, object], key: str, name: str, claim: _Claim) -> tuple[str, _Claim]:
    """The name that a member of an object goes by, and its claim."""
    if own := _claim_of(key):
        return key, own
    if key.lower() == "value":
        label = next((each for field, each in holder.items() if str(field).lower() in ("name", "key")), None)
        return (label, _claim_of(label)) if isinstance(label, str) and not claim else (name, claim)
    return name, _Claim.LOOSE if claim and not _DESCRIPTION.search(key.lower()) else _Claim.NONE


def _in_scalar(text: str, name: str, claim: _Claim) -> Iterator[tuple[str, str]]:
    if claim and _fits(bare := _SCHEME.sub("", text), claim):
        yield bare, name
        return
    if "://" in text:
        yield from ((unquote_plus(login[1]), "password") for login in _LOGIN.finditer(text))
    at = 0 if _MAY_BE_IN_TEXT.search(text) else len(text)
    while word := _NAME_IN_TEXT.search(text, at):
        at = word.end()
        if (own := _claim_of(word[0])) and (value := _VALUE_IN_TEXT.match(text, at)):
            at, written = value.end(), _SCHEME.sub("", value[value.lastindex or 0])
            if _fits(written, own):
                yield from ((each, word[0]) for each in (written, unquote_plus(written) if value[1] else written))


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
        is_known = (isinstance(value, str) or _is_whole_number(value)) and str(value) in self.credentials
        if is_known and (len(str(value)) >= _SHORTEST_IN_TEXT or _claim_of(key)):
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
