"""Is it the same scene, and what of it is covered?"""

import cv2
import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.cells.codes import distinct_cells
from vidmod_plugins.secondlook.cells.network import APART, CELLS, GRID
from vidmod_plugins.secondlook.evidence.comparison import Comparison, Evidence
from vidmod_plugins.secondlook.tuning import TUNING

_OFTEN = 0.3  # A cell is judged if it has texture in this share of the frames.
_UNHARMED_FROM, _REDRAWN_BELOW = 0.98, 0.9
_BESIDE = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def scene_evidence(both: Comparison) -> Evidence:
    cells, counts = both.cells, both.counts
    by_cell = (cells.sum(axis=0) / counts.sum(axis=0).clip(1))[counts.mean(axis=0) >= _OFTEN]
    shares = [0.1, 0.25, 0.85]
    worst, lower, best = np.quantile(by_cell, shares).tolist() if len(by_cell) else (0, 0, 0)
    some = slice(None, None, 1 + len(cells) // 6)
    has_texture = np.array([both.views[place].has_texture for place in both.chosen])
    return {
        # The mean over the cells that count, and that of the least and the most harmed.
        "agreement": float(cells.sum() / counts.sum().clip(1)),
        "best_agreement": best,
        "worst_agreement": worst,
        # These differ although the rest of the picture is unharmed.
        "redrawn_cells": int((by_cell < _REDRAWN_BELOW).sum()) * (lower >= _UNHARMED_FROM),
        "distinct_cells": float(np.mean([*map(distinct_cells, both.signs[some], cells[some])])),
        "displaced_cells": float(np.mean([*map(_displaced, both.signs[some], both.codes[some])])),
        "spread": _spread((cells > TUNING.agreeing_cell).mean(axis=0)),
        "measured_frames": len(both.chosen),
        "textured_cells": float(counts.sum(axis=1).mean()),
        # These are blank in the item, but not in the upload.
        "added_cells": float(((both.is_seen > counts) * has_texture).sum(axis=1).mean()),
    }


def covered_cells(both: Comparison, best_agreement: float) -> Array:
    """(CELLS,) bool: the parts of the picture that never agree, with the cells beside them.

    A subject that is somewhere else disagrees too, but seldom in one place for long.
    """
    if np.ptp(both.piece.item_seconds) < TUNING.apart_seconds:
        return np.zeros(CELLS, bool)
    sums, counts = (
        cv2.blur(table.reshape(-1, GRID), (3, 1)).reshape(-1, GRID, GRID)
        for table in (both.cells, both.counts)
    )
    at_best = np.quantile(sums / counts.clip(0.1), 0.85, axis=0)
    never = (at_best < TUNING.covered_level * best_agreement) & (counts.mean(axis=0) > _OFTEN)
    return np.asarray(cv2.dilate(never.view(np.uint8), _BESIDE).ravel() > 0)


def _displaced(signs: Array, codes: Array) -> int:
    """Count the cells that are found beside their place, as those of a subject that has moved."""
    agreements = signs @ codes.T
    nearby = (agreements * (APART <= 2)).max(axis=1)
    return int(np.count_nonzero((nearby > 0.65) & (nearby > agreements.diagonal() + 0.15)))


def _spread(agreeing: Array) -> float:
    """A shared logo or bar agrees in one spot or along one line, and so has little spread."""
    if agreeing.sum() < 2:
        return 0.0
    scatter = np.cov(np.divmod(np.arange(CELLS), GRID), aweights=agreeing, ddof=0)
    return float(np.sqrt(max(0, np.linalg.det(scatter))) * 12 / CELLS)
