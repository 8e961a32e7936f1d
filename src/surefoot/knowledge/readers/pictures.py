"""Picture files, each read as a scanned page."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.layout.page import Page, Recogniser
from surefoot.knowledge.readers.scans import MAX_PAGES, RECOGNISED_PIXELS, blocks_and_unread, with_recognised

# A phone's largest photographs have 200 million pixels, and most have 12 or 48.
MAX_PICTURE_PIXELS = 80_000_000

_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")


def read_picture(data: bytes, recogniser: Recogniser | None) -> tuple[list[Block], tuple[int, ...]]:
    """The blocks, and the pages left unread. A TIFF file may have many pages, and any other picture is one."""
    with _opened(data) as picture:
        count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    if count > MAX_PAGES:
        raise UnreadableDocument(f"it is past the limit of {MAX_PAGES:,} pages. Split it into parts.")
    return blocks_and_unread(
        with_recognised(Page(number, []), recogniser, partial(recognise_picture_page, data, number))
        for number in range(1, count + 1)
    )


def recognise_picture_page(data: bytes, number: int) -> Page:
    from surefoot.knowledge.readers.ocr.recognition import recognise

    with _opened(data) as picture:
        picture.seek(number - 1)
        if picture.width * picture.height > MAX_PICTURE_PIXELS:
            raise Image.DecompressionBombError
        # A fax has half as many dots to the inch down the page as across it.
        across, down = map(float, picture.info.get("dpi", (1, 1)))
        grey = _grey(ImageOps.exif_transpose(picture))
    stretch = across / down if down > 0 and 0.25 < across / down < 4 else 1
    scale = min((RECOGNISED_PIXELS / (grey.width * grey.height * stretch)) ** 0.5, 1)
    size = max(round(grey.width * scale), 1), max(round(grey.height * scale * stretch), 1)
    return recognise(np.asarray(grey.resize(size, Image.Resampling.LANCZOS)), number)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
            yield picture
    except Image.DecompressionBombError as error:
        raise UnreadableDocument(f"it is past the limit of {MAX_PICTURE_PIXELS:,} pixels. Save it smaller.") from error
    # Pillow's errors for a broken file have no base class in common.
    except (OSError, SyntaxError, EOFError, TypeError, ValueError, struct.error) as error:
        raise UnreadableDocument("the picture is damaged or incomplete. Fetch it again.") from error


def _grey(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        # Converting would cut off everything over 255.
        values = np.asarray(picture, np.float32)
        return Image.fromarray((values * (255 / max(values.max(), 1))).clip(0).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture.convert("L")
    shades = picture.convert("LA")
    paper = Image.new("L", picture.size, 255)
    paper.paste(shades.getchannel("L"), mask=shades.getchannel("A"))
    return paper
