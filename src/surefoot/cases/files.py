"""Cases as files, one for each. The same case always gives the same bytes."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from surefoot.cases import shape
from surefoot.cases.shape import Json
from surefoot.model.errors import InputError
from surefoot.model.limits import MAX_VALUE_BYTES
from surefoot.model.text import decode_text
from surefoot.model.values import fingerprint

# Indentation makes a file several times the size of its case.
MAX_FILE_BYTES = 4 * MAX_VALUE_BYTES

_YAML = (".yaml", ".yml")
_SUFFIXES = (".json", *_YAML)
# This leaves room for the hash and the suffix within the 255 bytes of a file's name.
_STEM_CHARS = 50


def write_cases(cases: Iterable[Json], folder: Path) -> list[Path]:
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for case in cases:
            path = folder / f"{_stem(case['name'])}.case.json"
            text = json.dumps(case, ensure_ascii=False, indent=2) + "\n"
            # A lone surrogate is not UTF-8, but its backslash form is the JSON escape for it.
            path.write_bytes(text.encode("utf-8", "backslashreplace"))
            written.append(path)
    except OSError as error:
        raise InputError(f"The cases cannot be written to {folder}: {error}") from None
    return written


def _stem(name: str) -> str:
    """A file name for a case. Two cases never share one, even on a file system that ignores case."""
    plain = re.sub(r"[^\w-]+", "-", name.casefold()).strip("-")[:_STEM_CHARS]
    return plain if plain == name else f"{plain or 'case'}.{fingerprint(name)[:8]}"


def read_cases(flow: str, paths: Iterable[Path]) -> list[Json]:
    """From JSON and YAML files, and folders of them. Raises InputError with the faults of every file."""
    found, faults = [], []
    for path in dict.fromkeys(file for each in paths for file in _files(each)):
        try:
            given = _parse(path)
            if isinstance(given, dict) and given.get("name") is None:
                given["name"] = path.stem.removesuffix(".case")
            found.append(shape.checked(flow, given))
        except InputError as error:
            faults += [f"{path}: {fault}" for fault in error.faults]
    if faults:
        raise InputError("No case was imported:", faults)
    return found


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    inside = [each for each in sorted(path.glob("[!.]*")) if each.suffix.lower() in _SUFFIXES]
    if not inside:
        raise InputError(f"{path} holds no .json or .yaml file.")
    yield from inside


def _parse(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES // 2**20} MB")
        text = decode_text(path.read_bytes())
        return _parse_yaml(text) if path.suffix.lower() in _YAML else json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: this is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError("it is nested too deeply.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"it cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _object(pairs: list[tuple[str, Any]]) -> Json:
    """Build a JSON object, refusing a repeated key. A bad merge leaves one, and `json` would silently take the last."""
    if len(whole := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r:.60} is given twice")
    return whole


def _parse_yaml(text: str) -> Any:
    from surefoot.flows.yaml_text import Document, Unreadable

    try:
        document = Document(text)
    except Unreadable as error:
        raise InputError(f"line {error.line}: {error.reason}") from None
    if document.faults:
        raise InputError("It is not valid:", [f"line {line}: {fault}" for line, fault in document.faults])
    return document.value
