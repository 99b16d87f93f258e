"""Making a pair of pictures, an item and its copy, from one moment."""

from collections.abc import Sequence
from random import Random

import cv2

from vidmod_core import Array
from vidmod_plugins.firstlook.footage import Moment, Source
from vidmod_plugins.kit.edits import (
    Clip,
    Edit,
    Filler,
    covers,
    geometry,
    layouts,
    overlays,
    styles,
    surrounds,
    tone,
    warps,
)

# Each family gives its edits a weight: how often one is drawn, compared with the others.
_FRAMING: dict[Edit, float] = {
    **{geometry.crop: 4, geometry.reframe: 1, geometry.drift: 1},
    **{warps.close_up: 2, warps.strip: 3, warps.slide: 1},
}
_POSE: dict[Edit, float] = {
    **{geometry.mirror: 4, geometry.turn: 3, geometry.tilt: 3, geometry.filmed_screen: 1.5},
    **{geometry.lens: 1, warps.spin: 0.5, warps.keystone: 1, warps.liquify: 2},
}
_COLOUR: dict[Edit, float] = {
    **{tone.exposure: 2, tone.hue: 3, tone.grey: 2, tone.invert: 1, tone.posterise: 1.5},
    **{tone.vignette: 1, tone.cartoon: 1, styles.grade: 2, styles.duotone: 1, styles.fade: 1.5},
    **{styles.swap_channels: 1, styles.local_contrast: 1, styles.shadows: 1, styles.paint: 1},
    **{styles.photocopy: 1, styles.pencil: 1, styles.random_filter: 2},
}
_SURROUND: dict[Edit, float] = {
    **{layouts.border: 1, layouts.page: 0.5, layouts.backdrop: 1, surrounds.large_inset: 3},
    **{surrounds.neighbour: 2, surrounds.bars: 1.5, surrounds.feed: 1, surrounds.card: 1},
    surrounds.repeat: 0.5,
}
_COVER: dict[Edit, float] = {
    **{overlays.caption: 1.5, overlays.watermark: 0.5, overlays.stickers: 2, overlays.banner: 1},
    **{overlays.controls: 0.5, overlays.stripes: 1, overlays.confetti: 1, overlays.blend: 2},
    **{overlays.reaction: 2, covers.boxes: 1, covers.presenter: 1, covers.scraps: 1},
    **{covers.lettering: 2, covers.lattice: 0.5, covers.doodle: 1, covers.picture_frame: 1},
    covers.texture: 1,
}
_WEAR: dict[Edit, float] = {
    **{tone.blur: 2, tone.sharpen: 1, tone.noise: 1.5, tone.compress: 2, tone.pixelate: 1.5},
    **{styles.fringe: 1, styles.scan_lines: 1, styles.smear: 1, styles.shrink: 1, styles.dust: 0.5},
}
FAMILIES = [_FRAMING, _POSE, _COLOUR, _SURROUND, _COVER, _WEAR]
"""In the order in which they are applied. The kinds in benchmarks/held_back_edits.py stay out."""

_DEPTHS = [1, 2, 2, 2, 3, 3, 3, 4]  # How many families edit a copy.


def filler_from(sources: Sequence[Source], rng: Random) -> Filler:
    return lambda count: rng.choice(rng.choice(sources))[:1] * count


def edited(image: Array, rng: Random, filler: Filler) -> Array:
    """A copy of a picture, with one edit from each of a few families."""
    clip = [image]
    for number in sorted(rng.sample(range(len(FAMILIES)), rng.choice(_DEPTHS))):
        clip = _draw(FAMILIES[number], rng)(clip, rng, filler)
    return _compressed(clip, rng)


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


def _draw(family: dict[Edit, float], rng: Random) -> Edit:
    return rng.choices(list(family), list(family.values()))[0]


def _compressed(clip: Clip, rng: Random) -> Array:
    return (tone.jpeg(clip, rng.randint(40, 90)) if rng.random() < 0.3 else clip)[0]
