"""The words that a page shows, in the order drawn and in the page's own coordinates."""

import ctypes
import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import compress
from typing import Any, Self

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.readers.layout.page import STRUCK
from surefoot.knowledge.readers.pdf.calls import of_each, returned, written
from surefoot.knowledge.readers.pdf.drawing import WHITE, Boxes, Drawing

# Text within this many degrees of one direction is read together, as the lines of a crooked scan are.
SKEW = 8

_IS_SPACE = np.zeros(0x10000, bool)
_IS_SPACE[[9, 10, 13, 32, 0xA0, 0x3000, *range(0x2000, 0x200C), 0x202F, 0xFEFF]] = True
_EMPHATIC_FONT = re.compile(rb"bold|black|heavy|demi|italic|oblique", re.I)
_ITALIC_OR_BOLD_FLAGS = 1 << 6 | 1 << 18
# One character in this many is looked at to tell whether the fonts name their letters.
_SAMPLED = 16
_TAILED = [ord("f"), ord("j")]


@dataclass(frozen=True, slots=True)
class Words:
    texts: list[str]
    boxes: Boxes
    origins: NDArray[np.float64]
    sizes: NDArray[np.float64]
    degrees: NDArray[np.float64]
    emphasised: NDArray[np.bool_]
    spaced: NDArray[np.object_]
    # As the text that another program recognised is, under the scan.
    is_invisible: NDArray[np.bool_]
    # The address of the object that draws each, which is valid while the page is open.
    objects: NDArray[np.int64]
    # Whether the page's fonts do not say which letters they draw. It then has no words.
    is_garbled: bool = False

    @classmethod
    def none(cls, *, is_garbled: bool = False) -> Self:
        numbers, flags = np.zeros(0), np.zeros(0, bool)
        return cls(
            [],
            np.zeros((0, 4)),
            np.zeros((0, 2)),
            numbers,
            numbers,
            flags,
            np.zeros(0, object),
            flags,
            np.zeros(0, int),
            is_garbled,
        )

    def only(self, kept: NDArray[np.bool_]) -> Self:
        arrays = (getattr(self, each.name)[kept] for each in fields(self)[1:-1])
        return type(self)(list(compress(self.texts, kept.tolist())), *arrays)

    def direction(self) -> float:
        """The direction of most of the text, in degrees anticlockwise."""
        counts = Counter(np.round(self.degrees, 1).tolist())
        return max(counts, key=lambda degrees: counts[degrees], default=0.0)

    def lie_on(self, areas: Boxes) -> NDArray[np.bool_]:
        middles = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        return np.array([((areas[:, :2] <= at) & (at <= areas[:, 2:])).all(axis=1).any() for at in middles], bool)


def words_of(page: pdfium.PdfPage, drawing: Drawing) -> Words:
    # pdfium orders a line's characters, and puts spaces between them, as the page is turned.
    shown_at = page.get_rotation()
    try:
        words = _words(page, drawing, 0)
        return _words(page, drawing, turn) if (turn := round(words.direction() / 90) % 4 * 90) else words
    finally:
        page.set_rotation(shown_at)


