"""Lines that a company does not print but that follow from those it does."""

from dataclasses import dataclass

from surefoot.apps.research.evidence import Amount, Fact


@dataclass(frozen=True)
class Figure:
    value: Amount
    facts: tuple[Fact, ...]
    # None when the value stands in a filing as it is.
    formula: str | None = None
    # Set when a later filing changed the value.
    first_reported: Fact | None = None
    # Other sources' values that rounding does not explain.
    disputed_by: tuple[Fact, ...] = ()


# Interests that belong neither to creditors nor to the parent's shareholders.
_OUTSIDE_EQUITY = ("redeemable_shares", "redeemable_minority")
_LONG_DEBT = ("long_term_debt", "bonds")
# Preferred dividends and a year's issues move profit ÷ earnings per share by less than this; a wrong unit by more.
SHARE_COUNT_SLACK = 0.4
# Rounded to cents, smaller earnings per share say too little about the count.
MIN_EXACT_EPS = 0.2


def complete(reported: dict[str, Figure]) -> dict[str, Figure]:
    figures = dict(reported)

    def derive(line: str, plus: tuple[str, ...], minus: tuple[str, ...] = ()) -> None:
        if line in figures or not all(name in figures for name in plus + minus):
            return
        value = round(sum(figures[name].value for name in plus) - sum(figures[name].value for name in minus), 4)
        formula = " − ".join([" + ".join(plus), *minus])
        figures[line] = Figure(value, tuple(fact for name in plus + minus for fact in figures[name].facts), formula)

    def present(*lines: str) -> tuple[str, ...]:
        return tuple(line for line in lines if line in figures)

    if _is_only_a_banks_fees(figures):
        del figures["revenue"]
    derive("revenue", ("net_interest_income", "noninterest_income"))
    if parts := present("goods_revenue", "services_revenue"):
        derive("revenue", parts)
    derive("revenue", ("total_revenue",))
    derive("noninterest_income", ("revenue",), ("net_interest_income",))
    derive("cost_of_revenue", ("revenue",), ("gross_profit",))
    derive("overheads", ("selling_expense", "administrative_expense"))
    if parts := present("goodwill_impairment", "intangible_impairment"):
        derive("impairment", parts)
    derive("gross_profit", ("revenue",), ("cost_of_revenue",))
    # China's operating profit is after interest. Elsewhere, many companies print none.
    if "pretax_income" in figures and figures["pretax_income"].facts[0].unit == "CNY":
        derive("ebit", ("pretax_income", "interest_expense"))
    derive("ebit", ("operating_income",))
    derive("ebit", ("pretax_income", "interest_expense"))

    derive("net_income", ("group_income",), ("minority_income",))
    # A cash flow statement alone starts from the group's profit, and does not show whether there is a minority.
    minorities = present("minority_interest", "redeemable_minority")
    if present("revenue", "pretax_income", "total_assets") and not any(figures[line].value for line in minorities):
        derive("net_income", ("group_income",))
    derive("net_income", ("common_income",))

    derive("total_assets", ("liabilities_and_equity",))
    derive("equity", ("group_equity",), present("minority_interest"))
    derive("group_equity", ("equity", *present("minority_interest")))
    outside = present("temporary_equity") or present(*_OUTSIDE_EQUITY)
    derive("total_liabilities", ("total_assets",), ("group_equity", *outside))
    derive("common_equity", ("equity",), present("preferred_equity"))
    derive("liquid_funds", ("cash", *present("securities")))
    derive("long_term_debt", ("term_debt",), present("maturing_debt"))
    if parts := (present("current_debt") or present("short_term_debt", "maturing_debt")) + present(*_LONG_DEBT):
        derive("debt", parts)
    if "shares" not in figures and (shares := _shares(figures)):
        figures["shares"] = shares
    return figures


def _shares(figures: dict[str, Figure]) -> Figure | None:
    profit, each = figures.get("net_income"), figures.get("diluted_eps") or figures.get("basic_eps")
    implied = profit.value / each.value if profit and each and profit.value * each.value > 0 else None
    for line in ("diluted_shares", "share_capital"):
        # Share capital counts shares only at a par of one, which is the rule in China.
        if (count := figures.get(line)) and count.value > 0:
            trusted = line == "diluted_shares" or count.facts[0].unit == "CNY"
            if abs(count.value / implied - 1) < SHARE_COUNT_SLACK if implied else trusted:
                return Figure(count.value, count.facts, line)
    if implied and profit and each and abs(each.value) >= MIN_EXACT_EPS:
        return Figure(round(implied), profit.facts + each.facts, f"net_income ÷ {each.facts[0].line}")
    return None


def _is_only_a_banks_fees(figures: dict[str, Figure]) -> bool:
    """Interest is not revenue "from contracts with customers", so a bank's tag of that name is within its fees."""
    if not {"revenue", "net_interest_income", "noninterest_income"} <= figures.keys():
        return False
    return figures["net_interest_income"].value > 0 and figures["revenue"].value <= figures["noninterest_income"].value
