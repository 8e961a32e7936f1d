"""Writes one sheet, row by row. Text stays text, whatever it starts with."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname, xl_rowcol_to_cell

from surefoot.apps.research.evidence import Citation

MONEY, CENTS, PER_SHARE = "#,##0;(#,##0);–", "#,##0.00;(#,##0.00);–", "0.00##;(0.00##)"
PERCENT, PLAIN = "0.0%", "0.00"


@dataclass(frozen=True)
class Formula:
    text: str
    # Shown by programs that do not calculate.
    value: float | str


Value = Formula | float | str | None


class Sheet:
    def __init__(self, book: Workbook, name: str, notes: Sequence[str], heads: Sequence[str]) -> None:
        """The first column has captions, and the last has sources."""
        self._book, self._sheet, self._formats = book, book.add_worksheet(name), dict[tuple[Any, ...], Any]()
        self.name, self.row = name, 0
        for note in notes:
            self.add(note, bold=self.row == 0)
        self.row += 1
        for at, head in enumerate(heads):
            align = "right" if 0 < at < len(heads) - 1 else "left"
            self._sheet.write_string(self.row, at, head, self._format(bold=True, bottom=1, align=align, text_wrap=True))
        self.row += 1
        self._sheet.freeze_panes(self.row, 1)
        self._sheet.set_column(0, 0, 58)
        self._sheet.set_column(1, len(heads) - 2, 20)
        self._sheet.set_column(len(heads) - 1, len(heads) - 1, 70)
        self._last = len(heads) - 1

    def cell(self, row: int, column: int, *, from_elsewhere: bool = False) -> str:
        """`column` counts the columns of figures, from 0."""
        return f"{quote_sheetname(self.name)}!" * from_elsewhere + str(xl_rowcol_to_cell(row, column + 1))

    def add(
        self,
        caption: str,
        values: Sequence[Value] = (),
        style: str | Sequence[str] = MONEY,
        source: str = "",
        *,
        bold: bool = False,
        indent: int = 0,
    ) -> int:
        """Returns the row that it was written to."""
        self._sheet.write_string(self.row, 0, caption, self._format(bold=bold, indent=indent))
        for at, value in enumerate(values):
            # As is usual in a model, what is typed in is blue and what is calculated is black.
            colour = "#000000" if isinstance(value, Formula) else "#0000C0"
            own = self._format(bold=bold, num_format=style if isinstance(style, str) else style[at], font_color=colour)
            if isinstance(value, Formula):
                self._sheet.write_formula(self.row, at + 1, f"={value.text}", own, value.value)
            elif isinstance(value, str):
                self._sheet.write_string(self.row, at + 1, value, self._format(align="right"))
            elif value is not None:
                self._sheet.write_number(self.row, at + 1, value, own)
        if source:
            self._sheet.write_string(self.row, self._last, source, self._format(font_color="#5B6675", indent=1))
        self.row += 1
        return self.row - 1

    def _format(self, **properties: object) -> Any:
        key = tuple(sorted(properties.items()))
        if key not in self._formats:
            self._formats[key] = self._book.add_format(properties)
        return self._formats[key]


def signed_sum(terms: Iterable[tuple[str, int]]) -> str:
    return "".join(f"{'+' if sign > 0 else '-'}{cell}" for cell, sign in terms).removeprefix("+")


def places(citations: Iterable[Citation]) -> str:
    """Each document once for each page, or for each XBRL tag where it has no pages."""

    def place(citation: Citation) -> str:
        tag = re.match(r"[a-z-]+:\w+", citation.locator)
        return citation.document + (f", p. {citation.page}" if citation.page else f": {tag[0]}" if tag else "")

    return "; ".join(dict.fromkeys(map(place, citations)))
