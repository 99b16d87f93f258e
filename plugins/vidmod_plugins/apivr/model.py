"""The two mappings and the graph attention. Untrained, they give the backbone's own results."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vidmod_plugins.kit.heads import Offset

_HIDDEN = 256
_ATTENTION_HIDDEN = 200


class Mapping(nn.Module):
    """Computes x + g(x), scaled to unit length, where g has the paper's three layers."""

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
    """Computes a = softmax(An tanh(An H W1) w2) over the graph of a bag's cosines.

    Before training, every proposal gets the same attention.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, _ATTENTION_HIDDEN, bias=False)
        self.second = Offset(_ATTENTION_HIDDEN, 1)

    def forward(self, bags: Tensor, mask: Tensor) -> Tensor:
        """Map (B, N, r) unit rows, padded with zeros, to (B, N) attention."""
        # Negative cosines are dropped. They could make a degree negative, which has no square root.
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
        """Map (B, N, width) proposals to the bags H, their attention a, and unit vectors z."""
        bags = self.video(proposals) * mask[..., None]
        weights = self.attention(bags, mask)
        return bags, weights, normalize((weights[:, None] @ bags)[:, 0])
