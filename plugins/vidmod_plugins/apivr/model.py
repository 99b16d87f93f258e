"""The two mappings and graph multi-instance attention. Untrained, they are zero-shot."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vidmod_plugins.kit.heads import Offset

_HIDDEN = 256
_ATTENTION_HIDDEN = 200


class Mapping(nn.Module):
    """x + g(x), of unit length, where g has the paper's three layers."""

    centre: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.change = nn.Sequential(
            nn.LayerNorm(width),
            nn.Dropout(0.3),
            nn.Linear(width, _HIDDEN),
            nn.Tanh(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.Tanh(),
            Offset(_HIDDEN, width),
        )

    def forward(self, vectors: Tensor) -> Tensor:
        centred = vectors - self.centre
        return normalize(centred + self.change(centred) / math.sqrt(_HIDDEN), dim=-1)


class GraphAttention(nn.Module):
    """a = softmax(An tanh(An H W1) w2), over the graph of a bag's cosines. It starts uniform."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, _ATTENTION_HIDDEN, bias=False)
        self.second = Offset(_ATTENTION_HIDDEN, 1)

    def forward(self, bags: Tensor, mask: Tensor) -> Tensor:
        """(B, N, r) unit rows, whose padding is zero -> (B, N)."""
        # A negative cosine could make a degree negative, and its root not a number.
        edges = (bags @ bags.mT).relu() + torch.eye(bags.shape[1], device=bags.device)
        scales = edges.sum(dim=2).rsqrt()
        graph = scales[:, :, None] * edges * scales[:, None]
        states = torch.tanh(graph @ self.first(bags * math.sqrt(bags.shape[2])))
        logits: Tensor = (graph @ self.second(states))[..., 0]
        return logits.masked_fill(~mask, -math.inf).softmax(dim=1)


class Apivr(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.image, self.video = Mapping(width), Mapping(width)
        self.attention = GraphAttention(width)

    def forward(self, proposals: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, N, width) -> the bags H, their attention a, and their unit-length vectors z."""
        bags = self.video(proposals) * mask[..., None]
        weights = self.attention(bags, mask)
        return bags, weights, normalize((weights[:, None] @ bags)[:, 0])
