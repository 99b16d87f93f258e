"""Mild changes that keep what a video shows. They give a small training set more variety."""

from pathlib import Path
from random import Random

import cv2
import numpy as np

from vidmod_core import Variant
from vidmod_plugins.kit.edits import EDITS, Clip


def jittered(
    file: Path, number: int, *, recolour: bool = False, seconds: float | None = None
) -> Variant:
    """Make a variant of a file. Variant 0 is unchanged, others are cropped, and odd ones mirrored.

    Every frame of every sampling gets the same crop, so that optical flow is computed on the same
    picture that the colour frames show.
    """
    if not number:
        return Variant(seconds=seconds)
    name = f"jitter/{number}/{recolour}/{file.name}"

    def edit(clip: Clip) -> Clip:
        rng = Random(name.encode(errors="replace"))
        spans = []
        for side in clip[0].shape[:2]:
            share = rng.uniform(0.6, 1)
            first = int(side * (1 - share) * rng.random())
            spans.append(slice(first, first + max(1, round(side * share))))
        clip = [np.ascontiguousarray(frame[*spans]) for frame in clip]
        if number % 2:
            clip = [cv2.flip(frame, 1) for frame in clip]
        if recolour and clip[0].ndim == 3:
            change = EDITS[rng.choice(["exposure", "exposure", "hue", "grey", "blur"])]
            clip = change(clip, rng, lambda count: clip[:1] * count)
        return clip

    return Variant(name, edit, seconds)