def axes(degrees: float) -> NDArray[np.float64]:
    """Takes a point to its distances along text in this direction and down across it, and takes those back."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, sin], [sin, -cos]]).round(12)


def turned(boxes: Boxes, degrees: float) -> Boxes:
    """The left, top, right and bottom of each box, once text in this direction is upright."""
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 @ axes(degrees)
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2 @ abs(axes(round(degrees / 90) * 90))
    return np.hstack([middles - halves, middles + halves])


def _words(page: pdfium.PdfPage, drawing: Drawing, rotation: int) -> Words:
    page.set_rotation(rotation)
    with closing(page.get_textpage()) as text:
        handle, codes = of_each(text.raw), _codes(text)
        is_space = _IS_SPACE[np.minimum(codes, 0xFFFF)]
        if _is_garbled(text, np.flatnonzero(~is_space)[::_SAMPLED].tolist(), codes):
            return Words.none(is_garbled=True)
        corners = written("FPDFText_GetLooseCharBox", len(codes), "f4", 4, handle, range(len(codes))).astype(float)
        every = np.hstack([np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])])
        codes[_are_struck_out(every, drawing.rules) & ~is_space] = ord(STRUCK)
        if not len(inked := np.flatnonzero(~is_space)):
            return Words.none()
        boxes = every[inked]
        starts, gaps = _word_starts(boxes, (np.diff(inked) > 1) | _step_back(codes[inked], boxes))
        firsts = inked[starts]
        indexes = firsts.tolist()
        origins = written("FPDFText_GetCharOrigin", len(indexes), "f8", 2, handle, indexes)
        sizes, degrees, emphasised, is_invisible, is_blank, objects = _types(text, indexes)
    if _is_written_downwards(codes[inked], boxes):
        degrees, origins = np.where(abs(degrees) < SKEW, -90, degrees), boxes[starts][:, [0, 3]]
    whole = np.hstack([np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)])
    # A font of drawn glyphs has no size of its own.
    heights = (boxes[starts, 2:] - boxes[starts, :2]).max(axis=1)
    sizes = np.maximum(np.where(heights > 3 * sizes, heights, sizes), 1)
    # A word may go straight on from the one before, only in another type.
    follows = ~is_space[firsts - 1] & (gaps < 0.5)
    # The spaces that pdfium adds have no width. Where it has added one, the gap decides.
    is_printed_space = is_space[firsts - 1] & ((every[firsts - 1, 2:] - every[firsts - 1, :2]).min(axis=1) > 0)
    # But a slanted letter or an f reaches over the space beside it, so there the gap between boxes says nothing.
    reaches = (
        emphasised
        | np.roll(emphasised, 1)
        | (codes[np.maximum(firsts - 2, 0)] == ord("f"))
        | np.isin(codes[firsts], _TAILED)
    )
    is_covered_space = (codes[firsts - 1] == ord(" ")) & reaches & (gaps < 0.25) & (codes[firsts] < 0x2E80)
    spaced = np.where(is_printed_space | is_covered_space, True, np.where(follows, False, np.array(None)))
    words = Words(
        _texts(codes[inked], starts), whole, origins, sizes, degrees, emphasised, spaced, is_invisible, objects
    )
    crop = np.array(page.get_bbox())
    is_shown = np.array(list(map(bool, words.texts)))
    is_shown &= ((whole[:, 2:] > crop[:2]) & (whole[:, :2] < crop[2:])).all(axis=1)
    if is_blank.any() and drawing.outlines < len(indexes):
        # White or invisible words on bare paper are not seen.
        is_shown[is_blank] &= words.only(is_blank).lie_on(drawing.grounds)
    return words if is_shown.all() else words.only(is_shown)


def _codes(text: pdfium.PdfTextPage) -> NDArray[np.uint32]:
    count = text.count_chars()
    codes = np.frombuffer(
        text.get_text_range(errors="surrogatepass").encode("utf-32-le", "surrogatepass"), "<u4"
    ).copy()
    if len(codes) != count:
        # The page's text leaves out some of its characters.
        codes = np.array(returned("FPDFText_GetUnicode", of_each(text.raw), range(count)), np.uint32)
    # pdfium gives a hyphen that ends a line as one of the first two. A soft hyphen in a PDF was drawn.
    codes[(codes == 2) | (codes == 0xFFFE) | (codes == 0xAD)] = ord("-")
    codes[(codes > 0x10FFFF) | (codes == 0)] = 0xFFFD
    return codes


def _is_garbled(text: pdfium.PdfTextPage, sample: list[int], codes: NDArray[np.uint32]) -> bool:
    is_unmapped = np.array(returned("FPDFText_HasUnicodeMapError", of_each(text.raw), sample)) == 1
    own = codes[sample]
    is_odd = (own < 32) | ((own >= 0xE000) & (own < 0xF900)) | (own == 0xFFFD)
    return len(sample) > 1 and bool((is_unmapped | is_odd).mean() > 0.5)


def _are_struck_out(boxes: Boxes, rules: Boxes) -> NDArray[np.bool_]:
    """The characters that a rule runs through from the first to the last. A chart's grid line goes on past them."""
    struck = np.zeros(len(boxes), bool)
    left, bottom, right, top = boxes.T
    low, high = bottom + 0.33 * (top - bottom), bottom + 0.62 * (top - bottom)
    levels = (rules[:, 1] + rules[:, 3]) / 2
    lows, firsts = np.unique(low, return_index=True)
    # Few rules are level with the middle of any line.
    near = np.searchsorted(lows, levels) - 1
    for at in np.flatnonzero((near >= 0) & (levels < np.append(np.maximum.accumulate(high[firsts]), 0)[near])):
        start, _, end, _ = rules[at]
        own = (low < levels[at]) & (levels[at] < high) & (start < (left + right) / 2) & ((left + right) / 2 < end)
        if own.any() and (right - left)[own].sum() > max(0.7 * (end - start), end - start - 6 * own.sum()):
            struck |= own
    return struck


