"""Sorts a level picture into paper, rules and glyphs."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from surefoot.knowledge.readers.layout.page import Rule
from surefoot.knowledge.readers.ocr.models import Picture

# Each row is left, top, right and bottom, in pixels.
Boxes = NDArray[np.int64]

# Where white paper is 255, letters are darker than the first of these, and even a hairline is darker than the second.
_INK, _HAIRLINE = 170, 215
# The least step in brightness at the edge of a shaded row.
_SHADE = 8
# In units of the type's size: the shortest rules, across and down, and the least height of a headline's letters.
_ACROSS, _DOWN, _HEADLINE = 2.2, 1.4, 1.2
# Serifs seldom run together for longer than this many times their thickness.
_LONGEST_BLUR = 40


class Ink(NamedTuple):
    # The size of the usual type, in pixels.
    size: int
    # The picture on even, white paper, without its rules.
    clean: Picture
    # A glyph here is one connected piece of ink. Each pixel has the number of its glyph, from 1.
    glyphs: Boxes
    labels: NDArray[np.int32]
    horizontals: list[Rule]
    verticals: list[Rule]
    edges: list[Rule]


def ink_of(picture: Picture, lines: Boxes) -> Ink:
    picture = _with_dark_text(picture, lines)
    heights = np.array([_letter_height(picture[top:bottom, left:right]) for left, top, right, bottom in lines.tolist()])
    size = max(round(float(np.median(heights)) / 0.75), 6)
    reach = max(round(0.6 * size), 5) | 1
    paper = cv2.morphologyEx(picture, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    # A headline's strokes are as long as rules, and as wide as shading.
    headlines = [np.s_[top:bottom, left:right] for left, top, right, bottom in lines[heights > _HEADLINE * size]]
    for area in headlines:
        paper[area] = np.percentile(picture[area], 90)
    # Dividing by the paper evens out shading and uneven light.
    clean = np.asarray(cv2.divide(picture, paper, scale=255), np.uint8)
    faint = (clean < _HAIRLINE).astype(np.uint8)
    for area in headlines:
        faint[area] = 0
    across = _outside_letters(_strokes(faint, 1, _ACROSS * size), clean < _INK)
    down = _strokes(faint, _DOWN * size, 1)
    clean[cv2.dilate(across | down, np.ones((3, 3), np.uint8)) > 0] = 255
    smooth = cv2.blur(paper, (size | 1, 1))
    steps = _strokes((cv2.absdiff(smooth[3:], smooth[:-3]) > _SHADE).astype(np.uint8), 1, 2 * _ACROSS * size)
    glyphs, labels = _pieces((clean < _INK).astype(np.uint8))
    return Ink(size, clean, glyphs, labels, _rules(across), _rules(down.T), _rules(steps))


def _letter_height(line: Picture) -> float:
    _, inked = cv2.threshold(line, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    boxes, _ = _pieces(np.asarray(inked, np.uint8))
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    is_letter = (widths < 2 * len(line)) & (heights < len(line))
    return float(np.percentile(heights[is_letter], 90)) if is_letter.any() else 0.6 * len(line)


def _with_dark_text(picture: Picture, lines: Boxes) -> Picture:
    """The picture with its light text on dark grounds reversed."""
    reversed_ = picture.copy()
    for left, top, right, bottom in lines.tolist():
        darkest, middle, lightest = np.percentile(line := picture[top:bottom, left:right], (2, 50, 98))
        if middle - darkest < (lightest - middle) / 2:
            reversed_[top:bottom, left:right] = np.interp(line, (middle, lightest), (255, 0))
    return reversed_


def _strokes(mask: Picture, height: float, width: float) -> Picture:
    kernel = np.ones((round(height) | 1, round(width) | 1), np.uint8)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel), np.uint8)


def _outside_letters(across: Picture, inked: NDArray[np.bool_]) -> Picture:
    """Blurred serifs run together into strokes. Unlike a rule, those have letters standing on much of their length."""
    for left, top, right, bottom in _pieces(across)[0].tolist():
        stroke = across[top:bottom, left:right]
        beside = [inked[max(row, 0) : row + 1, left:right].any(axis=0).mean() for row in (top - 1, bottom)]
        # A line that strikes words out has letters on both sides, and stays with them.
        if min(beside) > 0.15 or (max(beside) > 0.3 and right - left < _LONGEST_BLUR * (bottom - top + 3)):
            stroke[:] = 0
    return across


def _pieces(mask: Picture) -> tuple[Boxes, NDArray[np.int32]]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask))
    corners = stats[1:, :2].astype(np.int64)
    return np.hstack([corners, corners + stats[1:, 2:4]]), np.asarray(labels, np.int32)


def _rules(mask: Picture) -> list[Rule]:
    return [Rule((top + bottom) / 2, left, right) for left, top, right, bottom in _pieces(mask)[0].tolist()]
