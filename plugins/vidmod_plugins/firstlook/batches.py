"""Choosing the sources of a step, so that each meets the ones that it is most easily taken for."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidmod_core import Array
from vidmod_plugins.firstlook.views import draw_pair
from vidmod_plugins.kit.training.moments import Source, filler_from

_GROUP = 4  # A source and its hard negatives.
_NEAREST = 24  # They are drawn from this many neighbours.
_MEMORY = 0.5  # The share of a source's vector that an update keeps.
_MOST_WEIGHT = 4.0


class Miner(nn.Module):
    """It remembers a recent vector of each source. Being a module, it is part of a checkpoint."""

    vectors: Tensor

    def __init__(self, sources: Sequence[Source], vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors.clone())
        # A video shows more than a photo does, but not in proportion to its length.
        self._weights = torch.tensor([sum(map(len, source)) for source in sources]).sqrt()
        self._weights.clamp_(max=_MOST_WEIGHT)

    def draw(self, count: int, rng: Random) -> list[int]:
        """Different sources: random ones, each followed by a few that look like it."""
        count = min(count, len(self.vectors))
        leaders = torch.multinomial(self._weights, count)
        similarities = self.vectors[leaders] @ self.vectors.T
        nearest = similarities.topk(min(_NEAREST, len(self.vectors))).indices.tolist()
        drawn = [
            number
            for leader, near in zip(leaders.tolist(), nearest, strict=True)
            for number in (leader, *rng.sample(near, _GROUP - 1))
        ]
        return list(dict.fromkeys(drawn))[:count]

    def update(self, numbers: list[int], vectors: Tensor) -> None:
        blended = torch.lerp(vectors.detach().cpu(), self.vectors[numbers], _MEMORY)
        self.vectors[numbers] = functional.normalize(blended)


def draw_pictures(sources: Sequence[Source], numbers: Sequence[int], rng: Random) -> list[Array]:
    """An item for each of these sources, and then a copy of each.

    Every two copies in a row get the same edits, so that sharing a caption or a look never pays.
    """
    filler, seed = filler_from(sources, rng), rng.getrandbits(48)
    pairs = [
        draw_pair(rng.choice(sources[number]), rng, filler, seed + place // 2)
        for place, number in enumerate(numbers)
    ]
    return [item for item, _ in pairs] + [copy for _, copy in pairs]