def _step_back(codes: NDArray[np.uint32], boxes: Boxes) -> NDArray[np.bool_]:
    """Where the text goes against its usual direction, as to print one word over another."""
    steps = np.diff(boxes[:, 0]) / np.maximum(boxes[1:, 3] - boxes[1:, 1], 1)
    is_right_to_left = (codes[1:] >= 0x590) & (codes[1:] < 0x900)
    return np.asarray((steps * np.sign(np.sign(steps).sum()) < -0.3) & ~is_right_to_left)


def _word_starts(boxes: Boxes, after_space: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Where each word starts, and its distance from the character drawn before it, in units of its size."""
    (left, bottom, right, top), (last_left, last_bottom, last_right, last_top) = boxes[1:].T, boxes[:-1].T
    size = np.maximum(right - left, top - bottom)
    gap = np.maximum.reduce([left - last_right, last_left - right, bottom - last_top, last_bottom - top])
    shift = abs(boxes[1:] - boxes[:-1]).T
    is_in_line = np.minimum(np.maximum(shift[0], shift[2]), np.maximum(shift[1], shift[3])) < 0.06 * size
    starts = np.flatnonzero(np.append(True, after_space | ~is_in_line | (gap > 0.25 * size)))
    return starts, np.append(np.inf, gap / np.maximum(size, 1e-6))[starts]


def _types(text: pdfium.PdfTextPage, indexes: list[int]) -> tuple[NDArray[Any], ...]:
    """Each character's size and direction, whether it is emphasised, invisible, and without ink, and its object."""
    handle = of_each(text.raw)
    # The characters of one object share all of these.
    handles, firsts, owners = np.unique(
        returned("FPDFText_GetTextObject", handle, indexes), return_index=True, return_inverse=True
    )
    objects, chars = handles.tolist(), np.array(indexes)[firsts].tolist()
    a, b, c, d = written("FPDFText_GetMatrix", len(chars), "f4", 6, handle, chars).astype(float).T[:4]
    stated = np.array(returned("FPDFText_GetFontSize", handle, chars))
    sizes, degrees = (
        abs(stated * (a * d - b * c)) / (np.hypot(a, b) + 1e-9),
        np.degrees(np.arctan2(b * stated, a * stated)),
    )
    modes = np.array(returned("FPDFTextObj_GetTextRenderMode", objects))
    fonts = returned("FPDFTextObj_GetFont", objects)
    is_emphatic = {font: _is_emphatic(text, char) for font, char in dict(zip(fonts, chars, strict=True)).items()}
    colours = written("FPDFText_GetFillColor", len(chars), "u4", 4, handle, chars)
    is_invisible = (modes == raw.FPDF_TEXTRENDERMODE_INVISIBLE) | ((colours[:, 3] == 0) & (modes == 0))
    is_white = (colours[:, :3].min(axis=1) >= WHITE) & (modes == raw.FPDF_TEXTRENDERMODE_FILL)
    emphasised = np.array([is_emphatic[font] for font in fonts])
    return tuple(each[owners] for each in (sizes, degrees, emphasised, is_invisible, is_invisible | is_white, handles))


def _is_emphatic(text: pdfium.PdfTextPage, index: int) -> bool:
    name, flags = ctypes.create_string_buffer(128), ctypes.c_int()
    raw.FPDFText_GetFontInfo(text.raw, index, name, len(name), flags)
    return bool(flags.value & _ITALIC_OR_BOLD_FLAGS or _EMPHATIC_FONT.search(name.value))


def _texts(codes: NDArray[np.uint32], starts: NDArray[np.intp]) -> list[str]:
    text = np.insert(codes, starts[1:], ord(" ")).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    if text.isprintable():
        return text.split(" ")
    # Some fonts give a rare character as its two UTF-16 halves.
    return [collapse(word) for word in text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").split(" ")]


def _is_written_downwards(codes: NDArray[np.uint32], boxes: Boxes) -> bool:
    is_below = (abs(np.diff(boxes[:, 0])) < 1) & (np.diff(boxes[:, 1]) < -1)
    return bool((is_below & (codes[1:] >= 0x3000)).sum() > max(0.6 * len(codes), 10))
