"""Cuts a line of glyphs at its wide gaps and its superscripts, into runs that the model reads one by one.

Read whole, two cells would come out as one, and "$45²" as "$452".
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from surefoot.knowledge.readers.ocr.ink import Ink
from surefoot.knowledge.readers.ocr.lines import Indexes
from surefoot.knowledge.readers.ocr.models import Picture

# In units of the type's size.
_GAP, _GAP_AFTER_PUNCTUATION = 0.5, 1.1
# In smaller type, blurred letters run together as struck ones do.
_SHARP_PIXELS = 21


class _Stack(NamedTuple):
    """Glyphs above one another, which make one character."""

    left: int
    top: int
    right: int
    bottom: int
    glyphs: list[int]


@dataclass(frozen=True, slots=True)
class Run:
    left: int
    top: int
    right: int
    bottom: int
    baseline: float
    # How far its tall glyphs rise above the baseline.
    rise: float
    picture: Picture
    stroke_width: float
    # Whether the model took it for text.
    is_detected: bool
    is_mark: bool
    # The run again, cut at what stands higher than the rest.
    parts: tuple["Run", ...] = ()


def runs_of(ink: Ink, line: Indexes, *, is_detected: bool) -> Iterator[Run]:
    stacks: list[_Stack] = []
    for index in sorted(line.tolist(), key=lambda index: ink.glyphs[index, 0]):
        left, top, right, bottom = ink.glyphs[index].tolist()
        stacks.append(_Stack(left, top, right, bottom, [index]))
        if len(stacks) > 1 and stacks[-2].right - left > 0.3 * min(each.right - each.left for each in stacks[-2:]):
            stacks[-2:] = [_joined(stacks[-2:])]
    if not (stacks := [stack for stack in stacks if not _is_struck_out(ink, stack)]):
        return
    size = max(_measure(stacks)[1] / 0.75, 0.8 * ink.size)
    cuts = [at for at, pair in enumerate(pairwise(stacks), 1) if _is_gap(*pair, size)]
    for start, end in pairwise([0, *cuts, len(stacks)]):
        marked = zip(stacks[start:end], _are_raised(stacks[start:end]), strict=True)
        groups = [(is_mark, [each[0] for each in own]) for is_mark, own in groupby(marked, key=lambda each: each[1])]
        whole = _run(ink, stacks[start:end], is_detected=is_detected, is_mark=False)
        parts = (_run(ink, own, is_detected=is_detected, is_mark=is_mark) for is_mark, own in groups)
        yield replace(whole, parts=tuple(parts)) if len(groups) > 1 else whole


def _joined(stacks: list[_Stack]) -> _Stack:
    lefts, tops, rights, bottoms, glyphs = zip(*stacks, strict=True)
    return _Stack(min(lefts), min(tops), max(rights), max(bottoms), [index for own in glyphs for index in own])


def _is_struck_out(ink: Ink, stack: _Stack) -> bool:
    """A thin line through the middle of a word makes it one piece of ink, with a full row between thinner ones."""
    height = stack.bottom - stack.top
    if (
        ink.size < _SHARP_PIXELS
        or stack.right - stack.left < 1.4 * height
        or not 0.5 * ink.size < height < 1.3 * ink.size
    ):
        return False
    inked = np.isin(ink.labels[stack.top : stack.bottom, stack.left : stack.right], np.array(stack.glyphs) + 1)
    shares = inked.mean(axis=1)
    full = np.flatnonzero(shares > 0.97)
    if not 0 < len(full) < 0.25 * height or full[0] < 0.3 * height or full[-1] > 0.7 * height:
        return False
    return all(0.1 < side.mean() < 0.6 for side in (shares[: full[0]], shares[full[-1] + 1 :]))


def _is_gap(before: _Stack, after: _Stack, size: float) -> bool:
    # Chinese punctuation is a small mark in a wide space.
    is_punctuation = max(before.bottom - before.top, before.right - before.left) < 0.4 * size
    return after.left - before.right > (_GAP_AFTER_PUNCTUATION if is_punctuation else _GAP) * size


def _measure(stacks: list[_Stack]) -> tuple[float, float]:
    """The baseline of a row of characters, and how far the tall ones rise above it."""
    tallest = max(each.bottom - each.top for each in stacks)
    bodies = [each for each in stacks if each.bottom - each.top > 0.45 * tallest]
    lowest = max(each.bottom for each in bodies)
    low = [each for each in bodies if each.bottom > lowest - 0.3 * tallest]
    high = [each for each in bodies if each.bottom <= lowest - 0.3 * tallest]
    # A long mark may outnumber its figure. Unlike the letters beside a tail, it is smaller and reaches higher.
    is_smaller = all(each.bottom - each.top < 0.87 * max(own.bottom - own.top for own in low) for each in high)
    if high and is_smaller and min(each.top for each in high) < min(each.top for each in low):
        bodies = low
    baseline = sorted(each.bottom for each in bodies)[len(bodies) // 4]
    return baseline, max(baseline - sorted(each.top for each in bodies)[len(bodies) // 10], 1)


def _are_raised(stacks: list[_Stack]) -> list[bool]:
    baseline, rise = _measure(stacks)
    marks = [
        each.bottom < baseline - 0.2 * rise
        and each.top < baseline - 0.85 * rise
        and each.bottom - each.top > 0.5 * rise
        for each in stacks
    ]
    # Beside a raised digit, a bracket hangs lower, and a small letter or a comma stays lower at its top.
    for at, beside in [*pairwise(reversed(range(len(stacks)))), *pairwise(range(len(stacks)))]:
        own = stacks[beside]
        is_high = own.bottom < baseline - 0.04 * rise and own.top < baseline - 0.8 * rise
        is_between = 0 < beside < len(stacks) - 1 and marks[beside - 1] and marks[beside + 1]
        is_clear = own.bottom < baseline - 0.12 * rise
        marks[beside] |= marks[at] and (is_high or (is_between and is_clear))
    return marks


def _run(ink: Ink, stacks: list[_Stack], *, is_detected: bool, is_mark: bool) -> Run:
    left, top, right, bottom, glyphs = _joined(stacks)
    baseline, rise = _measure(stacks)
    window = np.s_[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
    own = np.isin(ink.labels[window], np.array(glyphs) + 1)
    others = cv2.dilate(((ink.labels[window] > 0) & ~own).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    picture = np.where(others & ~own, 255, ink.clean[window]).astype(np.uint8)
    outline = cv2.morphologyEx(own.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)).sum()
    width = float((255 - picture).sum() / 255 / max(outline, 1))
    # The model expects a margin, with room for tails under the baseline.
    margin = round(0.2 * max(rise, 0.5 * ink.size))
    below = max(round(baseline + 1.5 * margin) - bottom, 1)
    picture = np.pad(picture, ((margin, below), (margin, margin)), constant_values=255)
    return Run(left, top, right, bottom, baseline, rise, picture, width, is_detected, is_mark)
