"""Takes a question apart. A figure answers it only if no word is left over, since "US revenue" is not revenue."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from surefoot.apps.research.analysis.metrics import CATALOGUE
from surefoot.apps.research.lines import LINES
from surefoot.apps.research.report.shape import Findings, Part
from surefoot.apps.research.wording import Voice

_T = TypeVar("_T")

TREND_YEARS = 5

_OTHER_NAMES = {
    "revenue": "sales|net sales|turnover|营收|收入|销售额",
    "net_income": "profit|net profit|net loss|earnings|net earnings|净利润|净利|归属于上市公司股东的净利润",
    "cost_of_revenue": "cost of sales|cost of goods sold|cogs",
    "operating_income": "operating profit",
    "research_expense": "r&d|research and development",
    "overheads": "sg&a",
    "operating_cash_flow": "cash flow|cash from operations|cash flow from operations|经营现金流|经营性现金流"
    "|经营活动现金流|经营活动产生的现金流量净额",
    "investing_cash_flow": "cash flow from investing|cash from investing|cash flow from investing activities"
    "|投资活动现金流|投资活动产生的现金流量净额",
    "financing_cash_flow": "cash flow from financing|cash from financing|cash flow from financing activities"
    "|筹资活动现金流|筹资活动产生的现金流量净额",
    "capital_expenditure": "capex|资本支出",
    "dividends": "dividend",
    "diluted_eps": "eps|diluted eps|earnings per share|每股收益",
    "cash": "cash and cash equivalents",
    "receivables": "accounts receivable",
    "payables": "accounts payable",
    "inventory": "inventories",
    "loans": "贷款",
    "deposits": "存款",
    "total_assets": "assets|资产总额|资产总计",
    "total_liabilities": "liabilities|负债总额|负债合计",
    "equity": "shareholders' equity|stockholders' equity|book value|净资产",
    "return_on_equity": "roe",
    "return_on_assets": "roa",
    "return_on_invested_capital": "roic",
    "gross_margin": "gross profit margin",
    "operating_margin": "operating profit margin",
    "net_margin": "profit margin|net profit margin|净利率",
    "tax_rate": "tax rate",
    "free_cash_flow": "fcf",
    "net_interest_margin": "nim",
    "bad_loan_ratio": "npl ratio|不良率",
    "piotroski_score": "piotroski score|f-score",
    "altman_score": "altman score",
    "altman_market_score": "z-score",
    "beneish_score": "beneish score|m-score",
    "market_value": "market cap|market capitalization|market capitalisation|市值",
    "price_to_earnings": "p/e|pe",
    "price_to_book": "p/b|pb",
    "price_to_sales": "p/s",
    "value_to_ebitda": "ev/ebitda",
}
_NAMES = (
    {name: line for line, each in LINES.items() for name in (each.english, each.chinese)}
    | {name: code for code, each in CATALOGUE.items() for name in each.name}
    | {name: code for code, others in _OTHER_NAMES.items() for name in others.split("|")}
)
# What the report has worked out already: a signal's code, a role, or a part of the report.
_TOPICS = {
    "RESTATEMENT": r"restate(?:d|ments?)?(?: (?:its )?(?:financial statements|financials|results|accounts))?"
    r"|(?:财务)?重述|(?:会计)?差错更正",
    "LATE_FILING": r"late filings?|filed? (?:\w+ ){0,3}late|延期披露",
    "AUDITOR_CHANGE": r"auditor changes?|changed? (?:its |of |in )?auditors?|(?:更换|变更)过?(?:审计机构|会计师事务所)",
    "signals": r"(?:risk |warning )?(?:signals?|signs)|red flags?|风险信号",
    "risks": r"risks?(?: factors?)?(?:.* fac(?:es?|ing))?|(?:可能)?(?:面[临对])?.{0,4}风险",
    "strengths": r"(?:competitive )?(?:strengths|advantages)|核心竞争力|(?:竞争)?优势",
    "business": r"(?<=what does)\s+(?:the company|it)?\s*do|business|主[营要]业务|做什么",
    "view": r"view|观点",
    "auditor": r"auditors?|audits|审计机构|会计师事务所",
    "owner": r"controlling shareholder|控股股东",
    "customer": r"customers?|客户",
    "supplier": r"suppliers?|供应商",
    "segment": r"(?:by |reportable |business )?segments?|按?分部|分行业",
    "product": r"by product|[按分]产品",
    "region": r"by (?:region|geography)|[按分]地区",
}
# The quarter with which a part of a year ends, and how many quarters it has. 0 is the latest.
_PARTS_OF_A_YEAR = {
    (3, 3): r"(?:first )?nine months|前三季度",
    (2, 2): r"h1|first half|(?:first )?six months|上半年|半年度",
    (1, 1): r"q1|first quarter|第?[一1]季度",
    (2, 1): r"q2|second quarter|第?[二2]季度",
    (3, 1): r"q3|third quarter|第?[三3]季度",
    (4, 1): r"q4|fourth quarter|第?[四4]季度",
    (0, 1): r"(?:latest|last|most recent) quarter|(?:最[新近]|上)一?个?季度",
}
_COUNTS = dict(zip(("two", "three", "four", "five", "ten", *"两三四五十"), (2, 3, 4, 5, 10) * 2, strict=True))
_YEAR = r"(?:fy ?)?((?:19|20)\d\d)|fy ?'?(\d\d)|(\d\d)(?=年)"
_CHANGE = r"gr[eo]w(?:th|n|ing)?|chang(?:ed?|ing)|(?:in|de)creased?|rise|fall|同比|增[长速]率?|变[化动]|下降"
_WHY = r"why|drove|caused|reasons?|为什么|为何|原因"
_FILLERS = re.compile(
    r"['’]s\b|\b(?:what|which|who|how|much|many|was|were|is|are|did|does|do|has|have|had|been|ever|any|there|the|a|an"
    r"|its|it|their|in|of|for|on|at|as|to|from|by|over|and|vs|versus|between|with|compared?|tell|show|give|list|me"
    r"|please|company|fiscal|financial|annual|years?|ended|ending|end|latest|last|current|now|total|amount|ratio|rate"
    r"|expenses?|spen[dt]|spending|pay|paid|report(?:ed)?|main|key|major|largest|biggest|fast)\b"
    r"|请问|是多少|多少|什么|哪[些家个]|如何|怎么?样|是否|有没有|情况|公司|年[度末底]?|最[新近大]|去年|目前|现在|分别|主要"
    r"|存在|发生过?|[的是为有和与及了吗呢谁在]",
    re.I,
)


@dataclass(frozen=True)
class Asked:
    # Without the company's name and the years: what a sentence has to be about.
    subject: str
    # Lines and metrics.
    names: list[str]
    parts: list[Part]
    topics: list[str]
    years: set[int]
    # Days on which a period ended.
    days: set[date]
    last_years: int
    part_of_a_year: tuple[int, int] | None
    is_trailing: bool
    wants_change: bool
    wants_a_cause: bool
    is_understood: bool

    @property
    def names_a_period(self) -> bool:
        return bool(self.years or self.days or self.last_years or self.part_of_a_year)


class _Rest:
    """The words that nothing has accounted for yet."""

    def __init__(self, text: str) -> None:
        self.text = text

    def take(self, pattern: str) -> list[re.Match[str]]:
        # Chinese has no spaces, so only Latin letters and digits can continue a word.
        whole = re.compile(rf"(?!(?<=[a-z])[a-z]|(?<=\d)\d)(?:{pattern})(?!(?<=[a-z])[a-z]|(?<=\d)\d)", re.I)
        found = list(whole.finditer(self.text))
        self.text = whole.sub(" ", self.text)
        return found

    def take_names(self, meanings: Mapping[str, _T]) -> list[_T]:
        """Longest first, so that "gross profit" is not "profit"."""
        patterns = {name: re.sub(r"\\[ -]", "[ -]", re.escape(name)) + "s?" for name in meanings}
        return [meanings[name] for name in sorted(meanings, key=len, reverse=True) if self.take(patterns[name])]

    def take_years(self) -> set[int]:
        years: set[int] = set()
        for span in self.take(r"(?:fy ?)?((?:19|20)\d\d)年?\s*(?:to|through|[-–至到])\s*(?:fy ?)?((?:19|20)\d\d)"):
            first, last = sorted(map(int, span.groups()))
            years.update(range(first, last + 1))
        return years | {int(each[1] or f"20{each[2] or each[3]}") for each in self.take(_YEAR)}


def understand(question: str, findings: Findings) -> Asked:
    rest = _Rest(_without_the_company(question.replace("’", "'"), findings))
    days = rest.take_names(_spellings(each.period_end for each in (*findings.financials, *findings.trailing)))
    counts = rest.take(rf"(?:last|past|最?近|过去) ?(\d\d?|{'|'.join(_COUNTS)}) ?(?:(?:fiscal )?years|年)")
    last_years = max((_COUNTS.get(each[1].lower()) or int(each[1]) for each in counts), default=0)
    years = rest.take_years()
    wants_a_cause = bool(rest.take(_WHY))
    subject = rest.text
    last_years = last_years or TREND_YEARS * bool(rest.take("trend|history|over time|趋势|历年"))
    last_years = last_years or len(rest.take("(?:last|latest) (?:fiscal )?year|去年")[:1])
    is_trailing = bool(rest.take(r"ttm|ltm|(?:trailing|last|past) (?:twelve|12) months|(?:最近|过去)(?:十二|12)个月"))
    spans = [span for span, pattern in _PARTS_OF_A_YEAR.items() if rest.take(pattern)]
    parts = {part.name: part for part in reversed(findings.parts)}
    # One pass for both, since "services revenue" is a line only where the company has no product of that name.
    own = {f"{name} revenue".casefold() for name in parts}
    named = rest.take_names({**{name: code for name, code in _NAMES.items() if name.casefold() not in own}, **parts})
    topics = [topic for topic, pattern in _TOPICS.items() if rest.take(pattern)]
    wants_change = bool(rest.take(_CHANGE))
    return Asked(
        subject=subject,
        names=list(dict.fromkeys(each for each in named if isinstance(each, str))),
        parts=[each for each in named if isinstance(each, Part)],
        topics=topics,
        years=years,
        days=set(days),
        last_years=last_years,
        part_of_a_year=next(iter(spans), None),
        is_trailing=is_trailing,
        wants_change=wants_change,
        wants_a_cause=wants_a_cause,
        is_understood=len(spans) < 2 and not wants_a_cause and not re.search(r"\w", without_fillers(rest.text)),
    )


def without_fillers(text: str) -> str:
    # In capitals, IT is no pronoun.
    return _FILLERS.sub(lambda found: found[0] if found[0] == "IT" else " ", text)


def _spellings(days: Iterable[date]) -> dict[str, date]:
    return {
        text: day
        for day in days
        for text in (str(day), f"{day:%B} {day.day}, {day.year}", Voice("en").day(day), Voice("zh").day(day))
    }


def _without_the_company(question: str, findings: Findings) -> str:
    for word in {findings.symbol, *re.findall(r"[A-Za-z]{3,}", findings.company)}:
        # After "in" it is a place, as in "Taiwan Semiconductor's revenue in Taiwan".
        question = re.sub(rf"(?<![A-Za-z\d])(?<!\bin ){re.escape(word)}(?![A-Za-z\d])", " ", question, flags=re.I)
    name, question = findings.company, question.strip().removeprefix("请问")
    # Only where a question begins with it, since a company's name may also be its product's.
    length = max((end for end in range(2, len(name) + 1) if question[:end] in name), default=0)
    is_a_product = any(question.startswith(part.name) and len(part.name) >= length for part in findings.parts)
    return question if is_a_product or question[:length].isascii() else question[length:]
