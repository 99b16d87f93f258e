"""Does the piece's place in the item stand out from all the other places that it could have?

A hard edit lowers the agreement everywhere, but the right place stays far ahead. A lookalike's
place is only the best of many that are about as good, however gently it was edited.
"""

import numpy as np

from vidmod_core import Array
from vidmod_plugins.secondlook.evidence.comparison import Comparison, Evidence
from vidmod_plugins.secondlook.evidence.light import Light

_SOON_FRAMES = 3
_NEAR_FRAMES = 5  # Places that are no further from the piece's own are no rivals.
_FEWEST_RIVALS, _FEWEST_FRAMES = 6, 3
_NAMES = "picture", "motion", "light"


def standing_evidence(both: Comparison, is_visible: Array, light: Light) -> Evidence:
    """Each measure comes as a height over the usual place, and as a lead over the next best."""
    count, frames = len(both.item.frames), both.piece.item_frames
    later = both.later(_SOON_FRAMES)
    kept = frames[later] != frames[both.chosen]
    if count < 2 * _NEAR_FRAMES + _FEWEST_RIVALS or kept.sum() < _FEWEST_FRAMES:
        return {f"{name}_{part}": 0.0 for name in _NAMES for part in ("height", "lead")}
    own, later = both.chosen[kept], later[kept]
    gap = round(float(np.median(frames[later] - frames[own]))) or 1
    afterwards = (np.arange(count) + gap).clip(0, count - 1)
    signs = both.item.signs.reshape(count, -1)
    codes, later_codes = (
        (both.seen(places)[0] * is_visible[:, None]).reshape(len(own), -1)
        for places in (own, later)
    )
    sums, changes = codes @ signs.T, (later_codes - codes) @ signs.T
    bits = both.item.frames.vectors[:, :-1][:, is_visible & both.is_seen.any(axis=0)]
    flips = np.bitwise_count(bits ^ bits[afterwards]).sum(axis=(1, 2))
    sizes = np.outer(np.linalg.norm(later_codes - codes, axis=1), np.sqrt(flips))
    tables = (
        sums - sums.mean(axis=0),
        (changes[:, afterwards] - changes) / (sizes + 0.5),
        light.cosines(own, later, afterwards),
    )
    columns, evidence = (frames[own, None] + np.arange(count)) % count, {}
    for name, table in zip(_NAMES, tables, strict=True):
        by_shift = np.take_along_axis(table, columns, axis=1).mean(axis=0)
        # An upload may be a negative, in which every change of light is turned round.
        by_shift *= np.sign(by_shift[0]) if name == "light" else 1
        best, rivals = by_shift[[-1, 0, 1]].max(), by_shift[_NEAR_FRAMES + 1 : -_NEAR_FRAMES]
        unit = rivals.std() + abs(best) / 50 + 1e-6
        evidence[f"{name}_height"] = float((best - rivals.mean()) / unit)
        evidence[f"{name}_lead"] = float((best - rivals.max()) / unit)
    return evidence
