"""RapidOCR's two models: one finds lines of text in a picture, and one reads a line."""

import threading
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rapidocr import RapidOCR

from surefoot.knowledge.machine import cores

# One byte a pixel, from black to white.
Picture = NDArray[np.uint8]

# Lines are found in a copy with about this many pixels, since time and memory grow with them.
_DETECTED_PIXELS = 2_000_000
_LONGEST_SIDE = 30_000

# The engine keeps each call's options in itself.
_ENGINE = threading.Lock()
# Reading processes run side by side, and set this to one.
threads = cores()


@cache
def _engine() -> Any:
    options = {
        "Global.log_level": "critical",
        "Global.max_side_len": _LONGEST_SIDE,
        "Det.limit_side_len": 32,
        "Det.max_candidates": 10_000,
        # A batch pads every line to the longest, and a short figure to the width of a phrase.
        "Rec.rec_batch_num": 1,
        "Rec.rec_img_shape": [3, 48, 64],
        "EngineConfig.onnxruntime.intra_op_num_threads": threads,
    }
    return RapidOCR(params=options)


def find_lines(picture: Picture) -> NDArray[np.float64]:
    """The four corners of each line of text, clockwise from its top left."""
    scale = min((_DETECTED_PIXELS / picture.size) ** 0.5, 1)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    with _ENGINE:
        boxes = getattr(_engine()(small, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    return np.zeros((0, 4, 2)) if boxes is None else np.asarray(boxes, float) / scale


def read_lines(lines: list[Picture]) -> list[tuple[str, float]]:
    """The text of each line, and the model's confidence in it, from 0 to 1."""
    if not lines:
        return []
    with _ENGINE:
        read = _engine().recognize_txt([cv2.cvtColor(line, cv2.COLOR_GRAY2BGR) for line in lines])
    return list(zip(read.txts, read.scores, strict=True))
