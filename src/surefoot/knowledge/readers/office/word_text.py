"""The paragraphs and tables of a Word document, as they are printed with its tracked changes accepted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from surefoot.knowledge.characters import raised, unwrap, unwrap_cell
from surefoot.knowledge.document import MAX_HEADING_CHARS, Block, paragraph
from surefoot.knowledge.readers.equations import from_office
from surefoot.knowledge.readers.office.drawings import graphic_blocks
from surefoot.knowledge.readers.office.package import Element, Package, attribute, chosen, integer, is_on, name_of
from surefoot.knowledge.readers.office.word_fields import Fields, drawn
from surefoot.knowledge.readers.office.word_numbering import Numbering
from surefoot.knowledge.readers.office.word_styles import Look, Styles, is_heading, properties
from surefoot.knowledge.readers.runs import BASELINE, RAISED, joined
from surefoot.knowledge.readers.symbols import CHECKED, UNCHECKED, in_font, symbol
from surefoot.knowledge.readers.tables import Cell, Row, table_blocks

_CHARACTERS = {"tab": "\t", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNREAD = frozenset({"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt", "tcPr", "trPr", "tblPr", "sectPr"})
_PLAIN = Look(is_read=True, is_bold=False, level=BASELINE, shift=BASELINE, font="")


@dataclass(slots=True)
class _Paragraph:
    runs: list[tuple[str, Look]] = field(default_factory=list)
    # The page of its first text.
    page: int | None = None
    # The text boxes and charts that are anchored in it.
    floating: list[Block] = field(default_factory=list)


@dataclass(slots=True)
class Story:
    """Reads one flow of text, such as the body or a note, in order."""

    package: Package
    part: str
    styles: Styles
    numbering: Numbering
    # Takes a reference to a note, and returns its mark.
    cite: Callable[[Element], str]
    # Takes a reference to a file that is inserted whole, and returns its blocks.
    insert: Callable[[Element], list[Block]]
    # True if Word noted where its pages broke. Otherwise only the author's own breaks are known.
    has_noted_breaks: bool = False
    page: int = 1
    # The last paragraph, with its tabs and line breaks.
    typed: str = ""
    _fields: Fields = field(default_factory=Fields)
    _open: _Paragraph = field(default_factory=_Paragraph)
    _page_is_used: bool = False

    def blocks(self, parent: Element) -> list[Block]:
        """The blocks in a cell, a note or a text box."""
        found = [block for child in _children(parent, "p", "tbl", "altChunk") for block in self.read(child)]
        return found + self.close()

    def read(self, element: Element) -> list[Block]:
        match name_of(element):
            case "p":
                return self._paragraph(element)
            case "tbl":
                return self.close() + self.table([self.row(row) for row in _children(element, "tr")])
        return self.close() + [replace(block, page=self.page) for block in self.insert(element)]

    def table(self, rows: list[Row]) -> list[Block]:
        return list(table_blocks(rows, reflows=True))

    def row(self, row: Element) -> Row:
        own = _settings(row, "trPr")
        if "del" in own or ("hidden" in own and is_on(attribute(own["hidden"]) or "on")):
            return []
        cells = [Cell(before)] if (before := integer(attribute(own.get("gridBefore")))) > 0 else []
        first = last = self.page
        for element in _children(row, "tc"):
            own = _settings(element, "tcPr")
            # Each cell of a row that runs over a page notes the same break.
            self.page = first
            cell = Cell(max(integer(attribute(own.get("gridSpan"))), 1))
            if not any(name in own and attribute(own[name]) != "restart" for name in ("vMerge", "hMerge", "cellDel")):
                cell.extend(self.blocks(element))
            cells.append(cell)
            last = max(last, self.page)
        self.page = last
        return cells

    def break_page(self) -> None:
        """Start a page, unless one has just started."""
        if self._page_is_used and not self.has_noted_breaks:
            self.page, self._page_is_used = self.page + 1, False

    def _paragraph(self, element: Element) -> list[Block]:
        given = element[0] if len(element) and name_of(element[0]) == "pPr" else None
        own = self.styles.paragraph(properties(given))
        if own.get("pageBreakBefore"):
            self.break_page()
        self._inline(element, own["pStyle"])
        mark = _settings(given, "rPr")
        # A paragraph whose mark is deleted runs on into the next, and has no number of its own.
        if "del" in mark or "moveFrom" in mark:
            return []
        is_hidden = bool(properties(given.find("{*}rPr")).get("vanish")) if mark and given is not None else False
        if not self._open.runs and (is_hidden or not self.styles.look(own["pStyle"], None).is_read):
            return self.close()
        return self.close(self.numbering.following(own), is_heading(own))

    def close(self, number: str = "", is_titled: bool = False) -> list[Block]:
        """End the open paragraph."""
        done, self._open = self._open, _Paragraph()
        looks = [look for text, look in done.runs if text.strip()]
        # Moving every run alike makes no superscript.
        is_uneven = len({look.shift for look in looks}) > 1
        typed = joined([(text, look.level or look.shift * is_uneven) for text, look in done.runs])
        text, self.typed = unwrap_cell(typed), "" if number or is_titled else typed
        # A table's rows are often numbered by a list with no text.
        if not (text := f"{unwrap(number)} {text}".strip() if number else text):
            return done.floating
        page = done.page or self.page
        if is_titled and len(text) <= MAX_HEADING_CHARS:
            return [Block(text, page, kind="heading"), *done.floating]
        is_bold = all(look.is_bold or look.level for look in looks) and any(look.is_bold for look in looks)
        return [paragraph(text, page, emphasised=is_bold), *done.floating]

    def _add(self, text: str, look: Look = _PLAIN) -> None:
        if look.is_read and self._fields.prints():
            if self._open.page is None and text.strip():
                self._open.page, self._page_is_used = self.page, True
            self._open.runs.append((text, look))
        elif self._open.runs and text != text.strip():
            self._open.runs.append((" ", _PLAIN))

    def _inline(self, parent: Element, style: str) -> None:
        for child in parent:
            name = name_of(child)
            if name == "r":
                self._run(child, style)
            elif name in _UNREAD:
                continue
            elif name in ("oMath", "oMathPara"):
                self._add(from_office(child))
            elif name == "fldSimple" and not len(child):
                self._add(drawn(attribute(child, "instr") or ""))
            elif name == "sdt" and (box := child.find("{*}sdtPr/{*}checkbox")) is not None:
                self._add(CHECKED if is_on(attribute(box.find("{*}checked"))) else UNCHECKED)
            elif (content := _content(child)) is not None:
                self._inline(content, style)

    def _run(self, run: Element, style: str, look: Look | None = None) -> None:
        children = list(run)
        look = look or self.styles.look(style, children[0] if children and name_of(children[0]) == "rPr" else None)
        for child in children:
            match name := name_of(child):
                case "t":
                    self._add(in_font(child.text or "", look.font), look)
                case "rPr":
                    pass
                case "lastRenderedPageBreak":
                    self.page += self.has_noted_breaks
                case "tab" | "ptab" | "br" | "cr" | "noBreakHyphen":
                    self._add(_CHARACTERS[name], look)
                    if attribute(child, "type") == "page" and not self.has_noted_breaks:
                        self.page, self._page_is_used = self.page + 1, False
                case "sym":
                    self._add(_symbol(child), look)
                case "instrText":
                    self._fields.add_code(child.text or "")
                case "fldChar":
                    if text := self._fields.mark(child):
                        self._add(text, look)
                case "footnoteReference" | "endnoteReference" if look.is_read:
                    self._cite(child, look)
                case "ruby":
                    self._inline(child, style)
                case "AlternateContent" if (version := chosen(child)) is not None:
                    self._run(version, style, look)
                case "drawing" | "pict" | "object" if look.is_read:
                    self._open.floating += self._drawing(child)

    def _cite(self, reference: Element, look: Look) -> None:
        mark = self.cite(reference)
        # Two marks side by side would read as one number.
        if mark and self._open.runs and self._open.runs[-1][1].level == RAISED:
            self._add(",", self._open.runs[-1][1])
        self._add(raised(mark), replace(look, level=RAISED))

    def _drawing(self, drawing: Element) -> list[Block]:
        if any(is_on(each.get("hidden")) for each in drawing.iterfind("*/{*}docPr")):
            return []
        inner = replace(self, has_noted_breaks=False, _fields=Fields(), _open=_Paragraph())
        blocks = [block for box in _children(drawing, "txbxContent") for block in inner.blocks(box)]
        blocks += [Block(text) for art in drawing.iter("{*}textpath") if (text := unwrap(art.get("string", "")))]
        if drawing.find(".//{*}txbxContent") is None:
            blocks += graphic_blocks(self.package, self.part, drawing)
        return [replace(block, page=self.page) for block in blocks]


def is_placeholder(control: Element) -> bool:
    """Whether a content control only shows its prompt, such as "Click here to enter text", which is no value."""
    showing = control.find("{*}sdtPr/{*}showingPlcHdr")
    return showing is not None and is_on(attribute(showing) or "on")


def _content(wrapper: Element) -> Element | None:
    match name_of(wrapper):
        case "AlternateContent":
            return chosen(wrapper)
        case "sdt" if is_placeholder(wrapper) and wrapper.find("{*}sdtContent/{*}tc") is None:
            return None
    return wrapper


def _children(parent: Element, *names: str) -> Iterator[Element]:
    """The children with these names, including those that are wrapped, as in content controls."""
    for child in parent:
        if (name := name_of(child)) in names:
            # A cell that only shows a prompt still holds its column.
            if name == "tc" and (control := parent.getparent()) is not None and is_placeholder(control):
                del child[bool(_settings(child, "tcPr")) :]
            yield child
        elif name not in _UNREAD and (content := _content(child)) is not None:
            yield from _children(content, *names)


def _settings(parent: Element | None, name: str) -> dict[str, Element]:
    holders = () if parent is None else parent.iterchildren(f"{{*}}{name}")
    return {name_of(each): each for holder in holders for each in holder}


def _symbol(element: Element) -> str:
    try:
        return symbol(int(attribute(element, "char") or "", 16), attribute(element, "font") or "")
    except ValueError:
        return ""
