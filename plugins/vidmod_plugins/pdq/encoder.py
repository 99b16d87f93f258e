"""The PDQ encoders. Each row's `biases` entry holds the quality of its frame, from 0 to 100."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vidmod_core import Array, Embeddings, Frames, Inputs
from vidmod_plugins.pdq import PdqOptions, hashing


class PdqEncoder:
    def __init__(self, options: PdqOptions) -> None:
        self.options = options

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames: Frames = inputs[0][inputs[0].is_whole]
        centred = not self.options.exact
        shrunk = [hashing.shrunk(image, centred=centred) for image in frames.images]
        smalls = np.reshape(shrunk, (-1, hashing.SIDE, hashing.SIDE))
        qualities = hashing.quality(smalls).astype(np.float32)
        kept = np.flatnonzero(qualities >= self.options.min_quality)
        if not len(kept):
            return {"hashes": Embeddings.empty()}
        spectra = self._spectra(smalls[kept])
        numbers = np.repeat(kept, len(spectra) // len(kept))
        rows = Embeddings.like(frames[numbers], hashing.packed(spectra))
        return {"hashes": replace(rows, biases=qualities[numbers])}

    def _spectra(self, smalls: Array) -> Array:
        return hashing.spectrum(smalls)


class TurnedPdqEncoder(PdqEncoder):
    """Hashes each frame in all eight orientations.

    This finds mirrored copies. It also matches lists from Meta's hasher, which ignores a video's
    rotation.
    """

    def _spectra(self, smalls: Array) -> Array:
        return np.concatenate(hashing.orientations(hashing.spectrum(smalls)))
