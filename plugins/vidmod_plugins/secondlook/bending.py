"""Undoing a warp that no pose describes, such as a lens, a swirl or a reshaping filter.

One bend serves a whole run. If it could change from frame to frame, it would also move the subject
of another moment into place, and so fake the evidence of motion.
"""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.aligning import Sighting, alike_nearby, forces, sight
from vidmod_plugins.secondlook.cells.network import CELLS, CENTRES, GRID
from vidmod_plugins.secondlook.sides import Item, Upload
from vidmod_plugins.secondlook.tuning import TUNING

_FITTED, _TESTED = (-8, 8), (-12, -4, 4, 12)  # These frames are counted from the anchor's.
_ALIKE_SHARE = 0.7  # They count if they keep this share of the anchor's level.
_REACH_CELLS = 3, 2, 1  # How far each round looks for a cell. Two rounds of nudges follow.
_SMOOTHNESS_CELLS = 0.9
_SHARPNESS = 20  # A place that agrees by 0.05 more is e times as likely.
_STIFFNESS = 1.0


def straightened(upload: Upload, item: Item, seen: Sighting) -> tuple[Upload, Sighting]:
    """The upload and the anchor with a bend undone, if that helps frames it was not fitted to."""
    if seen.level >= TUNING.unbent_level or len(upload.frames) < 2:
        return upload, seen
    bent, fitted = upload, [seen, *alike_nearby(upload, item, seen, _FITTED, _ALIKE_SHARE)]
    for reach in (*_REACH_CELLS, 0, 0):
        moves = _found(item, fitted, reach) if reach else _nudges(item, fitted)
        trial = bent.bent_by(moves.reshape(GRID, GRID, 2))
        better = _again(trial, item, fitted)
        if _level(better) > _level(fitted):
            bent, fitted = trial, better
        if reach == _REACH_CELLS[-1] and fitted[0].level < seen.level * (1 + TUNING.bend_gain / 2):
            return upload, seen
    tested = alike_nearby(upload, item, seen, _TESTED, _ALIKE_SHARE) or [seen]
    is_better = _level(_again(bent, item, tested)) > _level(tested) * (1 + TUNING.bend_gain)
    return (bent, fitted[0]) if is_better else (upload, seen)


def _again(upload: Upload, item: Item, seen: Sequence[Sighting]) -> list[Sighting]:
    return [sight(item, upload.view(one.view.frame, one.view.pose)) for one in seen]


def _level(seen: Sequence[Sighting]) -> float:
    return float(np.mean([one.level for one in seen]))


def _found(item: Item, seen: Sequence[Sighting], reach: int) -> Array:
    """(CELLS, 2): the move to where each cell and its neighbours are found in the views."""
    agreements = np.mean([item.signs[one.item_frame] @ one.view.codes.T for one in seen], axis=0)
    steps = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    padded = np.pad(agreements.reshape(CELLS, GRID, GRID), [(0, 0), *[(reach, reach)] * 2])
    rows, columns = np.divmod(np.arange(CELLS)[:, None], GRID)
    by_step = padded[
        np.arange(CELLS)[:, None], rows + steps[:, 1] + reach, columns + steps[:, 0] + reach
    ]
    by_step = _smoothed(by_step)
    likelihoods = np.exp(_SHARPNESS * (by_step - by_step.max(axis=1, keepdims=True)))
    moves = likelihoods @ steps / likelihoods.sum(axis=1, keepdims=True)
    # A cell that is found nowhere goes with its neighbours.
    says = by_step.max(axis=1, keepdims=True).clip(0.05) ** 6
    return np.asarray(_smoothed(moves * says) / _smoothed(says) / GRID)


def _nudges(item: Item, seen: Sequence[Sighting]) -> Array:
    pulls, curvatures = forces(item, seen)
    firm = _smoothed(curvatures.reshape(4, CELLS).T).reshape(CELLS, 2, 2) + _STIFFNESS * np.eye(2)
    return np.asarray(np.linalg.solve(firm, _smoothed(pulls.T)[..., None])[..., 0] / GRID)


def _smoothed(by_cell: Array) -> Array:
    return np.asarray(_BLUR @ by_cell)


_GAPS = np.square(CENTRES[:, None] - CENTRES).sum(axis=2) * (GRID / _SMOOTHNESS_CELLS) ** 2
_BLUR = np.exp(-_GAPS / 2) / np.exp(-_GAPS / 2).sum(axis=1, keepdims=True)
