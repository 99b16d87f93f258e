"""The distance from a point to the span of a bag's cleanest proposals."""

import torch
from torch import Tensor

RIDGE = 1e-3  # overlapping proposals are nearly collinear
_GOLDEN = 0.6180339887


def truncated(bags: Tensor, attention: Tensor, rank: int) -> Tensor:
    """(B, N, r) -> (B, at most rank, r): the rows with the most attention.

    Ties, as under untrained attention, are spread over time.
    """
    if rank >= bags.shape[2]:
        raise ValueError(
            f"rank is {rank}; from {bags.shape[2]} up, a bag spans the whole space. Lower it."
        )
    spread = (torch.arange(bags.shape[1], device=bags.device) * _GOLDEN % 1).argsort()
    order = spread[attention[:, spread].argsort(dim=1, descending=True, stable=True)]
    return bags.take_along_dim(order[:, :rank, None], dim=1)


def squared_distances(points: Tensor, bases: Tensor, ridge: float = RIDGE) -> Tensor:
    """(P, r) unit points and (B, b, r) spanning rows -> (P, B). A zero row spans nothing."""
    dots = bases @ points.T  # (B, b, P)
    gram = bases @ bases.mT + ridge * torch.eye(bases.shape[1], device=bases.device)
    projected: Tensor = (dots * torch.linalg.solve(gram, dots)).sum(dim=1)
    return 1 - projected.T
