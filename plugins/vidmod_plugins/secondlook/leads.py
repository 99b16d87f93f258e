"""Choosing the moments of an upload at which each candidate is worth a look."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vidmod_core import Array, Embeddings, Region, Span
from vidmod_plugins.kit.alignment.similarity import SimilarityMap
from vidmod_plugins.secondlook.tuning import TUNING

_NEIGHBOURS = 5  # A copy lasts, and so a moment is judged together with those around it.


@dataclass(frozen=True)
class Likeness:
    """A moment of the upload whose descriptor is like an item's."""

    seconds: float
    promise: float  # The similarity, weighed with that of the moments around and of other items.

    @property
    def is_strong(self) -> bool:
        return self.promise >= TUNING.strong_similarity

    @property
    def is_likely(self) -> bool:
        return self.promise >= TUNING.likely_similarity


@dataclass(frozen=True)
class Lead(Likeness):
    """A likeness that is worth a look, and where to look."""

    item_seconds: Array  # The moments that are about as alike, the likest first.
    query_region: Region
    item_region: Region
    similarity: float
    extent: Span  # The seconds of the upload that a copy would probably fill.


def leads_of(
    rows: Embeddings,
    items: Sequence[Embeddings],
    floor: float,
    allowed: Callable[[int, Likeness], int],
) -> Iterator[tuple[int, Lead]]:
    """All leads that promise at least `floor`, the best first, each with the place of its item.

    A weak likeness promises less where another item is more like that part of the picture. A strong
    one never does, so that no item can hide another. Most likenesses are `allowed` no try when
    their turn comes, and are left out.
    """
    tables = [rows.vectors @ i.vectors.T + (rows.biases[:, None] + i.biases) / 2 for i in items]
    by_row = np.array([table.max(axis=1) for table in tables])
    behind = (by_row.max(axis=0) - by_row) * (by_row < TUNING.strong_similarity)
    firsts = np.unique(rows.starts, return_index=True)[1]
    own = np.maximum.reduceat(by_row - TUNING.behind_cost * behind, firsts, axis=1)
    around = cv2.blur(own, (_NEIGHBOURS, 1), borderType=cv2.BORDER_REFLECT)
    # A picture that is shown only for a moment keeps most of its own similarity.
    promises = np.maximum((own + 2 * around) / 3, own - TUNING.lone_cost)
    maps: dict[int, SimilarityMap] = {}
    for number in np.argsort(-promises, axis=None)[: np.count_nonzero(promises >= floor)]:
        place, moment = divmod(int(number), len(firsts))
        if allowed(place, Likeness(rows.starts.item(firsts[moment]), promises.item(number))):
            if place not in maps:
                maps[place] = SimilarityMap(rows, items[place], tables[place])
            yield place, _lead(maps[place], moment, promises[place])


def _lead(similarity: SimilarityMap, moment: int, promises: Array) -> Lead:
    cells, starts = similarity.cells[moment], similarity.query.starts
    columns = np.argsort(-cells)[: np.count_nonzero(cells >= cells.max() - TUNING.as_similar)]
    unlike = starts[promises < promises[moment] / 2]
    before, after = unlike[unlike < starts[moment]], unlike[unlike > starts[moment]]
    return Lead(
        float(starts[moment]),
        float(promises[moment]),
        similarity.item.starts[columns],
        *similarity.regions_at(moment, columns[0]),
        float(cells.max()),
        (float(before.max(initial=-np.inf)), float(after.min(initial=np.inf))),
    )
