"""The triplet and InfoNCE losses.

`owners` (S,) gives each sentence's column. `is_right` (S, columns) marks every pair that fits, the
owner's included: the same sentence may describe two videos, and a video has several sentences. No
such pair is ever a negative, which the authors' frame-scale losses overlook.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

HARD_POOL = 20


def triplet(
    scores: Tensor,
    owners: Tensor,
    is_right: Tensor,
    margin: float,
    hardest_columns: int | None = None,
    hardest_sentences: int | None = None,
) -> Tensor:
    """A hinge against a wrong column for each sentence, and a wrong sentence for each column.

    Negatives are drawn from that many of the hardest, or from all. A column's own score is the
    mean over its sentences.
    """
    owned = one_hot(owners, scores.shape[1])
    own, wrong = scores * owned, scores.masked_fill(is_right, -math.inf)
    by_sentence = margin + _drawn(wrong, hardest_columns) - own.sum(dim=1)
    by_column = margin + _drawn(wrong.T, hardest_sentences) - own.sum(dim=0) / owned.sum(dim=0)
    return by_sentence.relu().mean() + by_column.relu().mean()


def clip_nce(logits: Tensor, owners: Tensor, is_right: Tensor) -> Tensor:
    """Each sentence among the videos, and each video's own sentences among all sentences."""
    is_own = one_hot(owners, logits.shape[1]).bool()
    counted, own = (
        logits.masked_fill(is_right & ~is_own, -math.inf),
        logits.where(is_own, -math.inf),
    )
    by_sentence, by_video = ((counted.logsumexp(d) - own.logsumexp(d)).mean() for d in (1, 0))
    return by_sentence + by_video


def frame_nce(logits: Tensor, is_right: Tensor) -> Tensor:
    """On sentences by sentences: each diagonal entry among its row and its column together."""
    is_own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    counted = logits.masked_fill(is_right & ~is_own, -math.inf)
    return (torch.cat([counted, counted.T], dim=1).logsumexp(dim=1) - logits.diag()).mean()


def _drawn(wrong: Tensor, hardest: int | None) -> Tensor:
    """One finite entry of each row, at random; -inf for a row that has none."""
    pool = wrong if hardest is None else wrong.topk(min(hardest, wrong.shape[1])).values
    chosen = torch.rand_like(pool).masked_fill(pool.isinf(), -1).argmax(dim=1, keepdim=True)
    return pool.gather(1, chosen)[:, 0]
