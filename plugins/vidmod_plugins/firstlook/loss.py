"""The training loss, after SSCD (Pizzi et al. 2022)."""

import torch
from torch import Tensor
from torch.nn import functional


def copy_loss(vectors: Tensor, temperature: float, entropy_weight: float) -> Tensor:
    """vectors: (2B, D) unit rows, in which row B + b is a copy of row b. Returns a scalar.

    It departs from SSCD in the contrastive term. Half of it is InfoNCE, in which a pair competes
    with the negatives of its own row. In the other half it competes with those of an average row,
    because one threshold has to serve every query.
    """
    rows = torch.arange(len(vectors), device=vectors.device)
    partners = rows.roll(len(vectors) // 2)
    cosines = vectors @ vectors.T
    positives = cosines[rows, partners]
    negatives = cosines.masked_fill((rows == rows[:, None]) | (rows == partners[:, None]), -1e4)
    own = (negatives / temperature).logsumexp(dim=1)
    average = own.logsumexp(dim=0) - rows.new_tensor(len(rows)).log()
    rivals = torch.stack([own, average.expand_as(own)])
    contrastive = functional.softplus(rivals - positives / temperature).mean()
    nearest = (2 - 2 * negatives.amax(dim=1)).clamp_min(1e-4).sqrt()
    return contrastive - entropy_weight * nearest.log().mean()
