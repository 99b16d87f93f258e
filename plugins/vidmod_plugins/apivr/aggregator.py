"""Bags as an aggregator.

`photos` is each frame under the image mapping, for a query, which may be animated. A banked still
takes that mapping too, and is a bag of one.
"""

import numpy as np
import torch

from vidmod_core import Embeddings, Inputs, Outputs
from vidmod_plugins.apivr import ApivrOptions
from vidmod_plugins.apivr.model import Apivr
from vidmod_plugins.apivr.proposals import is_still, propose
from vidmod_plugins.kit.heads import Head, padded
from vidmod_plugins.kit.stretches import Stretches, joined

_OUTPUTS = ("proposals", "attention", "bags", "photos")


class Bags:
    def __init__(self, options: ApivrOptions) -> None:
        self.options = options
        self.head = Head("apivr", options.weights, Apivr)

    def begin(self) -> "_Bagging":
        return _Bagging(self)

    @torch.inference_mode()
    def describe(self, frames: Embeddings) -> Outputs:
        model, proposals = self.head.over(frames), propose(frames, self.options.proposal_seconds)
        photos = model.image(torch.from_numpy(frames.vectors)).numpy()
        if is_still(frames):
            bag, weights, vectors = photos, np.ones(1, np.float32), photos
        else:
            bags, attention, pooled = model(*padded([proposals.vectors]))
            bag, weights, vectors = bags[0].numpy(), attention[0].numpy(), pooled.numpy()
        return {
            "proposals": Embeddings.like(proposals, bag),
            "attention": Embeddings.like(proposals, weights[:, None]),
            "bags": Embeddings.spanning(vectors, frames.starts[:1], frames.ends[-1:]),
            "photos": Embeddings.like(frames, photos),
        }


class _Bagging:
    def __init__(self, bags: Bags) -> None:
        self.bags = bags
        self.stretches = Stretches(bags.options.bag_seconds, bags.options.bag_seconds)

    def push(self, inputs: Inputs) -> Outputs:
        return self._described(self.stretches.push(inputs[0][inputs[0].is_whole]))

    def finish(self) -> Outputs:
        return self._described(self.stretches.finish())

    def _described(self, stretches: list[Embeddings]) -> Outputs:
        return joined([self.bags.describe(frames) for frames in stretches], _OUTPUTS)
