"""A statement's rows as a tree of totals, and the lines that have been found in it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from surefoot.apps.research.statement import Row, Term
from surefoot.apps.research.statements import vocabulary as words
from surefoot.apps.research.statements.footing import Footing

# A row that cannot be classified withholds a figure if it is more than this share of it.
MATERIAL = 0.01

_SECTION = re.compile(r"liabilit|assets|equity|capitali[sz]ation|commitments|负债|资产|权益")


class Outline:
    def __init__(self, footing: Footing, proposals: Mapping[str, str], *, is_exported: bool = False) -> None:
        """`proposals` are the classes that a model gave, by caption."""
        self.rows, self.open_after, self._proposals = footing.rows, footing.open_after, proposals
        self.parents = {term.row: Term(at, term.sign) for at, row in enumerate(self.rows) for term in row.parts}
        self.money = [at for at, row in enumerate(self.rows) if row.measure == "money" and not row.is_blank]
        self.labels = [self._label(at) for at in range(len(self.rows))]
        self.foots, self._is_exported = False, is_exported
        self.lines: dict[str, tuple[Term, ...]] = {}
        self.doubts: dict[str, tuple[int, ...]] = {}
        self.proposed: dict[int, str] = {}

    def _label(self, at: int) -> str:
        """A total that says only "Total", or nothing, is named by the heading over its parts."""
        caption = words.plain(self.rows[at].caption)
        if caption in ("", "total", "subtotal", "net", "合计", "小计") and self.rows[at].parts:
            first = min(self.leaves(at))
            # Of "Assets" and "Current assets", the inner total takes the inner heading.
            depth = sum(min(self.leaves(each)) == first for each in self.below(at) if self.rows[each].parts)
            if first > depth and all(row.is_blank for row in self.rows[first - depth - 1 : first]):
                return f"total {words.plain(self.rows[first - depth - 1].caption)}"
        return caption

    def is_proved(self, total: int | None) -> bool:
        """Whether the rows of a total are surely all there. A vendor leaves some rows out, but not of every total."""
        if self.foots or total is None or not self._is_exported:
            return self.foots
        return bool(self.rows[total].parts) and not any(
            self.rows[at].is_broken or self._is_bare(at) for at in self.below(total)
        )

    def _is_bare(self, at: int) -> bool:
        return bool(words.TOTAL.search(self.labels[at])) and not self.rows[at].parts and any(self.rows[at].values)

    def heading(self, at: int) -> str:
        return heading_of(self.rows, at)

    def groups(self, at: int, *, loosely: bool = False) -> list[str]:
        """What the lesser totals and headings over a row call it.

        A heading counts where the row is set in under it, or `loosely`, wherever no total has come between them.
        """
        labels = [self.labels[each].removeprefix("total ") for each in self.above(at)]
        heading = next((each for each in reversed(range(at)) if self.rows[each].is_blank), None)
        if heading is not None:
            indent, between = self.rows[heading].indent, self.rows[heading + 1 : at + 1]
            is_open = not any(row.parts or row.indent < between[0].indent for row in between)
            labels += [self.labels[heading]] * (all(row.indent > indent for row in between) or (loosely and is_open))
        return [each for each in labels if not _SECTION.search(each)]

    def highest(self, rows: Iterable[int]) -> list[int]:
        """Without those that are parts of another of them."""
        own = set(rows)
        return sorted(at for at in own if not own.intersection(self.above(at)))

    def below(self, total: int) -> Iterator[int]:
        for term in self.rows[total].parts:
            yield term.row
            yield from self.below(term.row)

    def above(self, at: int) -> Iterator[int]:
        while at in self.parents:
            at = self.parents[at].row
            yield at

    def leaves(self, total: int) -> dict[int, int]:
        """The rows that have no parts, each with the sign that it has in the total."""
        parts = self.rows[total].parts
        if not parts:
            return {total: 1}
        return dict(sorted((at, sign * own) for row, sign in parts for at, own in self.leaves(row).items()))

    def sign_in(self, at: int, total: int) -> int:
        """0 if the row is no part of the total."""
        sign = 1
        while at != total and at in self.parents:
            at, sign = self.parents[at].row, sign * self.parents[at].sign
        return sign if at == total else 0

    def size(self, at: int) -> float:
        return sum(value or 0 for value in self.rows[at].values)

    def matching(self, pattern: str, among: Iterable[int] | None = None, unless: str = "(?!)") -> list[int]:
        wanted, unwanted = words.any_of(pattern), words.any_of(unless)
        rows = self.money if among is None else among
        return [at for at in rows if wanted.search(self.labels[at]) and not unwanted.search(self.labels[at])]

    def whole(self, pattern: str, among: Iterable[int] | None = None, unless: str = "(?!)") -> int | None:
        """The first row that matches, or the highest total of it that matches too, as a net amount does its gross."""
        found = self.matching(pattern, among, unless)
        if not found:
            return None
        return next((at for at in reversed([*self.above(found[0])]) if at in found), found[0])

    def name(self, line: str, at: int | None, sign: int = 1) -> None:
        if at is not None:
            self.lines.setdefault(line, (Term(at, sign),))

    def add(self, line: str, signs: Mapping[int, int]) -> None:
        if signs:
            self.lines.setdefault(line, tuple(Term(at, sign) for at, sign in sorted(signs.items())))

    def class_of(self, at: int, known: words.Classes, *, by_words: bool = True) -> str | None:
        """By its caption, or else by its XBRL tag, or else as a model proposed."""
        row = self.rows[at]
        tag = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", row.tag.rpartition(":")[2])
        for caption in (self.labels[at], words.plain(tag)) if by_words else ():
            if (found := words.class_of(caption, known)) not in (None, "unknown"):
                return found
        if (proposal := self._proposals.get(row.caption)) in dict(known).keys() - {"unknown"}:
            self.proposed[at] = proposal
            return proposal
        return None

    def settle(self, line: str, members: Mapping[int, int], unknown: Iterable[int]) -> bool:
        """Gives the line its rows, unless a row that may belong to it is large enough to matter."""

        def matters(at: int) -> bool:
            columns = enumerate(self.rows[at].values)
            known = ([self.rows[each].values[column] or 0 for each in members] for column, _ in columns)
            return any(
                abs(v or 0) > MATERIAL * abs(sum(own)) for v, own in zip(self.rows[at].values, known, strict=True)
            )

        if doubtful := tuple(filter(matters, unknown)):
            self.doubts[line] = doubtful
            return False
        self.lines[line] = tuple(Term(at, sign) for at, sign in sorted(members.items()))
        return True


def heading_of(rows: Sequence[Row], at: int) -> str:
    """The nearest caption above that has no figures."""
    return next((words.plain(row.caption) for row in reversed(rows[:at]) if row.is_blank), "")
