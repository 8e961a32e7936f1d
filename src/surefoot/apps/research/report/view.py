"""The view on a company: fixed tests of its latest twelve months, added up."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from surefoot.apps.research.analysis.metrics import CATALOGUE, Metric, measure, metrics_of
from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.analysis.sectors import Sector
from surefoot.apps.research.analysis.signals import MAX_LIABILITIES_TO_ASSETS, MIN_CASH_CONVERSION, TITLES, Signal
from surefoot.apps.research.evidence import Evidence
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT
from surefoot.apps.research.lines import HEADLINE
from surefoot.apps.research.report.claims import claim, period_name
from surefoot.apps.research.report.shape import Claim, View
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.periods import Period
from surefoot.apps.research.wording import Pair, Voice, number

# Past the first limit a metric is a strength, and past the second a concern. The third number is how far it may well
# move in a year, which shows the test that is nearest to turning.
TESTS: dict[Sector, dict[str, tuple[float, float, float]]] = {
    "general": {
        "revenue_growth": (0.05, 0, 0.1),
        "net_income_growth": (0.05, 0, 0.15),
        "net_margin": (0.1, 0.02, 0.03),
        "return_on_equity": (0.15, 0.06, 0.03),
        "cash_conversion": (1, MIN_CASH_CONVERSION, 0.3),
        "free_cash_flow_margin": (0.08, 0, 0.05),
        "liabilities_to_assets": (0.45, MAX_LIABILITIES_TO_ASSETS, 0.03),
    },
    "financial": {
        "revenue_growth": (0.05, 0, 0.1),
        "net_income_growth": (0.05, 0, 0.15),
        "return_on_equity": (0.12, 0.08, 0.03),
        "return_on_assets": (0.01, 0.006, 0.001),
        "efficiency_ratio": (0.5, 0.7, 0.03),
        "equity_to_assets": (0.08, 0.05, 0.005),
        "bad_loan_ratio": (0.012, 0.02, 0.002),
    },
}
# Strengths less concerns.
POSITIVE_FROM, CAUTIOUS_FROM = 3, -1
MIN_TESTS = 3
# A restatement, late filing or change of auditor counts as a concern for so long.
GRAVE_FOR = timedelta(days=730)
GRAVE = {"RESTATEMENT", "LATE_FILING", "AUDITOR_CHANGE"}
# So do these in the latest year, since no test above covers them.
UNTESTED = {"HIGH_RECEIVABLE_PRESSURE", "PROFITABILITY_TREND_WEAKENING"}

STANCES: dict[str, Pair] = {
    "positive": ("Positive", "积极"),
    "neutral": ("Neutral", "中性"),
    "cautious": ("Cautious", "谨慎"),
    "none": ("No view", "暂无观点"),
}
LEVELS: dict[str, Pair] = {"high": ("high", "高"), "medium": ("medium", "中"), "low": ("low", "低")}


@dataclass(frozen=True)
class _Result:
    metric: Metric
    figure: Figure
    good: float
    bad: float
    usual_move: float
    # Set where it is not of the latest twelve months.
    period: Period | None = None

    @property
    def score(self) -> int:
        sign = 1 if self.good > self.bad else -1
        return (sign * self.figure.value >= sign * self.good) - (sign * self.figure.value < sign * self.bad)

    def stated(self, say: Voice) -> str:
        when = say(" in {}", "（{}）").format(period_name(self.period, say)) if self.period else ""
        name, value = say(*self.metric.name).lower(), self.metric.printed(self.figure.value)
        return say("{} of {}", "{}{}").format(name, value) + when


def form_view(evidence: Evidence, analysis: Analysis, has_disputes: bool, say: Voice) -> tuple[View, list[Claim]]:
    latest, completeness = analysis.latest, _completeness(evidence, analysis)
    metrics = analysis.metrics[latest.end] if latest else {}
    since = _growth_this_year(analysis)
    tests = TESTS[analysis.sector].items()
    results = [
        _Result(CATALOGUE[code], metrics[code], *limits)
        if code in metrics
        else _Result(CATALOGUE[code], since[code], *limits, analysis.interims[-1].current)
        for code, limits in tests
        if code in metrics or code in since
    ]
    if latest is None or len(results) < MIN_TESTS:
        basis = say("There are too few figures for a view.", "数据不足，不形成观点。")
        return View(stance="none", confidence="low", completeness=completeness, basis=basis), []
    flags = {each.code: each for each in analysis.signals if _counts(each, latest, analysis)}
    setback = _setback(latest, analysis.sector, say)
    strengths, concerns = ([each for each in results if each.score == score] for score in (1, -1))
    total = len(strengths) - len(concerns) - len(flags)
    stance: Literal["positive", "neutral", "cautious"] = "positive" if total >= POSITIVE_FROM else "neutral"
    stance = "cautious" if setback or total <= CAUTIOUS_FROM else stance
    doubts = (completeness < 0.9) + (completeness < 0.6) + has_disputes + bool(flags.keys() & GRAVE)
    confidence: Literal["high", "medium", "low"] = "high" if doubts == 0 else "medium" if doubts == 1 else "low"
    basis = say(
        "The view is on the business and its accounts, not on the price. In {0} tests on {1}, strengths less concerns "
        "and signals come to {2}. From {3} up is positive. From −{4} down, a loss, or an operating outflow is "
        "cautious. Gaps in the data, disagreements and restatements lower the confidence.",
        "本观点针对基本面，不针对股价。对{1}的{0}项检验中，优势减去隐忧与信号后的净得分为{2}。不低于{3}为积极；"
        "不高于−{4}、亏损或经营现金净流出为谨慎。数据缺失、来源分歧或财务重述会降低置信度。",
    ).format(len(results), period_name(latest, say), number(total, 0), POSITIVE_FROM, -CAUTIOUS_FROM)
    claims = [setback] if setback else []
    for own, text in ((strengths, say("For: {}.", "有利：{}。")), (concerns, say("Against: {}.", "不利：{}。"))):
        if own:
            listed = say.listed(each.stated(say) for each in own)
            claims.append(claim("view", text.format(listed), [each.figure for each in own]))
    if flags:
        text = say("Signals that count against it: {}.", "计入的风险信号：{}。")
        text = text.format(say.listed(say(*TITLES[code]).lower() for code in flags))
        cited = dict.fromkeys(citation for signal in flags.values() for citation in signal.citations)
        claims.append(Claim(section="view", text=text, citations=list(cited)))
    claims += [_weighed(each, each.period or latest, say) for each in (*strengths, *concerns)]
    if setback:
        text = say(
            "Up: first, a year with a profit and cash from operations.", "上调：首先须实现盈利且经营现金净流入。"
        )
        claims.append(Claim(section="triggers", text=text, citations=setback.citations))
    up = (CAUTIOUS_FROM + 1 if stance == "cautious" else POSITIVE_FROM) - total
    down = total - (POSITIVE_FROM - 1 if stance == "positive" else CAUTIOUS_FROM)
    claims += _triggers(results, 1, up, say) if stance != "positive" else ()
    claims += _triggers(results, -1, down, say) if stance != "cautious" else ()
    return View(stance=stance, confidence=confidence, completeness=completeness, basis=basis), claims


def _growth_this_year(analysis: Analysis) -> dict[str, Figure]:
    """The year to date on the same months a year before, for where the twelve months have none to be set against."""
    if not analysis.trailing or (interim := analysis.interims[-1]).prior is None:
        return {}
    measured = measure([interim.current.figures, interim.prior.figures], analysis.sector)
    return {code: each for code, each in measured.items() if CATALOGUE[code].group == "growth"}


def _counts(signal: Signal, latest: Period, analysis: Analysis) -> bool:
    if signal.code in GRAVE:
        return latest.end - signal.period_end < GRAVE_FOR
    return signal.code in UNTESTED and signal.period_end == analysis.years[-1].end


def _setback(latest: Period, sector: Sector, say: Voice) -> Claim | None:
    texts = {"net_income": say("The company lost {0} in {1}.", "公司{1}亏损{0}。")}
    if sector == "general":
        texts["operating_cash_flow"] = say("Operations used {0} of cash in {1}.", "公司{1}经营现金净流出{0}。")
    for line, text in texts.items():
        if (figure := latest.figures.get(line)) and figure.value < 0:
            amount = say.money(-figure.value, latest.currency)
            return claim("view", text.format(amount, period_name(latest, say)), [figure])
    return None


def _side(is_above: bool, say: Voice) -> str:
    return say("above", "高于") if is_above else say("below", "低于")


def _weighed(result: _Result, latest: Period, say: Voice) -> Claim:
    limit, metric = result.good if result.score > 0 else result.bad, result.metric
    # A ratio of balances is of a day.
    is_of_a_day = all(fact.start is None for fact in result.figure.facts)
    when = (
        say(f"on {say.day(latest.end)}", say.day(latest.end))
        if is_of_a_day
        else say("in ", "") + period_name(latest, say)
    )
    text = say("{0} was {1} {2}, {3} the threshold of {4}.", "{2}，{0}为{1}，{3}{4}的参考线。").format(
        say(*metric.name),
        metric.printed(result.figure.value),
        when,
        _side(result.figure.value >= limit, say),
        metric.printed(limit),
    )
    return claim("strengths" if result.score > 0 else "concerns", text, [result.figure])


def _triggers(results: list[_Result], way: int, points: int, say: Voice) -> Iterator[Claim]:
    """The tests nearest to turning one way, as many as it takes to change the view."""
    limits = [(each, each.good if 2 * each.score + way > 0 else each.bad) for each in results if each.score != way]
    limits.sort(key=lambda pair: abs(pair[0].figure.value - pair[1]) / pair[0].usual_move)
    if nearest := limits[: max(points, 0)]:
        parts = (
            say("{} {} {} (now {})", "{}{}{}（当前{}）").format(
                say(*each.metric.name).lower(),
                _side(limit > each.figure.value, say),
                *map(each.metric.printed, (limit, each.figure.value)),
            )
            for each, limit in nearest
        )
        word = say("Up: ", "上调：") if way > 0 else say("Down: ", "下调：")
        more = say(", and more", "，且仍需其他改善") * (len(nearest) < points)
        text = word + say(", together with ", "，同时").join(parts) + more + say(".", "。")
        yield claim("triggers", text, [each.figure for each, _ in nearest])


def _completeness(evidence: Evidence, analysis: Analysis) -> float:
    """Ten parts: five headline figures, three years, the metrics, the year's report, any report, the filings."""
    year = analysis.years[-1] if analysis.years else None
    annual = [text for text in evidence.texts if text.kind == "annual"]
    wanted = [each for each in metrics_of(analysis.sector, analysis.subsector) if each.group != "valuation"]
    parts = [
        *(year is not None and line in year.figures for line in HEADLINE),
        min(len(analysis.years) / 3, 1),
        len(analysis.metrics[year.end]) / len(wanted) if year else 0,
        any(year and text.period and year.end - text.period <= CALENDAR_DRIFT for text in annual),
        bool(annual),
        evidence.has_filing_history,
    ]
    return round(sum(parts) / len(parts), 2)
