"""Noise-contrastive losses, on frames and on clips. Each row is from another video."""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import softplus


def nce(anchors: Tensor, positives: Tensor, temperature: float, *, hardest: bool = True) -> Tensor:
    """-log(e^p / (e^p + e^n)), where n is the hardest negative's logit.

    Without `hardest`, e^n is the sum over all negatives, which is InfoNCE.
    """
    logits = anchors @ positives.T / temperature
    wrong = logits.masked_fill(torch.eye(len(logits), device=logits.device).bool(), -math.inf)
    return softplus(
        (wrong.amax(dim=1) if hardest else wrong.logsumexp(dim=1)) - logits.diag()
    ).mean()


def clip_nce(
    anchors: list[Tensor], positives: list[Tensor], temperature: float, *, hardest: bool = True
) -> Tensor:
    """Masked frame modelling: the whole and the masked anchor, each against both positives."""
    pairs = product(anchors, positives)
    return torch.stack([nce(a, p, temperature, hardest=hardest) for a, p in pairs]).sum()


def random_mask(count: int, frames: int) -> Tensor:
    """(count, frames) bool, keeping from one frame to all, so that stills are trained too."""
    return torch.rand(count, frames).argsort(dim=1) < torch.randint(1, frames + 1, (count, 1))
