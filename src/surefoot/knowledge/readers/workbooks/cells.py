"""What each format's reader gives, and the limits that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.readers.office.date_formats import moment
from surefoot.knowledge.readers.office.number_formats import formatted, formatted_text, is_date_format

# Twice what five million cells take. A part is unpacked in memory.
MAX_WORKBOOK_BYTES = 400 * 1024 * 1024


class Cell(NamedTuple):
    # Both from 0.
    row: int
    column: int
    # Text, a number, a truth value or a date. It is None for an error, and for a formula with no stored result.
    stored: object
    format: str = "General"
    # What it shows, where its value and its format do not say.
    shown: str | None = None
    is_hidden: bool = False
    is_1904: bool = False

    @property
    def value(self) -> object:
        """What is stored, with a count of days as a date or a time."""
        days = self.stored
        if isinstance(days, float) and is_date_format(self.format) and (when := moment(days, self.is_1904)):
            return when.time() if days < 1 else when
        return days

    @property
    def text(self) -> str:
        if self.shown is not None:
            return self.shown
        if isinstance(self.stored, float):
            return formatted(self.stored, self.format, self.is_1904)
        if isinstance(self.stored, bool):
            return str(self.stored).upper()
        return formatted_text(str(self.stored), self.format)


@dataclass(frozen=True)
class Sheet:
    name: str
    is_hidden: bool
    # Those that are not empty.
    cells: Iterator[Cell]
    # The rows and the columns of each merged cell. It is complete once `cells` has been read.
    merged: list[tuple[range, range]] = field(default_factory=list)
    # The paragraphs of its text boxes. They are read only when asked for.
    boxed: Iterable[str] = ()


def too_many_cells(sheet: str, limit: int) -> UnreadableDocument:
    return UnreadableDocument(f'sheet "{sheet}" is past the limit of {limit:,} cells. Split it into parts.')


def uncalculated(formula: str) -> str:
    """What stands for a formula that a program wrote and no spreadsheet has worked out. A blank would read as none."""
    return f"[not calculated: ={formula}]" if formula else "[not calculated]"
