"""The reduction of frame features, the set transformer, and the hashes that follow them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vidmod_plugins.kit.heads import Offset
from vidmod_plugins.svrtn import BITS

DIMENSION = 512
BACKGROUND = 4096  # There is room for this many codes of training clips. Unused rows are zero.
_HEADS = 8
_HIDDEN = 256


class Reduction(nn.Module):
    """The paper's 1 x 1 convolution and average pooling: a linear layer on pooled features."""

    centre: Tensor
    projection: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("projection", torch.zeros(width, DIMENSION))

    def start_from(self, centre: Tensor, projection: Tensor) -> None:
        """Set the layer. If the backbone is narrower than DIMENSION, the rest stays zero."""
        self.centre.copy_(centre)
        self.projection.copy_(nn.functional.pad(projection, (0, DIMENSION - projection.shape[1])))

    def forward(self, features: Tensor) -> Tensor:
        return normalize((features - self.centre) @ self.projection, dim=-1)


class SetTransformer(nn.Module):
    """One encoder layer without positions. Its branches start at zero, so at first it averages."""

    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(DIMENSION), nn.LayerNorm(DIMENSION)
        self.entry = nn.Linear(DIMENSION, 3 * _HIDDEN)
        self.hidden = nn.Sequential(nn.Linear(DIMENSION, _HIDDEN), nn.GELU(), nn.Dropout(0.1))
        self.attended, self.fed = Offset(_HIDDEN, DIMENSION), Offset(_HIDDEN, DIMENSION)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Map (B, N, d) unit vectors to (B, d). The (B, N) `mask` says which of them count."""
        states = frames * DIMENSION**0.5
        heads = self.entry(self.first_norm(states)).unflatten(2, (3, _HEADS, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(
            queries, keys, values, mask[:, None, None]
        )
        states = states + self.attended(mixed.transpose(1, 2).flatten(2))
        states = states + self.fed(self.hidden(self.second_norm(states)))
        return normalize((states * mask[..., None]).sum(dim=1))


class Svrtn(nn.Module):
    mean: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduction, self.transformer = Reduction(width), SetTransformer()
        self.register_buffer("mean", torch.zeros(DIMENSION))
        for bits in BITS:
            self.register_buffer(f"hash{bits}", torch.zeros(DIMENSION, bits))
            self.register_buffer(f"background{bits}", torch.zeros(BACKGROUND, bits // 8).byte())

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        clips: Tensor = self.transformer(self.reduction(features), mask)
        return clips

    def bits(self, clips: Tensor, count: int) -> Tensor:
        return (clips - self.mean) @ self.get_buffer(f"hash{count}") > 0
