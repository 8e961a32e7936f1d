"""A picture of a page, as words and rules."""

import re
import unicodedata
from collections.abc import Iterator
from statistics import median

import cv2
import numpy as np

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.readers.layout.page import Page, Placement, Rule, Word
from surefoot.knowledge.readers.layout.wording import UNSPACED, is_figure
from surefoot.knowledge.readers.ocr.ink import ink_of
from surefoot.knowledge.readers.ocr.lines import lines_of
from surefoot.knowledge.readers.ocr.models import Picture, read_lines
from surefoot.knowledge.readers.ocr.runs import Run, runs_of
from surefoot.knowledge.readers.ocr.straightening import straightened

# What the model is less sure of than this stands in the text as U+FFFD. Ink that it did not take for text needs more.
_LEGIBLE, _SURE = 0.7, 0.9
ILLEGIBLE = "\ufffd"
_OVERLEAF = 20_000
# Small type is enlarged to this many pixels, or its glyphs would run together.
_LEAST_TYPE_PIXELS, _MOST_PIXELS = 22, 16_000_000
_GAP_IN_FIGURE = re.compile(r"(?<=\d[,.]) (?=\d)|(?<=\d) (?=[,.]\d)")
_ONE_FIGURE = re.compile(r"[$€£¥(\- ]*(?:\d{1,3}(?: ?, ?\d{3})+|\d+)(?: ?\. ?\d+)?[)% ]*")


def recognise(picture: Picture, number: int, placement: Placement | None = None) -> Page:
    """Without a `placement`, the page is scaled so that its usual type is 10 points."""
    picture, lines, is_turned = straightened(picture)
    if not len(lines):
        return Page(number, [])
    wanted = _LEAST_TYPE_PIXELS * 1.3 / float(np.median(lines[:, 3] - lines[:, 1]))
    if (zoom := max(min(wanted, (_MOST_PIXELS / picture.size) ** 0.5), 1)) > 1:
        picture = np.asarray(cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC), np.uint8)
    lines = (lines * zoom).astype(int)
    ink = ink_of(picture, lines)
    x, y, scale = placement._replace(scale=placement.scale / zoom) if placement else (0, 0, 10 / ink.size)
    if is_turned:
        # The page's own text, such as a stamp, then has no place among the picture's, and is read first.
        y += _OVERLEAF
    runs = [run for line, is_detected in lines_of(ink, lines) for run in runs_of(ink, line, is_detected=is_detected)]
    found = _words(runs, ink.size)
    illegible = sum(word.right - word.left for word in found if word.text == ILLEGIBLE)
    if illegible > sum(word.right - word.left for word in found) / 2:
        return Page(number, [], is_unread=True)
    return Page(
        number,
        [
            Word(w.text, x + w.left * scale, x + w.right * scale, y + w.baseline * scale, w.size * scale, w.emphasised)
            for w in found
        ],
        [Rule(y + at * scale, x + start * scale, x + end * scale) for at, start, end in ink.horizontals],
        [Rule(x + at * scale, y + start * scale, y + end * scale) for at, start, end in ink.verticals],
        [Rule(y + at * scale, x + start * scale, x + end * scale) for at, start, end in ink.edges],
        paper=(y, y + len(picture) * scale),
        is_recognised=bool(found),
    )


def _words(runs: list[Run], usual: int) -> list[Word]:
    dashes = [run for run in runs if _is_dash(run, usual)]
    runs = [run for run in runs if not _is_dash(run, usual) and run.rise > 0.25 * usual]
    weight = median([run.stroke_width / run.rise for run in runs] or [0])
    words = []
    readings = list(_read(runs))
    figures = [run for run, read, _ in readings if len(read) > 1 and is_figure(_tidied(read))]
    for run, read, confidence in readings:
        text = "$" if _is_dollar_sign(run, read.strip(), confidence, figures) else _tidied(read)
        if not text or (text != "$" and confidence < (_LEGIBLE if run.is_detected else _SURE)):
            if not run.is_detected:
                continue
            text = ILLEGIBLE
        # Chinese glyphs fill their square, and reach a little below the baseline.
        is_square = len(UNSPACED.findall(text)) > len(text) / 2
        size = run.rise / (0.9 if is_square else 0.73)
        baseline = run.baseline - 0.08 * size * is_square
        size = min(size, 0.8 * usual) if run.is_mark else usual if 0.68 < size / usual < 1.2 else size
        is_bold = not is_square and run.stroke_width / run.rise > 1.3 * weight and size > 0.9 * usual
        words += _parted(Word(text, run.left, run.right, baseline, size, is_bold))
    for run in dashes:
        middle = (run.top + run.bottom) / 2
        # A dash stands at half the height of the small letters beside it. A short rule does not.
        level = [word.baseline for word in words if 0.1 * usual < word.baseline - middle < 0.5 * usual]
        if level or run.is_detected:
            text = "—" if run.right - run.left > 0.7 * usual else "-"
            words.append(Word(text, run.left, run.right, median(level or [middle + 0.3 * usual]), usual))
    return words


def _read(runs: list[Run]) -> Iterator[tuple[Run, str, float]]:
    """A stroke of a Chinese character can look raised too, so a run is read in parts only if it has a digit."""
    for run, (text, confidence) in zip(runs, read_lines([run.picture for run in runs]), strict=True):
        if run.parts and any(map(str.isdigit, text)):
            yield from _read(list(run.parts))
        else:
            yield run, text, confidence


def _is_dollar_sign(run: Run, read: str, confidence: float, figures: list[Run]) -> bool:
    """Alone at the left of its column, a small one is often read as S, 5 or 8. It is taller than digits."""
    if read not in ("s", "S", "5", "8", "§") or (read.isdigit() and confidence > _SURE):
        return False
    height = run.bottom - run.top
    level = [each for each in figures if each.left > run.right and run.top < each.baseline - each.rise / 2 < run.bottom]
    if not level or run.right - run.left > 0.8 * height:
        return False
    digits = min(level, key=lambda each: each.left).rise
    is_doubtful = read == "s" or confidence < _LEGIBLE
    return height > (0.9 if is_doubtful and not read.isdigit() else 1.13) * digits


def _parted(word: Word) -> list[Word]:
    """The sign that opens the next column may stand closer to a figure than a space is wide."""
    figure, sign, rest = word.text.rpartition("$")
    if not is_figure(figure.strip()) or (rest and not is_figure(rest.strip())):
        return [word]
    left = word.right - (word.right - word.left) * len(sign + rest) / len(word.text)
    first = word._replace(text=figure.strip(), right=left - word.size / 2)
    return [*_parted(first), word._replace(text=sign + rest, left=left)]


def _is_dash(run: Run, usual: int) -> bool:
    width, height = run.right - run.left, run.bottom - run.top
    return height < 0.2 * usual and 1.8 * height < width < 1.5 * usual


def _tidied(text: str) -> str:
    """The model knows Chinese best, and gives its wide brackets and commas in other text too."""
    if not re.search("[\u3040-\u9fff]", text):
        text = re.sub("[\uff00-\uffef]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = collapse(text)
    return _GAP_IN_FIGURE.sub("", text) if _ONE_FIGURE.fullmatch(text) else text
