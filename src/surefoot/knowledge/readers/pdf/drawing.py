"""What a page draws besides text: rules, shading and pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray

from surefoot.knowledge.readers.pdf.calls import address, returned, written

# Each row is left, bottom, right and top, in the page's own coordinates.
Boxes = NDArray[np.float64]

# Anything thinner than this, in points, is a rule.
_THIN = 3.0
# A path with more segments is a drawing, or letters as outlines.
_MOST_SEGMENTS = 4000
_MOST_DEPTH = 16
_DARK, WHITE = 100, 250


@dataclass(frozen=True, slots=True)
class Drawing:
    rules: Boxes
    shades: Boxes
    pictures: Boxes
    # Everything that white letters would show against.
    grounds: Boxes
    dots: Boxes
    # How many shapes have curves. A page whose letters were turned into outlines has many.
    outlines: int
    # The page's own objects in the order drawn, and its white and black boxes, each with its place in that order.
    objects: list[int]
    patches: NDArray[np.float64]


def drawing_of(page: pdfium.PdfPage) -> Drawing:
    found: dict[str, list[Boxes]] = {
        kind: [np.zeros((0, 4))] for kind in ("rules", "shades", "pictures", "grounds", "outlines")
    }
    objects = returned("FPDFPage_GetObject", repeat(address(page.raw)), range(raw.FPDFPage_CountObjects(page.raw)))
    kinds = _kinds(objects)
    for kind, boxes in _parts(objects, kinds, 0):
        found[kind].append(boxes)
    rules, shades, pictures, grounds, outlines = (np.concatenate(own) for own in found.values())
    widths, heights = (outlines[:, 2:] - outlines[:, :2]).T
    dots = outlines[(abs(widths - heights) < 0.3) & (widths > _THIN / 2) & (widths < 3 * _THIN)]
    return Drawing(
        rules,
        shades,
        pictures,
        np.concatenate([grounds, pictures]),
        dots,
        len(outlines),
        objects,
        _patches(objects, kinds),
    )


def _kinds(objects: list[int]) -> NDArray[np.int64]:
    return np.array(returned("FPDFPageObj_GetType", objects), int)


def _patches(objects: list[int], kinds: NDArray[np.int64]) -> NDArray[np.float64]:
    places = np.flatnonzero(kinds == raw.FPDF_PAGEOBJ_PATH)
    paths = [objects[at] for at in places.tolist()]
    boxes, colours = _bounds(paths), written("FPDFPageObj_GetFillColor", len(paths), "u4", 4, paths)[:, :3]
    is_filled = written("FPDFPath_GetDrawMode", len(paths), "i4", 2, paths)[:, 0] > 0
    is_plain = (colours.min(axis=1) >= WHITE) | (colours.max(axis=1) < _DARK)
    return np.asarray(np.column_stack([boxes, places])[is_filled & is_plain & ~_is_thin(boxes)])


def _parts(objects: list[int], kinds: NDArray[np.int64], depth: int) -> Iterator[tuple[str, Boxes]]:
    handles = np.array(objects, np.uint64)
    yield "pictures", _bounds(handles[kinds == raw.FPDF_PAGEOBJ_IMAGE].tolist())
    yield "grounds", _bounds(handles[kinds == raw.FPDF_PAGEOBJ_SHADING].tolist())
    if paths := handles[kinds == raw.FPDF_PAGEOBJ_PATH].tolist():
        yield from _paths(paths)
    for form in handles[kinds == raw.FPDF_PAGEOBJ_FORM].tolist() if depth < _MOST_DEPTH else ():
        (count,) = returned("FPDFFormObj_CountObjects", [form])
        inside = returned("FPDFFormObj_GetObject", repeat(form), range(count))
        for kind, boxes in _parts(inside, _kinds(inside), depth + 1):
            yield kind, _enclosing(_moved(boxes[:, :2], form), _moved(boxes[:, 2:], form))


def _bounds(objects: list[int]) -> Boxes:
    return written("FPDFPageObj_GetBounds", len(objects), "f4", 4, objects).astype(float)


def _moved(points: NDArray[np.float64], by: int) -> NDArray[np.float64]:
    matrix = written("FPDFPageObj_GetMatrix", 1, "f4", 6, [by]).reshape(3, 2)
    return np.asarray(points @ matrix[:2] + matrix[2], float)


def _enclosing(corners: NDArray[np.float64], opposite: NDArray[np.float64]) -> Boxes:
    return np.hstack([np.minimum(corners, opposite), np.maximum(corners, opposite)])


def _is_thin(boxes: Boxes) -> NDArray[np.bool_]:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).min(axis=1) < _THIN)


def _is_upright(boxes: Boxes) -> NDArray[np.bool_]:
    return np.asarray(boxes[:, 3] - boxes[:, 1] > boxes[:, 2] - boxes[:, 0])


def _paths(paths: list[int]) -> Iterator[tuple[str, Boxes]]:
    boxes = _bounds(paths)
    is_filled, is_stroked = written("FPDFPath_GetDrawMode", len(paths), "i4", 2, paths).T > 0
    colours = written("FPDFPageObj_GetFillColor", len(paths), "u4", 4, paths)
    is_filled &= colours[:, 3] > 0
    is_inked = is_filled & (colours[:, :3].min(axis=1) < WHITE)
    segments, is_thin = np.array(returned("FPDFPath_CountSegments", paths)), _is_thin(boxes)
    is_large = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) > 3 * _THIN
    is_simple = (segments <= 5) & ~is_stroked
    # A narrow cell of a shaded row is no rule.
    tints = np.where(
        is_filled & ~is_stroked & (colours[:, :3].min(axis=1) > _DARK), colours @ (1 << 16, 1 << 8, 1, 0), -1
    )
    is_shade = is_filled & (~is_thin | (np.isin(tints, tints[~is_thin]) & (tints >= 0) & _is_upright(boxes)))
    yield "rules", boxes[is_thin & ~is_shade & (is_inked | is_stroked) & (segments <= 6)]
    yield "shades", boxes[is_shade & (segments <= 6)]
    yield "grounds", boxes[~is_thin & is_inked]
    yield "outlines", boxes[is_inked & (segments > 9)]
    is_compound = (is_inked | is_stroked) & is_large & ~is_simple & ~(is_thin & (segments <= 6))
    for index in np.flatnonzero(is_compound & (segments <= _MOST_SEGMENTS)):
        yield "rules", _straight_parts(paths[index], segments[index], is_stroked=is_stroked[index])


def _straight_parts(path: int, count: int, *, is_stroked: bool) -> Boxes:
    """The rules in a path that draws several at once, such as a box or a whole grid."""
    segments = returned("FPDFPath_GetPathSegment", repeat(path), range(count))
    kinds = np.array(returned("FPDFPathSegment_GetType", segments))
    if (kinds == raw.FPDF_SEGMENT_BEZIERTO).any():
        return np.zeros((0, 4))
    points = _moved(written("FPDFPathSegment_GetPoint", count, "f4", 2, segments), path)
    if is_stroked:
        boxes = _enclosing(points[:-1], points[1:])[kinds[1:] == raw.FPDF_SEGMENT_LINETO]
    else:
        starts = [0, *np.flatnonzero(kinds[1:] == raw.FPDF_SEGMENT_MOVETO) + 1, count]
        boxes = np.array([[*points[a:b].min(axis=0), *points[a:b].max(axis=0)] for a, b in pairwise(starts)])
    return np.asarray(boxes[_is_thin(boxes)])
