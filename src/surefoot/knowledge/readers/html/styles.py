"""What an element's tag and CSS mean for its text."""

import re
from dataclasses import dataclass
from functools import lru_cache

from surefoot.knowledge.readers.html.css import declarations
from surefoot.knowledge.readers.runs import BASELINE, EDGE, LOWERED, RAISED

# A ruby's reading is left out, since it would stand in the middle of the word that it explains.
_UNPRINTED = re.compile(
    r"script|style|title|template|no(?:script|embed|frames)|ix:header|xml|datalist|iframe|video|audio|canvas"
    r"|r[tp]|desc|metadata|defs"
)
_BLOCK = re.compile(
    r"p|div|h[1-6r]|[uod]l|li|d[dt]|t[rdh]|table|caption|pre|blockquote|center|address|body|fieldset|legend|dialog"
    r"|section|article|header|footer|main|nav|aside|figure|figcaption|details|summary|form|menu|hgroup"
)
_EMPHASIS = re.compile(r"b|strong|i|em|u|h[1-6]")
_ROLES = {"table": "table", "tr": "table-row", "td": "table-cell", "th": "table-cell", "li": "list-item"}
_ROLES |= {"thead": "table-header-group", "tbody": "table-row-group", "tfoot": "table-footer-group"}
_FORCED = {"always", "page", "left", "right"}
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+))([a-z%]*)")
_POINTS = {"pt": 1, "px": 0.75, "": 0.75, "em": 12, "rem": 12, "ex": 6, "%": 0.12, "in": 72, "cm": 28.3, "mm": 2.83}
# In points: a smaller shift only trims the alignment, a smaller margin is no space, and this far left is off the page.
_SHIFT, _SPACE, _OFF_PAGE = 2, 3, -700
_SMALL_TYPE = 7.5


@dataclass(frozen=True, slots=True)
class Style:
    # Its part in a table or a list, by the value of `display` that gives it.
    role: str
    # Hidden with all that is inside it, and taking no room.
    hidden: bool
    # Struck out or transparent, with all that is inside it. It keeps its place in a table.
    blanked: bool
    # These are inherited, and None where the element does not say.
    invisible: bool | None
    sizeless: bool | None
    emphasised: bool | None
    preformatted: bool | None
    font: str | None
    numbering: str | None
    block: bool
    parts_children: bool
    level: int
    # How far it moves its first line to the right, in points.
    indent: float
    before: str
    after: str
    break_before: bool
    break_after: bool


@lru_cache(maxsize=4096)
def style_of(tag: str, css: str) -> Style:
    written = declarations(css)
    rules = {name.removeprefix("page-"): value.lower() for name, value in written.items()}
    display, size = rules.get("display", ""), rules.get("font-size")
    decoration = rules.get("text-decoration-line") or rules.get("text-decoration", "")
    font = " ".join([decoration, *(rules.get(name, "") for name in ("font", "font-weight", "font-style"))])
    role = _ROLES.get(tag) or display.replace("inline-table", "table")
    is_inline = display.startswith("inline") and tag in ("div", "p", "li")
    block = display in ("block", "flex", "grid", "list-item", "table", "table-row", "table-cell")
    block = block or (bool(_BLOCK.fullmatch(tag)) and not is_inline)
    is_emphasised = _EMPHASIS.fullmatch(tag) or re.search(r"bold|italic|underline|\b[6-9]00\b", font)
    # A page that hides its whole body does so only until a script has run.
    can_hide = tag not in ("html", "body")
    is_struck = "line-through" in decoration or (tag in ("s", "strike", "del") and decoration != "none")
    return Style(
        role=role,
        hidden=bool(_UNPRINTED.fullmatch(tag)) or (can_hide and (display == "none" or _is_out_of_sight(rules))),
        blanked=is_struck or (can_hide and _points(rules.get("opacity")) == 0 and not _fades_in(rules)),
        invisible=rules["visibility"] in ("hidden", "collapse") if can_hide and "visibility" in rules else None,
        sizeless=_points(size) == 0 if size else False if "font" in rules else None,
        emphasised=True if is_emphasised else False if rules.get("font-weight") in ("normal", "400") else None,
        preformatted=True if tag == "pre" or (block and rules.get("white-space") == "pre") else None,
        font=rules.get("font-family"),
        numbering=_numbering(rules),
        block=block,
        parts_children=display.endswith(("flex", "grid")),
        level=BASELINE if block else _level(tag, rules),
        indent=_indent(rules) if block else 0,
        before=_gap(tag, rules, "left") + _generated(written.get("before", "")) + "“" * (tag == "q"),
        after="”" * (tag == "q") + _generated(written.get("after", "")) + _gap(tag, rules, "right"),
        break_before=rules.get("break-before") in _FORCED,
        break_after=rules.get("break-after") in _FORCED,
    )


