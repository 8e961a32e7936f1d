"""A page of a PDF as a picture to show, with the places of rows that were read from it."""

import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surefoot.knowledge.document import UnreadableDocument
from surefoot.knowledge.readers.pdf.annotations import flattened
from surefoot.knowledge.readers.pdf.drawing import drawing_of
from surefoot.knowledge.readers.pdf.reading import PDFIUM, opened
from surefoot.knowledge.readers.pdf.rendering import rendered
from surefoot.knowledge.readers.pdf.words import words_of

# Type of 6 points is still legible, and a page of figures takes under 100 KB.
_DOTS_PER_INCH, _GREYS = 120, 8

Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class PagePreview:
    """A page as a `png` of `width` by `height` pixels.

    `boxes` has the left, top, right and bottom of each row that was asked for, as shares of the page.
    It has None for a row that is not on the page.
    """

    png: bytes
    width: int
    height: int
    boxes: tuple[Box | None, ...]


def preview_page(data: bytes, page: int, rows: Sequence[str] = ()) -> PagePreview:
    """Draw a `page` of the PDF in `data`, upright and in grey. Pages count from 1.

    `rows` are lines of that page's table blocks, with tabs between their cells. Each is found by its last cells.
    """
    with opened(data) as (pdf, count), PDFIUM:
        if not 1 <= page <= count:
            raise UnreadableDocument(f"the PDF has {count} pages, and so no page {page}.")
        with closing(flattened(pdf, page - 1)[0]) as source:
            words = words_of(source, drawing_of(source))
            turn = round(words.direction() / 90) % 4 * 90 if words.texts else source.get_rotation()
            picture, boxes, _ = rendered(source, words, turn, _DOTS_PER_INCH)
    height, width = picture.shape
    lines = _lines(words.texts, boxes)
    places = (_place(row, lines) for row in rows)
    shares = tuple(box and (box[0] / width, box[1] / height, box[2] / width, box[3] / height) for box in places)
    image = Image.fromarray(np.rint(picture * ((_GREYS - 1) / 255)).astype(np.uint8))
    image.putpalette([round(255 * grey / (_GREYS - 1)) for grey in range(_GREYS) for _ in "RGB"])
    image.save(file := io.BytesIO(), "PNG")
    return PagePreview(file.getvalue(), width, height, shares)


def _lines(texts: list[str], boxes: NDArray[np.int64]) -> list[tuple[str, Box]]:
    """The words that stand level with each other, and the box around them."""
    middles = (boxes[:, 1] + boxes[:, 3]) / 2
    groups: list[list[int]] = []
    for at in np.argsort(middles).tolist():
        if not groups or middles[at] - middles[groups[-1][0]] > 0.4 * (boxes[at, 3] - boxes[at, 1]):
            groups.append([])
        groups[-1].append(at)
    lines = []
    for group in groups:
        (left, top), (right, bottom) = boxes[group, :2].min(axis=0).tolist(), boxes[group, 2:].max(axis=0).tolist()
        text = "".join(texts[at] for at in sorted(group, key=lambda at: boxes[at, 0]))
        lines.append((_squeezed(text), (left, top, right, bottom)))
    return lines


def _place(row: str, lines: list[tuple[str, Box]]) -> Box | None:
    """A label may wrap, so the figures choose the lines, and the likest label chooses among those."""
    cells = [text for cell in row.split("\t") if (text := _squeezed(cell))]
    wanted = cells[1:] or cells
    # A narrow cell may wrap its figure too, so some cells are enough where no line has them all.
    scores = [sum(len(cell) for cell in wanted if cell in text) for text, _ in lines]
    if 2 * max(scores, default=0) <= sum(map(len, wanted)):
        return None
    likely = (line for line, score in zip(lines, scores, strict=True) if score == max(scores))
    return max(likely, key=lambda line: SequenceMatcher(None, "".join(cells), line[0], autojunk=False).ratio())[1]


def _squeezed(text: str) -> str:
    return "".join(letter for letter in text if letter.isalpha() or letter.isdecimal())
