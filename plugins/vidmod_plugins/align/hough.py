"""Temporal Hough voting as a matcher."""

from collections.abc import Iterator

from vidmod_core import Array
from vidmod_plugins.align import HoughOptions
from vidmod_plugins.align.base import PathMatcher
from vidmod_plugins.kit.alignment.hough import straight_runs
from vidmod_plugins.kit.alignment.similarity import SimilarityMap


class Aligner(PathMatcher[HoughOptions]):
    def paths(self, similarity: SimilarityMap) -> Iterator[Array]:
        return straight_runs(similarity, self.options.floor, self.options.speeds)
