"""What a report is made of. HTML and Markdown each have one template for these."""

from dataclasses import dataclass, field

from surefoot.apps.research.evidence import Citation
from surefoot.apps.research.report.charts import Chart
from surefoot.apps.research.report.shape import Claim

ABSENT = "–"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Verdict:
    stance: str
    label: str
    details: str


@dataclass(frozen=True)
class Aside:
    title: str
    lines: list[str]


@dataclass(frozen=True)
class Claims:
    claims: list[Claim]


@dataclass(frozen=True)
class Charts:
    charts: list[Chart]


@dataclass(frozen=True)
class Cell:
    text: str
    mark: str = ""
    # Shown on pointing at it.
    source: str = ""
    # What it opens.
    citation: Citation | None = None


@dataclass(frozen=True)
class Row:
    label: str
    # None at all in a row that heads a group.
    cells: list[Cell]
    note: str = ""
    citations: list[Citation] = field(default_factory=list)
    indent: int = 0
    is_total: bool = False


@dataclass(frozen=True)
class Table:
    corner: str
    # Each with a second line.
    columns: list[tuple[str, str]]
    rows: list[Row]
    holds_figures: bool = True


Block = Heading | Note | Verdict | Aside | Claims | Charts | Table
