"""YAML text to plain values, with the line of each. Keys are always text, so a step may be called `no` or `1`."""

import math
import re
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from surefoot.model import tags

Path = tuple[str | int, ...]

# The parser is pure Python, and reads about this much in half a minute.
MAX_YAML_CHARS = 4_000_000
MAX_YAML_DEPTH = 100
# These count with aliases expanded, since a few lines of aliases can stand for billions of values.
MAX_YAML_VALUES = 500_000
MAX_YAML_EXPANDED_CHARS = 32_000_000
_TAG = "tag:yaml.org,2002:"
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d_]{0,99})(?P<fraction>(\.\d*)?([eE][-+]?\d+)?)|[-+]?\.\d+")


class Unreadable(Exception):
    def __init__(self, line: int, reason: str) -> None:
        self.line, self.reason = line, reason


class Document:
    """Parsed YAML. The constructor raises Unreadable if it is not YAML at all, and lists lesser `faults`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lines: dict[Path, int] = {}
        self.faults: list[tuple[int, str]] = []
        root = compose(text)
        if root is not None:
            _measure(root, {}, 0)
        self.value = None if root is None else self._plain(root, ())

    def line_of(self, path: Path) -> int:
        """The line of the value at `path`, or of its nearest ancestor that exists."""
        return next((self._lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self._lines), 1)

    def _plain(self, node: Node, path: Path) -> Any:
        if not str(node.tag).startswith(_TAG) or "python" in str(node.tag):
            self.faults.append(
                (_line(node), f"the tag {node.tag} means nothing here. Put text that starts with ! in quotes.")
            )
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if not isinstance(node, SequenceNode):
            return scalar(node)
        for number, each in enumerate(node.value):
            self._lines[(*path, number)] = _line(each)
            if isinstance(each, ScalarNode):
                self._lines[(*path, each.value)] = _line(each)
        return [self._plain(each, (*path, number)) for number, each in enumerate(node.value)]

    def _mapping(self, node: MappingNode, path: Path) -> Any:
        written = self._text[node.start_mark.index : node.end_mark.index] if node.flow_style else ""
        if written.startswith("{{") and written.endswith("}}"):
            return written  # a template without its quotes
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self.faults.append((_line(key), "a key must be plain text."))
            elif key.tag == f"{_TAG}merge":
                shared = self._plain(value, (*path, "<<"))
                for each in shared if isinstance(shared, list) else [shared]:
                    merged = (each if isinstance(each, dict) else {}) | merged
            elif key.value in own:
                self.faults.append(
                    (_line(key), f'"{key.value}" is already given on line {self.line_of((*path, key.value))}.')
                )
            else:
                self._lines[(*path, key.value)] = _line(key)
                own[key.value] = self._plain(value, (*path, key.value))
        return merged | own


def _measure(node: Node, known: dict[int, tuple[int, int, int]], depth: int) -> tuple[int, int, int]:
    """Count a node's values, characters and levels as if its aliases were expanded, without expanding them."""
    if id(node) not in known and depth <= MAX_YAML_DEPTH:
        if isinstance(node, ScalarNode):
            return 1, len(node.value), 0
        inner = [each for pair in node.value for each in pair] if isinstance(node, MappingNode) else node.value
        count, chars, levels = zip((1, 0, 0), *(_measure(each, known, depth + 1) for each in inner), strict=True)
        known[id(node)] = sum(count), sum(chars), max(levels) + 1
    size = known.get(id(node), (0, 0, 1))
    if depth + size[2] > MAX_YAML_DEPTH:
        raise Unreadable(_line(node), f"it is nested more than {MAX_YAML_DEPTH} levels deep, or contains itself.")
    if size[0] > MAX_YAML_VALUES or size[1] > MAX_YAML_EXPANDED_CHARS:
        limits = f"{MAX_YAML_VALUES:,} values or {MAX_YAML_EXPANDED_CHARS:,} characters"
        raise Unreadable(_line(node), f"with its aliases written out, it has more than {limits}.")
    return size


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def scalar(node: Node) -> Any:
    """A scalar's value. Dates, `no`, and codes such as 000001 stay text, as they were typed."""
    kind, text = str(node.tag).removeprefix(_TAG), node.value
    if kind in ("null", "bool"):
        return {"true": True, "false": False}.get(text.lower(), None if kind == "null" else text)
    if kind in ("int", "float") and (number := _NUMBER.fullmatch(text)):
        digits = text.replace("_", "")
        value = int(digits) if number["fraction"] == "" else float(digits)
        if math.isfinite(value):
            # Only the parameter that gets it can say whether 2.10 is a number or a version.
            return value if repr(value) == text else tags.tagged(value, (tags.Kind.WRITTEN, text))
    return text


def compose(text: str) -> Node | None:
    if len(text) > MAX_YAML_CHARS:
        raise Unreadable(1, f"it has more than {MAX_YAML_CHARS:,} characters. Pass data as input, or loop over it.")
    reader = YAML(typ="safe", pure=True)
    reader.max_depth = MAX_YAML_DEPTH
    try:
        documents = [each for each in reader.compose_all(text) if each.value != ""]
    except MarkedYAMLError as error:
        line = (error.problem_mark.line if error.problem_mark else 0) + 1
        if "depth" in str(error.problem):
            raise Unreadable(line, f"it is nested more than {MAX_YAML_DEPTH} levels deep.") from None
        raise Unreadable(line, f"this is not valid YAML: {error.problem}.{_advice(text, line)}") from None
    except YAMLError as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise Unreadable(line, f"this is not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents) > 1:
        raise Unreadable(_line(documents[1]), "a second document starts here. Give each flow its own file.")
    return next(iter(documents), None)


def _advice(text: str, line: int) -> str:
    near = "\n".join(text.splitlines()[max(0, line - 2) : line])
    if re.search(r"^ *[\t\u3000\xa0]", near, re.MULTILINE):
        return " Indent with plain spaces."
    if re.search(r"^\s*\w+：", near, re.MULTILINE):
        return " Use a plain colon and a space after a key, not the full-width one."
    if "{{" in near or near.count(": ") > near.count("\n") + 1:
        return " Put text that holds braces or a colon in quotes."
    return ""
