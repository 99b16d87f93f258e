"""Clip codes as an aggregator. A still image is a clip of one frame."""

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
_RARE = 0.58  # nine in ten camera clips are commoner than this
_STEEPNESS = 3  # from 3 up, slides on one template part; over 3, copies rank worse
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
        if self.options.weights is None:  # half of a cosine's change is about that of CS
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
        """Each code's mean similarity to the nearest of the training clips' codes."""
        if (
            len(self._background) < _FEWEST_KNOWN
        ):  # the nearest would be a clip's own copies, if it has any
            return np.full(len(codes), 0.5)
        words = self._background
        distances = [np.bitwise_count(words ^ code).sum(axis=1) for code in codes.view(np.uint64)]
        nearest = np.partition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        return np.asarray(1 - nearest.mean(axis=1) / self.options.bits)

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

    def push(self, inputs: Inputs) -> Outputs:
        return self.hasher.codes(self.clipper.push(*inputs))

    def finish(self) -> Outputs:
        return self.hasher.codes(self.clipper.finish())
