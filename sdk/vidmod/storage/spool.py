"""Holding a new item's rows and thumbnails until its one commit."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from vidmod.storage.chunks import Chunk, pack
from vidmod.storage.disk import write_error
from vidmod.storage.thumbnails import Thumbnail
from vidmod.storage.tracks import to_stored, track_at
from vidmod_core import Embeddings
from vidmod_core.plan import Stream

_MOST_BYTES_IN_MEMORY = 32 << 20


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunks: list[tuple[Chunk, range]] = []  # each with the place of its bytes
        self._thumbnails: list[tuple[Thumbnail, range]] = []
        self.row_counts: Counter[str] = Counter()  # by recipe
        self.shapes: set[tuple[str, tuple[int, ...]]] = set()  # each recipe with the shape of a row
        self.tracks = 1
        self.has_pictures = False  # whether the file has any, be they blank

    def append(self, stream: Stream, rows: Embeddings, track: int = 0) -> None:
        if not len(rows):
            return
        rows, recipe = to_stored(track, rows), stream.recipe
        span = float(rows.starts.min()), float(rows.ends.max())
        chunk = Chunk(recipe, self.row_counts[recipe], len(rows), *span, b"")
        self._chunks.append((chunk, self._write(pack(rows, stream.kind))))
        self.row_counts[recipe] += len(rows)
        self.shapes.add((recipe, rows.vectors.shape[1:]))
        self.tracks = max(self.tracks, track_at(span[1])[0] + 1)

    def append_thumbnail(self, thumbnail: Thumbnail) -> None:
        self._thumbnails.append((replace(thumbnail, jpeg=b""), self._write(thumbnail.jpeg)))

    def chunks(self) -> Iterator[Chunk]:
        return (replace(chunk, data=self._read(place)) for chunk, place in self._chunks)

    def thumbnails(self) -> Iterator[Thumbnail]:
        return (replace(one, jpeg=self._read(place)) for one, place in self._thumbnails)

    def _write(self, data: bytes) -> range:
        start = self._file.tell()
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            folder = Path(tempfile.gettempdir())
            raise write_error(error, folder, "Name another folder in $TMPDIR.") from error
        return range(start, start + len(data))

    def _read(self, place: range) -> bytes:
        self._file.seek(place.start)
        return self._file.read(len(place))


@contextmanager
def spooling() -> Iterator[Spool]:
    """A spool in memory, which moves to a temporary file if the video is long."""
    file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
    try:
        yield Spool(file)
    finally:
        with suppress(OSError):  # On a full disk, closing fails too and would hide the cause.
            file.close()
