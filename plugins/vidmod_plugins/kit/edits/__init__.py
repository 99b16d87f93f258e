"""Synthetic edits to train on, of the kinds that editing apps and evasive uploaders make."""

from collections.abc import Collection
from random import Random

from vidmod_plugins.kit.edits.base import Clip, Edit, Filler, filled, resized, size_of
from vidmod_plugins.kit.edits.geometry import FRAMING, ORIENTATION
from vidmod_plugins.kit.edits.layouts import LAYOUTS
from vidmod_plugins.kit.edits.overlays import OVERLAYS
from vidmod_plugins.kit.edits.tone import COLOUR, QUALITY, jpeg

__all__ = ["EDITS", "Clip", "Edit", "Filler", "edit_at_random", "filled", "resized", "size_of"]

# Families are applied in this order. An edit that is listed twice is drawn twice as often.
_FAMILIES = [FRAMING, ORIENTATION, COLOUR, LAYOUTS, OVERLAYS, QUALITY]
EDITS = {edit.__name__: edit for family in _FAMILIES for edit in family}


def edit_at_random(
    clip: Clip, rng: Random, filler: Filler, depth: int, without: Collection[str] = ()
) -> Clip:
    """Apply one edit from each of `depth` families, leaving out the edits named in `without`.

    A still image is also compressed as a JPEG.
    """
    families = [[edit for edit in family if edit.__name__ not in without] for family in _FAMILIES]
    families = [family for family in families if family]
    for number in sorted(rng.sample(range(len(families)), min(depth, len(families)))):
        clip = rng.choice(families[number])(clip, rng, filler)
    return jpeg(clip, rng.randint(50, 90)) if len(clip) == 1 else clip
