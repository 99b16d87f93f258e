"""Scoring bags against a photo, and locating the photo at its nearest proposal."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vidmod_core import DeploymentError, Inputs, Segment
from vidmod_plugins.apivr import SubspaceOptions
from vidmod_plugins.apivr.subspace import squared_distances, truncated
from vidmod_plugins.kit.heads import padded


def measures(
    points: Tensor, bags: Tensor, mask: Tensor, attention: Tensor, vectors: Tensor, rank: int
) -> tuple[dict[str, Tensor], Tensor]:
    """Return three (P, B) scores of photos against bags, and each pair's nearest proposal."""
    cosines = torch.einsum("pr,bnr->pbn", points, bags).masked_fill(~mask, -torch.inf)
    best, nearest = cosines.max(dim=2)
    closeness = 1 - squared_distances(points, truncated(bags, attention, rank))
    return {"bag": points @ vectors.T, "subspace": closeness, "proposal": best}, nearest


def blended(scores: dict[str, Tensor], options: SubspaceOptions) -> Tensor:
    """Mix the three scores.

    A bag's vector dilutes a brief activity, but its best proposal does not.
    """
    return (
        options.bag_share * scores["bag"]
        + options.subspace_share * scores["subspace"]
        + (1 - options.bag_share - options.subspace_share) * scores["proposal"]
    )


class Subspace:
    def __init__(self, options: SubspaceOptions) -> None:
        self.options = options

    @torch.inference_mode()
    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        found = [
            (number, proposals[inside], attention.vectors[inside, 0], vector)
            for number, (proposals, attention, bags) in enumerate(items)
            for vector, start, end in zip(bags.vectors, bags.starts, bags.ends, strict=True)
            if (inside := (proposals.starts >= start) & (proposals.ends <= end)).any()
        ]
        owners, rows, weights, vectors = zip(*found, strict=True)
        asked, pooled = query[0], torch.stack([torch.tensor(vector) for vector in vectors])
        try:
            scores, nearest = measures(
                torch.tensor(asked.vectors),
                *padded([proposals.vectors for proposals in rows]),
                padded(weights)[0],
                pooled,
                self.options.rank,
            )
        except ValueError as error:
            raise DeploymentError(f'matcher "subspace": {error}') from error
        totals, best_rows = blended(scores, self.options).max(dim=0)
        segments: list[list[Segment]] = [[] for _ in items]
        for bag, (owner, row) in enumerate(zip(owners, best_rows.tolist(), strict=True)):
            place = int(nearest[row, bag])
            segment = Segment(
                score=float(totals[bag]),
                query_start=asked.starts[row],
                query_end=asked.ends[row],
                item_start=rows[bag].starts[place],
                item_end=rows[bag].ends[place],
                evidence={name: float(values[row, bag]) for name, values in scores.items()},
            )
            segments[owner].append(segment)
        return segments
