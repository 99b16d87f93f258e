"""The matcher component, which finds segments and scores their evidence."""

from collections.abc import Sequence
from dataclasses import replace

from vidmod_core import Inputs, Segment
from vidmod_plugins.kit.weights import load_weights
from vidmod_plugins.secondlook import SecondLookOptions
from vidmod_plugins.secondlook.cells.network import Network
from vidmod_plugins.secondlook.examining import findings
from vidmod_plugins.secondlook.scoring import score

# The score rests on about forty measures. These are the ones that a reviewer can read.
_REPORTED = (
    *("similarity", "agreement", "covered", "subject"),
    *("motion", "distinctive_motion", "motion_lead", "speed", "reframed"),
)


class SecondLook:
    def __init__(self, options: SecondLookOptions) -> None:
        self.floor = options.floor
        self.network = Network(load_weights(options.cells, "cells"))
        self.tensors = load_weights(options.weights, "secondlook")

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        found = findings(query, items, self.network, self.floor)
        return [[*map(self._scored, segments)] for segments in found]

    def _scored(self, segment: Segment) -> Segment:
        reported = {name: segment.evidence[name] for name in _REPORTED}
        return replace(segment, score=score(self.tensors, segment.evidence), evidence=reported)
