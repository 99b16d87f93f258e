"""Momentum contrast for one view, with the queues that co-training mines."""

import copy
from typing import Literal

import torch
from torch import Tensor, nn

from vidmod_plugins.coclr import CoclrSettings
from vidmod_plugins.coclr.loss import info_nce, mine, multi_instance_nce, uber_nce
from vidmod_plugins.coclr.model import Projected

Batch = tuple[Tensor, Tensor]  # A batch is padded frames and their mask.
Loss = Literal["coclr", "infonce", "ubernce"]


class Queues(nn.Module):
    """Three aligned first-in, first-out queues: keys, the other view's keys, and source videos."""

    keys: Tensor
    others: Tensor
    sources: Tensor
    head: Tensor

    def __init__(self, length: int, width: int, other_width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(length, width))
        self.register_buffer("others", torch.zeros(length, other_width))
        self.register_buffer("sources", torch.full((length,), -1))
        self.register_buffer("head", torch.tensor(0))

    def add(self, keys: Tensor, others: Tensor, sources: Tensor) -> None:
        count = min(len(keys), len(self.keys))
        slots = (self.head + torch.arange(count, device=self.head.device)) % len(self.keys)
        self.keys[slots], self.others[slots] = keys[-count:], others[-count:]
        self.sources[slots] = sources[-count:]
        self.head.copy_((self.head + count) % len(self.keys))


class Moco(nn.Module):
    """Only `query` learns. `key` follows it, and `miner`, the other view's network, is frozen."""

    mined: Tensor  # This counts the mined positives, and those of them that had the right class.

    def __init__(
        self, query: Projected, miner: Projected, length: int, settings: CoclrSettings
    ) -> None:
        super().__init__()
        self.query, self.settings = query, settings
        self.key, self.miner = (copy.deepcopy(n).requires_grad_(False) for n in (query, miner))
        self.queues = Queues(length, len(query.stream.centre), len(miner.stream.centre))
        self.register_buffer("mined", torch.zeros(2, dtype=torch.long))

    @torch.no_grad()
    def follow(self) -> None:
        for key, query in zip(self.key.parameters(), self.query.parameters(), strict=True):
            key.lerp_(query, 1 - self.settings.momentum)

    @torch.no_grad()
    def embed_keys(self, clips: Batch, other_view: Batch) -> tuple[Tensor, Tensor]:
        return self.key.eval()(*clips), self.miner.eval()(*other_view)

    def loss(
        self,
        kind: Loss,
        clips: tuple[Batch, Batch, Batch],
        sources: Tensor,
        classes: Tensor,
        *,
        keeps_own_key: bool,
    ) -> Tensor:
        """Compute the loss of one batch, and add its keys to the queues.

        `clips` holds the query clips, the key clips, and the key clips in the other view. `classes`
        gives the class of each source video, and only UberNCE learns from it.
        """
        self.follow()
        queues, queries = self.queues, self.query(*clips[0])
        keys, others = self.embed_keys(*clips[1:])
        own = (queries * keys).sum(dim=1, keepdim=True)
        logits = (
            torch.cat([own, queries @ queues.keys.clone().T], dim=1) / self.settings.temperature
        )
        is_same_source = sources[:, None] == queues.sources
        is_same_class = classes[sources, None] == classes[queues.sources]
        is_own = torch.ones_like(own, dtype=torch.bool)
        if kind == "infonce":
            # The queue is about as long as the training set, so it often holds this very video.
            value = info_nce(
                logits.masked_fill(torch.cat([~is_own, is_same_source], 1), -torch.inf)
            )
        elif kind == "ubernce":
            value = uber_nce(logits, torch.cat([is_own, is_same_class], dim=1))
        else:
            found = mine(others @ queues.others.T, is_same_source, self.settings.positives)
            self.mined += torch.stack([found.sum(), (found & is_same_class).sum()])
            # A query's own key is by far its easiest positive, and would leave the others no
            # gradient, so it is usually left out. Older keys of the same video are left out with
            # it, and do not count as negatives either.
            positives = found | is_same_source if keeps_own_key else found
            is_own &= keeps_own_key | ~positives.any(dim=1, keepdim=True)
            logits = logits.masked_fill(
                torch.cat([torch.zeros_like(is_own), is_same_source & ~positives], 1), -torch.inf
            )
            value = multi_instance_nce(logits, torch.cat([is_own, positives], dim=1))
        queues.add(keys, others, sources)
        return value
