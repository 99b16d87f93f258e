"""Preparing pictures for a network. Importing this imports no torch."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Frames, Inputs


def squash(image: Array, side: int) -> Array:
    height, width = image.shape[:2]
    shrinks = height * width > side * side
    return cv2.resize(
        image, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def all_images(batch: Sequence[Inputs]) -> list[Array]:
    """The pictures of several windows, one window after another."""
    return [image for inputs in batch for image in inputs[0].images]


def by_window(batch: Sequence[Inputs], made: Mapping[str, Array]) -> list[dict[str, Embeddings]]:
    """Split outputs that have a row for each of `all_images` back into their windows."""
    cuts = np.cumsum([len(inputs[0]) for inputs in batch])[:-1]
    parts = {name: np.split(rows, cuts) for name, rows in made.items()}
    return [
        {name: Embeddings.like(inputs[0], parts[name][number]) for name in made}
        for number, inputs in enumerate(batch)
    ]


def distinct_pictures(windows: Sequence[Frames]) -> tuple[list[Array], Array, list[Array]]:
    """The pictures of these windows, without those that repeat the one before in their region.

    Also returns whether each is a whole frame, and for each window where its rows' pictures are.
    """
    images: list[Array] = []
    is_whole: list[bool] = []
    places = []
    for frames in windows:
        firsts, sources = np.unique(originals(frames), return_inverse=True)
        places.append(len(images) + sources)
        images.extend(frames.images[firsts])
        is_whole.extend(frames.is_whole[firsts])
    return images, np.array(is_whole, bool), places


def originals(frames: Frames) -> Array:
    """For each row, the first row of the run in which its region shows these same pixels."""
    latest: dict[bytes, int] = {}
    rows = np.arange(len(frames))
    for row, (image, region) in enumerate(zip(frames.images, frames.regions, strict=True)):
        before = latest.setdefault(region.tobytes(), row)
        if image is frames.images[before] or np.array_equal(image, frames.images[before]):
            rows[row] = before
        else:
            latest[region.tobytes()] = row
    return rows
