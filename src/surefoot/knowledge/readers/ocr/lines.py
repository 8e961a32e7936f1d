"""Groups a picture's glyphs into lines.

The model's boxes show where text is, but they overlap, take close lines for one, and overlook a lone digit or dash.
A decimal point given to the wrong line changes two figures, so the glyphs' own places decide.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from surefoot.knowledge.readers.ocr.ink import Boxes, Ink

Indexes = NDArray[np.int64]

# In units of the type's size: dust, punctuation, and the largest glyph outside the model's boxes.
_DUST, _SMALL, _LARGE = 0.05, 0.45, 1.6
_WORD_GAP = 0.45


def lines_of(ink: Ink, found: Boxes) -> list[tuple[Indexes, bool]]:
    """The glyphs of each line, and whether the model took any of them for text."""
    glyphs, size = ink.glyphs, ink.size
    owners = np.full(ink.labels.shape, -1, np.int32)
    for share in (0, 0.25):
        # Boxes overlap at their edges, so the middle of each is marked last.
        for index, (left, top, right, bottom) in enumerate(found.tolist()):
            inset = round(share * (bottom - top))
            owners[top + inset : bottom - inset, left:right] = index
    owner = owners[(glyphs[:, 1] + glyphs[:, 3]) // 2, (glyphs[:, 0] + glyphs[:, 2]) // 2]
    extents, heights = (glyphs[:, 2:] - glyphs[:, :2]).max(axis=1), glyphs[:, 3] - glyphs[:, 1]
    is_glyph = (extents > _DUST * size) & ((owner >= 0) | (extents < _LARGE * size))
    is_tall = heights > _SMALL * size
    rows = [row for own in _by_owner(is_glyph & is_tall, owner) for row in _rows(own, glyphs, size)]
    groups = _merged(rows, glyphs, size)
    bounds = np.array([around(glyphs[own]) for own in groups]).reshape(-1, 4)
    alone = np.zeros(len(glyphs), bool)
    for index in np.flatnonzero(is_glyph & ~is_tall).tolist():
        if (at := _nearest(glyphs[index], bounds, size)) is None:
            alone[index] = owner[index] >= 0 or extents[index] > 0.22 * size
        else:
            groups[at].append(index)
    # What is left is a dash, or a Chinese character that has only flat strokes.
    for own in _by_owner(alone, owner):
        box = around(glyphs[own])
        at = _nearest(box, bounds, 3 * size) if box[3] - box[1] > _SMALL * size else None
        if at is None:
            groups.append(own)
        else:
            groups[at] += own
    return [(np.array(own), bool((owner[own] >= 0).any())) for own in groups]


def around(boxes: Boxes) -> Boxes:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def _by_owner(chosen: NDArray[np.bool_], owner: NDArray[np.int32]) -> list[list[int]]:
    held = defaultdict(list)
    for index in np.flatnonzero(chosen).tolist():
        held[owner[index] if owner[index] >= 0 else -1 - index].append(index)
    return list(held.values())


def _rows(own: list[int], glyphs: Boxes, size: int) -> Iterator[list[int]]:
    """The lines in one box. The letters thin out between two lines, where only tails and marks reach."""
    tops, bottoms = glyphs[own, 1], glyphs[own, 3]
    usual = max(float(np.percentile(bottoms - tops, 80)), 0.7 * size)
    if bottoms.max() - tops.min() < 1.9 * usual:
        yield own
        return
    heights = np.arange(tops.min(), bottoms.max())
    crossing = ((tops[:, None] <= heights) & (heights < bottoms[:, None])).sum(axis=0)
    dense = heights[crossing > 0.3 * crossing.max()]
    bands = [band for band in np.split(dense, np.flatnonzero(np.diff(dense) > 1) + 1) if len(band) > 0.3 * usual]
    away = (tops + bottoms)[:, None] / 2 + 0.1 * usual - np.array([band.mean() for band in bands] or [heights.mean()])
    # A few glyphs of the next line make no band of their own.
    row = abs(away).argmin(axis=1)
    side = np.round(away[np.arange(len(own)), row] / (1.6 * usual))
    for key in set(keys := list(zip(row.tolist(), side.tolist(), strict=True))):
        yield [index for index, each in zip(own, keys, strict=True) if each == key]


def _merged(rows: list[list[int]], glyphs: Boxes, size: int) -> list[list[int]]:
    """Join the parts of a line that fell into different boxes, or into none."""
    groups: list[list[int]] = []
    bounds = np.zeros((len(rows), 4), np.int64)
    for own in sorted(rows, key=lambda own: glyphs[own, 0].min()):
        box, (_, tops, rights, bottoms) = around(glyphs[own]), bounds[: len(groups)].T
        heights, shared = bottoms - tops, np.minimum(bottoms, box[3]) - np.maximum(tops, box[1])
        is_level = (shared > 0.6 * np.minimum(heights, box[3] - box[1])) & (heights < 3 * (box[3] - box[1]))
        if len(near := np.flatnonzero(is_level & (box[0] - rights < _WORD_GAP * size))):
            at = near[shared[near].argmax()]
            groups[at] += own
            bounds[at] = around(np.array([bounds[at], box]))
        else:
            bounds[len(groups)] = box
            groups.append(own)
    return groups


def _nearest(box: Boxes, bounds: Boxes, size: int) -> int | None:
    """The line that a small glyph touches, as a comma, an accent or a minus sign does."""
    if not len(bounds):
        return None
    across = np.maximum(bounds[:, 0] - box[2], box[0] - bounds[:, 2])
    down = np.maximum(bounds[:, 1] - box[3], box[1] - bounds[:, 3])
    down = np.where(across < _WORD_GAP * size, down + np.maximum(across, 0) / size, size)
    return at if down[at := int(down.argmin())] < min(0.2 * size, box[3] - box[1] + 3) else None
