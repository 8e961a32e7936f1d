"""The company, and what its evidence ties to it."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from surefoot.apps.research.analysis.metrics import CATALOGUE
from surefoot.apps.research.analysis.results import Analysis
from surefoot.apps.research.analysis.signals import TITLES
from surefoot.apps.research.analysis.timeline import Timeline, cause_of
from surefoot.apps.research.evidence import Citation, Evidence
from surefoot.apps.research.fiscal_calendar import RECENT
from surefoot.apps.research.wording import Voice

Kind = Literal["company", "industry", "document", "metric", "risk", "event", "segment", "counterparty"]

# What a reader can follow in one picture.
MAX_EVENTS = 25
KEY_METRICS = (
    *("revenue_growth", "net_income_growth", "gross_margin", "net_margin", "return_on_equity", "cash_conversion"),
    *("liabilities_to_assets", "free_cash_flow_margin", "efficiency_ratio", "credit_cost", "bad_loan_ratio"),
)
_TESTED = {
    "WEAK_CASH_EARNINGS": "cash_conversion",
    "PROFIT_CASH_FLOW_DIVERGENCE": "net_income_growth",
    "RECEIVABLE_GROWS_FASTER_THAN_REVENUE": "revenue_growth",
    "HIGH_LEVERAGE": "liabilities_to_assets",
    "PROFITABILITY_TREND_WEAKENING": "gross_margin",
}


@dataclass(frozen=True)
class Node:
    id: str
    kind: Kind
    label: str
    citations: tuple[Citation, ...] = ()
    value: float | None = None
    day: date | None = None


@dataclass(frozen=True)
class Edge:
    source: str
    verb: str
    target: str
    citations: tuple[Citation, ...]


@dataclass(frozen=True)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def build_graph(evidence: Evidence, analysis: Analysis, timeline: Timeline) -> Graph:
    say, company = Voice(evidence.language), evidence.company
    nodes = {"company": Node("company", "company", company.name or evidence.symbol)}
    edges: dict[tuple[str, str, str], Edge] = {}

    def tie(source: str, verb: str, target: str, citations: tuple[Citation, ...]) -> None:
        if source in nodes and target in nodes:
            edges[source, verb, target] = Edge(source, verb, target, citations)

    def add(verb: str, node: Node) -> None:
        nodes[node.id] = node
        tie("company", verb, node.id, node.citations)
        for name in dict.fromkeys(citation.document for citation in node.citations):
            own = tuple(citation for citation in node.citations if citation.document == name)
            nodes.setdefault(f"document:{name}", Node(f"document:{name}", "document", name, own[:1]))
            tie(f"document:{name}", "supports", node.id, own)

    if company.industry and company.industry_source:
        add("belongs to", Node("industry", "industry", company.industry, (company.industry_source,)))
    if latest := analysis.latest:
        for code in (code for code in KEY_METRICS if code in analysis.metrics[latest.end]):
            figure = analysis.metrics[latest.end][code]
            label = f"{say(*CATALOGUE[code].name)} {CATALOGUE[code].printed(figure.value)}"
            citations = tuple(fact.citation for fact in figure.facts)
            add("measures", Node(f"metric:{code}", "metric", label, citations, round(figure.value, 6), latest.end))
    annual = [text for text in evidence.texts if text.mentions]
    for text in sorted(annual, key=lambda text: text.period or date.min)[-1:]:
        for each in text.mentions:
            kind: Kind = "counterparty" if each.revenue is None else "segment"
            node = Node(f"{each.role}:{each.name}", kind, each.name, (each.citation,), each.revenue, text.period)
            add(f"has {each.role}", node)
    last = max((event.date for event in timeline.events), default=date.min)
    signals = [signal for signal in analysis.signals if last - signal.period_end < RECENT]
    causes = {cause_of(signal) for signal in signals}
    events = [event for event in timeline.events if event.kind != "signal"]
    # Routine filings are many, and would crowd out the one that raised a risk.
    shown = {event.id for event in sorted(events, key=lambda event: event.id in causes)[-MAX_EVENTS:]}
    for event in (event for event in events if event.id in shown):
        add("reports", Node(f"event:{event.id}", "event", event.title, event.citations, None, event.date))
    for relation in timeline.relations:
        if source := nodes.get(f"event:{relation.source}"):
            tie(source.id, relation.verb, f"event:{relation.target}", source.citations)
    # Signals come oldest first, so each risk's node is its latest.
    for signal in signals:
        risk = f"risk:{signal.code}"
        add("faces", Node(risk, "risk", say(*TITLES[signal.code]), signal.citations, None, signal.period_end))
        tie(f"event:{cause_of(signal)}", "raises", risk, signal.citations)
        tie(risk, "concerns", f"metric:{_TESTED.get(signal.code)}", signal.citations)
    for text in evidence.texts:
        node = Node(f"document:{text.document}", "document", text.document, (text.citation,), None, text.filed)
        nodes[node.id] = node
        tie("company", "filed", node.id, node.citations)
    return Graph(list(nodes.values()), list(edges.values()))
