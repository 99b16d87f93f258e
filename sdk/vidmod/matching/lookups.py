"""Asking the indexes, and keeping the answers that will be wanted again."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from vidmod.engine import Engine
from vidmod.storage.indexes.generation import Lookup
from vidmod_core import Neighbours
from vidmod_core.deployment import Lane


class Lookups:
    """An answer that was kept is given out once, since the banks may change before a later call."""

    def __init__(self, engine: Engine, *, keeps_all: bool = False) -> None:
        """`keeps_all` keeps every answer for good, for the lanes of one search."""
        self._engine, self._keeps_all = engine, keeps_all
        self._kept: dict[Hashable, Neighbours] = {}

    def search(self, lane: Lane, recipe: str, lookup: Lookup, *, keep: bool = False) -> Neighbours:
        key = _key(lane, recipe, lookup)
        near = self._kept.pop(key, None) or self._engine.indexes.search(lane, recipe, lookup)
        if keep or self._keeps_all:
            self._kept[key] = near
        return near

    def prepare(self, lane: Lane, recipe: str, batch: Sequence[Lookup]) -> None:
        """Keep the answers to lookups that differ only in their vectors, from one index call."""
        whole = replace(batch[0], vectors=np.concatenate([lookup.vectors for lookup in batch]))
        near, first = self.search(lane, recipe, whole), 0
        for lookup in batch:
            rows = slice(first, first := first + len(lookup.vectors))
            self._kept[_key(lane, recipe, lookup)] = near.of_rows(rows)


def _key(lane: Lane, recipe: str, lookup: Lookup) -> Hashable:
    asked = lookup.vectors.tobytes(), lookup.top, tuple(lookup.banks), tuple(lookup.skip)
    return lane.index, recipe, asked
