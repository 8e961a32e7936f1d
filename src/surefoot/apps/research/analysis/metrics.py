"""The catalogue of metrics. Each is declared once, by a formula that is both printed and computed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal

from surefoot.apps.research.analysis import formulas
from surefoot.apps.research.analysis.formulas import Input, Undefined
from surefoot.apps.research.analysis.sectors import Sector, Subsector
from surefoot.apps.research.lines import LINES
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.wording import Pair, Voice, number, percent

Unit = Literal["percent", "fine-percent", "times", "days", "money", "per-share", "score", "points"]

GROUPS: dict[str, Pair] = {
    "growth": ("Growth", "成长"),
    "margins": ("Margins", "利润率"),
    "returns": ("Returns", "回报"),
    "banking": ("Banking", "银行指标"),
    "insurance": ("Insurance", "保险指标"),
    "broking": ("Broking", "券商指标"),
    "utility": ("Utility", "公用事业指标"),
    "liquidity": ("Liquidity", "流动性"),
    "leverage": ("Leverage and coverage", "杠杆与偿债"),
    "turnover": ("Turnover", "周转"),
    "cash": ("Cash quality", "现金质量"),
    "per-share": ("Per share", "每股指标"),
    "scores": ("Scores", "综合评分"),
    "valuation": ("Valuation", "估值"),
}


@dataclass(frozen=True)
class Metric:
    code: str
    name: Pair
    group: str
    unit: Unit
    formula: str
    # None when it means the same for any company.
    sector: Sector | Subsector | None = None

    def printed(self, value: float) -> str:
        if self.unit in ("percent", "fine-percent"):
            return percent(value, 1 if self.unit == "percent" else 2)
        return number(value, 0 if self.unit in ("days", "points", "money") else 2) + "×" * (self.unit == "times")

    def explained(self, say: Voice) -> str:
        if self.formula == self.code:
            return say("as reported", "公司披露值")
        return say.formula(self.formula, {code: each.name for code, each in CATALOGUE.items()})


_G: Sector = "general"
_F: Subsector = "bank"
_Row = tuple[str, str, str, Unit, str, Sector | Subsector | None]


def _growth(line: str, sector: Sector | Subsector | None = None) -> _Row:
    names = f"{LINES[line].english} growth", f"{LINES[line].chinese}增速"
    return f"{line}_growth", *names, "percent", f"{line} ÷ prior {line} − 1", sector


def _reported(line: str) -> _Row:
    return line, LINES[line].english, LINES[line].chinese, "fine-percent", line, _F


_PIOTROSKI = (
    "(net_income > 0) + (operating_cash_flow > 0) + (operating_cash_flow > net_income)"
    " + (return_on_assets > prior return_on_assets) + (long_term_leverage ≤ prior long_term_leverage)"
    " + (current_ratio > prior current_ratio) + (shares ≤ prior shares) + (gross_margin > prior gross_margin)"
    " + (asset_turnover > prior asset_turnover)"
)
_ALTMAN_BOOK = (
    "(6.56 × working_capital + 3.26 × retained_earnings + 6.72 × ebit) ÷ total_assets"
    " + 1.05 × group_equity ÷ total_liabilities"
)
_ALTMAN = (
    "(1.2 × working_capital + 1.4 × retained_earnings + 3.3 × ebit + revenue) ÷ total_assets"
    " + 0.6 × market_value ÷ total_liabilities"
)
_BENEISH = (
    "0.92 × receivables_to_revenue ÷ prior receivables_to_revenue + 0.528 × prior gross_margin ÷ gross_margin"
    " + 0.404 × soft_assets ÷ prior soft_assets + 0.892 × revenue ÷ prior revenue"
    " + 0.115 × prior depreciation_rate ÷ depreciation_rate − 0.172 × overhead_ratio ÷ prior overhead_ratio"
    " + 4.679 × accruals − 0.327 × liabilities_to_assets ÷ prior liabilities_to_assets − 4.84"
)

# fmt: off
_DECLARED: dict[str, list[_Row]] = {
    "growth": [
        _growth("revenue"), _growth("net_income"), _growth("operating_income", _G), _growth("operating_cash_flow", _G),
        _growth("receivables", _G), _growth("total_assets"), _growth("loans", _F), _growth("deposits", _F),
    ],
    "margins": [
        ("gross_margin", "Gross margin", "毛利率", "percent", "gross_profit ÷ revenue", _G),
        ("operating_margin", "Operating margin", "营业利润率", "percent", "operating_income ÷ revenue", _G),
        ("net_margin", "Net margin", "归母净利率", "percent", "net_income ÷ revenue", None),
        ("overhead_ratio", "Overhead ratio", "销售及管理费用率", "percent", "overheads ÷ revenue", _G),
        ("research_intensity", "Research intensity", "研发费用率", "percent", "research_expense ÷ revenue", _G),
        ("tax_rate", "Effective tax rate", "实际税率", "percent", "income_tax ÷ pretax_income", None),
    ],
    "returns": [
        ("return_on_equity", "Return on equity", "净资产收益率", "percent", "net_income ÷ average equity", None),
        ("return_on_assets", "Return on assets", "总资产收益率", "fine-percent",
         "net_income ÷ average total_assets", None),
        ("return_on_capital", "Return on capital employed", "已用资本回报率", "percent",
         "ebit ÷ average (total_assets − current_liabilities)", _G),
        ("return_on_invested_capital", "Return on invested capital", "投入资本回报率", "percent",
         "ebit × (1 − tax_rate) ÷ average (group_equity + debt)", _G),
    ],
    "banking": [
        ("efficiency_ratio", "Efficiency ratio", "成本收入比", "percent", "noninterest_expense ÷ revenue", _F),
        ("interest_on_assets", "Net interest income to assets", "利息净收入占资产比", "fine-percent",
         "net_interest_income ÷ average total_assets", _F),
        ("fee_share", "Noninterest share of revenue", "非息收入占比", "percent", "noninterest_income ÷ revenue", _F),
        ("credit_cost", "Credit cost", "信用成本率", "fine-percent", "credit_losses ÷ average loans", _F),
        ("loans_to_deposits", "Loans to deposits", "存贷比", "percent", "loans ÷ deposits", _F),
        _reported("net_interest_margin"), _reported("bad_loan_ratio"), _reported("provision_coverage"),
        _reported("core_capital_ratio"),
    ],
    "insurance": [
        _growth("premiums", "insurer"),
        ("claims_ratio", "Claims to premiums", "赔付率", "percent", "claims ÷ premiums", "insurer"),
        ("investment_share", "Investment share of revenue", "投资收益占收入比", "percent",
         "investment_income ÷ revenue", "insurer"),
        ("premiums_to_equity", "Premiums to equity", "保费与净资产之比", "times", "premiums ÷ group_equity", "insurer"),
    ],
    "broking": [
        ("commission_share", "Commission share of revenue", "手续费及佣金收入占比", "percent",
         "commissions ÷ revenue", "broker"),
        ("compensation_ratio", "Compensation ratio", "薪酬收入比", "percent", "compensation ÷ revenue", "broker"),
        ("pretax_margin", "Margin before tax", "税前利润率", "percent", "pretax_income ÷ revenue", "broker"),
        ("own_leverage", "Leverage without clients' money", "剔除客户资金的杠杆倍数", "times",
         "(total_assets − client_payables) ÷ group_equity", "broker"),
    ],
    "utility": [
        ("fuel_share", "Fuel to revenue", "燃料及购电成本率", "percent", "fuel_cost ÷ revenue", "utility"),
        ("debt_to_capital", "Debt to capital", "债务资本比", "percent", "debt ÷ (debt + group_equity)", "utility"),
        ("cash_flow_to_debt", "Operating cash flow to debt", "经营现金流与有息负债之比", "percent",
         "operating_cash_flow ÷ debt", "utility"),
        ("reinvestment", "Capital expenditure to depreciation", "资本开支与折旧之比", "times",
         "capital_expenditure ÷ depreciation", "utility"),
    ],
    "liquidity": [
        ("current_ratio", "Current ratio", "流动比率", "times", "current_assets ÷ current_liabilities", _G),
        ("quick_ratio", "Quick ratio", "速动比率", "times", "(current_assets − inventory) ÷ current_liabilities", _G),
        ("cash_ratio", "Cash ratio", "现金比率", "times", "cash ÷ current_liabilities", _G),
        ("working_capital", "Working capital", "营运资本", "money", "current_assets − current_liabilities", _G),
    ],
    "leverage": [
        ("liabilities_to_assets", "Liabilities to assets", "资产负债率", "percent",
         "total_liabilities ÷ total_assets", None),
        ("equity_to_assets", "Equity to assets", "净资产占总资产比", "percent", "equity ÷ total_assets", None),
        ("long_term_leverage", "Long-term liabilities to assets", "非流动负债率", "percent",
         "(total_liabilities − current_liabilities) ÷ total_assets", _G),
        ("debt_to_equity", "Debt to equity", "有息负债权益比", "times", "debt ÷ group_equity", _G),
        ("net_debt", "Net debt", "净负债", "money", "debt − liquid_funds", _G),
        ("ebitda", "EBITDA", "EBITDA", "money", "ebit + depreciation", _G),
        ("debt_to_ebitda", "Debt to EBITDA", "有息负债与EBITDA之比", "times", "debt ÷ ebitda", _G),
        ("interest_cover", "Interest cover", "利息保障倍数", "times",
         "(pretax_income + interest_expense) ÷ interest_expense", _G),
    ],
    "turnover": [
        ("asset_turnover", "Asset turnover", "总资产周转率", "times", "revenue ÷ average total_assets", _G),
        ("receivable_days", "Days of receivables", "应收周转天数", "days", "365 × average receivables ÷ revenue", _G),
        ("inventory_days", "Days of inventory", "存货周转天数", "days",
         "365 × average inventory ÷ cost_of_revenue", _G),
        ("payable_days", "Days of payables", "应付周转天数", "days", "365 × average payables ÷ cost_of_revenue", _G),
        ("cash_cycle", "Cash cycle", "现金周期", "days", "receivable_days + inventory_days − payable_days", _G),
    ],
    "cash": [
        ("cash_conversion", "Cash conversion", "净现比", "times", "operating_cash_flow ÷ net_income", _G),
        ("accruals", "Accruals to assets", "应计比率", "percent",
         "(net_income − operating_cash_flow) ÷ total_assets", _G),
        ("receivables_to_revenue", "Receivables to revenue", "应收账款占收入比", "percent",
         "receivables ÷ revenue", _G),
        ("free_cash_flow", "Free cash flow", "自由现金流", "money", "operating_cash_flow − capital_expenditure", _G),
        ("free_cash_flow_margin", "Free cash flow margin", "自由现金流率", "percent", "free_cash_flow ÷ revenue", _G),
        ("capital_intensity", "Capital intensity", "资本开支占收入比", "percent", "capital_expenditure ÷ revenue", _G),
        ("payout_ratio", "Payout ratio", "股利支付率", "percent", "dividends ÷ net_income", None),
        ("soft_assets", "Other assets' share", "其他资产占比", "percent",
         "1 − (current_assets + fixed_assets) ÷ total_assets", _G),
        ("depreciation_rate", "Depreciation rate", "折旧率", "percent",
         "depreciation ÷ (depreciation + fixed_assets)", _G),
    ],
    "per-share": [
        ("profit_per_share", "Net income per share", "每股净利润", "per-share", "net_income ÷ shares", _G),
        ("revenue_per_share", "Revenue per share", "每股营业收入", "per-share", "revenue ÷ shares", None),
        ("book_per_share", "Book value per share", "每股净资产", "per-share", "common_equity ÷ shares", None),
        ("free_cash_flow_per_share", "Free cash flow per share", "每股自由现金流", "per-share",
         "free_cash_flow ÷ shares", _G),
    ],
    "scores": [
        ("piotroski_score", "Piotroski F-score", "Piotroski F值", "points", _PIOTROSKI, _G),
        ("altman_score", "Altman Z″-score", "Altman Z″值", "score", _ALTMAN_BOOK, _G),
        ("beneish_score", "Beneish M-score", "Beneish M值", "score", _BENEISH, _G),
    ],
    "valuation": [
        ("market_value", "Market value", "总市值", "money", "price × shares", None),
        ("price_to_earnings", "Price to earnings", "市盈率", "times", "market_value ÷ net_income", None),
        ("price_to_book", "Price to book", "市净率", "times", "market_value ÷ common_equity", None),
        ("price_to_sales", "Price to sales", "市销率", "times", "market_value ÷ revenue", _G),
        ("value_to_ebitda", "Enterprise value to EBITDA", "企业价值倍数", "times",
         "(market_value + net_debt) ÷ ebitda", _G),
        ("free_cash_flow_yield", "Free cash flow yield", "自由现金流收益率", "percent",
         "free_cash_flow ÷ market_value", _G),
        ("dividend_yield", "Dividend yield", "股息率", "percent", "dividends ÷ market_value", None),
        ("altman_market_score", "Altman Z-score", "Altman Z值", "score", _ALTMAN, _G),
    ],
}
# fmt: on

CATALOGUE = {
    code: Metric(code, (english, chinese), group, unit, formula, sector)
    for group, rows in _DECLARED.items()
    for code, english, chinese, unit, formula, sector in rows
}


def metrics_of(sector: Sector, subsector: Subsector | None) -> list[Metric]:
    # A financial company of no known kind is taken for a bank.
    own = subsector or ("bank" if sector == "financial" else None)
    return [metric for metric in CATALOGUE.values() if metric.sector in (None, sector, own)]


@cache
def lines_behind(code: str) -> tuple[Input, ...]:
    """The statement lines that a metric comes down to, each with how many years back it is read."""
    found: list[Input] = []
    for name, back in formulas.inputs(CATALOGUE[code].formula):
        is_metric = name in CATALOGUE and name not in LINES
        found += [(line, back + more) for line, more in lines_behind(name)] if is_metric else [(name, back)]
    return tuple(dict.fromkeys(found))


def measure(
    periods: Sequence[Mapping[str, Figure]], sector: Sector, subsector: Subsector | None = None
) -> dict[str, Figure]:
    """Of the first period; the others are the years before it. A metric that has no meaning is absent, never 0."""

    def value_of(wanted: Input) -> float:
        name, back = wanted
        if name in CATALOGUE and name not in LINES:
            return formulas.compute(CATALOGUE[name].formula, lambda inner: input_of((inner[0], inner[1] + back)))
        if back >= len(periods) or name not in periods[back]:
            raise Undefined
        return periods[back][name].value

    def input_of(wanted: Input) -> float:
        value = value_of(wanted)
        # A one-off credit or charge gives a rate that no other profit would bear.
        if wanted[0] == "tax_rate" and not 0 <= value < 1:
            raise Undefined
        return value

    measured = {}
    for metric in metrics_of(sector, subsector):
        with suppress(Undefined):
            value = value_of((metric.code, 0))
            # Growth into a loss is no more a percentage than growth from one.
            if not metric.code.endswith("_growth") or value >= -1:
                facts = (fact for line, back in lines_behind(metric.code) for fact in periods[back][line].facts)
                measured[metric.code] = Figure(value, tuple(dict.fromkeys(facts)), metric.formula)
    return measured
