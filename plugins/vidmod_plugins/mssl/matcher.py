"""Reranking candidates by their key clips, and saying which seconds fit."""

from collections.abc import Sequence

import numpy as np
import torch

from vidmod_core import Array, Embeddings, Inputs, QueryError, Segment
from vidmod_plugins.kit.heads import padded
from vidmod_plugins.kit.stretches import GAP_SECONDS
from vidmod_plugins.mssl import KeyClipOptions, MomentOptions
from vidmod_plugins.mssl.similarity import KeyClips, Windows, key_clips

_MOST_QUERY_ROWS = 64  # each is compared with every window of every candidate


class Moment:
    """The clip scale alone, which needs no training."""

    def __init__(self, options: MomentOptions) -> None:
        self.same_moment = options.same_moment

    @torch.inference_mode()
    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        asked, units = query[0], [item[0][item[0].is_whole] for item in items]
        if len(asked) > _MOST_QUERY_ROWS:
            raise QueryError(
                f"the query lasts {asked.ends[-1]:.0f} s, and this lane reads about "
                f"{asked.starts[_MOST_QUERY_ROWS]:.0f} s. Cut it to the part that you look for."
            )
        windows = Windows(*padded([rows.vectors for rows in units]))
        windows.keep_within(padded([_stretches(rows) for rows in units])[0])
        biases, _ = padded([rows.biases for rows in units])
        found = [key_clips(vector, windows, biases) for vector in torch.tensor(asked.vectors)]
        scores, best = torch.stack(
            [
                self.scores(torch.tensor(v), f, items)
                for v, f in zip(asked.vectors, found, strict=True)
            ]
        ).max(dim=0)
        segments = []
        for number, (rows, score, row) in enumerate(
            zip(units, scores.tolist(), best.tolist(), strict=True)
        ):
            clips = found[row]
            span = int(clips.firsts[number]), int(clips.ends[number])
            first, end = self._grown(rows, asked.vectors[row], clips.vectors[number].numpy(), *span)
            segment = Segment(
                score=score,
                query_start=asked.starts[row],
                query_end=asked.ends[row],
                item_start=rows.starts[first],
                item_end=rows.ends[end - 1],
                evidence={"clip_scale": float(clips.cosines[number])},
            )
            segments.append([segment])
        return segments

    def scores(self, query: torch.Tensor, clips: KeyClips, items: Sequence[Inputs]) -> torch.Tensor:
        return clips.cosines + clips.biases

    def _grown(
        self, units: Embeddings, query: Array, key_clip: Array, first: int, end: int
    ) -> tuple[int, int]:
        """The key clip is the heart of a moment, seldom all of it.

        A neighbour joins if it looks like the key clip, and fits the query more as the key clip
        does than as the worst unit nearby does. The second keeps a fixed camera from joining all.
        """
        if self.same_moment >= 1:
            return first, end
        fits = units.vectors @ query
        joins = units.vectors @ key_clip >= self.same_moment
        joins &= fits >= (fits[first:end].mean() + fits.min()) / 2
        joins &= (stretches := _stretches(units)) == stretches[first]
        while first > 0 and joins[first - 1]:
            first -= 1
        while end < len(units) and joins[end]:
            end += 1
        return first, end


class KeyClip(Moment):
    def __init__(self, options: KeyClipOptions) -> None:
        super().__init__(options)
        self.clip_share = options.clip_share

    def scores(self, query: torch.Tensor, clips: KeyClips, items: Sequence[Inputs]) -> torch.Tensor:
        return clips.scores(query, *padded([item[1].vectors for item in items]), self.clip_share)


def _stretches(units: Embeddings) -> Array:
    """For each unit, how many blank stretches come before it."""
    return np.cumsum(np.append(False, units.starts[1:] - units.ends[:-1] > GAP_SECONDS))
