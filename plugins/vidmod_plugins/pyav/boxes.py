"""The nested boxes of which MP4, HEIC and AVIF files are made (ISO/IEC 14496-12)."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class Box:
    file: BinaryIO
    kind: bytes
    start: int
    body_start: int
    end: int  # as the box states it, so beyond the end of a file that is cut short

    def body(self) -> bytes:
        self.file.seek(self.body_start)
        return self.file.read(self.end - self.body_start)

    def children(self, skip_bytes: int = 0) -> Iterator["Box"]:
        """The boxes in this one, after the fields of its own that take `skip_bytes`."""
        return boxes(self.file, self.body_start + skip_bytes, self.end)

    def find(self, *path: bytes) -> Iterator["Box"]:
        """The boxes reached by going down through boxes of these kinds."""
        for child in self.children(4 if self.kind == b"meta" else 0):
            if child.kind == path[0]:
                yield from child.find(*path[1:]) if path[1:] else [child]


def boxes(file: BinaryIO, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """The boxes that follow one another from `start`, until something else comes."""
    size = file.seek(0, io.SEEK_END)
    end = size if end is None else min(end, size)
    while start + 8 <= end:
        file.seek(start)
        header = file.read(16)
        length, kind, header_bytes = int.from_bytes(header[:4]), header[4:8], 8
        if length == 1:
            length, header_bytes = int.from_bytes(header[8:]), 16
        elif length == 0:
            length = end - start
        if length < header_bytes or not all(32 <= letter < 127 for letter in kind):
            return
        yield Box(file, kind, start, start + header_bytes, start + min(length, 2 * size))
        start += length


def track_kinds(movie: Box) -> list[bytes]:
    """What each track of a `moov` box holds, such as b"vide", b"pict" or b"soun"."""
    return [handler.body()[8:12] for handler in movie.find(b"trak", b"mdia", b"hdlr")]
