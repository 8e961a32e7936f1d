"""Turns a picture so that its lines of text are level and the right way up."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from surefoot.knowledge.readers.ocr.models import Picture, find_lines, read_lines

# This many lines are read both ways up.
_SAMPLE_LINES = 5
_LEVEL_DEGREES = 0.05


class Straight(NamedTuple):
    picture: Picture
    # Left, top, right and bottom of each line of text.
    boxes: NDArray[np.int64]
    is_turned: bool


def straightened(picture: Picture) -> Straight:
    corners = find_lines(picture)
    widths, heights = np.ptp(corners, axis=1).T
    if is_turned := bool(heights[heights > 2 * widths].sum() > widths[widths > 2 * heights].sum()):
        picture = np.ascontiguousarray(np.rot90(picture))
        corners = find_lines(picture)
    if abs(degrees := _slant(picture, corners)) > _LEVEL_DEGREES:
        picture, corners = _rotated(picture, corners, degrees)
    limits = picture.shape[::-1]
    boxes = np.hstack([corners.min(axis=1).clip(0, limits), corners.max(axis=1).clip(0, limits)]).round().astype(int)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 2]
    if _is_upside_down(picture, boxes):
        return Straight(np.ascontiguousarray(picture[::-1, ::-1]), np.tile(limits, 2) - boxes[:, [2, 3, 0, 1]], True)
    return Straight(picture, boxes, is_turned)


def _slant(picture: Picture, corners: NDArray[np.float64]) -> float:
    """The lines' own slant, refined to the one at which the ink falls into the sharpest rows."""
    along = corners[:, 1] - corners[:, 0]
    along = along[np.argsort(-along[:, 0])[: len(along) // 4 + 1]]
    ys, xs = np.nonzero(cv2.Canny(picture, 100, 200))
    if not len(along) or not len(ys):
        return 0

    def sharpness(degrees: float) -> float:
        rows = (ys - xs * np.tan(np.radians(degrees))).round().astype(int)
        return float(np.square(np.bincount(rows - rows.min()).astype(float)).sum())

    rough = round(float(np.degrees(np.median(np.arctan2(along[:, 1], along[:, 0])))), 1)
    return max((rough + step / 20 for step in sorted(range(-20, 21), key=abs)), key=sharpness)


def _rotated(picture: Picture, corners: NDArray[np.float64], degrees: float) -> tuple[Picture, NDArray[np.float64]]:
    height, width = picture.shape
    matrix = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1), float)
    size = abs(matrix[:, :2]) @ (width, height)
    matrix[:, 2] += (size - (width, height)) / 2
    turned = cv2.warpAffine(
        picture, matrix, size.astype(int).tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(turned, np.uint8), corners @ matrix[:, :2].T + matrix[:, 2]


def _is_upside_down(picture: Picture, boxes: NDArray[np.int64]) -> bool:
    longest = boxes[np.argsort(boxes[:, 0] - boxes[:, 2])[:_SAMPLE_LINES]]
    lines = [picture[top:bottom, left : min(right, left + 12 * (bottom - top))] for left, top, right, bottom in longest]

    def legibility(own: list[Picture]) -> float:
        return sum(len(text) * confidence**4 for text, confidence in read_lines(own))

    return legibility([np.ascontiguousarray(line[::-1, ::-1]) for line in lines]) > 1.1 * legibility(lines)
