"""HTML and inline XBRL, read as a stream of tags: no tree is built, so nesting and size cost little."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lxml import etree

from surefoot.knowledge.characters import collapse, unwrap, unwrap_cell
from surefoot.knowledge.document import Block, paragraph
from surefoot.knowledge.readers.html.controls import CONTROLS, Control
from surefoot.knowledge.readers.html.css import Node, StyleSheet
from surefoot.knowledge.readers.html.elements import ROW_GROUPS, Element, Entries, ListCounter, Table
from surefoot.knowledge.readers.html.styles import Style, style_of
from surefoot.knowledge.readers.margins import without_margins
from surefoot.knowledge.readers.numerals import numeral
from surefoot.knowledge.readers.plain import plain_blocks
from surefoot.knowledge.readers.runs import Run, joined
from surefoot.knowledge.readers.symbols import in_font
from surefoot.knowledge.readers.tables import Cell, table_blocks

# The widest and the tallest cell that browsers draw.
_COLSPAN, _ROWSPAN = 1000, 65_534
_INTEGER = re.compile(r"\s*([-+]?\d{1,9})")
_BULLET = re.compile(r"none|disc|circle|square|disclosure.*|[\"'].*")

# Web applications build their tables of plain boxes, and name the parts for screen readers.
_TABLE_ROLES = {"table": "table", "grid": "table", "treegrid": "table", "row": "table-row"}
_TABLE_ROLES |= dict.fromkeys(("cell", "gridcell", "columnheader", "rowheader"), "table-cell")
_ANSWER = re.compile(
    r"yes|no|(?:not )?(?:included|available|supported)|(?:green |red )?(?:check ?(?:mark)?|tick|cross)|[✓-✘✅❌☐-☒]",
    re.I,
)


class _Reader:
    """Receives lxml's parser events."""

    def __init__(self, list_lengths: list[int]) -> None:
        self.title = ""
        self.properties: dict[str, str] = {}
        self.blocks: list[Block] = []
        self.paged = False
        self._list_lengths = iter(list_lengths)
        self._open = [Element(style_of("", ""), self.blocks, Entries())]
        self._path: list[Node] = []
        self._sheet = StyleSheet()
        self._captures: list[list[str]] = []
        self._control: Control | None = None
        self._runs: list[Run] = []
        self._number = ""
        self._has_plain = self._has_emphasis = self._after_line_break = self._page_is_used = False
        self._page = 1

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._control:
            self._control.start(tag, attributes)
            return
        parent = self._open[-1]
        self._path.append(Node(tag, attributes))
        css = f"{_implied_css(tag, attributes)};{self._sheet.css(self._path)};{attributes.get('style', '')}"
        style = style_of(tag, css)
        if not style.role.startswith("table") and (role := _TABLE_ROLES.get(attributes.get("role", ""))):
            style = replace(style, role=role, block=True)
        element = parent.child(style)
        if tag in ("ix:nonnumeric", "ix:nonfraction") and attributes.get("name", "").startswith("dei:"):
            element.fact = attributes["name"].removeprefix("dei:")
        if element.fact or tag in ("title", "style"):
            self._captures.append([])
        if tag in ("ol", "ul", "menu"):
            step = -1 if tag == "ol" and "reversed" in attributes else 1
            first = next(self._list_lengths, 1) if step < 0 else 1
            element.entries = Entries(_integer(attributes.get("start"), first), step)
            element.numbering = _numbering(attributes, element.style) or ("decimal" if tag == "ol" else "disc")
        if not element.hidden:
            self._enter(element, tag, attributes)
        self._open.append(element)
        if parent.style.parts_children or element.style.before:
            self._add(" " * parent.style.parts_children + element.style.before)
        if tag in ("img", "svg") and element.table:
            self._add(_answer(attributes))
        if tag.removeprefix("m:").removeprefix("mml:") in CONTROLS:
            self._control = Control(tag, attributes)

    def _enter(self, element: Element, tag: str, attributes: Mapping[str, str]) -> None:
        role, table = element.style.role, element.table
        if element.style.block:
            self._end_paragraph()
        if isinstance(element.blocks, Cell) and not element.blocks and not role.startswith("table"):
            element.blocks.indent += element.style.indent
        if element.style.break_before:
            self._end_page()
        if role == "table":
            element.table = Table()
        elif table and role in ROW_GROUPS:
            table.groups.append((ROW_GROUPS.index(role), []))
        elif table and role == "table-row":
            table.groups[-1][1].append([])
        elif table and role == "table-cell":
            if not (rows := table.groups[-1][1]):
                rows.append([])
            width, height = _integer(attributes.get("colspan"), 1), _integer(attributes.get("rowspan"), 1)
            element.blocks = cell = Cell(min(max(width, 1), _COLSPAN), height or _ROWSPAN)
            cell.indent = element.style.indent
            rows[-1].append(cell)
        elif role == "list-item":
            number = _integer(attributes.get("value"), element.entries.following)
            element.entries.following = number + element.entries.step
            if not _BULLET.fullmatch(style := _numbering(attributes, element.style) or element.numbering):
                self._number += f"{numeral(number, style)}. "
        elif tag == "img":
            self._page_is_used = True
        elif tag == "br":
            if self._after_line_break and not element.preformatted:
                self._end_paragraph()
            self.data("\n")
            self._after_line_break = True

    def data(self, text: str) -> None:
        for capture in self._captures:
            capture.append(text)
        if self._control:
            self._control.data(text)
        else:
            self._add(text)

    def _add(self, text: str) -> None:
        element = self._open[-1]
        if not element.is_seen:
            # Text that is not read but takes room still parts the words on either side.
            if not element.hidden and (element.invisible or text != text.strip()):
                self._runs.append((" ", element.level))
            return
        if text.strip():
            # "<b>Title</b><br>Text" is a heading and a paragraph.
            if self._after_line_break and self._has_emphasis and not (self._has_plain or element.emphasised):
                self._end_paragraph()
            self._after_line_break = False
            self._page_is_used = True
            if any(map(str.isalpha, text)):
                self._has_emphasis |= element.emphasised
                self._has_plain |= not element.emphasised
        self._runs.append((in_font(text, element.font), element.level))

    def end(self, tag: str) -> None:
        if self._control:
            if (shown := self._control.end()) is None:
                return
            self._control = None
            self._add(f" {shown} ")
        if len(self._open) == 1:
            return
        element, node = self._open[-1], self._path.pop()
        if element.fact or node.tag in ("title", "style"):
            self._keep(element.fact, node, "".join(self._captures.pop()))
        if not element.hidden:
            self._leave(element)
        self._open.pop()

    def _leave(self, element: Element) -> None:
        style = element.style
        if style.after:
            self._add(style.after)
        if style.block or (style.role == "list-item" and self._number):
            self._end_paragraph()
        if style.role == "list-item":
            self._number = ""
        elif element.table and style.role == "table":
            element.blocks.extend(table_blocks(element.table.rows()))
        elif element.table and style.role in ROW_GROUPS:
            element.table.groups.append((1, []))
        if style.break_after:
            self._end_page()

    def close(self) -> None:
        while len(self._open) > 1:
            self.end("")
        self._end_paragraph()

    def _keep(self, fact: str, node: Node, text: str) -> None:
        if node.tag == "style":
            if not any(outer.tag in ("noscript", "template") for outer in self._path[-3:]):
                self._sheet.add(text, node.attributes.get("media", ""))
        elif node.tag == "title":
            self.title = self.title or ("" if self._path[-1].tag == "svg" else unwrap(text))
        elif value := collapse(text):
            # A company with several listed securities names its common stock first.
            self.properties.setdefault(collapse(fact), value)

    def _end_paragraph(self) -> None:
        element, source = self._open[-1], joined(self._runs)
        if element.preformatted:
            element.blocks.extend(plain_blocks(source, self._page))
        elif text := unwrap_cell(source):
            emphasised = self._has_emphasis and not self._has_plain
            element.blocks.append(paragraph(self._number + text, self._page, emphasised=emphasised))
            self._number = ""
        self._runs.clear()
        self._has_plain = self._has_emphasis = self._after_line_break = False

    def _end_page(self) -> None:
        self._end_paragraph()
        self.paged = True
        # A break after one element and a break before the next are the same break.
        if self._page_is_used:
            self._page += 1
            self._page_is_used = False


