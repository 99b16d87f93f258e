"""The aggregator, which runs the branches. No query affects a video's rows, so `add` makes them."""

import math
from dataclasses import replace

import torch

from vidmod_core import Embeddings, Inputs, Outputs
from vidmod_plugins.kit.heads import Head, padded
from vidmod_plugins.kit.stretches import Stretches, joined
from vidmod_plugins.mssl import FRAMES, UNITS, MsslOptions
from vidmod_plugins.mssl.model import Mssl
from vidmod_plugins.mssl.units import at_most, by_time

_OUTPUTS = ("vectors", "frames")


class Branches:
    def __init__(self, options: MsslOptions) -> None:
        self.options = options
        self.head = Head("mssl", options.weights, Mssl)

    def begin(self) -> "_Chunking":
        return _Chunking(self)

    @torch.inference_mode()
    def of_text(self, sentence: Embeddings, words: Embeddings) -> Outputs:
        text = self.head.over(sentence).text
        vectors = text(torch.from_numpy(sentence.vectors), *padded(words.vectors))
        return {"vectors": Embeddings.like(sentence, vectors.numpy()), "frames": Embeddings.empty()}

    @torch.inference_mode()
    def of_chunk(self, rows: Embeddings) -> Outputs:
        model = self.head.over(rows)
        units = at_most(by_time(rows, self.options.unit_seconds), UNITS)
        frames = at_most(rows, FRAMES)
        vectors = model.clip_scale(*padded([units.vectors]))[0]
        biases = -self.options.commonness * model.commonness(vectors)
        packed = model.keys_and_values(*padded([frames.vectors]))[0]
        return {
            "vectors": replace(Embeddings.like(units, vectors.numpy()), biases=biases.numpy()),
            # A store keeps packed rows in the type that they have, and half precision is enough.
            "frames": Embeddings.like(frames, packed.half().numpy()),
        }


class _Chunking:
    """Cuts a video into chunks that overlap by half, and takes each row from the middle of one."""

    def __init__(self, branches: Branches) -> None:
        self.branches = branches
        seconds = UNITS * branches.options.unit_seconds
        self.chunks = Stretches(seconds, seconds / 2)
        self.last = dict.fromkeys(_OUTPUTS, Embeddings.empty())

    def push(self, inputs: Inputs) -> Outputs:
        rows, words = inputs
        if len(words):
            return self.branches.of_text(rows, words)
        return self._settled(self.chunks.push(rows[rows.is_whole]))

    def finish(self) -> Outputs:
        settled = self._settled(self.chunks.finish())
        return joined([settled, self.last], _OUTPUTS)

    def _settled(self, chunks: list[Embeddings]) -> Outputs:
        done = []
        for chunk in chunks:
            new, old = self.branches.of_chunk(chunk), self.last
            cut = (chunk.starts[0] + old["vectors"].ends.max(initial=-math.inf)) / 2
            done.append({name: rows[rows.starts < cut] for name, rows in old.items()})
            self.last = {name: rows[rows.starts >= cut] for name, rows in new.items()}
        return joined(done, _OUTPUTS)
