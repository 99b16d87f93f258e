"""Clip codes as an aggregator. A still image is a clip of one frame."""

import numpy as np
import torch

from vidmod_core import Array, Embeddings, Inputs
from vidmod_plugins.kit.heads import Head, padded
from vidmod_plugins.svrtn import SvrtnOptions
from vidmod_plugins.svrtn.isohash import random_axes
from vidmod_plugins.svrtn.model import Svrtn
from vidmod_plugins.svrtn.shots import Clipper, tracks


class ClipHasher:
    def __init__(self, options: SvrtnOptions) -> None:
        self.options = options
        self.head = Head("svrtn", options.weights, Svrtn)

    def begin(self) -> "_Hashing":
        return _Hashing(self, Clipper(self.options.clip_seconds, self.options.cut_from))

    def codes(self, clips: list[list[Embeddings]]) -> dict[str, Embeddings]:
        found = [(clip, track) for clip in clips for track in tracks(clip)]
        if not found:
            return {"codes": Embeddings.empty()}
        rows = Embeddings.spanning(
            np.packbits(self._bits([track for _, track in found]), axis=1),
            [clip[0].starts[0] for clip, _ in found],
            [clip[-1].ends[0] for clip, _ in found],
            np.array([np.median(track.regions, axis=0) for _, track in found]),
        )
        return {"codes": rows}

    @torch.inference_mode()
    def _bits(self, sets: list[Embeddings]) -> Array:
        features, mask = padded([rows.vectors for rows in sets])
        if self.options.weights is None:  # a mean, and a fixed rotation
            axes = random_axes(features.shape[2], self.options.bits)
            return np.asarray(features.sum(dim=1).numpy() @ axes > 0)
        model = self.head.over(sets[0])
        return model.bits(model(features, mask), self.options.bits).numpy()


class _Hashing:
    def __init__(self, hasher: ClipHasher, clipper: Clipper) -> None:
        self.hasher, self.clipper = hasher, clipper

    def push(self, inputs: Inputs) -> dict[str, Embeddings]:
        return self.hasher.codes(self.clipper.push(*inputs))

    def finish(self) -> dict[str, Embeddings]:
        return self.hasher.codes(self.clipper.finish())
