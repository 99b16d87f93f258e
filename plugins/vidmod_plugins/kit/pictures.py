"""Preparing pictures for a network. Importing this imports no torch."""

import cv2
import numpy as np

from vidmod_core import Array, Frames


def squash(image: Array, side: int) -> Array:
    height, width = image.shape[:2]
    shrinks = height * width > side * side
    return cv2.resize(
        image, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def originals(frames: Frames) -> Array:
    """For each row, the row since which its region has shown the very same pixels."""
    latest: dict[bytes, int] = {}
    rows = np.arange(len(frames))
    for row, (image, region) in enumerate(zip(frames.images, frames.regions, strict=True)):
        before = latest.setdefault(region.tobytes(), row)
        if image is frames.images[before] or np.array_equal(image, frames.images[before]):
            rows[row] = before
        else:
            latest[region.tobytes()] = row
    return rows
