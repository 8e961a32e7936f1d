"""Passwords and tokens that are written out in a flow: finding them, and masking them in its YAML."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ruamel.yaml import MappingNode, Node, ScalarNode

from surefoot.flows import yaml_text
from surefoot.model import values
from surefoot.model.credentials import found_in
from surefoot.model.graph import Graph
from surefoot.model.masks import Mask

_MASK = re.compile(r"\[secret [A-Z0-9_\u4e00-\u9fff]+\]")
# What a scalar's place in the text holds besides its value: an anchor or a tag before it, and line breaks after it.
_AROUND = re.compile(r"((?:[&!]\S*\s+)*).*?(\s*)", re.DOTALL)


class Placed(NamedTuple):
    line: int
    text: str


def _may_send(graph: Graph) -> bool:
    """Whether what is written in it can reach an HTTP step, its own or a child's."""
    return bool(graph.http_arguments or graph.children)


def _written(graph: Graph) -> list[Any]:
    """Every value that is written in the flow, since a template can bring any of them to an HTTP step."""
    texts = [text for step in graph.steps for text in (step.args, step.sets, step.undo, step.default, step.for_each)]
    inputs = values.decode(graph.input)["properties"] if graph.input else {}
    defaults = {name: schema.get("default") for name, schema in inputs.items()}
    return [*map(values.decode, [*texts, graph.variables]), defaults]


@lru_cache(maxsize=64)
def without_credentials(graph: Graph, source: str | None) -> tuple[Mask, str | None]:
    """Return the mask for the credentials that are written in a flow, and its YAML with them masked."""
    if not _may_send(graph):
        return Mask({}), source
    if source is None:
        return Mask(found_in(_written(graph))), None
    schedule = (yaml_text.Document(source).value or {}).get("schedule")
    mask = Mask(found_in([_written(graph), values.decode(values.encode(schedule))]))
    return mask, _masked(source, mask) if mask else source


def first_mask(graph: Graph, source: str) -> Placed | None:
    """A mask that stands where a value should, as in a text that was copied from a viewer's page."""
    if _may_send(graph) and _MASK.search(source):
        for node, _ in _scalars(yaml_text.compose(source), "", set()):
            if found := _MASK.search(node.value):
                return Placed(node.start_mark.line + 1, found[0])
    return None


def _masked(source: str, mask: Mask) -> str:
    """Mask YAML one scalar at a time, since quotes, escapes and folded lines spell a value in many ways."""
    changed: dict[tuple[int, int], str] = {}
    for node, key in _scalars(yaml_text.compose(source), "", set()):
        for value in (node.value, values.decode(values.encode(yaml_text.scalar(node)))):
            if (shown := mask(value, key)) != value:
                changed[node.start_mark.index, node.end_mark.index] = json.dumps(shown, ensure_ascii=False)
    parts, at = [], 0
    for (start, end), shown in sorted(changed.items()):
        around = _AROUND.fullmatch(source, start, end)
        assert around is not None
        parts += [mask.text(source[at:start]), around[1], shown, around[2]]
        at = end
    return "".join(parts) + mask.text(source[at:])


def _scalars(node: Node | None, key: str, seen: set[tuple[int, str]]) -> Iterator[tuple[ScalarNode, str]]:
    """The values, each with the name that it stands under. Through an alias, one may have several."""
    if node is None or (id(node), key) in seen:
        return
    seen.add((id(node), key))
    if isinstance(node, ScalarNode):
        yield node, key
    elif isinstance(node, MappingNode):
        for name, each in node.value:
            yield from _scalars(each, key if name.value == "default" else str(name.value), seen)
    else:
        for each in node.value:
            yield from _scalars(each, key, seen)
