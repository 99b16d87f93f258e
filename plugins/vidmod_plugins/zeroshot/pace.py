"""How briskly things move, from the changes of brightness that the encoder `motion` gives.

A fight and a chat can look alike in any one frame. They differ in how sharply a small part of the
picture changes from one frame to the next, and in how little one change foretells the next.
"""

import numpy as np

from vidmod_core import Array, Embeddings

BRISK = 2.5  # Three quarters of the training clips of fights reach this pace.
BEFORE_SECONDS, AFTER_SECONDS = 1.0, 2.0  # A frame's pace is measured over this stretch around it.
_BUSIEST_SHARE = 0.06
_NOISE = 50.0  # in squared grey levels, summed over the cells
_UNSTEADINESS_WEIGHT = 2.5
_FEWEST_CHANGES = 3
_STILL_BELOW = 0.5  # in grey levels


def paces(starts: Array, motion: Embeddings) -> Array:
    """The pace around each of these moments. It is NaN for a still, which may show any pace."""
    found = np.full(len(starts), np.nan, np.float32)
    changes = motion[1:]  # A video's first row holds no change.
    if len(changes) <= _FEWEST_CHANGES:
        return found
    measures = _measures(changes.vectors.astype(np.float32))
    firsts, lasts = np.searchsorted(
        changes.starts[:-1], [starts - BEFORE_SECONDS, starts + AFTER_SECONDS]
    )
    for row, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if last - first >= _FEWEST_CHANGES:
            jolt, unsteadiness = np.sort(measures[:, first:last])[:, (last - first) // 2]
            if jolt >= _STILL_BELOW:
                found[row] = np.log1p(jolt) + _UNSTEADINESS_WEIGHT * unsteadiness
    return found


def calmness(pace: Array) -> Array:
    """How far each pace falls short of brisk, from 0 to 3. A still counts as brisk."""
    return np.nan_to_num(np.clip(BRISK - pace, 0, 3))


def _measures(changes: Array) -> Array:
    """(2, T - 1): the jolt and the unsteadiness between each change and the next.

    The middle cell is deducted from the jolt, so that a shaking camera or a flicker counts less.
    """
    differences, sums = np.abs(changes[1:] - changes[:-1]), changes[1:] + changes[:-1]
    ranked, cells = np.sort(differences), changes.shape[1]
    busiest = ranked[:, -max(1, round(_BUSIEST_SHARE * cells)) :].mean(axis=1)
    ratios = (np.square(differences).sum(axis=1) + _NOISE) / (np.square(sums).sum(axis=1) + _NOISE)
    return np.array([busiest - 2 * ranked[:, cells // 2], np.log(ratios)])
