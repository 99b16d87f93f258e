"""The triplet and InfoNCE losses.

`owners` is (S,) and gives each sentence's own column. `is_right` is (S, columns) and marks every
pair that fits, including the owner's. There can be several, because one sentence may describe two
videos, and a video has several sentences. No such pair is ever used as a negative, which the
authors' frame-scale losses overlook.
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
    """Compute the triplet loss in both directions.

    Each sentence is set against a wrong column, and each column against a wrong sentence. Negatives
    are drawn from the given number of hardest ones, or from all if that is None. A column's own
    score is the mean over its sentences.
    """
    owned = one_hot(owners, scores.shape[1])
    own, wrong = scores * owned, scores.masked_fill(is_right, -math.inf)
    by_sentence = margin + _drawn(wrong, hardest_columns) - own.sum(dim=1)
    by_column = margin + _drawn(wrong.T, hardest_sentences) - own.sum(dim=0) / owned.sum(dim=0)
    return by_sentence.relu().mean() + by_column.relu().mean()


def clip_nce(logits: Tensor, owners: Tensor, is_right: Tensor) -> Tensor:
    """Contrast each sentence among the videos, and each video's sentences among all sentences."""
    is_own = one_hot(owners, logits.shape[1]).bool()
    counted, own = (
        logits.masked_fill(is_right & ~is_own, -math.inf),
        logits.where(is_own, -math.inf),
    )
    by_sentence, by_video = ((counted.logsumexp(d) - own.logsumexp(d)).mean() for d in (1, 0))
    return by_sentence + by_video


def frame_nce(logits: Tensor, is_right: Tensor) -> Tensor:
    """Contrast each diagonal entry of sentence-by-sentence logits with its row and its column."""
    is_own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    counted = logits.masked_fill(is_right & ~is_own, -math.inf)
    return (torch.cat([counted, counted.T], dim=1).logsumexp(dim=1) - logits.diag()).mean()


def _drawn(wrong: Tensor, hardest: int | None) -> Tensor:
    """Draw one finite entry from each row at random. A row that has none gives -inf."""
    pool = wrong if hardest is None else wrong.topk(min(hardest, wrong.shape[1])).values
    chosen = torch.rand_like(pool).masked_fill(pool.isinf(), -1).argmax(dim=1, keepdim=True)
    return pool.gather(1, chosen)[:, 0]
