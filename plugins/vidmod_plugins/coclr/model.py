"""One view's network: a residual temporal convolution over a frozen backbone, then a mean."""

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, normalize

from vidmod_plugins.kit.heads import Offset

VIEWS = ("rgb", "flow")
_HIDDEN = 128


class Stream(nn.Module):
    """Takes the place of the paper's S3D. Untrained, it averages the backbone's vectors."""

    centre: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.temporal = nn.Conv1d(width, _HIDDEN, 3, padding=1)
        self.direct, self.exit = Offset(width, width), Offset(_HIDDEN, width)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Map (B, T, width) frames to (B, width) vectors of unit length."""
        weights = (mask / mask.sum(dim=1, keepdim=True))[..., None]
        centred = (frames - self.centre) * mask[..., None]
        seen = dropout(centred, 0.1, self.training)
        states = gelu(self.temporal(normalize(seen, dim=2).mT * 8)).mT
        pooled, seen, states = ((rows * weights).sum(dim=1) for rows in (centred, seen, states))
        return normalize(pooled + self.direct(seen) + self.exit(states) / 8)


class Projected(nn.Module):
    """A stream with the projection that only training uses."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self.stream, width = stream, len(stream.centre)
        self.projection = nn.Sequential(
            nn.Linear(width, _HIDDEN), nn.ReLU(), Offset(_HIDDEN, width)
        )

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        vectors = self.stream(frames, mask)
        return normalize(vectors + self.projection(vectors))


def fused(rgb: Tensor, flow: Tensor, flow_share: float) -> Tensor:
    """Concatenate the views, so that a cosine is the weighted mean of theirs. Flow may be zero."""
    return normalize(torch.cat([rgb * (1 - flow_share) ** 0.5, flow * flow_share**0.5], dim=1))
