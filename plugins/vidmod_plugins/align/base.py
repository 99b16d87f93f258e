"""What the aligners share. Each aligner adds only its own search for paths."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from vidmod_core import Array, Inputs, Segment
from vidmod_plugins.align import AlignOptions
from vidmod_plugins.kit.alignment.similarity import SimilarityMap

OptionsT = TypeVar("OptionsT", bound=AlignOptions)
_CHANCE_FRAMES = 2


class PathMatcher(ABC, Generic[OptionsT]):
    def __init__(self, options: OptionsT) -> None:
        self.options = options

    @abstractmethod
    def paths(self, similarity: SimilarityMap) -> Iterator[Array]:
        """Yield paths through the map, best first. Each is an (N, 2) array of cells."""

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        maps = (SimilarityMap(query[0], item[0]) for item in items)
        most = self.options.most_segments
        return [[_scored(m, path) for path in islice(self.paths(m), most)] for m in maps]


def _scored(similarity: SimilarityMap, path: Array) -> Segment:
    """Score a path by its mean similarity.

    A short path scores lower, because it may be chance, unless one of the videos is that short too.
    """
    mean = float(similarity.cells[path[:, 0], path[:, 1]].mean())
    frames, room = len(np.unique(path[:, 0])), min(similarity.cells.shape)
    trust = frames / min(frames + _CHANCE_FRAMES, max(frames, room))
    return similarity.segment(path, mean * trust, similarity=mean)
