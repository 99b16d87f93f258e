"""The two sides of a match: their pictures and their rows, or why there are none."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vidmod.banks.thumbnails import THUMBNAILS, jpeg, thumbnail_at
from vidmod.engine import Engine
from vidmod.media.sources import Source, open_source, open_unchanged
from vidmod.pipeline.stages import gather
from vidmod.storage.catalog import StoredItem
from vidmod_core import Embeddings, Frames, MediaError, Sampling, Span, Window
from vidmod_core.plan import Stream

_STILLS = {"stills": Sampling(fps=12, size=480)}
_REACH_SECONDS = 1.0


@dataclass(frozen=True)
class Still:
    seconds: float
    jpeg: bytes


class FileSide:
    """Methods raise MediaError, with the reason, if they have nothing to give."""

    def __init__(self, engine: Engine, source: Source) -> None:
        self.pipeline, self.source = engine.pipeline, source

    def still(self, seconds: float) -> Still:
        span = seconds - _REACH_SECONDS, seconds + _REACH_SECONDS / 4
        parts = [window.frames["stills"] for window in self._windows(_STILLS, span)]
        if not (parts and len(frames := Frames.join(parts))):
            raise MediaError("it has no frame there.")
        nearest = np.abs(frames.starts - seconds).argmin()
        return Still(float(frames.starts[nearest]), jpeg(frames.images[nearest]))

    def rows(self, stream: Stream, span: Span) -> Embeddings:
        windows = self._windows(self.pipeline.samplings([stream]), span)
        rows: Embeddings = gather(self.pipeline.run(windows, [stream]), [stream])[stream]
        return rows

    def _windows(self, samplings: Mapping[str, Sampling], span: Span) -> Iterator[Window]:
        limits, length = self.pipeline.plan.deployment.limits, min(8.0, span[1] - span[0])
        with (
            open_source(self.source, limits) as file,
            closing(self.pipeline.decoder.decode(file, samplings, length, max(0, span[0]))) as read,
        ):
            has_begun = False
            try:
                for window in read:
                    frames = {name: f.between(*span) for name, f in window.frames.items()}
                    has_begun |= any(map(len, frames.values()))
                    yield replace(window, frames=frames)
                    if window.end_seconds > span[1]:
                        return
            except MediaError:
                if not has_begun:  # a file that breaks later still shows what it can
                    raise


class ItemSide:
    """Pictures come from the item's source file if it is unchanged, or else from thumbnails."""

    def __init__(self, engine: Engine, record: StoredItem) -> None:
        self.engine, self.record = engine, record

    def still(self, seconds: float) -> Still:
        if isinstance(self._file, FileSide):
            return self._file.still(seconds)
        if len(thumbnails := self.rows(THUMBNAILS, (seconds - 2, seconds + 2))):
            return Still(*thumbnail_at(thumbnails, seconds))
        raise MediaError(f"{self._file} The store keeps no thumbnails of it.")

    def rows(self, stream: Stream, span: Span) -> Embeddings:
        with self.engine.lock:
            return self.engine.catalog.features.rows(self.record.key, stream, *span)

    @cached_property
    def _file(self) -> FileSide | str:
        if self.record.item.is_hash_list:
            return "it is a list of hashes."
        source, limits = self.record.source, self.engine.plan.deployment.limits
        try:
            with open_unchanged(source, self.record.sha256, limits):
                return FileSide(self.engine, source or "")
        except MediaError as error:
            return str(error)


class MissingSide:
    def __init__(self, reason: str) -> None:
        self.reason = reason

    def still(self, seconds: float) -> Still:
        raise MediaError(self.reason)

    def rows(self, stream: Stream, span: Span) -> Embeddings:
        raise MediaError(self.reason)


Side = FileSide | ItemSide | MissingSide
