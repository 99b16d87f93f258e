"""The index component: a folder of segments, of which only the last one grows."""

import logging
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from vidmod_core import Array, Embeddings, IndexSite, Neighbours, StoreError
from vidmod_plugins.fastscan import FastScanOptions
from vidmod_plugins.fastscan.searching import Part, nearest
from vidmod_plugins.fastscan.segment import FULL_ROWS, DamagedError, Segment, row_type

if TYPE_CHECKING:
    from vidmod_plugins.fastscan.bands import Bands
    from vidmod_plugins.fastscan.codes import Codes

log = logging.getLogger("vidmod.fastscan")


class FastScanIndex:
    """A crash may lose rows or leave some twice. `counts` shows either, and the SDK mends it."""

    def __init__(self, options: FastScanOptions) -> None:
        self._is_exact = options.exact
        self._segments: list[Segment] = []
        self._codes: dict[Segment, Codes] = {}
        self._bands: dict[Segment, Bands] = {}
        self._grown: set[Segment] = set()  # those whose codes may be behind

    def open(self, site: IndexSite) -> None:
        if site.shared:
            raise StoreError(
                "a store on PostgreSQL needs its index on a server. "
                "Give the deployment an [indexes.milvus] with its `uri`."
            )
        self._folder, self._is_binary = site.folder / site.name, site.binary
        self._reach = site.last_byte_within
        with self._reporting():
            names = {file.stem for file in self._folder.glob("*") if file.stem.isdecimal()}
            self._last_number = max(map(int, names), default=0)
            for name in sorted(names, key=int):
                segment = Segment(self._folder / name, site.binary)
                try:
                    segment.load()
                    self._segments.append(segment)
                except DamagedError as error:
                    log.warning("rebuilding a part of the index in %s: %s", self._folder, error)
                    segment.delete()

    def add(self, item: int, bank: int, first_row: int, rows: Embeddings) -> None:
        if len(rows) and not any(one.has_write(item, first_row) for one in self._segments):
            records = np.empty(len(rows), row_type(rows.vectors.shape[1], self._is_binary))
            records["seconds"], records["vector"] = rows.starts, rows.vectors
            with self._reporting():
                self._append(item, bank, first_row, records)

    def remove(self, items: Collection[int]) -> None:
        """Each segment that holds one of them is deleted, once its other rows have been moved."""
        gone = set(items)
        with self._reporting():
            # The last segment comes first, since the rows of the others move to the last.
            for segment in [one for one in reversed(self._segments) if one.has_any(gone)]:
                self._segments.remove(segment)
                self._move_rows(segment, without=gone)
                self._codes.pop(segment, None)
                self._bands.pop(segment, None)
                self._grown.discard(segment)
                segment.delete()

    def counts(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for segment in self._segments:
            for item, count in segment.writes[["item", "count"]].tolist():
                counts[item] += count
        return counts

    def search(
        self, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours:
        filters = np.array(list(banks), np.int64), np.array(list(skip), np.int64)
        chosen = ((segment, segment.chosen(*filters)) for segment in self._segments)
        with self._reporting():
            parts = [
                Part(one, rows, self._codes_of(one), self._bands_of(one))
                for one, rows in chosen
                if rows.any()
            ]
            return nearest(parts, vectors if self._is_binary else vectors.astype(np.float32), top)

    def close(self) -> None:
        """Makes the codes of what was added, so that the next search need not."""
        try:
            with self._reporting():
                for segment in self._grown:
                    self._codes_of(segment)
        finally:
            self._forget()

    def drop(self) -> None:
        self._forget()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _append(self, item: int, bank: int, first_row: int, records: Array) -> None:
        if not self._segments or len(self._segments[-1]) >= FULL_ROWS:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._last_number += 1
            segment = Segment(self._folder / f"{self._last_number:06}", self._is_binary)
        else:
            segment = self._segments[-1]
        settled = segment.settled
        segment.append(item, bank, first_row, records)
        if segment not in self._segments:
            self._segments.append(segment)
        if segment.settled != settled:
            self._grown.add(segment)

    def _move_rows(self, segment: Segment, without: Collection[int]) -> None:
        for write, rows in segment.entries():
            if write["item"] not in without:
                self._append(write["item"], write["bank"], write["first"], rows)

    def _codes_of(self, segment: Segment) -> "Codes | None":
        if self._is_exact or self._is_binary or not (settled := segment.settled):
            return None
        if segment not in self._codes or self._codes[segment].count != settled:
            from vidmod_plugins.fastscan.codes import Codes  # A small store never loads FAISS.

            self._codes[segment] = Codes(segment)
        return self._codes[segment]

    def _bands_of(self, segment: Segment) -> "Bands | None":
        if self._is_exact or not self._is_binary or self._reach is None:
            return None
        if segment not in self._bands or self._bands[segment].count != len(segment):
            from vidmod_plugins.fastscan.bands import Bands

            self._bands[segment] = Bands(segment, self._reach)
        return self._bands[segment]

    def _forget(self) -> None:
        self._segments, self._codes, self._bands, self._grown = [], {}, {}, set()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:  # FAISS raises RuntimeError.
            raise StoreError(
                f"the index at {self._folder} failed: {error}\n"
                "  Check the disk. `vidmod reindex` rebuilds the index from the catalog."
            ) from error
