"""Finds a statement's totals by arithmetic: a total is a row that its neighbours add up to, in every column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from surefoot.apps.research.statement import Row, Term
from surefoot.apps.research.statements import vocabulary as words

# The ways to add and subtract rows that are tried for one total.
MAX_WAYS = 2**14
# How likely a sum may be to come out by chance: for any row, and for one whose caption suggests a total.
_CHANCE, _CHANCE_IF_SUGGESTED = 2e-4, 0.02
# A row that starts "of which" may have so many more of its kind after it.
_MORE_MEMOS = 3

_Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Footing:
    rows: list[Row]
    # After each row with figures, the rows so far that no total has taken in.
    open_after: dict[int, tuple[int, ...]]


def add_up(rows: Sequence[Row], *, any_may_subtract: bool = False) -> Footing:
    """`any_may_subtract` is for an income statement, which may print costs with either sign."""
    return _Adder(rows, any_may_subtract).footing()


def are_equal(total: Row, terms: Sequence[tuple[Row, int]]) -> bool:
    """Whether the rows, each with its sign, come to `total` in every column, but for rounding."""
    slack = (total.step + sum(row.step for row, _ in terms)) / 2
    return all(
        abs((value or 0) - sum(sign * (row.values[at] or 0) for row, sign in terms)) <= slack * 1.001
        for at, value in enumerate(total.values)
    )


class _Adder:
    def __init__(self, rows: Sequence[Row], any_may_subtract: bool) -> None:
        self._rows, self._any_may_subtract = list(rows), any_may_subtract
        self._captions = [words.plain(row.caption) for row in rows]
        self._money = [at for at, row in enumerate(rows) if row.measure == "money" and any(row.values)]
        # In units of the finest digit, sums are whole numbers and so are exact.
        unit = min((rows[at].step for at in self._money), default=1)
        self._steps = [row.step / unit for row in rows]
        self._values = np.rint(np.array([[value or 0 for value in row.values] for row in rows], float) / unit)
        self._memos = {at for at, row in enumerate(rows) if words.MEMO.search(row.caption)}
        self._maybe_memos = {at + n for at in self._memos for n in range(1, _MORE_MEMOS + 1)} - self._memos

    def footing(self) -> Footing:
        below = self._totals_above_their_parts()
        taken = self._memos | {term.row for terms in below.values() for term in terms}
        stack: list[int] = []
        open_after = {}
        for at in (at for at in self._money if at not in taken):
            is_minority = words.is_minority(self._captions[at]) and not words.TOTAL.search(self._captions[at])
            terms = None if is_minority else self._terms(at, stack[::-1])
            if terms:
                del stack[-len(terms) :]
                self._rows[at] = replace(self._rows[at], parts=self._with_nil_rows(terms, at))
            elif at in below:
                self._rows[at] = replace(self._rows[at], parts=tuple(term for term in below[at] if term.sign))
            elif words.TOTAL.search(self._captions[at]) and stack and not self._rows[stack[-1]].is_broken:
                self._rows[at] = self._broken(at, stack)
            stack.append(at)
            if is_minority and self._any_may_subtract and len(stack) > 2 and self._shares_out(stack[-3], stack[-2:]):
                del stack[-2:]
            open_after[at] = tuple(stack)
        for at in below.keys() & taken:
            self._rows[at] = replace(self._rows[at], parts=tuple(term for term in below[at] if term.sign))
        return Footing(self._rows, open_after)

    def _shares_out(self, whole: int, shares: Sequence[int]) -> bool:
        return are_equal(self._rows[whole], [(self._rows[at], 1) for at in shares])

    def _broken(self, at: int, stack: list[int]) -> Row:
        """It takes the place of the rows since the last total, so that the totals around it can still be proved."""
        count = len(stack)
        while stack and not (self._rows[stack[-1]].parts or self._rows[stack[-1]].is_broken):
            stack.pop()
        # After another total, it may be a line that is given without its parts.
        return replace(self._rows[at], is_broken=len(stack) < count)

    def _with_nil_rows(self, terms: Sequence[Term], total: int) -> tuple[Term, ...]:
        """A row of dashes between two parts is a part too."""
        parts = {term.row: term.sign for term in terms if term.sign}
        for at in range(min(parts) + 1, total):
            row = self._rows[at]
            follows_a_part = max(each for each in (*self._money, *parts) if each < at) in parts
            following = min(each for each in self._money if each > at)
            is_inside = following == total or (following in parts and not self._rows[following].parts)
            if follows_a_part and is_inside and not row.is_blank and not any(row.values) and at not in self._memos:
                parts[at] = parts.get(following, 1)
        return tuple(Term(at, sign) for at, sign in sorted(parts.items()))

    def _totals_above_their_parts(self) -> dict[int, list[Term]]:
        """As in Chinese statements. The lowest come first, since a part may have parts of its own."""
        found: dict[int, list[Term]] = {}
        following: list[int] = []
        inner: set[int] = set()
        for place, at in reversed(list(enumerate(self._money))):
            if at in inner:
                continue
            candidates = list(self._may_be_parts(at, following[::-1]))
            if candidates and (terms := self._terms(at, candidates, is_above=True)):
                found[at] = terms
                del following[-len(terms) :]
            elif self._captions[at].endswith("净收入") and (terms := self._terms(at, self._money[:place][:-3:-1])):
                # A bank's revenue leads its parts, though a net income among them may follow its own two.
                found[at] = terms
                inner.update(term.row for term in terms)
            following.append(at)
        return found

    def _may_be_parts(self, total: int, following: Sequence[int]) -> Iterator[int]:
        row = self._rows[total]
        leads = total + 1 in self._memos or words.LEADS_ITS_PARTS.search(row.caption)
        for at in following:
            # In "Property / Less depreciation / Property, net", the last is the total, however it is set in.
            is_set_in = row.caption and self._rows[at].indent > row.indent and not words.NET.search(self._captions[at])
            ends_them = words.TOTAL.search(self._captions[at]) or words.NUMBERED.match(self._rows[at].caption)
            if ends_them or not (leads or is_set_in):
                return
            yield at

    def _signs(self, at: int, total: int, is_above: bool, is_first: bool) -> tuple[int, ...]:
        caption = self._captions[at]
        is_netted = (self._rows[at].parts or words.TOTAL.search(caption)) and words.NET.search(self._captions[total])
        signs = (1, -1) if self._any_may_subtract or is_netted or words.DEDUCTED.search(caption) else (1,)
        may_be_memo = (at in self._maybe_memos or at in self._memos) and not (is_above and is_first)
        return (*signs, 0) if may_be_memo and not self._rows[at].parts else signs

    def _terms(self, total: int, nearest_first: Sequence[int], *, is_above: bool = False) -> list[Term] | None:
        """The fewest of these rows that come to the total exactly, or else those that come nearest by rounding."""
        is_suggested = is_above or bool(words.SUGGESTS_A_TOTAL.search(self._captions[total]))
        target = self._values[total]
        # Each way of signing the rows so far, and its sum. The first adds them all.
        sums, ways = np.zeros((1, len(target))), np.zeros((1, 0), np.int8)
        spread, slack = np.abs(target), self._steps[total] / 2
        best: tuple[float, list[Term]] | None = None
        for count, at in enumerate(nearest_first, 1):
            signs = self._signs(at, total, is_above, count == 1)
            if len(sums) * len(signs) > MAX_WAYS:
                # A long list of costs has one sign throughout.
                uniform = np.abs(np.diff(ways, axis=1)).astype(bool).sum(axis=1) <= 2
                sums, ways = sums[uniform], ways[uniform]
            sums = np.concatenate([sums + sign * self._values[at] for sign in signs])
            ways = np.hstack([np.tile(ways, (len(signs), 1)), np.repeat(signs, len(ways))[:, None].astype(np.int8)])
            spread, slack = np.maximum(spread, np.abs(self._values[at])), slack + self._steps[at] / 2
            errors = np.abs(sums - target).max(axis=1)
            way = int(errors.argmin())
            error = float(errors[way])
            if error > slack or (best and error >= best[0]) or not ways[way, -1] or (count == 1 and error):
                continue
            tried = 1 if way == 0 else len(sums)
            chance = tried * _chance(error, min(self._steps[each] for each in (total, at)), spread)
            is_plain = is_suggested and way == 0 and error <= self._steps[total] * (spread.max() > 50)
            if is_plain or chance < (_CHANCE_IF_SUGGESTED if is_suggested else _CHANCE):
                best = error, [Term(row, int(sign)) for row, sign in zip(nearest_first, ways[way], strict=False)]
                if error == 0:
                    break
        return best[1] if best else None


def _chance(error: float, step: float, spread: _Numbers) -> float:
    """That figures of this size come so near to a total by accident, in every column at once."""
    return float(np.minimum((2 * error + step) / np.maximum(spread, 1), 1).prod())
