"""The three losses.

`logits` is (B, 1 + queue), and its first column is each query's own key. `positives` marks the set
that the paper calls Pos.
"""

import math

import torch
from torch import Tensor


def info_nce(logits: Tensor) -> Tensor:
    return -logits.log_softmax(dim=1)[:, 0].mean()


def uber_nce(logits: Tensor, positives: Tensor) -> Tensor:
    """Average -log p over the positives, which pulls every one of them closer."""
    return -(logits.log_softmax(dim=1).where(positives, 0).sum(1) / positives.sum(1)).mean()


def multi_instance_nce(logits: Tensor, positives: Tensor) -> Tensor:
    """Take -log of the sum of p over the positives, which tolerates a wrongly mined one."""
    return (logits.logsumexp(1) - logits.where(positives, -math.inf).logsumexp(1)).mean()


def mine(similarities: Tensor, is_same_source: Tensor, count: int) -> Tensor:
    """Mark, as (B, queue) bool, the `count` other videos that are nearest in the other view."""
    nearest = similarities.masked_fill(is_same_source, -math.inf).topk(count).indices
    return torch.zeros_like(is_same_source).scatter(1, nearest, True) & ~is_same_source
