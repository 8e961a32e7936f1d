"""Where a JSON value departs from the one that a test case holds, as a diff for people."""

import difflib
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# The wildcard in a case's expected output. It matches any value, or inside text any run of characters.
ANY = "<<any>>"
# Shown in place of a diff that masking has left empty.
ONLY_MASKED = "They differ in a password or a token, which is not shown."

_ABSENT = object()
_PLACES_SHOWN, _LINES_SHOWN, _LINE_CHARS, _LEAD_CHARS = 10, 20, 240, 60
# difflib is quadratic at worst.
_LINES_COMPARED = 500


class Difference(NamedTuple):
    place: str
    wanted: Any
    found: Any


def differences(wanted: Any, found: Any, place: str = "") -> Iterator[Difference]:
    """Yield each place where two values differ. The order of keys is ignored, and 1 equals 1.0 but not true."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found:
            inner = f"{place}.{key}" if place else key
            yield from differences(wanted.get(key, _ABSENT), found.get(key, _ABSENT), inner)
    elif isinstance(wanted, list) and isinstance(found, list):
        for index, (one, other) in enumerate(itertools.zip_longest(wanted, found, fillvalue=_ABSENT)):
            yield from differences(one, other, f"{place}[{index}]")
    elif not _fits(wanted, found):
        yield Difference(place, wanted, found)


def is_like(wanted: Any, found: Any) -> bool:
    return next(differences(wanted, found), None) is None


def _fits(wanted: Any, found: Any) -> bool:
    if not (isinstance(wanted, str) and ANY in wanted):
        return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)
    if not isinstance(found, str):
        return wanted == ANY and found is not _ABSENT
    first, *middle, last = wanted.split(ANY)
    at = len(first)
    for part in middle:
        if (at := found.find(part, at)) < 0:
            return False
        at += len(part)
    return found.startswith(first) and found.endswith(last) and at <= len(found) - len(last)


def diff(wanted: Any, found: Any) -> str:
    """A diff of two values, in which the expected lines start with `-` and the actual ones with `+`."""
    places = list(itertools.islice(differences(wanted, found), _PLACES_SHOWN + 1))
    lines = [line for each in places[:_PLACES_SHOWN] for line in (f"@ {each.place or 'the whole'}", *_lines(each))]
    return "\n".join(lines + ["… and more"] * (len(places) > _PLACES_SHOWN))


def _lines(difference: Difference) -> list[str]:
    _, wanted, found = difference
    old, new = ([] if each is _ABSENT else [each] for each in (wanted, found))
    if isinstance(wanted, str) and isinstance(found, str):
        old, new = wanted.split("\n"), found.split("\n")
    same = _alike_at_first(old, new)
    # Quoted, so that a space at the end shows, and "1" is not 1.
    before, after = (
        [json.dumps(each, ensure_ascii=False) for each in side[same:][:_LINES_COMPARED]] for side in (old, new)
    )
    shown: list[str] = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            gone, come = before[start:end], after[new_start:new_end]
            skip = max(0, _alike_at_first(gone[0], come[0]) - _LEAD_CHARS) if gone and come else 0
            for sign, side in (("-", gone), ("+", come)):
                shown += (f"{sign} {_clipped(line, 0 if number else skip)}" for number, line in enumerate(side))
    return shown[:_LINES_SHOWN] + ["  …"] * (len(shown) > _LINES_SHOWN)


def _alike_at_first(one: Iterable[Any], other: Iterable[Any]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: _fits(*pair), zip(one, other, strict=False)))


def _clipped(line: str, skip: int) -> str:
    skip *= len(line) > _LINE_CHARS
    return "…" * bool(skip) + line[skip : skip + _LINE_CHARS] + "…" * (len(line) > skip + _LINE_CHARS)
