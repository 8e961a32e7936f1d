"""Word's documents. The body is read as a stream. Pages are those that Word noted when it last saved the file."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace

from surefoot.knowledge.characters import raised, unwrap
from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.office.package import (
    Element,
    Package,
    attribute,
    is_on,
    name_of,
    release,
    stream,
)
from surefoot.knowledge.readers.office.word_margins import margin_blocks, margin_parts
from surefoot.knowledge.readers.office.word_numbering import NoteCount, Numbering
from surefoot.knowledge.readers.office.word_styles import Styles
from surefoot.knowledge.readers.office.word_tabs import is_typed_row, with_typed_tables
from surefoot.knowledge.readers.office.word_text import Story, is_placeholder
from surefoot.knowledge.readers.tables import Row

_NOTE_KINDS = ("footnote", "endnote")


def read_word(package: Package, read_inserted: Callable[[str], list[Block]]) -> list[Block]:
    """The blocks. `read_inserted` takes the name of a part that is a whole file, such as a web page."""
    return _Reader(package, read_inserted).read()


class _Reader:
    def __init__(self, package: Package, read_inserted: Callable[[str], list[Block]]) -> None:
        def linked(kind: str) -> Element:
            return package.tree(package.linked(package.main, kind))

        def insert(reference: Element) -> list[Block]:
            return read_inserted(part) if (part := package.target(package.main, reference)) else []

        self._package, self._xml = package, package.read(package.main)
        styles, numbering, settings = Styles(linked("styles")), Numbering(linked("numbering")), linked("settings")
        is_noted = b"lastRenderedPageBreak" in self._xml
        self._body = Story(package, package.main, styles, numbering, self._cite, insert, has_noted_breaks=is_noted)
        self._counts = {kind: NoteCount(kind, settings) for kind in _NOTE_KINDS}
        self._notes = {(kind, attribute(note, "id")): note for kind in _NOTE_KINDS for note in linked(f"{kind}s")}
        self._marks: dict[tuple[str, str | None], str] = {}
        self._cited: dict[str, list[Block]] = {kind: [] for kind in _NOTE_KINDS}
        self._document_settings = settings
        self._margins: dict[str, dict[str, None]] = {"header": {}, "footer": {}}
        self._sections, self._section = self._read_sections(), 0

    def _read_sections(self) -> list[Element]:
        """A section's settings stand at its end, so those that are needed at its start take a pass of their own."""
        sections: list[Element] = []
        if self._xml.count(b"sectPr") > 2 or b"notePr" in self._xml:
            for element in stream(self._package.main, self._xml, "sectPr", "p", "tr"):
                if name_of(element) != "sectPr":
                    release(element)
                elif next(element.iterancestors("{*}sectPrChange", "{*}tc"), None) is None:
                    sections.append(deepcopy(element))
        return sections

    def _settings(self) -> Element | None:
        return self._sections[self._section] if self._section < len(self._sections) else None

    def read(self) -> list[Block]:
        body, blocks, rows = self._body, list[Block](), list[Row]()
        typed: dict[int, str] = {}
        for element in self._outermost():
            name = name_of(element)
            if name == "sectPr":
                self._note_margins(element)
                continue
            if name == "tr":
                blocks += body.close()
                rows.append(body.row(element))
                continue
            found = body.table(rows) if name == "tbl" else body.read(element)
            if name == "p" and len(found) == 1 and is_typed_row(body.typed) and found[0].text == unwrap(body.typed):
                typed[len(blocks)] = body.typed
            blocks += found
            rows = []
            # A footnote follows the paragraph or the table that cites it, so that it is found with them.
            blocks += self._cited["footnote"]
            self._cited["footnote"].clear()
            if self._sections and (section := element.find("{*}pPr/{*}sectPr")) is not None:
                self._note_margins(section)
                self._section += 1
                following = self._settings()
                if following is None or attribute(following.find("{*}type")) not in ("continuous", "nextColumn"):
                    body.break_page()
        blocks += body.close() + [replace(block, page=body.page) for block in self._cited["endnote"]]
        headers = margin_blocks(body, self._margins["header"], 1)
        blocks = headers + with_typed_tables(blocks, typed) + margin_blocks(body, self._margins["footer"], body.page)
        return blocks if body.has_noted_breaks or body.page > 1 else [replace(block, page=None) for block in blocks]

    def _note_margins(self, section: Element) -> None:
        for kind, part in margin_parts(self._body, section, self._document_settings):
            self._margins[kind][part] = None

    def _outermost(self) -> Iterator[Element]:
        """The body's paragraphs, its tables' rows, and each table after its rows. None is kept once it is read."""
        for element in stream(self._package.main, self._xml, "p", "tr", "tbl", "altChunk", "sectPr"):
            if name_of(element) == "sectPr" and next(element.iterancestors("{*}sectPrChange"), None) is not None:
                continue
            outer = list(element.iterancestors("{*}p", "{*}tc", "{*}sdt", "{*}del", "{*}moveFrom", "{*}Fallback"))
            names = set(map(name_of, outer))
            if not names & {"p", "tc"}:
                if all(map(_is_printed, outer)):
                    yield element
                release(element)

    def _cite(self, reference: Element) -> str:
        key = kind, _ = name_of(reference).removesuffix("Reference"), attribute(reference, "id")
        if key in self._marks:
            return self._marks[key]
        # A mark of the author's own is written out, both after the reference and in the note.
        is_own = is_on(attribute(reference, "customMarkFollows"))
        page = self._body.page
        mark = self._marks[key] = "" if is_own else self._counts[kind].following(self._settings(), self._section, page)
        if (note := self._notes.get(key)) is not None:
            part = self._package.linked(self._package.main, f"{kind}s") or ""
            story = Story(self._package, part, self._body.styles, self._body.numbering, lambda _: "", lambda _: [])
            blocks = [Block(b.text, page, kind="table" if b.kind == "table" else "text") for b in story.blocks(note)]
            if mark and blocks and blocks[0].kind == "text":
                blocks[0] = replace(blocks[0], text=f"{raised(mark)} {blocks[0].text}")
            self._cited[kind] += blocks
        return mark


def _is_printed(wrapper: Element) -> bool:
    if name_of(wrapper) == "Fallback":
        return (versions := wrapper.getparent()) is not None and not _has_choice(versions)
    return name_of(wrapper) == "sdt" and not is_placeholder(wrapper)


def _has_choice(versions: Element) -> bool:
    return versions.find("{*}Choice/{*}p") is not None or versions.find("{*}Choice/{*}tbl") is not None
