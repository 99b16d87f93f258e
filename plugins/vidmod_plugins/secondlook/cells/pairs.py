"""Making an item and a copy of it, with the place of each of the item's cells in the copy."""

import math
from random import Random

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.kit.edits import Clip, Filler, covers, filters, overlays, tone, warps
from vidmod_plugins.kit.edits.families import COLOUR, COVER, WEAR, Family, edited_by
from vidmod_plugins.kit.edits.graphics import graphic
from vidmod_plugins.kit.pictures import squash
from vidmod_plugins.secondlook.cells.network import CENTRES, GRID, SIDE

# These leave the picture showing through.
_VEILS: Family = {
    **{overlays.blend: 3, covers.lettering: 2, overlays.watermark: 0.5, covers.texture: 1},
    **{overlays.stripes: 1, overlays.confetti: 1, covers.lattice: 0.5, covers.doodle: 0.5},
    filters.layered: 1.5,
}
# Cells that these hide are left out, and those beside them learn to keep their codes.
_COVERS: Family = {edit: weight for edit, weight in COVER.items() if edit not in _VEILS}
_COVERED_SHARE = 0.35
_FAMILIES = [COLOUR, _VEILS, WEAR, WEAR]
_DEPTHS = [0, 1, 1, 1, 2, 2, 2, 3]
_GRAPHICS_SHARE = 0.06
_CENTRES = CENTRES.reshape(GRID, GRID, 2) * SIDE - 0.5  # in pixels


def draw_pair(image: Array, rng: Random, filler: Filler) -> tuple[Array, Array, Array]:
    """Return the grey item, the grey copy, and (GRID, GRID, 2) places from -1 to 1.

    A cell that the copy does not show has a place beyond those bounds.
    """
    if rng.random() < _GRAPHICS_SHARE:
        image = graphic(rng.getrandbits(32), rng.getrandbits(32))
    clip = warps.cut([image], rng.uniform(0.5, 1), rng.uniform(0.5, 1), rng)
    clip = [np.ascontiguousarray(clip[0].swapaxes(0, 1) if rng.random() < 0.2 else clip[0])]
    if rng.random() < 0.15:
        clip = rng.choice([tone.blur, overlays.caption, tone.exposure])(clip, rng, filler)
    edited = edited_by(_FAMILIES, rng.choice(_DEPTHS), clip, rng, filler)
    is_hidden = np.zeros((GRID, GRID), bool)
    if rng.random() < _COVERED_SHARE:
        edited, is_hidden = _covered(edited[0], rng, filler)
    item, copy = _grey(clip[0]), _grey(tone.jpeg(edited, rng.randint(30, 90))[0])
    matrix = _misalignment(rng)
    copy = cv2.warpAffine(copy, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    places = (_CENTRES @ matrix[:, :2].T + matrix[:, 2] + 0.5) * 2 / SIDE - 1
    places[is_hidden] = 2
    return item, copy, places.astype(np.float32)


def _covered(image: Array, rng: Random, filler: Filler) -> tuple[Clip, Array]:
    """Cover a picture. A black and a white one get the same cover, which shows what it hides."""
    clip = [image, np.zeros_like(image), np.full_like(image, 255)]
    covered, black, white = edited_by([_COVERS], 1, clip, rng, lambda count: filler(1) * count)
    return [covered], squash(cv2.absdiff(white, black), GRID)[..., 0] < 160


def _grey(image: Array) -> Array:
    return squash(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), SIDE)


def _misalignment(rng: Random) -> Array:
    """A copy is mostly seen nearly lined up, but its first pose is found from further off."""
    error = rng.choice([0.05, 0.3, 1])
    angle = rng.gauss(0, 0.15 * error)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    zooms = np.exp(rng.gauss(0, 0.17 * error) + np.array([rng.gauss(0, 0.1 * error) for _ in "xy"]))
    linear, centre = turn * zooms, np.full(2, (SIDE - 1) / 2)
    # Moving by whole cells teaches that a code does not depend on its place.
    cells = rng.choice([0, 2, 4])
    shift = [rng.randint(-cells, cells) * SIDE / GRID + rng.gauss(0, 4 * error) for _ in "xy"]
    return np.column_stack([linear, centre - linear @ centre + shift])
