"""A financial statement as it is printed, row by row."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

Amount = int | float
Kind = Literal["income", "balance", "cashFlow"]
KINDS: tuple[Kind, ...] = ("income", "balance", "cashFlow")
Measure = Literal["money", "per-share", "count"]


class Span(NamedTuple):
    """A column's period. A balance has no start."""

    start: date | None
    end: date


class Term(NamedTuple):
    """A row, by its place in the statement, and whether it is added (1) or subtracted (−1)."""

    row: int
    sign: int


@dataclass(frozen=True)
class Row:
    caption: str
    # One for each period, with the printed sign. None is a blank cell, and a dash is 0.
    values: tuple[Amount | None, ...]
    quote: str = ""
    page: int | None = None
    # How many steps its caption is set in.
    indent: int = 0
    measure: Measure = "money"
    # The size of its last digit.
    step: float = 1
    # The rows that add up to it.
    parts: tuple[Term, ...] = ()
    # It calls itself a total, and its rows do not add up to it.
    is_broken: bool = False
    # Its name in inline XBRL.
    tag: str = ""

    @property
    def is_blank(self) -> bool:
        return all(value is None for value in self.values)


@dataclass(frozen=True)
class Statement:
    kind: Kind
    document: str
    page: int | None
    periods: tuple[Span, ...]
    currency: str
    rows: tuple[Row, ...]
    # The power of ten that money is printed in. Values are in whole units.
    scale: int = 0
    # Its parts add up to its totals, and a balance sheet balances, and cash rolls forward.
    foots: bool = False
    # From a vendor's table, and not from the company's report.
    is_exported: bool = False
    # Whether its heads say that a period is restated.
    is_recast: bool = False
    # The rows that make up each of `lines.LINES` that it gives.
    lines: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    # For each line that it does not give, the rows that may or may not belong to it.
    doubts: dict[str, tuple[int, ...]] = field(default_factory=dict)
    # The classes that a model proposed, by row.
    proposed: dict[int, str] = field(default_factory=dict)

    @property
    def end(self) -> date:
        return max(span.end for span in self.periods)
