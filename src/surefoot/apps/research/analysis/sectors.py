"""What kind of business a company is, which decides the measures that fit it."""

from collections.abc import Sequence
from typing import Literal

from surefoot.apps.research.evidence import Company
from surefoot.apps.research.statements.periods import Period

Sector = Literal["general", "financial"]
Subsector = Literal["bank", "broker", "insurer", "utility"]

# By the SEC's industry code.
_CODES: dict[Subsector, range] = {
    "bank": range(6011, 6037),
    "broker": range(6211, 6212),
    "insurer": range(6311, 6400),
    "utility": range(4900, 4942),
}
# Without a code, a line that is at least this share of another shows the kind.
_SIGNS: tuple[tuple[Subsector, str, str, float], ...] = (
    ("insurer", "premiums", "revenue", 0.5),
    ("bank", "deposits", "total_assets", 0.2),
    ("broker", "client_payables", "total_assets", 0.1),
    ("utility", "regulatory_assets", "total_assets", 0.01),
)


def sector_of(company: Company, periods: Sequence[Period]) -> tuple[Sector, Subsector | None]:
    def value(line: str) -> float:
        return (periods[-1].value(line) or 0) if periods else 0

    coded = next((kind for kind, codes in _CODES.items() if company.sic in codes), None)
    shown = [kind for kind, part, whole, share in _SIGNS if value(whole) > 0 and value(part) / value(whole) >= share]
    if value("current_assets"):
        # A maker may own a finance company, and a health insurer keeps its books as a maker does.
        own = coded or next((kind for kind in shown if kind in ("insurer", "utility")), None)
        return "financial" if own in ("bank", "broker") else "general", own
    lends = not value("total_assets") and value("net_interest_income") >= 0.2 * value("revenue") > 0
    is_a_bank = lends or (value("noninterest_expense") and not value("cost_of_revenue"))
    own = coded or next(iter(shown), "bank" if is_a_bank else None)
    return "general" if own in (None, "utility") else "financial", own
