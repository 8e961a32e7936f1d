"""What is kept about the elements that are open while a page is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from surefoot.knowledge.document import Block
from surefoot.knowledge.readers.html.styles import Style
from surefoot.knowledge.readers.runs import BASELINE
from surefoot.knowledge.readers.tables import Row

ROW_GROUPS = ("table-header-group", "table-row-group", "table-footer-group")


@dataclass(slots=True)
class Table:
    # Its groups of rows, each with its place among `ROW_GROUPS`. A footer is printed last wherever it is written.
    groups: list[tuple[int, list[Row]]] = field(default_factory=lambda: [(1, [])])

    def rows(self) -> list[Row]:
        for _, rows in self.groups:
            for at, row in enumerate(rows):
                for cell in row:
                    cell.height = min(cell.height, len(rows) - at)
        return [row for _, rows in sorted(self.groups, key=lambda group: group[0]) for row in rows]


@dataclass(slots=True)
class Entries:
    following: int = 1
    step: int = 1


@dataclass(slots=True)
class Element:
    style: Style
    # Where paragraphs inside it go: the document, or a table's cell.
    blocks: list[Block]
    entries: Entries
    table: Table | None = None
    hidden: bool = False
    blanked: bool = False
    invisible: bool = False
    sizeless: bool = False
    emphasised: bool = False
    preformatted: bool = False
    level: int = BASELINE
    font: str = ""
    numbering: str = "disc"
    fact: str = ""

    def child(self, style: Style) -> "Element":
        return Element(
            style,
            self.blocks,
            self.entries,
            self.table,
            hidden=self.hidden or style.hidden,
            blanked=self.blanked or style.blanked,
            invisible=self.invisible if style.invisible is None else style.invisible,
            sizeless=self.sizeless if style.sizeless is None else style.sizeless,
            emphasised=self.emphasised if style.emphasised is None else style.emphasised,
            preformatted=self.preformatted or bool(style.preformatted),
            level=BASELINE if style.block else style.level or self.level,
            font=style.font or self.font,
            numbering=style.numbering or self.numbering,
        )

    @property
    def is_seen(self) -> bool:
        return not (self.hidden or self.blanked or self.invisible or self.sizeless)


class ListCounter:
    """Counts the entries of each list that is numbered backwards, since its first number depends on them."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self._open: list[int | None] = [None]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "li" and (at := self._open[-1]) is not None:
            self.lengths[at] += 1
        is_reversed = tag == "ol" and "reversed" in attributes
        self._open.append(len(self.lengths) if is_reversed else None)
        self.lengths += [0] * is_reversed

    def end(self, tag: str) -> None:
        self._open.pop()

    def close(self) -> None:
        pass
