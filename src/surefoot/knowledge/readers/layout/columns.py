"""Splits a page into its columns of text, in reading order."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from surefoot.knowledge.readers.layout.lines import is_bullet, lines_of
from surefoot.knowledge.readers.layout.page import Line, Phrase, Rule
from surefoot.knowledge.readers.layout.wording import is_amount, is_figure

# In units of the type's size: the narrowest column of prose, and the blank strip that parts two bands of a page.
_COLUMN_WIDTH, _BAND_GAP = 7, 2.2
_ROW_HEIGHT = 14
# Bounds the work on a page with many aligned phrases, such as a wide table of text.
_MOST_GUTTERS, _MOST_DEPTH = 8, 12


def regions_of(phrases: list[Phrase], rules: Sequence[Rule], depth: int = 0) -> Iterator[list[Phrase]]:
    """Groups of phrases, each to be read from top to bottom."""
    phrases = sorted(phrases, key=lambda phrase: phrase.baseline)
    for gutter in _gutters(phrases) if depth < _MOST_DEPTH else ():
        for start, end in _stretches(phrases, gutter, rules):
            left, right = _sides(phrases[start:end], gutter)
            is_row = _is_between_rules(phrases[start:end], gutter, rules)
            if _are_columns(left, _next_column(right, gutter), is_between_rules=is_row):
                for part in (phrases[:start], left, right, phrases[end:]):
                    yield from regions_of(part, rules, depth + 1)
                return
    if phrases:
        yield phrases


def _gutters(phrases: list[Phrase]) -> list[float]:
    """Places just left of where several lines of words start, with room for a column before them."""
    edge = min((phrase.left for phrase in phrases), default=0)
    starts = Counter(
        round(phrase.left)
        for phrase in phrases
        if phrase.left > edge + _COLUMN_WIDTH * phrase.size and (_is_wordy(phrase) or is_bullet(phrase.text))
    )
    # The last column may hold a single line.
    starts.update(round(each.left) for each in phrases if round(each.left) in starts and each.text.endswith("."))
    common = [left for left, count in starts.most_common(_MOST_GUTTERS) if count + starts[left + 1] > 1]
    # The heading of a column may start a little before its indented lines.
    return [_outdented(left, phrases) - 2.0 for left in sorted(common)]


def _outdented(left: int, phrases: list[Phrase]) -> float:
    before = [each for each in phrases if left - 3 * each.size < each.left < left < each.right]
    start = min((each.left for each in before), default=left)
    return left if any(start - 2 < each.right < left for each in phrases) else start


def _is_wordy(phrase: Phrase) -> bool:
    return phrase.right - phrase.left > 5 * phrase.size and not is_amount(phrase.text)


def _sides(phrases: list[Phrase], gutter: float) -> tuple[list[Phrase], list[Phrase]]:
    return [each for each in phrases if each.left < gutter], [each for each in phrases if each.left >= gutter]


def _stretches(phrases: list[Phrase], gutter: float, rules: Sequence[Rule]) -> Iterator[tuple[int, int]]:
    """The ranges of phrases beside which nothing crosses the gutter: no text, no rule and no table."""
    ruled = _across(rules, gutter)
    crossed = [each.baseline for each in phrases if each.left < gutter < each.right]
    bands: list[list[int]] = []
    for index, phrase in enumerate(phrases):
        if _has_between(crossed, phrase.baseline - phrase.size / 2, phrase.baseline + phrase.size / 2):
            continue
        above = phrases[index - 1].baseline
        if bands and bands[-1][1] == index and _has_between(ruled, above, phrase.baseline):
            bands += [[-1, -1], [index, index + 1]]
        elif bands and bands[-1][1] == index and phrase.baseline - above < _BAND_GAP * phrase.size:
            bands[-1][1] += 1
        else:
            bands.append([index, index + 1])
    start = end = reached = 0
    for first, last in bands:
        right = _sides(phrases[first:last], gutter)[1]
        is_one_table = _are_mostly_figures(right) and not _is_table(lines_of(right, 0), 2)
        if first != reached or is_one_table:
            if end > start:
                yield start, end
            start = end = last if is_one_table else first
        # What follows the columns on one side only, such as the next heading, is left out of them.
        end, reached = last if right and not is_one_table else end, last
        if end == start:
            start = end = last
    if end > start:
        yield start, end


def _has_between(places: list[float], low: float, high: float) -> bool:
    return bisect(places, low) < bisect(places, high)


def _are_mostly_figures(phrases: list[Phrase]) -> bool:
    return sum(is_amount(phrase.text) for phrase in phrases) > len(phrases) / 3


def _is_between_rules(phrases: list[Phrase], gutter: float, rules: Sequence[Rule]) -> bool:
    """Whether a few lines stand between two of several rules across the gutter, as a row of a table does."""
    ruled, first, last = _across(rules, gutter), phrases[0], phrases[-1]
    is_short = last.baseline - first.baseline < _ROW_HEIGHT * first.size
    is_under = _has_between(ruled, first.baseline - 2.5 * first.size, first.baseline)
    return is_short and is_under and len(ruled) > 2


def _across(rules: Sequence[Rule], gutter: float) -> list[float]:
    return sorted(rule.at for rule in rules if rule.start < gutter - 20 and rule.end > gutter + 20)


def _next_column(phrases: list[Phrase], gutter: float) -> list[Phrase]:
    """Of what is right of a gutter, only the nearest column if more columns of words follow it."""
    reach = max((each.right for each in phrases if each.left < gutter + 3 * each.size), default=gutter)
    nearest, further = _sides(phrases, reach)
    return nearest if sum(map(_is_wordy, further)) > len(further) / 2 else phrases


def _are_columns(left: list[Phrase], right: list[Phrase], *, is_between_rules: bool) -> bool:
    """Whether two sides are read one after the other. If not, they are the cells of a table's rows."""
    if len(left) < 2 or not right:
        return False
    one, other = lines_of(left, 0), lines_of(right, 0)
    wrapped_left, wrapped_right = _wrapped(one), _wrapped(other)
    if not (_is_table(one, 2) or _is_table(other, 2)):
        if is_between_rules:
            return False
        if all(sum(is_bullet(line.text.split()[0]) for line in side) > 1 for side in (one, other)):
            return all(len(line.phrases) == 1 for line in one)
        if len(right) == 1:
            return len(wrapped_left) > 1 and _is_sentence(right[0].text)
        # A table of whole sentences would have a row of headings.
        if all(len(line.phrases) == 1 and _is_sentence(line.text) for line in (*one, *other)):
            return True
        if _is_sidebar(one, other, wrapped_right) or _is_sidebar(other, one, wrapped_left):
            return True
    if wrapped_left and wrapped_right:
        widths = sorted(max(line.right for line in side) - min(line.left for line in side) for side in (one, other))
        if widths[1] < 2.5 * widths[0] and not (_is_table(one) or _is_table(other)):
            return not _start_together(one, wrapped_left, other, wrapped_right)
    # In a table each row's cells start together. Beside a column of text, lines fall anywhere.
    if _is_table(one) and len(wrapped_right) > 1:
        return _share(one, [line for line in other if line.baseline not in wrapped_right]) < 0.7
    if _is_table(other) and len(wrapped_left) > 1:
        return _share(other, [line for line in one if line.baseline not in wrapped_left]) < 0.7
    return _is_table(one, 2) and _is_table(other, 2) and _share(one, other) <= 0.5


