"""The two sides of a match: their files, pictures and rows, or why there are none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vidmod.banks.thumbnails import jpeg
from vidmod.engine import Engine
from vidmod.media.sources import Source, is_rereadable, open_source, sha256_of
from vidmod.pipeline.stages import Pipeline, gather
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import HASH_LIST
from vidmod_core import Embeddings, Frames, GuardedSampling, MediaError, Sampling, Span, Window
from vidmod_core.plan import Stream

# It is guarded, so that it has the tracks that a check has, and shows no flash.
_STILLS = {"stills": GuardedSampling(fps=12, size=480)}
_REACH_SECONDS = 1.0


@dataclass(frozen=True)
class Still:
    seconds: float
    jpeg: bytes


class FileSide:
    """One track of a file. Like every side, it raises MediaError if it has nothing to give."""

    def __init__(self, pipeline: Pipeline, source: Source, track: int) -> None:
        self.pipeline, self.source, self.track = pipeline, source, track

    def file(self) -> Source:
        return self.source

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
        decode = partial(self.pipeline.decoder.decode, reads_ahead=False)
        with (
            open_source(self.source, limits) as file,
            closing(decode(file, samplings, length, max(0, span[0]))) as read,
        ):
            has_begun = False
            try:
                for window in (window for window in read if window.track == self.track):
                    frames = {name: f.between(*span) for name, f in window.frames.items()}
                    has_begun |= any(map(len, frames.values()))
                    yield replace(window, frames=frames)
                    if window.end_seconds > span[1]:
                        return
            except MediaError:
                if not has_begun:  # A file that breaks later still shows what it can.
                    raise


class KnownFile:
    """A file that may be shown or played only while it has the content that was matched."""

    def __init__(self, source: Source, sha256: str | None) -> None:
        self.source, self._sha256 = source, sha256
        # The file's state when it was last hashed, and the result of that test.
        self._checked: tuple[object, bool] | None = None

    def is_unchanged(self, pipeline: Pipeline) -> bool:
        """The file is hashed again only if it has been written to. May raise MediaError."""
        with open_source(self.source, pipeline.plan.deployment.limits) as file:
            state = None
            if isinstance(self.source, str | os.PathLike):
                stat = os.fstat(file.fileno())
                state = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
            if not self._checked or self._checked[0] != state:
                self._checked = state, self._sha256 is None or self._sha256 == sha256_of(file)
        return self._checked[1]


class ItemSide:
    """Pictures come from the item's source file if it is unchanged, or else from thumbnails."""

    def __init__(self, engine: Engine, pipeline: Pipeline, stored: StoredItem, track: int) -> None:
        self._catalog, self._pipeline = engine.catalog, pipeline
        self.stored, self._track = stored, track
        self._file = KnownFile(stored.source, stored.sha256) if stored.source else None

    def still(self, seconds: float) -> Still:
        try:
            return FileSide(self._pipeline, self.file(), self._track).still(seconds)
        except MediaError as error:
            if picture := self._catalog.thumbnails.nearest(self.stored.key, self._track, seconds):
                return Still(picture.seconds, picture.jpeg)
            raise MediaError(f"{error} The store keeps no thumbnails of it.") from error

    def rows(self, stream: Stream, span: Span) -> Embeddings:
        return self._catalog.features.rows(self.stored.key, stream, span, self._track)

    def file(self) -> Source:
        if HASH_LIST in self.stored.coverage:
            raise MediaError("it is a list of hashes.")
        if self._file is None:
            raise MediaError("it was added without a file.")
        if not is_rereadable(self._file.source):
            raise MediaError("its source file cannot be reached.")
        if not self._file.is_unchanged(self._pipeline):
            raise MediaError("its source file has changed since it was added.")
        return self._file.source


class MissingSide:
    def __init__(self, reason: str) -> None:
        self.reason = reason

    def file(self) -> Source:
        raise MediaError(self.reason)

    def still(self, seconds: float) -> Still:
        raise MediaError(self.reason)

    def rows(self, stream: Stream, span: Span) -> Embeddings:
        raise MediaError(self.reason)


Side = FileSide | ItemSide | MissingSide
