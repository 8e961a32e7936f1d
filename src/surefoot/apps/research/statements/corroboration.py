"""Sets XBRL tags against the statements that they tag.

Company facts list tags and no statement, so they cannot show that a tag, or a sum of tags, is the whole of a line.
A way of getting the line from tags is trusted for other periods once a statement that foots has given the same value.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.sources.amounts import total
from surefoot.apps.research.sources.taxonomy import LINE_OF_TAG
from surefoot.apps.research.statements.figures import PROVED
from surefoot.apps.research.statements.precedence import agree

# Lines that may be several rows, of which a tag can be just one.
_COMPOSED = (
    *("debt", "current_debt", "long_term_debt", "liquid_funds", "securities"),
    *("cost_of_revenue", "capital_expenditure", "depreciation", "dividends"),
)
# By their definitions, these leave nothing out.
_WHOLE = {
    "debt": (
        {"us-gaap:DebtCurrent", "us-gaap:LongTermDebtNoncurrent"},
        {"us-gaap:DebtCurrent", "us-gaap:LongTermDebtAndCapitalLeaseObligations"},
    ),
    "cost_of_revenue": ({"us-gaap:CostOfRevenue"}, {"ifrs-full:CostOfSales"}),
}

_Key = tuple[str, date | None, date]


def corroborated(facts: Sequence[Fact]) -> list[Fact]:
    tagged: dict[_Key, dict[str, list[Fact]]] = defaultdict(lambda: defaultdict(list))
    for fact in sorted((fact for fact in facts if fact.tag in LINE_OF_TAG), key=lambda fact: fact.rank):
        tagged[fact.filing, fact.start, fact.end][fact.line].append(fact)
    verdicts: dict[tuple[str, frozenset[str]], bool] = {}
    kept = []
    for fact in (fact for fact in facts if fact.tag not in LINE_OF_TAG):
        own = tagged.get((fact.filing, fact.start, fact.end), {})
        if fact.line in _COMPOSED:
            if fact.rank == PROVED and (terms := _terms(fact.line, own)):
                key = fact.line, frozenset(term.tag for term in terms)
                verdicts[key] = verdicts.get(key, True) and agree(fact, _sum(fact.line, terms))
        elif own.get(fact.line) and not any(agree(fact, each) for each in own[fact.line]):
            # The company's own tag says which row a line is, better than a reading of the caption does.
            continue
        kept.append(fact)
    kept += (fact for fact in facts if fact.tag in LINE_OF_TAG and fact.line not in _COMPOSED)
    for own in tagged.values():
        for line in _COMPOSED:
            terms = _terms(line, own)
            if terms and verdicts.get((line, frozenset(term.tag for term in terms)), _is_whole(line, terms, own)):
                # The others of one line are its translations, and its lesser tags.
                kept += (
                    [each for each in own[line] if each.tag == terms[0].tag]
                    if terms[0].line == line
                    else [_sum(line, terms)]
                )
    return kept


def _terms(line: str, tagged: Mapping[str, Sequence[Fact]]) -> list[Fact]:
    def best(*lines: str) -> list[Fact]:
        return [tagged[each][0] for each in lines if tagged.get(each)]

    if line == "debt":
        lasting = best("long_term_debt", "bonds")
        if not lasting and best("term_debt"):
            return best("short_term_debt", "term_debt")
        terms = (best("current_debt") or best("short_term_debt", "maturing_debt")) + lasting
    else:
        terms = best("cash", "securities") if line == "liquid_funds" and best("cash") else best(line)
    return terms if len({term.unit for term in terms}) == 1 else []


def _is_whole(line: str, terms: Sequence[Fact], tagged: Mapping[str, Sequence[Fact]]) -> bool:
    """For tags that no statement at hand bears on."""
    if line == "liquid_funds":
        return len(terms) == 2
    if line == "cost_of_revenue" and tagged.get("gross_profit"):
        rest = (replace(each, value=each.value - tagged["gross_profit"][0].value) for each in tagged.get("revenue", ()))
        return any(agree(terms[0], each) for each in rest)
    return line not in _WHOLE or {term.tag for term in terms} in _WHOLE[line]


def _sum(line: str, terms: Sequence[Fact]) -> Fact:
    if len(terms) == 1:
        return replace(terms[0], line=line)
    tag, value = " + ".join(term.tag for term in terms), total(term.value for term in terms)
    return replace(terms[0], line=line, tag=tag, value=value, rows=tuple(terms))
