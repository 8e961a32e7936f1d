"""Finds the JSON in a model's reply. Nothing is completed or guessed: an ambiguous reply is rejected."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# Half of what a stored value may have, which leaves room for whatever wraps the data.
MAX_DEPTH = 100
# A reply with more separate JSON values than this is rejected, since each one costs a validation.
MAX_CANDIDATES = 1_000

_THOUGHT = re.compile(r"\s*<(think|thinking|thought|reasoning)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates write the opening tag themselves, so that only the closing one arrives.
_THOUGHT_END = re.compile(r"^</think>|</think>(?=[ \t]*[\r\n{\[`])", re.MULTILINE)
_WHOLE_FENCE = re.compile(r"(```|~~~)(?:[\w-]*+[ \t]*+\r?\n|json)?(.*)\1", re.DOTALL)
_FENCE_BEFORE = re.compile(r"(?:```|~~~)[\w-]*\s*\Z")
# An unclosed string or comment runs to the end, so that no text is scanned twice.
_QUOTED = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"{_QUOTED}|{_COMMENT}|[\[\]{{}}]", re.DOTALL)
_COMMENTS = re.compile(rf"({_QUOTED})|{_COMMENT}", re.DOTALL)
_LAST_COMMAS = re.compile(rf"({_QUOTED})|,(?=\s*+[\]}}])", re.DOTALL)
# Matches the start of a JSON value, but not a bracket in prose such as "[see above]" or "{name}".
_OPENING = re.compile(
    r"""\{\s*+(?:["'“}]|/[/*]|\w++\s*+:)"""
    r"""|\[\s*+(?:["'“\[\]{]|/[/*]|\.\.\.\s*+,|(?:-?\d[\d.eE+-]*+|true|false|null|True|False|None)\s*+(?:[,\]]|\Z))"""
)


@dataclass(frozen=True, slots=True)
class _Candidate:
    value: Any
    length: int


def split_reasoning(text: str) -> tuple[str, str]:
    """Split a reply into the reasoning that opens it, as in `<think>` tags, and the rest."""
    thoughts, at = [], 0
    while thought := _THOUGHT.match(text, at):
        thoughts.append(thought[2].strip())
        at = thought.end()
    if thoughts:
        return "\n".join(thoughts), text[at:].strip()
    end = _THOUGHT_END.search(text)
    if end and "<think>" not in text[: end.start()] and not text.lstrip().startswith(("{", "[", '"', "`")):
        return text[: end.start()].strip(), text[end.end() :].strip()
    return "", text


def read_json(text: str, accept: Callable[[Any], Any], schema: object = None) -> Any:
    """Return `accept(value)` for the one JSON value in `text` that it accepts, or raise `ValueError`."""
    # Some models repeat the schema before they answer.
    found = [each for each in _candidates(text) if schema is None or each.value != schema]
    if not found:
        raise ValueError("The reply holds no JSON value.")
    accepted, refused = [], []
    for each in found:
        try:
            accepted.append((each, accept(each.value)))
        except ValueError as fault:
            refused.append((each, fault))
    if not accepted:
        raise max(refused, key=lambda pair: pair[0].length)[1]
    chosen, data = accepted[0]
    if any(other.value != chosen.value for other, _ in accepted):
        raise ValueError("The reply holds several different JSON values. Give exactly one.")
    for other, why in refused:
        if _could_be_the_answer(other, chosen):
            raise why
    return data


def _could_be_the_answer(refused: _Candidate, chosen: _Candidate) -> bool:
    """Whether a rejected value may be the real answer, and the accepted one only an example beside it."""
    if isinstance(refused.value, dict) and isinstance(chosen.value, dict):
        return not chosen.value or bool(refused.value.keys() & chosen.value.keys())
    return refused.length > chosen.length and isinstance(chosen.value, list)


def _candidates(text: str) -> list[_Candidate]:
    text = text.strip().removeprefix("\ufeff")
    bare = fence[2].strip() if (fence := _WHOLE_FENCE.fullmatch(text)) else text
    if not bare.startswith(("{", "[")):
        try:
            return [_Candidate(_load(bare), len(bare))]
        except ValueError:
            pass  # It is not a lone string or number, so treat it as prose.
    spans = list(_spans(text))
    found = []
    # Where a value has a fence of its own, brackets in the prose around it are only prose.
    for start, end, _ in [span for span in spans if span[2]] or spans:
        try:
            found.append(_Candidate(_load_loosely(text[start:end]), end - start))
        except ValueError as fault:
            raise ValueError(f"The reply's JSON cannot be read: {fault}.") from None
    return found


def _spans(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each outermost value, and whether it is fenced. Inner values are never answers."""
    at = 0
    for _ in range(MAX_CANDIDATES):
        if not (opening := _OPENING.search(text, at)):
            return
        start, depth, at = opening.start(), 0, len(text)
        for token in _TOKEN.finditer(text, start):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if depth > MAX_DEPTH:
                raise ValueError(f"The reply's JSON is nested more than {MAX_DEPTH} deep.")
            if depth == 0:
                at = token.end()
                break
        yield start, at, bool(_FENCE_BEFORE.search(text, max(0, start - 40), start))
    raise ValueError("The reply holds many JSON values. Give exactly one.")


def _load_loosely(source: str) -> Any:
    """Parse JSON, allowing comments, trailing commas and Python's literals, none of which make the data ambiguous."""
    try:
        return _load(source)
    except json.JSONDecodeError as error:
        fault = error
    tidied = _LAST_COMMAS.sub(lambda found: found[1] or "", _COMMENTS.sub(lambda found: found[1] or " ", source))
    try:
        return _load(_respell(tidied))
    except (ValueError, SyntaxError):
        raise fault from None


def _respell(source: str) -> str:
    def as_json(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else json.dumps(ast.literal_eval(found[0]))

    return re.sub(rf"{_QUOTED}|\b(?:True|False|None)\b", as_json, source, flags=re.DOTALL)


def _load(source: str) -> Any:
    # Not strict: models leave real line breaks in strings.
    return json.loads(source, strict=False, parse_float=_finite, parse_constant=_finite, object_pairs_hook=_members)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number:.40} is not a finite number")
    return value


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f'"{key:.80}" is given twice, with different values')
    return members
