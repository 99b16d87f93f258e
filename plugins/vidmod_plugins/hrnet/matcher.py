"""The matcher component.

A classifier discards similarity maps that hold no copy. The others become heat maps, lines are
fitted to the heat, and each line is scored.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from vidmod_core import Array, Inputs, Segment
from vidmod_plugins.hrnet import HrnetOptions
from vidmod_plugins.hrnet.model import SIDE_MULTIPLE, Networks
from vidmod_plugins.hrnet.parsing import Line, parse
from vidmod_plugins.hrnet.tiling import tiled
from vidmod_plugins.kit.alignment.calibration import Calibration
from vidmod_plugins.kit.alignment.similarity import SimilarityMap
from vidmod_plugins.kit.weights import load_weights

_MARGIN = 4


class HrnetMatcher:
    def __init__(self, options: HrnetOptions) -> None:
        tensors = load_weights(options.weights, "hrnet")
        self.networks, self.keep_from = Networks().eval(), options.keep_from
        self.networks.load_state_dict(
            {k: torch.tensor(tensors[k]) for k in self.networks.state_dict()}
        )
        self.calibration = Calibration(terms, tensors["calibration"])

    def match(self, query: Inputs, items: Sequence[Inputs]) -> list[list[Segment]]:
        maps = (SimilarityMap(query[0], item[0]) for item in items)
        return [
            list(map(self.calibration.scored, findings(self.networks, m, self.keep_from)))
            for m in maps
        ]


def findings(networks: Networks, similarity: SimilarityMap, keep_from: float) -> Iterator[Segment]:
    """Yield segments that have their evidence but no score yet."""
    heat = tiled(similarity.cells, lambda tile: _heat(networks, tile, keep_from))
    for line in parse(heat):
        rows, columns = line.path.T
        segment = similarity.segment(
            line.path,
            0,
            line_score=line.score,
            heat=float(heat[rows, columns].mean()),
            similarity=float(
                np.average(similarity.cells[rows, columns], weights=heat[rows, columns])
            ),
            share=len(np.unique(rows)) / min(8, *heat.shape),
        )
        yield _along(line, segment, similarity) if min(heat.shape) > 1 else segment


def _along(line: Line, segment: Segment, similarity: SimilarityMap) -> Segment:
    """Take the segment's item times from the line, which is more exact than the cells."""
    query, item = similarity.query, similarity.item
    query_times, item_times = (
        np.append(side.starts, side.rows.ends[-1] + 1e-6) for side in (query, item)
    )
    rows = np.interp(
        [segment.query_start, segment.query_end], query_times, np.arange(len(query_times))
    )
    start, end = np.interp(line.slope * rows + line.offset, np.arange(len(item_times)), item_times)
    return replace(segment, item_start=start, item_end=end)


def terms(evidence: Mapping[str, float]) -> list[list[float]]:
    """Turn evidence into terms for a single question: is this line a copy?"""
    share, similarity = min(1.5, evidence["share"]), evidence["similarity"]
    heat = math.log(evidence["heat"] + 0.02) / 4
    return [[evidence["line_score"], heat, similarity, share, similarity * share]]


def as_input(cells: Array, height: int, width: int, top: int, left: int) -> torch.Tensor:
    """Make a (2, height, width) input: the map at this place, and a mask of where it lies."""
    planes = torch.zeros(2, height, width)
    place = np.s_[top : top + cells.shape[0], left : left + cells.shape[1]]
    planes[0][place], planes[1][place] = torch.from_numpy(cells.copy()), 1
    return planes


@torch.inference_mode()
def _heat(networks: Networks, tile: Array, keep_from: float) -> Array:
    """Average the heat of a tile and that of its transpose.

    The result is all zeros if the classifier doubts both the tile and its transpose.
    """
    height, width = (-(-(n + 2 * _MARGIN) // SIDE_MULTIPLE) * SIDE_MULTIPLE for n in tile.shape)
    maps = as_input(tile, height, width, _MARGIN, _MARGIN)[None]
    if max(networks.classifier(m).sigmoid().item() for m in (maps, maps.mT)) < keep_from:
        return np.zeros_like(tile)
    heat = (networks.heat(maps).sigmoid() + networks.heat(maps.mT).sigmoid().mT) / 2
    return np.asarray(heat[0, _MARGIN : _MARGIN + tile.shape[0], _MARGIN : _MARGIN + tile.shape[1]])
