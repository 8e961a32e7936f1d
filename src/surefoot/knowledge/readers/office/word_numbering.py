"""The numbers that Word puts before list entries and headings, and on notes. The file holds only their rules."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from surefoot.knowledge.readers.numerals import numeral
from surefoot.knowledge.readers.office.package import Element, attribute, integer, is_on
from surefoot.knowledge.readers.office.word_styles import Properties
from surefoot.knowledge.readers.symbols import CHECKED, UNCHECKED, in_font

_PLACE = re.compile(r"%([1-9])")
# Word allows no longer pattern for a number.
_PATTERN_CHARS = 255


@dataclass(frozen=True, slots=True)
class _Level:
    start: int = 1
    style: str = "decimal"
    pattern: str = ""
    # Legal numbering writes every level in digits.
    is_legal: bool = False
    # It starts again after an entry of this many outer levels. None is for all of them.
    restart: int | None = None
    paragraph_style: str | None = None


@dataclass(frozen=True, slots=True)
class _List:
    # Lists that share a definition share its count.
    definition: str
    levels: dict[int, _Level]
    # The levels that start again the first time that this list uses them.
    restarts: set[int]


class Numbering:
    def __init__(self, root: Element) -> None:
        self._lists: dict[str, _List] = {}
        self._counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        definitions = {attribute(each, "abstractNumId") or "": each for each in root.iterchildren("{*}abstractNum")}
        by_style = {attribute(each.find("{*}styleLink")): name for name, each in definitions.items()}
        levels = {name: _levels(each) for name, each in definitions.items()}
        for instance in root.iterchildren("{*}num"):
            if (name := attribute(instance.find("{*}abstractNumId")) or "") not in definitions:
                continue
            if style := attribute(definitions[name].find("{*}numStyleLink")):
                name = by_style.get(style, name)
            self._lists[attribute(instance, "numId") or ""] = own = _List(name, dict(levels[name]), set())
            for override in instance.iterchildren("{*}lvlOverride"):
                own.levels.update(_levels(override))
                depth, start = integer(attribute(override, "ilvl")), attribute(override.find("{*}startOverride"))
                if start and depth in own.levels:
                    own.levels[depth] = replace(own.levels[depth], start=integer(start))
                    own.restarts.add(depth)

    def following(self, paragraph: Properties) -> str:
        """Count a paragraph, and return its number. It is empty for a bullet and outside lists."""
        if (own := self._lists.get(paragraph.get("numId", ""))) is None:
            return ""
        styled = (depth for depth, level in own.levels.items() if level.paragraph_style == paragraph["pStyle"])
        depth = integer(paragraph.get("ilvl"), next(styled, 0))
        if (level := own.levels.get(depth)) is None:
            return ""
        counts = self._counts[own.definition]
        if depth in own.restarts:
            own.restarts.remove(depth)
            counts.pop(depth, None)
        counts[depth] = counts.get(depth, level.start - 1) + 1
        for other, rule in own.levels.items():
            if other < depth:
                counts.setdefault(other, rule.start)
            elif other > depth and (rule.restart is None or depth < rule.restart):
                counts.pop(other, None)
        if level.style == "bullet":
            return level.pattern if level.pattern in (CHECKED, UNCHECKED, "☑") else ""

        def written(place: re.Match[str]) -> str:
            rule = own.levels.get(at := int(place[1]) - 1, level)
            style = "decimal" if level.is_legal and rule.style != "decimalZero" else rule.style
            return "" if style in ("none", "bullet") else numeral(counts.get(at, rule.start), style)

        return _PLACE.sub(written, level.pattern)


def _levels(parent: Element) -> dict[int, _Level]:
    found = ((integer(attribute(each, "ilvl")), each) for each in parent.iterchildren("{*}lvl"))
    return {depth: _level(each) for depth, each in found if 0 <= depth < 9}


def _level(level: Element) -> _Level:
    legal, restart = level.find("{*}isLgl"), attribute(level.find("{*}lvlRestart"))
    written = level.find(".//{*}numFmt")
    style = attribute(written) or "decimal"
    pattern = (attribute(level.find("{*}lvlText")) or "")[:_PATTERN_CHARS]
    font = attribute(level.find("{*}rPr/{*}rFonts"), "ascii") or ""
    return _Level(
        start=integer(attribute(level.find("{*}start"))),
        style=style,
        pattern=in_font(pattern, font) if style == "bullet" else pattern,
        is_legal=legal is not None and is_on(attribute(legal) or "on"),
        restart=integer(restart) if restart else None,
        paragraph_style=attribute(level.find("{*}pStyle")),
    )


class NoteCount:
    """Numbers the footnotes, or the endnotes."""

    def __init__(self, kind: str, settings: Element) -> None:
        self._kind, self._settings = kind, settings
        self._count = 0
        self._last_place = (0, 0)

    def following(self, section: Element | None, section_number: int, page: int) -> str:
        def setting(name: str) -> str | None:
            path = f"{{*}}{self._kind}Pr/{{*}}{name}"
            return attribute(None if section is None else section.find(path)) or attribute(self._settings.find(path))

        restart, (last_section, last_page) = setting("numRestart"), self._last_place
        if (restart == "eachSect" and section_number != last_section) or (restart == "eachPage" and page != last_page):
            self._count = 0
        self._count, self._last_place = self._count + 1, (section_number, page)
        style = setting("numFmt") or ("decimal" if self._kind == "footnote" else "lowerRoman")
        return numeral(integer(setting("numStart"), 1) + self._count - 1, style)
