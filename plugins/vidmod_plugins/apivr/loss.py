"""The triplet and adversarial losses."""

import math

from torch import Tensor
from torch.nn.functional import softplus


def triplet(distances: Tensor, is_right: Tensor, margin: float) -> Tensor:
    """(P, B) from photos to bags, where photo i is paired with bag i.

    The negative is the nearest bag of another class.
    """
    nearest_wrong = distances.masked_fill(is_right, math.inf).amin(dim=1)
    return (margin + distances.diagonal() - nearest_wrong).relu().mean()


def adversarial(of_videos: Tensor, of_images: Tensor) -> Tensor:
    """-log disc(z) - log(1 - disc(u)), from the logits with which `disc` says "video"."""
    return softplus(-of_videos).mean() + softplus(of_images).mean()


def reversed_gradient(vectors: Tensor, strength: float) -> Tensor:
    """The identity forwards; backwards, the gradient times -strength. One step plays both sides."""
    return vectors.detach() - strength * (vectors - vectors.detach())


def reversal_strength(progress: float) -> float:
    return 2 / (1 + math.exp(-10 * progress)) - 1
