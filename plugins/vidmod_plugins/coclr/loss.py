"""The three losses. `logits` is (B, 1 + queue), the own key first; `positives` marks Pos."""

import math

import torch
from torch import Tensor


def info_nce(logits: Tensor) -> Tensor:
    return -logits.log_softmax(dim=1)[:, 0].mean()


def uber_nce(logits: Tensor, positives: Tensor) -> Tensor:
    """The mean of -log p over Pos, which draws every positive near."""
    return -(logits.log_softmax(dim=1).where(positives, 0).sum(1) / positives.sum(1)).mean()


def multi_instance_nce(logits: Tensor, positives: Tensor) -> Tensor:
    """-log of the sum of p over Pos, which forgives a mined positive that is wrong."""
    return (logits.logsumexp(1) - logits.where(positives, -math.inf).logsumexp(1)).mean()


def mine(similarities: Tensor, is_same_source: Tensor, count: int) -> Tensor:
    """(B, queue) bool: the `count` nearest slots in the other view, from other sources."""
    nearest = similarities.masked_fill(is_same_source, -math.inf).topk(count).indices
    return torch.zeros_like(is_same_source).scatter(1, nearest, True) & ~is_same_source
