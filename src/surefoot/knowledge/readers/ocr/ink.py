"""Sorts the ink of a level picture into rules and runs of glyphs.

The model that finds lines joins neighbouring cells, and overlooks a lone digit or dash. The ink shows both.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from surefoot.knowledge.readers.layout.page import Rule
from surefoot.knowledge.readers.ocr.models import Picture

# Of white paper's brightness: anything darker is ink, and the shading of a row is lighter than paper by at least this.
_INK, _SHADE = 170, 8
# In units of the type's size.
_CELL_GAP, _RULE_LENGTH = 0.5, 2.2


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True, slots=True)
class Run:
    """Glyphs in a row, with no wide gap between them."""

    box: Box
    baseline: float
    # Of its tallest glyph above the baseline.
    rise: float
    picture: Picture
    # The width of its strokes.
    weight: float
    # Whether the model took it for text.
    is_detected: bool
    is_mark: bool


class Ink:
    def __init__(self, picture: Picture, lines: NDArray[np.int64]) -> None:
        self._lines = lines
        self.size = _type_size(picture, lines)
        picture = _with_dark_text(picture, lines)
        reach = max(round(0.6 * self.size), 5) | 1
        paper = cv2.morphologyEx(picture, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
        for left, top, right, bottom in self._large_lines():
            paper[top:bottom, left:right] = np.percentile(picture[top:bottom, left:right], 90)
        # Dividing by the paper evens out shading and uneven light.
        self._even = np.asarray(cv2.divide(picture, paper, scale=255), np.uint8)
        inked = (self._even < _INK).astype(np.uint8)
        faint = (self._even < 215).astype(np.uint8)
        for left, top, right, bottom in self._large_lines():
            faint[top:bottom, left:right] = 0
        length = round(_RULE_LENGTH * self.size) | 1
        across, down = _strokes(faint, (1, length)), _strokes(faint, (round(0.65 * length) | 1, 1))
        across = self._thin(across, inked)
        self.horizontals = [Rule((b.top + b.bottom) / 2, b.left, b.right) for b in _pieces(across)[1]]
        self.verticals = [Rule((b.left + b.right) / 2, b.top, b.bottom) for b in _pieces(down)[1]]
        smooth = cv2.blur(paper, (self.size | 1, 1))
        steps = (cv2.absdiff(smooth[3:], smooth[:-3]) > _SHADE).astype(np.uint8)
        self.edges = [
            Rule((b.top + b.bottom) / 2 + 1, b.left, b.right) for b in _pieces(_strokes(steps, (1, 2 * length + 1)))[1]
        ]
        ruled = cv2.dilate(across | down, np.ones((3, 3), np.uint8)) > 0
        self._even[ruled], inked[ruled] = 255, 0
        self._labels, self._glyphs = _pieces(inked)

    def _large_lines(self) -> list[list[int]]:
        """Headlines, whose strokes are as long as rules and as wide as shading."""
        return list(self._lines[self._lines[:, 3] - self._lines[:, 1] > 2.4 * self.size].tolist())

    def _thin(self, across: Picture, inked: Picture) -> Picture:
        """Leave out the serifs and strokes that blurred letters run together into a line."""
        for left, top, right, bottom in self._lines.tolist():
            margin = (bottom - top) * 0.28
            inner = across[round(top + margin) : round(bottom - margin), left:right]
            # A rule goes on past the text, or lies under it.
            inner[~(across[round(top + margin) : round(bottom - margin), max(left - 2, 0)] > 0)] = 0
        return across

    def runs(self) -> Iterator[Run]:
        held: defaultdict[int, list[int]] = defaultdict(list)
        owners = np.full(self._labels.shape, -1, np.int32)
        for share in (0, 0.25):
            # Lines overlap at their edges, so the middle of each is marked last.
            for index, (left, top, right, bottom) in enumerate(self._lines.tolist()):
                inset = round(share * (bottom - top))
                owners[top + inset : bottom - inset, left:right] = index
        for index, box in enumerate(self._glyphs):
            if max(box.right - box.left, box.bottom - box.top) > 0.05 * self.size:
                held[int(owners[(box.top + box.bottom) // 2, (box.left + box.right) // 2])].append(index)
        strays = held.pop(-1, [])
        found = list(held.values())
        for own in self._adopted(strays, found):
            yield from self._split(own, is_detected=False)
        for own in found:
            for row in self._rows(own):
                yield from self._split(row, is_detected=True)

    def _rows(self, own: list[int]) -> list[list[int]]:
        """The model may take close lines for one, as in a heading that wraps."""
        boxes = np.array([self._glyphs[index] for index in own])
        heights, middles = boxes[:, 3] - boxes[:, 1], (boxes[:, 1] + boxes[:, 3]) / 2
        usual = np.percentile(heights, 80)
        if boxes[:, 3].max() - boxes[:, 1].min() < 2 * max(usual, 0.7 * self.size):
            return [own]
        # Bodies of letters thin out between two lines, where only tails and marks reach.
        top = boxes[:, 1].min()
        crossing = np.zeros(boxes[:, 3].max() - top)
        for _, start, _, end in boxes.tolist():
            crossing[start - top : end - top] += 1
        dense = np.flatnonzero(crossing > 0.3 * crossing.max())
        bands = [band for band in np.split(dense, np.flatnonzero(np.diff(dense) > 1) + 1) if len(band) > 0.3 * usual]
        levels = np.array([top + band.mean() for band in bands] or [0])
        nearest = abs(middles[:, None] + 0.1 * usual - levels).argmin(axis=1)
        return [[index for index, at in zip(own, nearest, strict=True) if at == row] for row in np.unique(nearest)]

    def _adopted(self, strays: list[int], found: list[list[int]]) -> list[list[int]]:
        """Give each overlooked glyph to the line that it touches, as a bracket or a minus sign does. Group the rest."""
        groups = list(found)
        bounds = np.zeros((len(found) + len(strays), 4))
        bounds[: len(found)] = np.array([_around([self._glyphs[i] for i in own]) for own in found]).reshape(-1, 4)
        for index in sorted(strays, key=lambda index: self._glyphs[index].left):
            box = self._glyphs[index]
            width, height = box.right - box.left, box.bottom - box.top
            if max(width, height) > 1.6 * self.size:
                continue
            left, top, right, bottom = bounds[: len(groups)].T
            middle = (box.top + box.bottom) / 2
            gaps = np.where(
                (top - 2 < middle) & (middle < bottom + 2), np.maximum(left - box.right, box.left - right), 1e9
            )
            if len(groups) and gaps.min() < 0.45 * self.size:
                at = int(gaps.argmin())
                groups[at].append(index)
                bounds[at] = _around([box, Box(*bounds[at].astype(int))])
            elif max(width, height) > 0.22 * self.size:
                bounds[len(groups)] = box
                groups.append([index])
        return groups[len(found) :]

    def _split(self, own: list[int], *, is_detected: bool) -> Iterator[Run]:
        stacks: list[tuple[Box, list[int]]] = []
        for index in sorted(own, key=lambda index: self._glyphs[index].left):
            box = self._glyphs[index]
            if stacks and stacks[-1][0].right - box.left > 0.3 * min(
                box.right - box.left, stacks[-1][0].right - stacks[-1][0].left
            ):
                stacks[-1] = _around([stacks[-1][0], box]), [*stacks[-1][1], index]
            else:
                stacks.append((box, [index]))
        size = max(_measure([box for box, _ in stacks])[1] / 0.75, 0.8 * self.size)
        start = 0
        for at in range(1, len(stacks) + 1):
            if at == len(stacks) or _is_cell_gap(stacks[at - 1][0], stacks[at][0], size):
                yield from self._without_marks(stacks[start:at], is_detected)
                start = at

    def _without_marks(self, stacks: list[tuple[Box, list[int]]], is_detected: bool) -> Iterator[Run]:
        """The run, parted at its superscripts, which the model would read as further digits."""
        baseline, rise = _measure([box for box, _ in stacks])
        are_high = [box.bottom < baseline - 0.12 * rise for box, _ in stacks]
        marks = [
            is_high and box.top < baseline - 0.9 * rise and box.bottom - box.top > 0.5 * rise
            for is_high, (box, _) in zip(are_high, stacks, strict=True)
        ]
        # A small letter or a comma between raised brackets or digits is raised too.
        for at in range(1, len(marks) - 1):
            marks[at] |= marks[at - 1] and are_high[at] and marks[at + 1]
        start = 0
        for at in range(1, len(stacks) + 1):
            if at == len(stacks) or marks[at] != marks[start]:
                yield self._run(stacks[start:at], is_detected, marks[start])
                start = at

    def _run(self, stacks: list[tuple[Box, list[int]]], is_detected: bool, is_mark: bool) -> Run:
        box = _around([box for box, _ in stacks])
        baseline, rise = _measure([box for box, _ in stacks])
        window = np.s_[max(box.top - 2, 0) : box.bottom + 2, max(box.left - 2, 0) : box.right + 2]
        own = np.isin(self._labels[window], [index + 1 for _, indexes in stacks for index in indexes]).astype(np.uint8)
        others = cv2.dilate(((self._labels[window] > 0) & (own == 0)).astype(np.uint8), np.ones((3, 3), np.uint8))
        picture = np.where((others > 0) & (own == 0), 255, self._even[window]).astype(np.uint8)
        outline = cv2.morphologyEx(own, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)).sum()
        pad = round(0.2 * max(rise, 0.5 * self.size))
        picture = np.pad(
            picture, ((pad, max(pad + round(baseline) - box.bottom + pad // 2, 1)), (pad, pad)), constant_values=255
        )
        return Run(
            box, baseline, rise, picture, float((255 - picture).sum() / 255 / max(outline, 1)), is_detected, is_mark
        )


def _is_cell_gap(before: Box, after: Box, size: float) -> bool:
    # Chinese punctuation is a small mark in a wide space.
    is_punctuation = before.bottom - before.top < 0.4 * size and before.right - before.left < 0.4 * size
    return after.left - before.right > (_CELL_GAP + 0.6 * is_punctuation) * size


def _type_size(picture: Picture, lines: NDArray[np.int64]) -> int:
    """The size of the page's usual type, in pixels, from the height of the ink in its lines."""
    heights = []
    for left, top, right, bottom in lines[:: len(lines) // 50 + 1].tolist():
        _, inked = cv2.threshold(picture[top:bottom, left:right], 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
        own = [
            box.bottom - box.top
            for box in _pieces(np.asarray(inked, np.uint8))[1]
            if box.right - box.left < 2 * (bottom - top)
        ]
        heights += [float(np.percentile(own, 90))] if own else []
    return max(round(float(np.median(heights or [20])) / 0.75), 6)


def _with_dark_text(picture: Picture, lines: NDArray[np.int64]) -> Picture:
    """The picture with its light text on dark grounds reversed."""
    picture = picture.copy()
    for left, top, right, bottom in lines.tolist():
        line = picture[top:bottom, left:right]
        darkest, middle, lightest = np.percentile(line, (2, 50, 98))
        if middle - darkest < (lightest - middle) / 2:
            line[:] = np.interp(line, (middle, lightest), (255, 0))
    return picture


def _strokes(mask: Picture, shape: tuple[int, int]) -> Picture:
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones(shape, np.uint8)), np.uint8)


def _pieces(mask: Picture) -> tuple[NDArray[np.int32], list[Box]]:
    """Each pixel's piece, numbered from 1, and the pieces' boxes."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    return np.asarray(labels, np.int32), [Box(x, y, x + w, y + h) for x, y, w, h, _ in stats[1:].tolist()]


def _around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def _measure(boxes: list[Box]) -> tuple[float, float]:
    """The baseline of a row of glyphs, and how far the tall ones rise above it."""
    tallest = max(box.bottom - box.top for box in boxes)
    lowest = max(box.bottom for box in boxes)
    bodies = [
        box for box in boxes if box.bottom - box.top > 0.45 * tallest and box.bottom > lowest - 0.4 * tallest
    ] or boxes
    baseline = sorted(box.bottom for box in bodies)[len(bodies) // 4]
    return baseline, max(baseline - sorted(box.top for box in bodies)[len(bodies) // 10], 1)
