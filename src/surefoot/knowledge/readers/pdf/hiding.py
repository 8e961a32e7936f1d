"""Words that are in a page and do not show: painted over, as a corrected figure is, or clipped away."""

from itertools import repeat

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray

from surefoot.knowledge.readers.pdf.calls import returned
from surefoot.knowledge.readers.pdf.drawing import Drawing
from surefoot.knowledge.readers.pdf.rendering import rendered
from surefoot.knowledge.readers.pdf.words import Words

_DOTS_PER_INCH = 100
# More patches than this are a chart or a barcode.
_MOST_PATCHES = 300


def without_hidden(page: pdfium.PdfPage, drawing: Drawing, words: Words) -> Words:
    """A word is hidden if the page looks the same without it. Drawing is slow, so only likely words are tried."""
    earlier, later = _overprinted(words)
    suspects = [own & ~words.is_invisible for own in (earlier | _patched(words, drawing), later)]
    if not any(own.any() for own in suspects):
        return words
    whole, boxes, _ = rendered(page, words, 0, _DOTS_PER_INCH)
    is_hidden = np.zeros(len(words.texts), bool)
    for own in filter(np.any, suspects):
        objects = np.unique(words.objects[own]).tolist()
        returned("FPDFPageObj_SetIsActive", objects, repeat(False))
        differs = rendered(page, words, 0, _DOTS_PER_INCH)[0] != whole
        returned("FPDFPageObj_SetIsActive", objects, repeat(True))
        for index in np.flatnonzero(own):
            left, top, right, bottom = boxes[index]
            is_hidden[index] |= not differs[top : bottom + 1, left : right + 1].any()
    return words.only(~is_hidden)


def _overprinted(words: Words) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Of each two words on one line that share most of their place, the one drawn first and the other."""
    order = np.lexsort((words.boxes[:, 0], words.origins[:, 1].round()))
    one, other = order[:-1], order[1:]
    lefts, _, rights, _ = words.boxes.T
    widths, shared = rights - lefts, np.minimum(rights[one], rights[other]) - np.maximum(lefts[one], lefts[other])
    is_level = abs(words.origins[one, 1] - words.origins[other, 1]) < 1
    is_pair = is_level & (shared > np.maximum(0.5 * np.minimum(widths[one], widths[other]), 0.6 * words.sizes[one]))
    earlier, later = np.zeros((2, len(order)), bool)
    earlier[np.minimum(one, other)[is_pair]] = later[np.maximum(one, other)[is_pair]] = True
    return earlier, later


def _patched(words: Words, drawing: Drawing) -> NDArray[np.bool_]:
    """The words on which a white or black patch is painted afterwards."""
    if not 0 < len(drawing.patches) <= _MOST_PATCHES:
        return np.zeros(len(words.texts), bool)
    place = {handle: at for at, handle in enumerate(drawing.objects)}
    drawn_at = np.array([place.get(handle, -1) for handle in words.objects.tolist()], int)[:, None]
    x, y = ((words.boxes[:, :2] + words.boxes[:, 2:]) / 2).T[:, :, None]
    left, bottom, right, top, painted_at = drawing.patches.T
    return np.asarray(((drawn_at < painted_at) & (left < x) & (x < right) & (bottom < y) & (y < top)).any(axis=1))
