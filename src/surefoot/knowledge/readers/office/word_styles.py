"""Word's formatting, as far as it changes what is read, with what styles inherit from each other."""

from dataclasses import dataclass
from functools import cache

from surefoot.knowledge.readers.office.package import Element, attribute, integer, is_on, name_of
from surefoot.knowledge.readers.runs import BASELINE, LOWERED, RAISED

# Properties that are on or off. One that both a paragraph's style and a character style turn on is off.
_TOGGLES = frozenset({"b", "vanish", "strike", "dstrike", "pageBreakBefore"})
_VALUES = frozenset({"vertAlign", "position", "sz", "rStyle", "pStyle", "outlineLvl", "numId", "ilvl"})
# In half-points. A smaller shift only trims the alignment. Half as much counts in a run with a size of its own.
_SHIFT = 4
# The outline level of body text.
_BODY_LEVEL = 9

Properties = dict[str, str]


@dataclass(frozen=True, slots=True)
class Look:
    is_read: bool
    is_bold: bool
    level: int
    # The level that the run is moved to by its position, which may only be meant to align it.
    shift: int
    font: str


def properties(element: Element | None) -> Properties:
    """What a `pPr` or an `rPr` sets."""
    found: Properties = {}
    for child in () if element is None else element:
        name = name_of(child)
        if name in _TOGGLES:
            found[name] = "on" if is_on(attribute(child) or "on") else ""
        elif name in _VALUES:
            found[name] = attribute(child) or ""
        elif name == "numPr":
            found |= properties(child)
        elif name == "rFonts" and (font := attribute(child, "ascii")):
            found["font"] = font
    return found


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {attribute(style, "styleId") or "": style for style in root.iterchildren("{*}style")}
        usual = (
            name
            for name, style in self._styles.items()
            if attribute(style, "type") == "paragraph" and is_on(attribute(style, "default"))
        )
        self._usual = next(usual, "")
        self._defaults = properties(root.find("{*}docDefaults/{*}rPrDefault/{*}rPr"))
        self._inherited = cache(self._inherit)
        self._looks = cache(self._look)

    def paragraph(self, own: Properties) -> Properties:
        """A paragraph's properties, with those of its style."""
        style = own.get("pStyle") or self._usual
        return self._inherited(style, "pPr") | own | {"pStyle": style}

    def look(self, paragraph_style: str, run: Element | None) -> Look:
        """The look of a run, given its `rPr`."""
        return self._looks(paragraph_style, tuple(properties(run).items()))

    def _look(self, paragraph_style: str, given: tuple[tuple[str, str], ...]) -> Look:
        own = dict(given)
        outer, inner = self._inherited(paragraph_style, "rPr"), self._inherited(own.get("rStyle", ""), "rPr")
        cancelled = {name: "" for name in _TOGGLES - {"dstrike"} if outer.get(name) and inner.get(name)}
        found = self._defaults | outer | inner | cancelled | own
        position = found.get("position", "")
        shift = 2 * integer(position[:-2]) if position.endswith("pt") else integer(position)
        least = _SHIFT // 2 if "sz" in own else _SHIFT
        return Look(
            is_read=not any(map(found.get, ("vanish", "strike", "dstrike"))),
            is_bold=bool(found.get("b")),
            level={"superscript": RAISED, "subscript": LOWERED}.get(found.get("vertAlign", ""), BASELINE),
            shift=RAISED if shift >= least else LOWERED if shift <= -least else BASELINE,
            font=found.get("font", ""),
        )

    def _inherit(self, name: str, kind: str) -> Properties:
        found: Properties = {}
        seen = set()
        while name in self._styles and name not in seen:
            seen.add(name)
            style = self._styles[name]
            title = (attribute(style.find("{*}name")) or "").lower()
            implied = {"outlineLvl": "0"} if title.startswith(("heading", "title")) else {}
            found = properties(style.find(f"{{*}}{kind}")) | implied | found
            name = attribute(style.find("{*}basedOn")) or ""
        return found


def is_heading(paragraph: Properties) -> bool:
    return integer(paragraph.get("outlineLvl"), _BODY_LEVEL) < _BODY_LEVEL
