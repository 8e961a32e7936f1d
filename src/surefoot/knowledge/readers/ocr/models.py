"""RapidOCR's two models: one finds lines of text in a picture, and one reads a line."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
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
_SHORTEST_SIDE, _LONGEST_SIDE = 64, 12_000

# The engine keeps each call's options in itself.
_ENGINE = threading.Lock()


@cache
def _engine() -> Any:
    options = {
        "Global.log_level": "critical",
        "Global.max_side_len": _LONGEST_SIDE,
        "Global.use_vertical_padding": False,
        "Det.limit_side_len": 32,
        "Det.max_candidates": 10_000,
        # By default a short figure is padded to the width of a phrase, and takes as long.
        "Rec.rec_img_shape": [3, 48, 64],
        # Lines are read side by side instead, which uses the cores better.
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    }
    return RapidOCR(params=options)


def find_lines(picture: Picture) -> NDArray[np.float64]:
    """The four corners of each line of text, clockwise from its top left."""
    scale = min((_DETECTED_PIXELS / picture.size) ** 0.5, _LONGEST_SIDE / max(picture.shape), 1)
    size = [max(round(side * scale), 1) for side in picture.shape[::-1]]
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    # RapidOCR would enlarge a thin strip, and then pad it, to gigabytes.
    small = np.pad(small, [(0, max(_SHORTEST_SIDE - side, 0)) for side in small.shape], "median")
    with _ENGINE:
        boxes = getattr(_engine()(small, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    return np.zeros((0, 4, 2)) if boxes is None else np.asarray(boxes, float) / scale


def read_lines(lines: list[Picture]) -> list[tuple[str, float]]:
    """The text of each line, and the model's confidence in it, from 0 to 1."""
    with _ENGINE, ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(partial(_read_line, _engine()), lines))


def _read_line(engine: Any, line: Picture) -> tuple[str, float]:
    read = engine.recognize_txt([cv2.cvtColor(line, cv2.COLOR_GRAY2BGR)])
    return read.txts[0], read.scores[0]
