"""Joins words into phrases, and phrases into lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from operator import attrgetter
from typing import TypeVar

from surefoot.knowledge.characters import lowered, raised
from surefoot.knowledge.readers.layout.page import RAISED, UNSPACED, Line, Phrase, Word, is_figure

# Distances are in units of the type's size. A typewriter's space is 0.6, and a narrow printed one 0.2.
_SPACE, _PHRASE_GAP, _FIGURE_GAP = 0.13, 0.8, 0.4
_SAME_BASELINE = 0.15
_MARK_CHARS = 16
_CURRENCY = re.compile(r"[(（]?(?:[A-Z]{1,2})?[$€£¥￥][(（]?|[(（]")
_CLOSING = re.compile(rf"[)）%]+|[{RAISED}, ]+|bps?|pts?|ppt")
_BULLET = re.compile(r"[•●▪◦■·○➢►√□☐☒\ue000-\uf8ff]|[–—o*-]")
_MARKER = re.compile(
    rf"{_BULLET.pattern}|[(（]\w{{1,4}}[)）]|[{RAISED}*†‡]+|\w{{1,2}}[.)、]|[ivx]+\.|\d\d?(?:\.\d\d?)+[.*+†#]*|第\w{{1,3}}[章节]|(?:item|note|part) [\w.]{{1,5}}\W?",
    re.I,
)
_NOTE_MARK = re.compile(r"(?:\(\w\w?\),? ?)+")
_LEADER = re.compile(r"(?: ?[.·…]){4,} ?|…{2,}|_{3,}")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_T = TypeVar("_T", Word, Phrase)
_LEFT, _BASELINE = attrgetter("left"), attrgetter("baseline")


def phrases_of(words: Iterable[Word]) -> list[Phrase]:
    rows = _rows(words, _SAME_BASELINE)
    _attach_marks(rows)
    return [phrase for row in rows if row for run in _unstretched(list(_runs(row))) for phrase in _phrases(run)]


def lines_of(phrases: Iterable[Phrase], page: int, region: int = 0) -> list[Line]:
    return [Line(_folded(row), page, region) for row in _rows(phrases, 0.4)]


def is_bullet(text: str) -> bool:
    return _BULLET.fullmatch(text) is not None


def _rows(parts: Iterable[_T], tolerance: float) -> list[list[_T]]:
    rows: list[list[_T]] = []
    limit = float("-inf")
    for part in sorted(parts, key=_BASELINE):
        if part.baseline > limit:
            rows.append([])
            limit = part.baseline + tolerance * part.size
        rows[-1].append(part)
    for row in rows:
        row.sort(key=_LEFT)
    return rows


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
            is_small = mark.size < 0.9 * host.size
            # A note's mark may have a narrow column of its own, beside the figures.
            reach = 2.5 if is_note and is_small and rise > 0 and mark.left > host.left else 0.7
            if not (-0.3 < gap < reach and -0.4 < rise < 0.75):
                continue
            if is_small or (mark.size <= host.size and gap < _SPACE and mark.left > host.left):
                text = raised(mark.text) if rise > 0 else lowered(mark.text)
                other.append(
                    mark._replace(text=text, baseline=host.baseline, size=host.size, emphasised=host.emphasised)
                )
                other.sort(key=_LEFT)
                row[:] = [word for word in row if word not in run]
                return


def _runs(row: list[Word]) -> Iterator[list[Word]]:
    run = [last := row[0]]
    for word in row[1:]:
        gap = (word.left - last.right) / max(word.size, last.size)
        if gap < -0.2 and word.text == last.text and word.left - last.left < 0.15 * word.size:
            continue  # Some programs make bold type by printing a word twice.
        if gap > _PHRASE_GAP or (gap > 0.2 and _are_two_figures(last.text, word.text, gap)):
            yield run
            run = []
        run.append(last := word)
    yield run


def _are_two_figures(one: str, other: str, gap: float) -> bool:
    """Columns of figures may stand as close as words do. A narrow gap can also part the thousands of one figure."""
    if one[-1] in ",.-–" or (one[-1].islower() and one[-1].isascii()):
        return False
    if gap < _FIGURE_GAP and one[-1].isdigit() and "," not in one:
        return False
    return (is_figure(one) or one in ")%" or one[-1] == "⁾") and (is_figure(other) or other in "$€£¥")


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
            is_spaced = gap > _SPACE and not (UNSPACED.match(last.text[-1]) and UNSPACED.match(word.text))
        pieces.append(f" {word.text}" if is_spaced else word.text)
        last = word
    text = "".join(pieces)
    if not text.isascii() and len(_RIGHT_TO_LEFT.findall(text)) > len(text) / 2:
        return " ".join(reversed(text.split()))
    return text


def _phrases(run: list[Word]) -> Iterator[Phrase]:
    """The run as one phrase, or as several where dots lead from a label to its figure or a line waits to be filled."""
    text = _text(run)
    if ("..." not in text and ". . ." not in text and "___" not in text and "…" not in text) or not _LEADER.search(
        text
    ):
        yield _phrase(run, text)
        return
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
    yield from (_phrase(piece, _text(piece)) for piece in pieces if piece)


def _phrase(run: list[Word], text: str) -> Phrase:
    # The middle word gives the size: bullets and footnote marks at the ends have their own.
    first, middle, last = run[0], run[len(run) // 2], run[-1]
    emphasised = middle.emphasised and last.emphasised and first.emphasised
    cuts = _cuts(run) if 1 < len(run) < 10 else ()
    return Phrase(text, first.left, last.right, middle.baseline, middle.size, emphasised, (), cuts)


def _cuts(run: list[Word]) -> tuple[tuple[int, float, float], ...]:
    gaps = [(after.left - before.right) / after.size for before, after in pairwise(run)]
    if max(gaps) < _FIGURE_GAP:
        return ()
    spaces = [gap for gap in gaps if gap > _SPACE]
    least = max(_FIGURE_GAP, 1.4 * min(spaces) * (len(spaces) > 1))
    return tuple(
        (len(_text(run[:at])), run[at - 1].right, run[at].left) for at, gap in enumerate(gaps, 1) if gap > least
    )


def _folded(row: list[Phrase]) -> list[Phrase]:
    """The row without the gaps that part no cells, as after a currency sign or a bullet."""
    folded = row[:1]
    for phrase in row[1:]:
        last = folded[-1]
        gap = (phrase.left - last.right) / phrase.size
        parts: tuple[Phrase, ...] = ()
        if _CURRENCY.fullmatch(last.text) and is_figure(phrase.text):
            text = last.text + " " * (last.text[-1] not in "(（") + phrase.text
        elif _CLOSING.fullmatch(phrase.text) and is_figure(last.text) and gap < 3:
            text = last.text + " " * phrase.text.isalpha() + phrase.text
        elif len(folded) == 1 and _is_spaced_out(row[0].text, phrase.text) and gap < 5:
            text = last.text + phrase.text
        elif gap < _SPACE or (len(folded) == 1 and _is_marked(last, phrase, is_cell=len(row) > 2 and gap > 0.9)):
            text, parts = f"{last.text} {phrase.text}", (last, phrase)
        else:
            folded.append(phrase)
            continue
        main = max(phrase, last, key=lambda each: len(each.text))
        folded[-1] = replace(main, text=text, left=last.left, right=max(phrase.right, last.right), parts=parts, cuts=())
    return folded


def _is_marked(first: Phrase, second: Phrase, *, is_cell: bool) -> bool:
    """Whether `first` is only the bullet or the number of `second`. In a longer row, a number has its own column."""
    return not is_figure(second.text) and (_BULLET if is_cell else _MARKER).fullmatch(first.text) is not None


def _is_spaced_out(first: str, other: str) -> bool:
    """Chinese sets a short label such as 合计 with wide gaps between its characters."""
    return len(first) == len(other) == 1 and bool(UNSPACED.match(first) and UNSPACED.match(other))
