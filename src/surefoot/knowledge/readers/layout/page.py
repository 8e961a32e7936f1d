"""What is printed on a page, whether it comes from a PDF's text or from a picture.

Distances are in points, from the top left of the page when its text is upright.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.knowledge.document import Kind
from surefoot.knowledge.readers.layout.wording import is_figure

# Stands for a character that is struck out, so that its place is not taken for the gap between two cells.
STRUCK = "\u2063"
# Stands for a ruled table, so that it takes its turn in the reading order.
GRID = "\ufffc"


class Word(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    emphasised: bool = False
    # Whether a space comes before it. None leaves that to the width of the gap.
    spaced: bool | None = None


class Rule(NamedTuple):
    """A straight line at `at` on one axis, from `start` to `end` on the other."""

    at: float
    start: float
    end: float


class Placement(NamedTuple):
    """Where a picture of a page has its top left corner, and how many points a pixel is."""

    left: float
    top: float
    scale: float


@dataclass(slots=True)
class Page:
    number: int
    words: list[Word]
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    # The upper and lower edges of shaded areas. They part rows as rules do.
    edges: list[Rule] = field(default_factory=list)
    # Where the paper's top and bottom are.
    paper: tuple[float, float] = (0, 0)
    # Text that runs in other directions, each upright on a sheet of its own.
    turned: list[list[Word]] = field(default_factory=list)
    # Whether its words were recognised in a picture, and whether it has a picture of text that was not.
    is_recognised: bool = False
    is_unread: bool = False


# Is given a page's number and the work that recognises it. It returns the page, or None to leave it unread.
Recogniser = Callable[[int, Callable[[], Page]], Page | None]


@dataclass(slots=True)
class Phrase:
    """Words on one baseline with no wide gap between them: a line of prose, or a line of a cell."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    emphasised: bool = False
    # A number such as "Item 2." and the words after it. A table may have a column for each.
    parts: tuple["Phrase", ...] = ()
    # Its unusually wide spaces, at which it may be two cells: each one's offset in `text`, and its left and right.
    cuts: tuple[tuple[int, float, float], ...] = ()


@dataclass(slots=True)
class Line:
    """The phrases on one baseline of one column of text, from left to right."""

    phrases: list[Phrase]
    page: int
    # Counts the columns of text and the stretches between them, through the whole document.
    region: int = 0
    # Whether it stands close above a row of cells, as the headings of columns do.
    heads_cells: bool = False
    is_near_the_edge: bool = False
    text: str = field(init=False)
    left: float = field(init=False)
    right: float = field(init=False)
    baseline: float = field(init=False)
    size: float = field(init=False)
    emphasised: bool = field(init=False)

    def __post_init__(self) -> None:
        phrases = self.phrases
        main = phrases[0] if len(phrases) == 1 else max(phrases, key=lambda phrase: len(phrase.text))
        self.text = " ".join([phrase.text for phrase in phrases])
        self.left, self.right = phrases[0].left, phrases[-1].right
        self.baseline, self.size, self.emphasised = main.baseline, main.size, main.emphasised

    @property
    def kind(self) -> Kind:
        if len(self.phrases) > 1 and (self.heads_cells or is_figure(self.phrases[-1].text)):
            return "table"
        return "heading" if self.emphasised else "text"
