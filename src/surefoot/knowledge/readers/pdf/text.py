"""Turns a page's words and rules so that its text is upright, however the page is turned in the file."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from surefoot.knowledge.readers.layout.page import Page, Rule, Word
from surefoot.knowledge.readers.layout.phrases import phrases_of
from surefoot.knowledge.readers.pdf.annotations import Field
from surefoot.knowledge.readers.pdf.drawing import Boxes, Drawing
from surefoot.knowledge.readers.pdf.words import SKEW, Words, axes, turned

_HEADING_CHARS, _FIELD_POINTS = 40, 10
# More dots than this are a chart.
_MOST_BULLETS = 80
# Several times quicker than calling the class, for the hundreds of words on a page.
_word = partial(tuple.__new__, Word)


def page_of(number: int, paper: Sequence[float], words: Words, drawing: Drawing, boxes: list[Field]) -> Page:
    is_recognised = bool(words.is_invisible.sum() > len(words.texts) / 2) and len(drawing.pictures) > 0
    sheets: list[tuple[float, list[Word]]] = []
    while words.texts:
        degrees = words.direction()
        is_own = abs((words.degrees - degrees + 180) % 360 - 180) < SKEW
        sheets.append((degrees, _upright(words if is_own.all() else words.only(is_own), degrees)))
        words = words.only(~is_own)
    (degrees, main), *others = sheets or [(0, [])]
    _, top, _, bottom = turned(np.array([paper]), degrees)[0].tolist()
    page = Page(number, [*main, *_bullets(turned(drawing.dots, degrees), main)], paper=(top, bottom))
    page.is_recognised = is_recognised
    for direction, own in others:
        if headings := _stood_up(own, direction, main, degrees):
            page.words += headings
        else:
            page.turned.append(own)
    places = turned(np.array([box[1:] for box in boxes]).reshape(-1, 4), degrees).tolist()
    page.words += (_filled(box.text, place, main) for box, place in zip(boxes, places, strict=True))
    for left, top, right, bottom in turned(drawing.rules, degrees).tolist():
        if right - left > bottom - top:
            page.horizontals.append(Rule((top + bottom) / 2, left, right))
        else:
            page.verticals.append(Rule((left + right) / 2, top, bottom))
    for left, top, right, bottom in turned(drawing.shades, degrees).tolist():
        page.edges += (Rule(top, left, right), Rule(bottom, left, right))
    return page


def _upright(words: Words, degrees: float) -> list[Word]:
    boxes, baselines = turned(words.boxes, degrees), (words.origins @ axes(degrees))[:, 1]
    columns = (boxes[:, 0], boxes[:, 2], baselines, words.sizes, words.emphasised, words.spaced)
    return list(map(_word, zip(words.texts, *(column.tolist() for column in columns), strict=True)))


def _stood_up(own: list[Word], direction: float, main: list[Word], degrees: float) -> list[Word]:
    """Column headings that are printed on their sides, each as one word in its place. Other turned text gives none."""
    phrases = phrases_of(own)
    if abs((direction - degrees) % 180 - 90) > SKEW or max(len(phrase.text) for phrase in phrases) > _HEADING_CHARS:
        return []
    boxes = np.array([(each.left, each.baseline - each.size, each.right, each.baseline) for each in phrases])
    corners = boxes.reshape(-1, 2, 2) @ axes(direction) @ axes(degrees)
    (lefts, _), (rights, bottoms) = corners.min(axis=1).T, corners.max(axis=1).T
    # One heading alone would be a stamp, or the title of a chart's axis.
    if len(phrases) < 2 or lefts.min() < min(word.left for word in main) or np.ptp(lefts) < 2 * phrases[0].size:
        return []
    places = zip(lefts.tolist(), rights.tolist(), bottoms.tolist(), strict=True)
    return [
        Word(each.text, *place, each.size, each.emphasised, True) for each, place in zip(phrases, places, strict=True)
    ]


def _filled(text: str, place: list[float], words: list[Word]) -> Word:
    """A field's value is put on the baseline of the nearest word beside it."""
    left, top, right, bottom = place
    level = [word for word in words if top < word.baseline - 0.3 * word.size < bottom]
    alone = Word("", 0, 0, bottom, min(bottom - top, _FIELD_POINTS) or 1)
    beside = min(level, key=lambda word: abs(word.left - right), default=alone)
    return Word(text, left, min(right, left + len(text) * beside.size), beside.baseline, beside.size, spaced=True)


def _bullets(dots: Boxes, words: list[Word]) -> Iterator[Word]:
    """A browser draws a list's bullets as shapes."""
    for left, top, right, bottom in dots.tolist() if len(dots) <= _MOST_BULLETS else ():
        level = [word for word in words if 0 < word.baseline - (top + bottom) / 2 < 0.6 * word.size]
        near = [word for word in level if word.right > left - word.size and word.left < right + 1.5 * word.size]
        if near and all(word.left > right for word in near):
            yield Word("•", left, right, near[0].baseline, near[0].size, spaced=True)
