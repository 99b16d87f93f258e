"""Synthetic training pairs.

A pair is a clip and an edited clip that is sampled at another rate around one of its frames.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np

from vidmod_core import Array, Embeddings, Frames, Sampling, Variant, Workshop
from vidmod_plugins.kit.edits import Clip
from vidmod_plugins.kit.edits.geometry import FRAMING, ORIENTATION
from vidmod_plugins.kit.edits.layouts import LAYOUTS
from vidmod_plugins.kit.edits.overlays import OVERLAYS
from vidmod_plugins.kit.edits.tone import COLOUR, QUALITY, jpeg
from vidmod_plugins.svrtn import SvrtnSettings
from vidmod_plugins.svrtn.graphics import graphic

_GEOMETRIC, _EDITING, _PHOTOMETRIC = FRAMING + ORIENTATION, LAYOUTS + OVERLAYS, COLOUR + QUALITY
_DENSITY = 2  # Denser sampling lets one clip's frames fall between the other's.
_SPACINGS = (1, 2, 3)
_FILLERS = 64


Footage = Array
"""One file's backbone features, (variants, T, width). The first variant is unedited."""


def read_footage(workshop: Workshop, settings: SvrtnSettings) -> list[Footage]:
    files = Random(0).sample(workshop.files, min(_FILLERS, len(workshop.files)))
    fillers = [image for file in files for image in workshop.read(file, Sampling(), 1).images[:1]]
    fillers_digest = _digest(fillers)
    footage = []
    for file in workshop.track(workshop.files, "editing and describing", len(workshop.files)):
        rows = workshop.features(file, Variant(seconds=settings.seconds, density=_DENSITY))[0]
        if len(plain := rows[rows.is_whole]):
            variants = (
                _edited(file, n, fillers, fillers_digest, settings)
                for n in range(1, settings.variants)
            )
            views = [_aligned(workshop.features(file, v)[0], plain) for v in variants]
            footage.append(np.array([plain.vectors, *views], np.float16))
    return footage


def draw_footage(workshop: Workshop, count: int, settings: SvrtnSettings) -> list[Footage]:
    """Draw still images, and describe them as if they were among the user's files."""
    if saved := workshop.recall("drawing"):
        return list(saved["footage"])
    rng, footage = Random(workshop.seed), []

    def described(image: Array) -> Embeddings:
        rows: Embeddings = workshop.inputs(Frames.of([image], [0], [0]))[0]
        return rows

    for _ in workshop.track(range(count), "drawing", count):
        rows = described(image := graphic(rng))
        if len(plain := rows[rows.is_whole]):
            edits = (
                _changed([image], rng, lambda: [graphic(rng)]) for _ in range(1, settings.variants)
            )
            views = [_aligned(described(edited), plain) for (edited,) in edits]
            footage.append(np.array([plain.vectors, *views], np.float16))
    workshop.remember("drawing", {"footage": np.array(footage)})
    return footage


def clip_pair(frames: int, length: int, rng: Random) -> tuple[Array, Array]:
    """Choose the frame numbers of an anchor and its positive.

    The middle frame of the positive is one of the anchor's. A clip that runs past an end of the
    video repeats the frame at that end.
    """
    steps = np.arange(length) - length // 2
    spacing, other = rng.sample(_SPACINGS, 2)
    anchor = (rng.randrange(frames) + steps * spacing).clip(0, frames - 1)
    return anchor, (rng.choice(anchor) + steps * other).clip(0, frames - 1)


def _edited(
    file: Path, number: int, fillers: Clip, fillers_digest: str, settings: SvrtnSettings
) -> Variant:
    """An edit may paste in filler pictures, so its name in the cache depends on them too."""
    seed = f"svrtn/{number}/{file.name}"

    def edit(clip: Clip) -> Clip:
        return _changed(clip, Random(seed.encode(errors="replace")), lambda: fillers)

    return Variant(f"{seed}/{fillers_digest}", edit, settings.seconds, _DENSITY)


def _digest(images: Clip) -> str:
    digest = hashlib.sha256()
    for image in images:
        digest.update(repr(image.shape).encode() + image.tobytes())
    return digest.hexdigest()[:16]


def _changed(clip: Clip, rng: Random, fillers: Callable[[], Clip]) -> Clip:
    """Apply an edit from each of one to three families, in the same way to every frame."""
    families, own = [_GEOMETRIC, _EDITING, _PHOTOMETRIC], clip[:1]
    for family in sorted(rng.sample(range(3), rng.choice([1, 2, 2, 3]))):
        change = rng.choice(families[family])
        clip = change(clip, rng, lambda count: [rng.choice(fillers() or own)] * count)
    return jpeg(clip, rng.randint(40, 90))


def _aligned(edited: Embeddings, plain: Embeddings) -> Array:
    """For each plain frame, choose the nearest region of its edited frame, as matching would.

    Where an edit left the frame blank, the plain frame is used instead.
    """
    rows = []
    for vector, start in zip(plain.vectors, plain.starts, strict=True):
        own = edited.vectors[edited.starts == start]
        rows.append(own[(own @ vector).argmax()] if len(own) else vector)
    return np.array(rows)
