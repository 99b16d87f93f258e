"""The contract of an index, for each kind of row that it takes."""

import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

import numpy as np

from vidmod_core.protocols import Index, IndexSite
from vidmod_core.records import Embeddings
from vidmod_core.testing.harness import CheckFunction, Harness


def checks(harness: Harness) -> Iterator[CheckFunction]:
    yield finds_the_nearest_first
    yield keeps_to_the_banks_and_skips
    yield adds_nothing_twice
    yield removes_items
    yield counts_what_it_holds_once_reopened
    yield is_empty_once_dropped


class _Filled:
    """An index of three items with four rows each. Items 1 and 2 are in bank 1, and 3 in bank 2."""

    def __init__(self, harness: Harness, site: IndexSite) -> None:
        self.harness, self.site, self.require = harness, site, harness.require
        values = np.random.default_rng(0).normal(size=(12, 64)).astype(np.float32)
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        self.vectors = np.packbits(values > 0, axis=1) if site.binary else values
        self.index = self.opened()
        for item in (1, 2, 3):
            self.add(item)

    def opened(self) -> Index:
        index: Index = self.harness.part.build()
        index.open(self.site)
        return index

    def add(self, item: int) -> None:
        for first in (0, 2):
            seconds = np.arange(first, first + 2)
            rows = Embeddings.spanning(self.vectors[4 * (item - 1) + seconds], seconds, seconds + 1)
            self.index.add(item, 2 if item == 3 else 1, first, rows)

    def items(self, banks: list[int], skip: list[int]) -> list[int]:
        return sorted(self.index.search(self.vectors[:1], 14, banks, skip).items[0].tolist())


def _on_each_kind(test: Callable[[_Filled], None]) -> CheckFunction:
    @wraps(test)
    def check(harness: Harness) -> None:
        for kind in harness.component.takes:
            with _filled(harness, kind == "binary") as filled:
                test(filled)

    return check


@contextmanager
def _filled(harness: Harness, binary: bool) -> Iterator[_Filled]:
    with tempfile.TemporaryDirectory() as folder:
        site = IndexSite(Path(folder, "new"), f"vidmod_check_{uuid.uuid4().hex}", binary)
        filled = _Filled(harness, site)
        try:
            yield filled
        finally:
            filled.index.drop()


@_on_each_kind
def finds_the_nearest_first(filled: _Filled) -> None:
    near = filled.index.search(filled.vectors[[6, 11]], 3, [1, 2], [])
    found = near.items[:, 0].tolist(), near.seconds[:, 0].tolist()
    filled.require(found == ([2, 3], [2, 3]), "does not find a row at its own item and second")
    is_ranked = np.allclose(near.scores[:, 0], 1, atol=0.05) and (np.diff(near.scores) <= 0).all()
    filled.require(is_ranked, "does not score from 1 downwards")


@_on_each_kind
def keeps_to_the_banks_and_skips(filled: _Filled) -> None:
    filled.require(filled.items([1], [1]) == [-1] * 10 + [2] * 4, "does not filter, or pad with -1")


@_on_each_kind
def adds_nothing_twice(filled: _Filled) -> None:
    filled.add(1)
    filled.require(dict(filled.index.counts()) == {1: 4, 2: 4, 3: 4}, "counts its rows wrongly")


@_on_each_kind
def removes_items(filled: _Filled) -> None:
    filled.index.remove([1, 3, 99])
    is_gone = set(filled.items([1, 2], [])) == {-1, 2} and dict(filled.index.counts()) == {2: 4}
    filled.require(is_gone, "keeps removed rows, or loses others")


@_on_each_kind
def counts_what_it_holds_once_reopened(filled: _Filled) -> None:
    """An index may forget its rows if `counts` shows that, because the catalog then refills it."""
    filled.index.close()
    filled.index = filled.opened()
    counted = [item for item, count in sorted(filled.index.counts().items()) for _ in range(count)]
    found = [item for item in filled.items([1, 2], []) if item >= 0]
    filled.require(found == counted, "counts rows that differ from those that it finds")


@_on_each_kind
def is_empty_once_dropped(filled: _Filled) -> None:
    filled.index.drop()
    filled.index = filled.opened()
    filled.require(set(filled.items([1, 2], [])) == {-1}, "keeps rows after `drop`")
