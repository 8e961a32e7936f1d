"""Stock splits, as restated share counts show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from math import log

from surefoot.apps.research.evidence import Fact
from surefoot.apps.research.statements.derivations import Figure
from surefoot.apps.research.statements.precedence import recency

# A restated share count that moves by less than this is a correction; the smallest usual split is 5 for 4.
SPLIT_RATIO = 1.2


@dataclass(frozen=True)
class Split:
    ratio: Fraction
    before: Fact
    after: Fact
    # The day of the first filing that counts the new shares.
    since: date


def find_splits(facts: Sequence[Fact]) -> list[Split]:
    """A split shows as one period's share count restated one way and its earnings per share the other."""
    earnings = {(fact.filing, fact.start, fact.end): fact.value for fact in facts if fact.line == "diluted_eps"}
    previous: dict[tuple[date | None, date], Fact] = {}
    splits: dict[str, Split] = {}
    counts = sorted((fact for fact in facts if fact.line == "diluted_shares" and fact.value > 0), key=recency)
    for count in counts:
        before = previous.get((count.start, count.end), count)
        previous[count.start, count.end] = count
        ratio = count.value / before.value
        old, new = (earnings.get((fact.filing, fact.start, fact.end)) for fact in (before, count))
        if 1 / SPLIT_RATIO < ratio < SPLIT_RATIO or not old or not new:
            continue
        # Without this check, a count mistakenly filed in thousands would pass for a split.
        if 1 / SPLIT_RATIO < old / new / ratio < SPLIT_RATIO:
            whole = Fraction(max(ratio, 1 / ratio)).limit_denominator(4)
            # A filing in between may count the new shares, for periods that no earlier filing gave.
            between = (each for each in counts if before.filed < each.filed <= count.filed)
            since = next(
                (each for each in between if abs(log(each.value / count.value)) < abs(log(each.value / before.value))),
                count,
            )
            splits[count.filing] = Split(whole if ratio > 1 else 1 / whole, before, count, since.filed)
    # A period that a filing skips shows the same split again in a later one.
    distinct: list[Split] = []
    for split in splits.values():
        if not distinct or split.before.filed >= distinct[-1].since:
            distinct.append(split)
    return distinct


def after_splits(figures: dict[str, Figure], splits: Sequence[Split]) -> dict[str, Figure]:
    """A period's figures, with earnings per share and the counts of shares on the latest basis."""
    lines = {"basic_eps", "diluted_eps", "diluted_shares", "shares"} & figures.keys()
    return figures | {line: _adjusted(figures[line], splits, is_count=line.endswith("shares")) for line in lines}


def _adjusted(figure: Figure, splits: Sequence[Split], *, is_count: bool) -> Figure:
    figure = replace(figure, first_reported=None)
    ratio, facts = Fraction(1), figure.facts
    for split in splits:
        if split.since > figure.facts[0].filed:
            ratio, facts = ratio * split.ratio, (*facts, split.before, split.after)
    if ratio == 1:
        return figure
    value = round(figure.value * float(ratio)) if is_count else round(figure.value / float(ratio), 4)
    return Figure(value, facts, f"{figure.facts[0].line} {'×' if is_count else '÷'} {ratio}")
