"""The edits that the first and the second look learn from, and how often each is drawn."""

from collections.abc import Sequence
from random import Random

from vidmod_plugins.kit.edits import (
    covers,
    distortions,
    filters,
    geometry,
    layouts,
    overlays,
    styles,
    surrounds,
    tone,
    warps,
)
from vidmod_plugins.kit.edits.base import Clip, Edit, Filler

Family = dict[Edit, float]
"""Edits of one sort, each with a weight: how often it is drawn, compared with the others."""

FRAMING: Family = {
    **{geometry.crop: 4, geometry.reframe: 1, geometry.drift: 1},
    **{warps.close_up: 2, warps.strip: 3, warps.slide: 1},
}
POSE: Family = {
    **{geometry.mirror: 4, geometry.turn: 3, geometry.tilt: 3, geometry.filmed_screen: 1.5},
    **{geometry.lens: 1, warps.spin: 0.5, warps.keystone: 1, warps.liquify: 2},
    **{distortions.waves: 1, distortions.whirl: 1.5, distortions.bands: 1.5},
    distortions.reflection: 0.7,
}
COLOUR: Family = {
    **{tone.exposure: 2, tone.hue: 3, tone.grey: 2, tone.invert: 1, tone.posterise: 1.5},
    **{tone.vignette: 1, tone.cartoon: 1, styles.grade: 2, styles.duotone: 1, styles.fade: 1.5},
    **{styles.swap_channels: 1, styles.local_contrast: 1, styles.shadows: 1, styles.paint: 1},
    **{styles.photocopy: 1, styles.pencil: 1, styles.random_filter: 2},
    **{filters.false_colour: 3.5, filters.outlines: 3, filters.relief: 1, filters.glow: 2},
    filters.dither: 1,
}
SURROUND: Family = {
    **{layouts.border: 1, layouts.page: 0.5, layouts.backdrop: 1, surrounds.large_inset: 3},
    **{surrounds.neighbour: 2, surrounds.bars: 1.5, surrounds.feed: 1, surrounds.card: 1},
    surrounds.repeat: 0.5,
}
COVER: Family = {
    **{overlays.caption: 1.5, overlays.watermark: 0.5, overlays.stickers: 2, overlays.banner: 1},
    **{overlays.controls: 0.5, overlays.stripes: 1, overlays.confetti: 1, overlays.blend: 2},
    **{overlays.reaction: 2, covers.boxes: 1, covers.presenter: 1, covers.scraps: 1},
    **{covers.lettering: 2, covers.lattice: 0.5, covers.doodle: 1, covers.picture_frame: 1},
    **{covers.texture: 1, covers.shaped_window: 2, filters.layered: 2},
}
WEAR: Family = {
    **{tone.blur: 2, tone.sharpen: 1, tone.noise: 1.5, tone.compress: 2, tone.pixelate: 1.5},
    **{styles.fringe: 1, styles.scan_lines: 1, styles.smear: 1, styles.shrink: 1, styles.dust: 0.5},
    **{filters.partly_blurred: 1.5, filters.double_vision: 1, distortions.scatter: 1},
}
FAMILIES = [FRAMING, POSE, COLOUR, SURROUND, COVER, WEAR]
"""In the order in which they are applied. The kinds in benchmarks/held_back_edits.py stay out."""


def edited_by(
    families: Sequence[Family], depth: int, clip: Clip, rng: Random, filler: Filler
) -> Clip:
    """Apply one edit from each of `depth` of these families, in their order."""
    for number in sorted(rng.sample(range(len(families)), depth)):
        family = families[number]
        clip = rng.choices(list(family), list(family.values()))[0](clip, rng, filler)
    return clip