def _points(value: str | None) -> float | None:
    found = _LENGTH.fullmatch(value or "")
    return float(found[1]) * _POINTS.get(found[2], 1) if found else None


def _is_out_of_sight(rules: dict[str, str]) -> bool:
    """The usual ways to keep text for screen readers or for an email's preview."""
    if rules.get("overflow") == "hidden" and 0 in (_points(rules.get("height")), _points(rules.get("max-height"))):
        return True
    is_clipped = re.fullmatch(r"rect\((?:[01](?:px)?[, ]*){4}\)", rules.get("clip", ""))
    is_far = any((_points(rules.get(side)) or 0) < _OFF_PAGE for side in ("left", "top"))
    is_placed = rules.get("position") in ("absolute", "fixed")
    return is_placed and bool(is_clipped or is_far or rules.get("clip-path") == "inset(50%)")


def _fades_in(rules: dict[str, str]) -> bool:
    """Whether it is transparent only until it is animated or slides into place, as the page loads or scrolls."""
    return any(rules.get(name, "none") != "none" for name in ("animation", "animation-name", "transform"))


def _level(tag: str, rules: dict[str, str]) -> int:
    align, size = rules.get("vertical-align") or rules.get("font-variant-position", ""), rules.get("font-size", "")
    shift = _points(align) or 0
    if rules.get("position") == "relative":
        shift += -(_points(rules.get("top")) or 0) or _points(rules.get("bottom")) or 0
    points = _points(size) or 12
    is_small = "small" in size or points <= _SMALL_TYPE or (size.endswith(("%", "em")) and points < 11)
    if tag == "sup" or align == "super" or shift >= _SHIFT or (align in ("top", "text-top") and is_small):
        return RAISED
    return LOWERED if tag == "sub" or align == "sub" or shift <= -_SHIFT else BASELINE


def _indent(rules: dict[str, str]) -> float:
    def left(kind: str) -> float:
        # The short form goes clockwise from the top, and a missing left is the right.
        sides = rules.get(kind, "0").split() or ["0"]
        return _points(rules.get(f"{kind}-left") or sides[3 if len(sides) > 3 else min(1, len(sides) - 1)]) or 0

    return left("padding") + left("margin") + (_points(rules.get("text-indent")) or 0)


def _gap(tag: str, rules: dict[str, str], side: str) -> str:
    room = sum(_points(rules.get(f"{kind}-{side}")) or 0 for kind in ("padding", "margin"))
    if room >= _SPACE or tag in ("button", "text"):
        return " "
    is_box = rules.get("display", "").startswith("inline-") or rules.get("float") in ("left", "right")
    return EDGE if is_box or tag in ("img", "label") else ""


def _generated(content: str) -> str:
    """The text that a rule puts before or after an element, such as a currency sign. Icons are left out."""
    quoted = re.fullmatch(r""""([^"]*)"|'([^']*)'""", content)
    text = (quoted[1] or quoted[2] or "") if quoted else ""
    text = re.sub(r"\\([0-9a-fA-F]{1,5}) ?", lambda escape: chr(int(escape[1], 16)), text)
    return re.sub("[\ue000-\uf8ff]", "", text)


def _numbering(rules: dict[str, str]) -> str | None:
    words = (rules.get("list-style-type") or rules.get("list-style", "")).split()
    return next((word for word in words if word not in ("inside", "outside") and "(" not in word), None)
