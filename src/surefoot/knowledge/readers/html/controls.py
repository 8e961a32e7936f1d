"""Elements that are read whole, because what they show is not the text inside them: form controls and equations."""

import re
from collections.abc import Mapping

from lxml import etree

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.readers.equations import from_mathml
from surefoot.knowledge.readers.symbols import CHECKED, UNCHECKED

CONTROLS = frozenset({"input", "select", "textarea", "math"})
# Elements that are nested deeper are read as their text.
_DEPTH = 100


class Control:
    """Gathers the parser's events for one such element."""

    def __init__(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._open = [_element(tag, attributes)]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        inner = outer = self._open[-1]
        if len(self._open) < _DEPTH:
            outer.append(inner := _element(tag, attributes))
        self._open.append(inner)

    def data(self, text: str) -> None:
        self._open[-1].text = (self._open[-1].text or "") + collapse(f"<{text}>")[1:-1]

    def end(self) -> str | None:
        """What the element shows, if this is its own end."""
        element = self._open.pop()
        return None if self._open else _shown(element)


def _element(tag: str, attributes: Mapping[str, str]) -> etree._Element:
    # HTML allows names and characters that a tree of XML does not.
    name = tag.rpartition(":")[2]
    kept = {key: collapse(value) for key, value in attributes.items() if key.isascii() and key.isalpha()}
    return etree.Element(name if re.fullmatch("[a-z][a-z-]*", name) else "span", kept)


def _shown(element: etree._Element) -> str:
    """A placeholder is no value, and is left out."""
    match element.tag:
        case "math":
            return from_mathml(element)
        case "select":
            return _chosen(element)
        case "textarea":
            return _text(element)
    kind = element.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return CHECKED if "checked" in element.attrib else UNCHECKED
    return "" if kind in ("hidden", "password", "file", "image", "color", "range") else element.get("value", "")


def _chosen(select: etree._Element) -> str:
    options = list(select.iter("option"))
    chosen = [option for option in options if "selected" in option.attrib]
    if "multiple" not in select.attrib:
        chosen = chosen[-1:] or [option for option in options if "disabled" not in option.attrib][:1]
    return ", ".join(option.get("label") or _text(option).strip() for option in chosen)


def _text(element: etree._Element) -> str:
    return "".join(map(str, element.itertext()))
