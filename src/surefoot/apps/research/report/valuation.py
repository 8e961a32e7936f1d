"""What the price says of the figures. It is worked out for each run, so that a moving price makes no version."""

from datetime import timedelta

from pydantic.alias_generators import to_camel, to_snake

from surefoot.apps.research.analysis.metrics import CATALOGUE, measure
from surefoot.apps.research.analysis.sectors import Sector
from surefoot.apps.research.evidence import Prices
from surefoot.apps.research.fiscal_calendar import CALENDAR_DRIFT, RECENT
from surefoot.apps.research.report.shape import Figures, Findings, Market, Scenario, Valuation
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.wording import Voice, number, percent

# How far a price may lie before and after the end of the figures that it is set against.
MAX_PRICE_AGE, MAX_FIGURES_AGE = timedelta(days=366), timedelta(days=550)
DISCOUNT_RATES = (0.08, 0.10, 0.12)
GROWTH_RATES, GROWTH_YEARS, TERMINAL_GROWTH = (-0.05, 0, 0.05, 0.10), 10, 0.02
BANK_GROWTH_RATES = (0, 0.02, 0.04)


def market(prices: Prices) -> Market:
    last, close = prices.closes[-1]
    # The last close at least a year back, unless the series has a gap there.
    earlier = [value for when, value in prices.closes if 365 <= (last - when).days <= 365 + CALENDAR_DRIFT.days]
    return Market(
        document=prices.document,
        measure=prices.measure,
        date=last,
        close=close,
        change_over_year=round(close / earlier[-1] - 1, 6) if earlier else None,
        is_named=prices.is_named,
        closes=[(when, value) for when, value in prices.closes if last - when < RECENT],
    )


def value(findings: Findings, prices: Prices | None, peer_prices: dict[str, Prices]) -> Valuation:
    say, latest = Voice(findings.language), findings.latest
    scenarios, method = _scenarios(latest, findings.sector, say) if latest else ([], None)
    peers = {
        peer.symbol: _multiples(peer.latest or peer.figures, peer.sector, own)
        for peer in findings.peers
        if (own := peer_prices.get(peer.symbol))
        and not _obstacle(peer.latest or peer.figures, own, peer.is_priced_abroad, say)
    }
    obstacle = _obstacle(latest, prices, findings.is_priced_abroad, say)
    if obstacle or latest is None or prices is None:
        reason = say("No multiples: {}.", "未计算估值倍数：{}。").format(obstacle)
        return Valuation(multiples={}, scenarios=scenarios, assumptions=[reason], method=method, peers=peers)
    day, close = (prices.traded or prices.closes)[-1]
    shares = number((latest.line("shares") or 0) / (10**8 if say.language == "zh" else 10**6), 2)
    assumptions = [
        say(
            "The close of {0} on {1}, taken to be in {2}, times {3} million shares, against the twelve months to {4}.",
            "以{1}收盘价{0}（按{2}计）乘以{3}亿股，对应截至{4}的十二个月。",
        ).format(number(close, 2), say.day(day), latest.currency, shares, say.day(latest.period_end))
    ]
    if day < latest.period_end:
        assumptions.append(say("The price is older than the figures.", "股价日期早于财务数据。"))
    multiples = _multiples(latest, findings.sector, prices)
    return Valuation(multiples=multiples, scenarios=scenarios, assumptions=assumptions, method=method, peers=peers)


def _obstacle(latest: Figures | None, prices: Prices | None, is_priced_abroad: bool, say: Voice) -> str | None:
    if prices is None:
        return say("no prices were read", "没有股价数据")
    if latest is None or not latest.line("shares"):
        return say("the number of shares is not known", "股本数量未知")
    if is_priced_abroad:
        return say("the price may be of a depositary receipt, or in another currency", "股价可能对应存托凭证或其他币种")
    if not prices.is_as_traded:
        return say(
            "the vendor has adjusted this close, so it is not what the shares cost", "该收盘价已经复权，并非当日成交价"
        )
    if prices.other_basis:
        return say(*prices.other_basis)
    if not -MAX_PRICE_AGE <= (day := prices.closes[-1][0]) - latest.period_end <= MAX_FIGURES_AGE:
        text = say("the price of {} is too far from the figures of {}", "{}的股价与{}的财务数据相隔过久")
        return text.format(say.day(day), say.day(latest.period_end))
    return None


def _multiples(latest: Figures, sector: Sector, prices: Prices) -> dict[str, float]:
    figures = {to_snake(line): Figure(each.value, ()) for line, each in latest.lineage.items()}
    measured = measure([figures | {"price": Figure((prices.traded or prices.closes)[-1][1], ())}], sector)
    return {
        to_camel(code): round(each.value, 6) for code, each in measured.items() if CATALOGUE[code].group == "valuation"
    }


def _scenarios(latest: Figures, sector: Sector, say: Voice) -> tuple[list[Scenario], str | None]:
    cash, book, equity_return = map(latest.metric, ("free_cash_flow_per_share", "book_per_share", "return_on_equity"))
    if sector == "financial" and book and equity_return and book > 0 and equity_return > max(BANK_GROWTH_RATES):
        values = [
            (rate, growth, book * (equity_return - growth) / (rate - growth))
            for rate in DISCOUNT_RATES
            for growth in BANK_GROWTH_RATES
        ]
        method = say(
            "Book value of {} a share × (return on equity of {} − growth) ÷ (discount rate − growth), for ever.",
            "每股净资产{} ×（净资产收益率{} − 增长率）÷（折现率 − 增长率），假设永续。",
        ).format(number(book, 2), percent(equity_return))
    elif cash and cash > 0:
        values = [(rate, growth, _discounted(cash, rate, growth)) for rate in DISCOUNT_RATES for growth in GROWTH_RATES]
        method = say(
            "Free cash flow of {} a share grows at the rate shown for {} years, then at {} for ever. "
            "Cash and debt are left out.",
            "每股自由现金流{}按表中增速增长{}年，此后按{}永续增长；未计入现金与负债。",
        ).format(number(cash, 2), GROWTH_YEARS, percent(TERMINAL_GROWTH, 0))
    else:
        return [], None
    method += say(
        " The rates are the same for every company: an illustration, not a forecast.",
        "各公司均用同一组假设，仅供参照，并非预测。",
    )
    return [
        Scenario(discount_rate=rate, growth=growth, value_per_share=round(each, 2)) for rate, growth, each in values
    ], method


def _discounted(cash: float, rate: float, growth: float) -> float:
    flows = [cash * ((1 + growth) / (1 + rate)) ** year for year in range(1, GROWTH_YEARS + 1)]
    return sum(flows) + flows[-1] * (1 + TERMINAL_GROWTH) / (rate - TERMINAL_GROWTH)
