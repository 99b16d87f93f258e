"""The triplet and adversarial losses."""

import math

from torch import Tensor
from torch.nn.functional import softplus


def triplet(distances: Tensor, is_right: Tensor, margin: float) -> Tensor:
    """Compute the triplet loss from the (P, B) distances of photos to bags.

    Photo i is paired with bag i. Its negative is the nearest bag of another class.
    """
    nearest_wrong = distances.masked_fill(is_right, math.inf).amin(dim=1)
    return (margin + distances.diagonal() - nearest_wrong).relu().mean()


def adversarial(of_videos: Tensor, of_images: Tensor) -> Tensor:
    """Compute -log disc(z) - log(1 - disc(u)) from the discriminator's logits for "video"."""
    return softplus(-of_videos).mean() + softplus(of_images).mean()


def reversed_gradient(vectors: Tensor, strength: float) -> Tensor:
    """Pass vectors on unchanged, but multiply their gradient by -strength.

    One optimiser step then trains both the discriminator and the mappings that try to fool it.
    """
    return vectors.detach() - strength * (vectors - vectors.detach())


def reversal_strength(progress: float) -> float:
    return 2 / (1 + math.exp(-10 * progress)) - 1
