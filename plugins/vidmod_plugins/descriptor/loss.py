"""SSCD's loss (Pizzi et al. 2022), as WeChat trains with it.

Both terms take (2B, D) unit vectors, in which rows b and B + b are two views of one frame.
"""

import torch
from torch import Tensor
from torch.nn import functional


def _partners(views: Tensor) -> Tensor:
    return torch.arange(len(views), device=views.device).roll(len(views) // 2)


def info_nce(views: Tensor, temperature: float) -> Tensor:
    """Mean over i of -log(exp(z_i.z_p(i) / tau) / sum over k != i of exp(z_i.z_k / tau))."""
    logits = (views @ views.T / temperature).fill_diagonal_(-torch.inf)
    return functional.cross_entropy(logits, _partners(views))


def entropy(views: Tensor) -> Tensor:
    """Mean over i of -log(distance to the nearest row that is neither i nor its partner)."""
    cosines = (views @ views.T).fill_diagonal_(-1).scatter(1, _partners(views)[:, None], -1)
    return -(2 - 2 * cosines.amax(dim=1)).clamp_min(1e-6).sqrt().log().mean()
