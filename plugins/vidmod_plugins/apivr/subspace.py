"""The distance from a point to the subspace that a bag's most attended proposals span."""

import torch
from torch import Tensor

RIDGE = 1e-3  # This is needed because overlapping proposals are nearly collinear.
_GOLDEN = 0.6180339887


def truncated(bags: Tensor, attention: Tensor, rank: int) -> Tensor:
    """Keep the rows with the most attention: (B, N, r) becomes (B, at most rank, r).

    Rows that tie, as they all do before training, are chosen evenly over time.
    """
    if rank >= bags.shape[2]:
        raise ValueError(
            f"at a rank of {rank}, a bag spans the whole space. Set it under {bags.shape[2]}."
        )
    spread = (torch.arange(bags.shape[1], device=bags.device) * _GOLDEN % 1).argsort()
    order = spread[attention[:, spread].argsort(dim=1, descending=True, stable=True)]
    return bags.take_along_dim(order[:, :rank, None], dim=1)


def squared_distances(points: Tensor, bases: Tensor, ridge: float = RIDGE) -> Tensor:
    """Measure (P, B) squared distances from (P, r) unit points to the spans of (B, b, r) rows.

    A row of zeros adds nothing to a span.
    """
    dots = bases @ points.T  # (B, b, P)
    gram = bases @ bases.mT + ridge * torch.eye(bases.shape[1], device=bases.device)
    projected: Tensor = (dots * torch.linalg.solve(gram, dots)).sum(dim=1)
    return 1 - projected.T