def _integer(value: str | None, default: int) -> int:
    return int(found[1]) if value and (found := _INTEGER.match(value)) else default


def _numbering(attributes: Mapping[str, str], style: Style) -> str | None:
    return style.numbering or attributes.get("type")


def _answer(attributes: Mapping[str, str]) -> str:
    """What a picture says if it is a tick or a cross. Without it, a table of features would have only blank cells."""
    name = collapse(attributes.get("alt") or attributes.get("aria-label", ""))
    return f" {name} " if _ANSWER.fullmatch(name) else ""


def _implied_css(tag: str, attributes: Mapping[str, str]) -> str:
    # A section that is hidden until found is only folded up, as Wikipedia's are on a phone.
    if attributes.get("hidden", "until-found") != "until-found" or (tag == "dialog" and "open" not in attributes):
        return "display:none"
    return f"font-family:{attributes['face']}" if "face" in attributes else ""


def _parse(source: bytes, target: _Reader | ListCounter) -> None:
    etree.fromstring(source, etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True))  # type: ignore[call-overload]


def read_html(source: str) -> tuple[str, dict[str, str], list[Block]]:
    """The title, the cover facts and the blocks."""
    data, counter = source.replace("\x00", "").encode("utf-8", "ignore"), ListCounter()
    if re.search(rb"<ol\s[^<>]*reversed", data, re.I):
        _parse(data, counter)
    _parse(data, reader := _Reader(counter.lengths))
    blocks = without_margins(reader.blocks) if reader.paged else [replace(block, page=None) for block in reader.blocks]
    return reader.title, reader.properties, blocks
