"""A plugin as a stranger would write one. Its encoders need no model, so stores on it are quick."""

import os
import signal

import numpy as np
from PIL import Image

from vidmod_core import Component, Embeddings, Options, hookimpl


class ThumbnailOptions(Options):
    side: int = 12


class Thumbnail:
    def __init__(self, options):
        self.side = options.side

    def encode(self, inputs, outputs):
        frames, size = inputs[0], (self.side, self.side)
        cells = np.array([Image.fromarray(i).resize(size, Image.BOX) for i in frames.images], float)
        cells = (cells - cells.mean(axis=(1, 2), keepdims=True)).reshape(len(frames), -1)
        detail = cells - np.roll(cells, 3, axis=1)
        vectors = detail / np.linalg.norm(detail, axis=1, keepdims=True).clip(1e-9)
        return {
            "vectors": Embeddings.like(frames, vectors),
            "bits": Embeddings.like(frames, np.packbits(vectors > 0, axis=1)),
        }


class Broken(Thumbnail):
    def encode(self, inputs, outputs):
        return {"vectors": Embeddings.like(inputs[0], np.full((len(inputs[0]), 4), np.nan))}


@hookimpl
def vidmod_encoders():
    return [
        Component(
            name=name.lower(),
            summary="For tests.",
            target=f"toy_plugin:{name}",
            options=ThumbnailOptions,
            takes=("frames",),
            gives={"vectors": "float", "bits": "binary"},
        )
        for name in ("Thumbnail", "Broken")
    ]


def die_at(owner, method, *, after):
    """Kill this process just before or after a method runs."""
    original = getattr(owner, method)

    def dying(*args, **kwargs):
        if after:
            original(*args, **kwargs)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, method, dying)
