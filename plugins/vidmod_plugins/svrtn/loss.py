"""Noise-contrastive losses on frames and on clips. Every row comes from a different video."""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import softplus


def nce(anchors: Tensor, positives: Tensor, temperature: float, *, hardest: bool = True) -> Tensor:
    """Compute -log(e^p / (e^p + e^n)), where n is the logit of the hardest negative.

    Without `hardest`, e^n is the sum over all negatives, which makes this InfoNCE.
    """
    logits = anchors @ positives.T / temperature
    wrong = logits.masked_fill(torch.eye(len(logits), device=logits.device).bool(), -math.inf)
    return softplus(
        (wrong.amax(dim=1) if hardest else wrong.logsumexp(dim=1)) - logits.diag()
    ).mean()


def clip_nce(
    anchors: list[Tensor], positives: list[Tensor], temperature: float, *, hardest: bool = True
) -> Tensor:
    """Sum `nce` over the whole and the masked versions of both sides (masked frame modelling)."""
    pairs = product(anchors, positives)
    return torch.stack([nce(a, p, temperature, hardest=hardest) for a, p in pairs]).sum()


def random_mask(count: int, frames: int) -> Tensor:
    """Make a (count, frames) mask that keeps from one frame to all, so stills are trained too."""
    return torch.rand(count, frames).argsort(dim=1) < torch.randint(1, frames + 1, (count, 1))