def _is_sidebar(side: list[Line], prose: list[Line], wrapped: set[float]) -> bool:
    """Whether a side has too many entries of its own to be the labels of the paragraphs beside it."""
    entries = sum(
        len(line.phrases) == 1 and line.text[0].isupper() and line.left < side[0].left + 2 * line.size for line in side
    )
    paragraphs = sum(line.baseline not in wrapped for line in prose)
    is_prose = len(wrapped) >= max(paragraphs, 2)
    return is_prose and entries > paragraphs + 1 and all(len(line.phrases) == 1 for line in (*side, *prose))


def _wrapped(lines: list[Line]) -> set[float]:
    """The baselines of the lines of prose that go on from a full line above."""
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    last_stop = max((line.baseline for line in lines if line.text.endswith(".")), default=float("-inf"))

    def goes_on(above: Line, line: Line) -> bool:
        if line.text[0].islower() or (_is_caseless(line.text[0]) and above.right > right - 4 * line.size):
            return True
        # A line may start with a name or a number, inside a sentence that ends further down.
        return line.baseline <= last_stop and above.text[-1] not in ".:" and len(above.text.split()) > 4

    return {
        line.baseline
        for above, line in pairwise(lines)
        if len(above.phrases) == len(line.phrases) == 1
        and above.right - above.left > max(0.7 * (right - left), _COLUMN_WIDTH * above.size)
        and line.baseline - above.baseline < 2.1 * line.size
        and goes_on(above, line)
    }


def _is_sentence(text: str) -> bool:
    return text.endswith(".") and len(text.split()) > 4


def _is_caseless(letter: str) -> bool:
    return letter.isalpha() and not letter.isupper()


def _start_together(one: list[Line], wrapped: set[float], other: list[Line], others_wrapped: set[float]) -> bool:
    """Whether the sides' paragraphs begin in pairs, whatever their lengths, as cells do."""
    starts = [
        [line for above, line in pairwise(side) if line.baseline - above.baseline > 1.7 * line.size]
        for side in (one, other)
    ]
    is_ragged = len(one) != len(other) or len(wrapped) != len(others_wrapped)
    return is_ragged and len(starts[0]) == len(starts[1]) > 1 and _share(*starts, rows_only=False) == 1


def _is_table(lines: list[Line], rows: int = 3) -> bool:
    return sum(map(_is_row, lines)) >= rows


def _is_row(line: Line) -> bool:
    label, last = line.phrases[0].text, line.phrases[-1].text
    return is_amount(last) and not is_figure(label) and any(map(str.isalpha, label))


def _share(lines: list[Line], others: list[Line], *, rows_only: bool = True) -> float:
    """The share of the rows that have one of `others` on their baseline."""
    rows = [line for line in lines if not rows_only or _is_row(line)]
    return sum(any(abs(row.baseline - other.baseline) < 0.1 * row.size for other in others) for row in rows) / len(rows)
