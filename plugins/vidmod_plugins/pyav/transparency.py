"""The ways in which players show a transparent picture, and which of them show something new."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from PIL import Image

from vidmod_core import Array, is_flat

_GRID = 128  # views are compared at this size
_VISIBLE_LEVELS = 6  # a smaller difference, out of 255, may be the noise of compression
_NEW_FROM_SHARE = 0.005  # of the picture's area
_MOST_GAIN = 2.5  # a view with more contrast than this many times another's is a new view
# Everything but the corners and a thin rim, which are often transparent only to frame a photo.
_ACROSS = np.linspace(-1.03, 1.03, _GRID) ** 4
_INSIDE = _ACROSS[:, None] + _ACROSS < 1


class View(IntEnum):
    ON_WHITE = 0
    ON_BLACK = 1
    WITHOUT_ALPHA = 2  # as a player or a converter that knows nothing of alpha shows it


def flatten(rgba: Array, view: View) -> Array:
    """The (H, W, 3) uint8 picture that this view makes of (H, W, 4) uint8, not premultiplied.

    Flatten before scaling, since two pictures may be woven together pixel by pixel.
    """
    return np.asarray(flatten_image(Image.fromarray(rgba), view))


def flatten_image(rgba: Image.Image, view: View) -> Image.Image:
    if view is View.WITHOUT_ALPHA:
        return rgba.convert("RGB")
    ground = Image.new("RGB", rgba.size, "white" if view is View.ON_WHITE else "black")
    ground.paste(rgba, mask=rgba)
    return ground


def new_views(rgba: Array, shown: Sequence[View] = (View.ON_WHITE,)) -> list[View]:
    """The views of (H, W, 4) uint8 that show something which those in `shown` do not.

    For a video, call this frame by frame, and add what it returns to `shown`. It returns at once
    for an opaque frame, and when every view is already shown.
    """
    others = [view for view in View if view not in shown]
    if not others or rgba[..., 3].min() == 255:
        return []
    image = Image.fromarray(rgba)
    small = {view: _shrink(flatten_image(image, view)) for view in View}
    # Views always differ a little along the soft outline of a cut-out.
    tolerance = _VISIBLE_LEVELS + _local_range(_shrink(image.getchannel("A")))[_INSIDE] / 4
    found: list[View] = []
    for view in others:
        known = [small[other] for other in (*shown, *found)]
        is_different = _unexplained(small[view], known) > tolerance
        if is_different.mean() > _NEW_FROM_SHARE and not is_flat(small[view]):
            found.append(view)
    return found


def _shrink(image: Image.Image) -> Array:
    return np.asarray(image.resize((_GRID, _GRID), Image.Resampling.BOX))


def _local_range(plane: Array) -> Array:
    """The largest value less the smallest, among each cell and its eight neighbours."""
    padded = np.pad(plane, 1, mode="edge")
    shifted = [padded[y : y + _GRID, x : x + _GRID] for y in range(3) for x in range(3)]
    return np.asarray(np.ptp(shifted, axis=0))


def _unexplained(view: Array, known: Sequence[Array]) -> Array:
    """How far each inner cell of a view is from the nearest blend of the known views.

    A blend may be brighter or darker, so a picture that is evenly half transparent has one view.
    """
    errors = []
    for channel in range(3):
        cells = np.stack([image[..., channel][_INSIDE] for image in (view, *known)], axis=1)
        centred = cells - cells.mean(axis=0)
        target, sources = centred[:, 0], centred[:, 1:]
        gains = np.linalg.lstsq(sources.T @ sources, sources.T @ target)[0].clip(0, _MOST_GAIN)
        errors.append(np.abs(target - sources @ gains))
    return np.asarray(np.max(errors, axis=0))
