"""Joins words into phrases, with their superscripts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from surefoot.knowledge.characters import collapse, lowered, raised
from surefoot.knowledge.readers.layout.lines import SPACE, rows_of
from surefoot.knowledge.readers.layout.page import STRUCK, Phrase, Word
from surefoot.knowledge.readers.layout.wording import UNSPACED, is_amount, is_figure

# Distances are in units of the type's size. A typewriter's space is 0.6.
_PHRASE_GAP, _FIGURE_GAP = 0.8, 0.4
_SAME_BASELINE = 0.15
_MARK_CHARS, _SAMPLED_WORDS = 16, 200
# Word processors set a narrow gap between digits and Chinese, as before these.
_UNITS = "年月日季元万亿千百个吨股倍天人次号"
_NOTE_MARK = re.compile(r"(?:\(\w\w?\),? ?)+")
_LEADER = re.compile(r"[.·…]{4,}|……|___+")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def phrases_of(words: Sequence[Word]) -> list[Phrase]:
    prints_spaces = _prints_spaces(words)
    rows = rows_of(words, _SAME_BASELINE)
    _attach_marks(rows)
    runs = (run for row in rows if row for run in _unstretched(list(_runs(row, prints_spaces=prints_spaces))))
    phrases = (_phrase(part, prints_spaces=prints_spaces) for run in runs for part in _without_leaders(run))
    return [phrase for phrase in phrases if phrase.text]


def _prints_spaces(words: Sequence[Word]) -> bool:
    """Whether the file has a character for each space. Then a gap without one is the border of a cell."""
    pairs = pairwise(words[:_SAMPLED_WORDS])
    inside = [b.spaced for a, b in pairs if 0 < b.left - a.right < b.size and a.text.isalpha() and b.text.islower()]
    return inside.count(None) <= inside.count(True) / 4


def _attach_marks(rows: list[list[Word]]) -> None:
    """Move each superscript and subscript into the row of the word that it belongs to."""
    for index, row in enumerate(rows):
        near = [
            other
            for other in rows[max(index - 3, 0) : index + 4]
            if row and other and other is not row and abs(other[0].baseline - row[0].baseline) < 1.2 * other[0].size
        ]
        if not near or (len(row) > 3 and min(word.size for word in row) > 0.9 * max(each[0].size for each in near)):
            continue
        for run in list(_runs(row)):
            if len(run) < 6 and sum(len(word.text) for word in run) <= _MARK_CHARS:
                _attach(run, row, near)


def _attach(run: list[Word], row: list[Word], near: list[list[Word]]) -> None:
    mark = run[0]._replace(text=_text(run), right=run[-1].right)
    is_note = _NOTE_MARK.fullmatch(mark.text)
    for other in sorted(near, key=lambda other: abs(other[0].baseline - mark.baseline - 0.3 * other[0].size)):
        for host in other:
            gap = max(mark.left - host.right, host.left - mark.right) / host.size
            rise = (host.baseline - mark.baseline) / host.size
            is_small = 0.4 * host.size < mark.size < 0.9 * host.size
            # A note's mark may have a narrow column of its own, beside the figures.
            reach = 2.5 if is_note and is_small and rise > 0 and mark.left > host.left else 0.7
            if not (-0.3 < gap < reach and -0.4 < rise < 0.75):
                continue
            if is_small or (0.9 * host.size <= mark.size <= host.size and gap < SPACE and mark.left > host.left):
                text = raised(mark.text) if rise > 0 else lowered(mark.text)
                other.append(
                    mark._replace(text=text, baseline=host.baseline, size=host.size, emphasised=host.emphasised)
                )
                other.sort(key=lambda word: word.left)
                row[:] = [word for word in row if word not in run]
                return


def _runs(row: list[Word], *, prints_spaces: bool = False) -> Iterator[list[Word]]:
    run = [last := row[0]]
    for word in row[1:]:
        gap = (word.left - last.right) / max(word.size, last.size)
        if gap < -0.2 and word.text == last.text and word.left - last.left < 0.15 * word.size:
            continue  # Some programs make bold type by printing a word twice.
        # Most words follow another word, and are not looked at more closely.
        is_after_figure = not last.text[-1].islower()
        if gap > _PHRASE_GAP or (is_after_figure and _ends_a_cell(run, word, gap, row[-1], prints_spaces)):
            yield run
            run = []
        run.append(last := word)
    yield run


def _ends_a_cell(run: list[Word], word: Word, gap: float, final: Word, prints_spaces: bool) -> bool:
    last = run[-1]
    if word.text == "€" or (word.text in "$£¥" and final.text == word.text):
        return False  # This sign follows its figure.
    if word.text[0] in _UNITS and gap < _FIGURE_GAP:
        return False
    if len(run) < 3 and word.text[0].isalnum() and last.text[-1] in "0123456789)%€" and is_figure(_text(run)):
        # A spreadsheet sets a figure to the right, and the text in the next cell to the left.
        widths = [(each.right - each.left) / len(each.text) / each.size for each in (last, word)]
        is_typed = all(abs(width - gap) < 0.01 for width in widths)
        if (gap > 0.45 and not is_typed and not is_figure(word.text)) or (
            prints_spaces and word.spaced is None and gap > SPACE
        ):
            return True
    return _starts_a_figure(run, word, gap)


def _starts_a_figure(run: list[Word], word: Word, gap: float) -> bool:
    """Columns of figures may stand as close as words do. A narrow gap can also part the thousands of one figure."""
    last = run[-1].text
    if last[-1] in ",." or not (is_figure(last) or last in ")%" or last[-1] == "⁾"):
        return False
    if word.text in "$€£¥":
        return not is_amount(last) or len(run) < 3 or gap > _FIGURE_GAP or not word.spaced
    # A dash after other words is punctuation, or joins a range.
    if last in "—–-" and len(run) > 1 and run[-2].text not in "$€£¥":
        return False
    is_thousands = last[-1].isdigit() and "," not in last
    is_plain = not (word.spaced or is_thousands or word.text in "—–-" or last in "–-")
    return gap > (0.2 if is_plain else _FIGURE_GAP) and is_figure(word.text)


def _unstretched(runs: list[list[Word]]) -> list[list[Word]]:
    """Rejoin the words of a justified line, which are told from cells by their equal gaps."""
    if len(runs) < 4:
        return runs
    gaps = [(after[0].left - before[-1].right) / after[0].size for before, after in pairwise(runs)]
    joined, at = [], 0
    for _, group in groupby(gaps, key=lambda gap: round(gap * 12)):
        count = len(list(group))
        own = runs[at : at + count + 1]
        words = [run[0].text for run in own if len(run) == 1 and not is_figure(run[0].text)]
        is_stretched = count > 2 and gaps[at] < 4 and len(words) > max(count - 1, 3) and len(set(map(len, words))) > 2
        joined += [is_stretched] * count
        at += count
    whole = [runs[0]]
    for run, is_joined in zip(runs[1:], joined, strict=True):
        if is_joined:
            whole[-1] += run
        else:
            whole.append(run)
    return whole


def _text(run: list[Word]) -> str:
    pieces, last = [run[0].text], run[0]
    for word in run[1:]:
        gap = (word.left - last.right) / word.size
        is_spaced = word.spaced or gap > 0.5
        if word.spaced is None and not is_spaced:
            is_spaced = gap > SPACE and not (UNSPACED.match(last.text[-1]) and UNSPACED.match(word.text))
        pieces.append(f" {word.text}" if is_spaced else word.text)
        last = word
    text = "".join(pieces)
    if not text.isascii() and len(_RIGHT_TO_LEFT.findall(text)) > len(text) / 2:
        return " ".join(reversed(text.split()))
    return text


def _without_leaders(run: list[Word]) -> list[list[Word]]:
    """The run, in parts where dots lead from a label to its figure, or a line waits to be filled in."""
    if not _LEADER.search("".join([word.text for word in run])):
        return [run]
    pieces: list[list[Word]] = [[]]
    for index, word in enumerate(run):
        if word.text == "." and any(
            each.text == "." for each in run[max(index - 1, 0) : index + 2] if each is not word
        ):
            pieces.append([])
            continue
        step, start = (word.right - word.left) / len(word.text), 0
        for end, following in [*(found.span() for found in _LEADER.finditer(word.text)), (len(word.text), 0)]:
            if end > start:
                left = word.left + step * start
                pieces[-1].append(word._replace(text=word.text[start:end], left=left, right=word.left + step * end))
            if start := following:
                pieces.append([])
    return [piece for piece in pieces if piece]


def _phrase(run: list[Word], *, prints_spaces: bool) -> Phrase:
    # The middle word gives the size: bullets and footnote marks at the ends have their own.
    first, middle, last = run[0], run[len(run) // 2], run[-1]
    emphasised = middle.emphasised and last.emphasised and first.emphasised
    text, cuts = _text(run), _cuts(run, prints_spaces=prints_spaces) if 1 < len(run) < 12 else ()
    if STRUCK in text:
        text, cuts = collapse(text.replace(STRUCK, " ")), ()
    return Phrase(text, first.left, last.right, middle.baseline, middle.size, emphasised, (), cuts)


def _cuts(run: list[Word], *, prints_spaces: bool) -> tuple[tuple[int, float, float], ...]:
    """The gaps that are wider than the run's other spaces, or that are no space in a file which prints its spaces."""
    gaps = [(after.left - before.right) / after.size for before, after in pairwise(run)]
    spaces = [gap for gap in gaps if gap > SPACE]
    wide = max(_FIGURE_GAP, 1.4 * min(spaces)) if len(spaces) > 1 else _FIGURE_GAP
    return tuple(
        (len(_text(run[:at])), run[at - 1].right, run[at].left)
        for at, gap in enumerate(gaps, 1)
        if gap > wide
        or (
            prints_spaces
            and run[at].spaced is None
            and gap > 0
            and run[at - 1].text[-1] not in _UNITS
            and run[at].text[0] not in _UNITS
        )
    )
