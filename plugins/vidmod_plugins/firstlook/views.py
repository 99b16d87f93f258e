"""Making a pair of pictures, an item and its copy, from one moment."""

from random import Random

import cv2

from vidmod_core import Array
from vidmod_plugins.kit.edits import Clip, Filler, overlays, styles, surrounds, tone, warps
from vidmod_plugins.kit.edits.families import FAMILIES, edited_by
from vidmod_plugins.kit.training.moments import Moment

_DEPTHS = [1, 2, 2, 2, 3, 3, 3, 4]  # How many families edit a copy.


def edited(image: Array, rng: Random, filler: Filler) -> Array:
    """A copy of a picture, with one edit from each of a few families."""
    return _compressed(edited_by(FAMILIES, rng.choice(_DEPTHS), [image], rng, filler), rng)


def draw_pair(moment: Moment, rng: Random, filler: Filler, edit_seed: int) -> tuple[Array, Array]:
    """An item and its copy. Pairs with the same `edit_seed` get the same edits."""
    pair = _varied([rng.choice(moment), rng.choice(moment)], rng, filler)
    return _compressed(pair[:1], rng), edited(pair[1], Random(edit_seed), filler)


def _varied(pair: Clip, rng: Random, filler: Filler) -> Clip:
    """Change both pictures alike, so that a few thousand sources pass for many more."""
    if rng.random() < 0.6:
        pair = warps.cut(pair, rng.uniform(0.5, 1), rng.uniform(0.5, 1), rng)
    if rng.random() < 0.5:
        pair = [cv2.flip(image, 1) for image in pair]
    if rng.random() < 0.3:
        recolour = rng.choice([tone.hue, tone.exposure, styles.grade, styles.swap_channels])
        pair = recolour(pair, rng, filler)
    if rng.random() < 0.1:
        pair = rng.choice([surrounds.bars, overlays.caption, tone.blur])(pair, rng, filler)
    return pair


def _compressed(clip: Clip, rng: Random) -> Array:
    return (tone.jpeg(clip, rng.randint(40, 90)) if rng.random() < 0.3 else clip)[0]
