"""Finding the passwords and tokens that pass through HTTP steps, by their names.

Unlike a secret, such a value has no source but the run, so it is stored whole. It is masked by value wherever the run
is shown, since steps pass it on under other names.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus

# Maps each credential's value to the name that it was first seen under.
Credentials = dict[str, str]


class _Claim(IntEnum):
    """How surely a name marks a credential."""

    NONE = 0
    LOOSE = 1  # a list of tokens, or an object that holds some
    LIKELY = 2  # "token" also names words and coins
    SURE = 3


_SURE = re.compile(
    r"(passw(or)?d|passphrase|passcode|pwd|secret|jwt|otp|totp|密码|口令|令牌|密钥|秘钥"
    r"|(api|access|account|secret|private|app|auth|session|signing|encryption|subscription|license|master)key"
    r"|(access|refresh|id|auth|api|session|bearer|security)token)"
    r"(v?\d|confirm(ation)?|hash|value|string|text|new|old|plain|raw)?$"
)
_LIKELY = re.compile(
    r"(token(value|string)?|bearer|cookie|credential|session(id)?|assertion|verifier)$|^(pass|pw|auth)$"
)
_LOOSE = re.compile(r"((token|secret|credential|password|apikey|cookie)s|(token|secret)id|authorization)$")
# Names of paging cursors, which look like tokens but grant no access.
_CURSOR = re.compile(r"next|prev|page|pagination|continuation|cursor|sync|delta|skip")
# Names of the fields that describe a credential, in an object that holds one, and are not secret themselves.
_DESCRIPTION = re.compile(r"type|expir|scope|name|user|email|url|uri|created|updated|issued|.id$|at$")
# Names of objects that list validation errors by field, where "password" holds a message and not a password.
_COMPLAINTS = re.compile(r"err|valid|violation|messages", re.IGNORECASE)
_RANDOM = re.compile(r"(?!\d{4}-\d\d-\d\d)((?=.*\d)(?=.*[A-Za-z])\S{12,}|\S{20,})")
_NAME_IN_TEXT = re.compile(
    r"""(?<![\w-])[\w-]{2,60}+(?=["']?\s{0,4}[:=>]|["']\s+value=)|(?<=[<:])[\w-]{2,60}+(?=\s[^<>]{0,300}+>)"""
)
_VALUE_IN_TEXT = re.compile(
    r"""=([^\s&;"'<>\\]++)                                                              # a form, or a query
      | (?:["']\s+value|["']?)\s{0,4}[:=]\s{0,4}(?:"((?:[^"\\\n]|\\.){1,8192}+)"|'([^'\n]{1,8192}+)')  # quoted
      | ["']?[ ]{0,4}[:=][ ]{0,4}(?!null|true|false)([^\s"'<>,{}\[]++)[ ]*+(?=[,}\r\n]|$)     # YAML, or an INI file
      | (?:\s[^<>]{0,300}+)?>\s*+(?:<!\[CDATA\[((?:(?!\]\]>).){1,8192}+)|([^<>\n]{1,8192}+)\s*+</)  # XML
    """,
    re.VERBOSE,
)
_MAY_BE_IN_TEXT = re.compile(r"pass|pw|secret|token|key|auth|jwt|otp|sess|cred|密|令", re.IGNORECASE)
_LOGIN = re.compile(r"://[^\s/:@]*+:([^\s/@]++)@")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+")
_KEY_IN_TEXT = re.compile(r"""(?<![\w-])key["']?\s{0,4}[:=>]\s{0,4}["']?([^\s&;,}"'<>\\]++)""", re.IGNORECASE)
# A UUID, or a long run of mixed letters and digits that is no part of a path.
_GENERATED = re.compile(
    r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(?=.*\d)(?=.*[a-z])(?=.*[a-z\d]{14})[\w+=-]{20,}", re.IGNORECASE
)
_SCHEME = re.compile(r"^(bearer|basic|token)\s+(?=\S)", re.IGNORECASE)
_AN_INPUT = re.compile(r"(?:Bearer )?\{\{\s*input\.([\w.]+)\s*\}\}")
_MASK = re.compile(r"\[secret \w+\]")
# Matches a mask or a template, or its start: in a form or a query, a value is cut at its first space.
_STANDS_FOR_ANOTHER = re.compile(r"\[secret( \w|$)|^(?>.*?\{\{).*\}\}|^(?>.*?\{%).*%\}|\{[{%]$", re.DOTALL)


@lru_cache(maxsize=4096)
def _claim_of(name: str) -> _Claim:
    bare = re.sub(r"[\W_]", "", name[-100:].lower())
    if _SURE.search(bare):
        return _Claim.SURE
    if _CURSOR.search(bare):
        return _Claim.NONE
    return _Claim.LIKELY if _LIKELY.search(bare) else _Claim.LOOSE if _LOOSE.search(bare) else _Claim.NONE


def is_a_credentials_name(name: str) -> bool:
    return bool(_claim_of(name))


def _fitting(text: str, claim: _Claim) -> str | None:
    """The credential that this text is, if it is one. A scheme such as "Bearer" is no part of it."""
    value = _SCHEME.sub("", text) if claim else ""
    if claim is _Claim.SURE or _MASK.fullmatch(value):
        return value if value.strip() else None
    if not value.isascii() or " " in value:
        return None
    if claim is _Claim.LIKELY or value != text:
        return value if len(value) >= (8 if value.isalpha() else 5) else None
    return value if _RANDOM.fullmatch(value) else None


def found_in(value: object) -> Credentials:
    """Find the credentials in JSON, at any depth, including text that is itself a form, JSON, YAML or XML."""
    found: Credentials = {}
    for text, name in _named(value):
        if not _STANDS_FOR_ANOTHER.search(text):
            found.setdefault(text, re.sub(r"\W", "_", name[-60:]).upper())
    return found


def mask_in(value: object) -> str | None:
    """A mask that stands where a credential belongs, as when it was copied from a page."""
    return next((text for text, _ in _named(value) if _MASK.fullmatch(text)), None)


def _named(value: object) -> Iterator[tuple[str, str]]:
    pending: list[tuple[object, str, _Claim]] = [(value, "", _Claim.NONE)]
    while pending:
        item, name, claim = pending.pop()
        if isinstance(item, dict):
            pending += reversed([(each, *_inside(item, str(key), name, claim)) for key, each in item.items()])
        elif isinstance(item, list):
            pending += ((each, name, min(claim, _Claim.LOOSE)) for each in reversed(item))
        elif isinstance(item, str) or (claim is _Claim.SURE and is_whole_number(item)):
            yield from _in_scalar(text := str(item), name, claim)
            if text.lstrip().startswith(("{", "[")) and _MAY_BE_IN_TEXT.search(text):
                # JSON inside text is searched too, since code that parses it sees the values without their escapes.
                with contextlib.suppress(ValueError, RecursionError):
                    pending.append((json.loads(text), name, _Claim.NONE))


def known_beforehand(http_arguments: list[Any], input: object) -> Credentials:
    """The credentials in a flow's HTTP steps and input, which must be masked before any step has sent them."""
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


def is_whole_number(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _inside(holder: Mapping[str, object], key: str, name: str, claim: _Claim) -> tuple[str, _Claim]:
    """The name that a member of an object goes by, and its claim."""
    if own := _claim_of(key):
        return key, _Claim.LOOSE if _COMPLAINTS.search(name) else own
    if key.lower() == "value":
        label = next((each for field, each in holder.items() if str(field).lower() in ("name", "key")), None)
        return (label, _claim_of(label)) if isinstance(label, str) and not claim else (name, claim)
    return (name, _Claim.LOOSE) if claim and not _DESCRIPTION.search(key.lower()) else (key, _Claim.NONE)


def _in_scalar(text: str, name: str, claim: _Claim) -> Iterator[tuple[str, str]]:
    if whole := _fitting(text, claim):
        yield whole, name
        return
    if "://" in text:
        yield from ((unquote_plus(login[1]), "password") for login in _LOGIN.finditer(text))
    at = 0 if _MAY_BE_IN_TEXT.search(text) else len(text)
    while word := _NAME_IN_TEXT.search(text, at):
        at = word.end()
        if (own := _claim_of(word[0])) and (value := _VALUE_IN_TEXT.match(text, at)):
            at = value.end()
            if written := _fitting(value[value.lastindex or 0].rstrip(), own):
                yield from ((each, word[0]) for each in (written, unquote_plus(written) if value[1] else written))
    # A bare "key" more often names a file, a ticket or a setting, so there the value's shape decides.
    keys = [text] if name.lower() == "key" else _KEY_IN_TEXT.findall(text)
    yield from ((key, "key") for key in keys if _GENERATED.fullmatch(key))
    if "eyJ" in text and not _CURSOR.search(name.lower()):
        yield from ((token, "jwt") for token in _JWT.findall(text))
