"""The aggregator, which gives a binary code for each clip. A still is a clip of one frame."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from vidmod_core import Array, Embeddings, Inputs, Outputs
from vidmod_plugins.kit.heads import Head, padded
from vidmod_plugins.svrtn import SvrtnOptions
from vidmod_plugins.svrtn.isohash import random_axes
from vidmod_plugins.svrtn.model import Svrtn
from vidmod_plugins.svrtn.shots import Clipper, tracks

_NEIGHBOURS = 10
_FEWEST_KNOWN = 100
_RARE = 0.58  # Nine in ten camera clips have a higher commonness than this.
# At 3 or more, slides that share a template are told apart. Above 3, copies rank worse.
_STEEPNESS = 3
_LOWEST_BIAS = -0.47


class ClipHasher:
    def __init__(self, options: SvrtnOptions) -> None:
        self.options = options
        self.head = Head("svrtn", options.weights, Svrtn)

    def begin(self) -> "_Hashing":
        return _Hashing(self, Clipper(self.options.clip_seconds, self.options.cut_from))

    def codes(self, clips: list[list[Embeddings]]) -> Outputs:
        found = [(clip, track) for clip in clips for track in tracks(clip)]
        if not found:
            return {"codes": Embeddings.empty()}
        rows = Embeddings.spanning(
            np.packbits(self._bits([track for _, track in found]), axis=1),
            [clip[0].starts[0] for clip, _ in found],
            [clip[-1].ends[0] for clip, _ in found],
            np.array([np.median(track.regions, axis=0) for _, track in found]),
        )
        # A clip similarity changes by about half as much as the cosine does.
        if self.options.weights is None:
            biases = np.array([track.biases.mean() / 2 for _, track in found])
        else:
            room = (1 - self._commonness(rows.vectors)) / (1 - _RARE)
            biases = (room**_STEEPNESS - 1) / 2
        return {"codes": replace(rows, biases=biases.clip(_LOWEST_BIAS, 0).astype(np.float32))}

    @cached_property
    def _background(self) -> Array:
        """The codes of the training clips as 64-bit words, without the unused rows of zeros."""
        known = self.head.tensors[f"background{self.options.bits}"]
        return np.asarray(known[known.any(axis=1)].view(np.uint64))

    def _commonness(self, codes: Array) -> Array:
        """Measure each code's mean similarity to the nearest codes of training clips."""
        if (
            len(self._background) < _FEWEST_KNOWN
        ):  # With so few, the nearest would be a clip's own copies, if it has any.
            return np.full(len(codes), 0.5)
        words = self._background
        distances = [np.bitwise_count(words ^ code).sum(axis=1) for code in codes.view(np.uint64)]
        nearest = np.partition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        return np.asarray(1 - nearest.mean(axis=1) / self.options.bits)

    @torch.inference_mode()
    def _bits(self, sets: list[Embeddings]) -> Array:
        features, mask = padded([rows.vectors for rows in sets])
        # Untrained, a code is the signs of the clip's mean under a fixed rotation.
        if self.options.weights is None:
            axes = random_axes(features.shape[2], self.options.bits)
            return np.asarray(features.sum(dim=1).numpy() @ axes > 0)
        model = self.head.over(sets[0])
        return model.bits(model(features, mask), self.options.bits).numpy()


class _Hashing:
    def __init__(self, hasher: ClipHasher, clipper: Clipper) -> None:
        self.hasher, self.clipper = hasher, clipper

    def push(self, inputs: Inputs) -> Outputs:
        return self.hasher.codes(self.clipper.push(*inputs))

    def finish(self) -> Outputs:
        return self.hasher.codes(self.clipper.finish())
