"""Which pages of a PDF must be read as pictures, and those pictures."""

import math

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray

from surefoot.knowledge.readers.layout.page import Placement
from surefoot.knowledge.readers.pdf.drawing import Boxes, Drawing
from surefoot.knowledge.readers.pdf.words import Words, turned
from surefoot.knowledge.readers.scans import RECOGNISED_PIXELS, STAMP_CHARS

# The share of a page that pictures must cover, beside text and on a page that has little. Anything smaller is a logo.
_COVER, _LONE_COVER = 1 / 4, 1 / 12
_OUTLINED_GLYPHS = 30
_DOTS_PER_INCH = 220


def needs_recognition(page: pdfium.PdfPage, drawing: Drawing, words: Words) -> bool:
    """True for a large picture with no text on it, letters drawn as outlines, and fonts that name no letters."""
    if words.is_garbled:
        return True
    lengths = np.array(list(map(len, words.texts)), int)
    if lengths.sum() < STAMP_CHARS and drawing.outlines > _OUTLINED_GLYPHS:
        return True
    crop = np.array(page.get_bbox())
    pictures = drawing.pictures.clip(np.tile(crop[:2], 2), np.tile(crop[2:], 2))
    # Scanners cut a page into strips, so the pictures count together.
    cover = _areas(pictures).sum() / max(_areas(crop[None])[0], 1)
    if cover < (_LONE_COVER if lengths.sum() < STAMP_CHARS else _COVER):
        return False
    on_pictures = words.lie_on(pictures)
    return bool(lengths[on_pictures].sum() < STAMP_CHARS and not (on_pictures & words.is_invisible).sum() > 3)


def picture_of(page: pdfium.PdfPage, words: Words) -> tuple[NDArray[np.uint8], Placement]:
    """The page in grey, upright by its own text. That text is blanked, so that it is not read a second time."""
    turn = round(words.direction() / 90) % 4 * 90 if words.texts else page.get_rotation()
    picture, boxes, placement = rendered(page, words, turn, _DOTS_PER_INCH)
    for left, top, right, bottom in boxes:
        if (area := picture[top:bottom, left : right + 1]).size:
            area[:] = np.median(area)
    return picture, placement


def rendered(
    page: pdfium.PdfPage, words: Words, turn: int, dots_per_inch: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64], Placement]:
    """The page in grey, with the left, top, right and bottom of each word in it."""
    width, height = page.get_size()
    scale = min(dots_per_inch / 72, math.sqrt(RECOGNISED_PIXELS / max(width * height, 1)))
    bitmap = page.render(scale, rotation=(turn - page.get_rotation()) % 360, grayscale=True)
    picture = np.array(bitmap.to_numpy(), np.uint8).reshape(bitmap.height, bitmap.width)
    bitmap.close()
    origin = turned(np.array([page.get_bbox()]), turn)[0, :2]
    boxes = ((turned(words.boxes, turn) - np.tile(origin, 2)) * scale).clip(0).astype(int)
    return picture, boxes, Placement(float(origin[0]), float(origin[1]), 1 / scale)


def _areas(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
