"""One segment of the index: rows that are only ever appended to, and read through a memory map.

`NAME.rows` holds each row's second and vector. `NAME.writes` has an entry for each write, which
says whose rows those are. The entry is written last, so a write that was cut off does not count.
"""

import os
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from vidmod_core import Array

SETTLING_ROWS = 16_384
FULL_ROWS = 8 * SETTLING_ROWS  # Erasing an item writes up to this many rows again.
_WRITE = np.dtype([(name, "<i8") for name in ("item", "bank", "first", "count", "width", "crc")])


class DamagedError(Exception):
    """A segment's files disagree, as they may after a power cut."""


class Segment:
    """Each time that it has grown by SETTLING_ROWS, its rows settle: they are flushed to the disk.

    Later rows may not survive a power cut, so their checksums are tested when it opens.
    """

    def __init__(self, path: Path, is_binary: bool) -> None:
        """`path` has no suffix. The files appear with the first write."""
        self.path, self.is_binary = path, is_binary
        self._rows_file, self._writes_file = path.with_suffix(".rows"), path.with_suffix(".writes")
        self.writes = np.zeros(0, _WRITE)
        self._rows: Array | None = None

    def __len__(self) -> int:
        return int(self.writes["count"].sum())

    @property
    def rows(self) -> Array:
        """Records of `seconds` and `vector`."""
        if self._rows is None:
            kind = row_type(int(self.writes["width"][0]), self.is_binary)
            self._rows = np.asarray(np.memmap(self._rows_file, kind, "r", shape=len(self)))
        return self._rows

    @property
    def settled(self) -> int:
        """How many of the first rows have settled."""
        ends = self.writes["count"].cumsum()
        mark = len(self) // SETTLING_ROWS * SETTLING_ROWS
        return int(ends[ends.searchsorted(mark)]) if mark else 0

    def load(self) -> None:
        """Read the list of writes. Raises DamagedError unless the rows are all there."""
        try:
            data = self._writes_file.read_bytes()
            self.writes = np.frombuffer(data, _WRITE, len(data) // _WRITE.itemsize)
            is_whole = (self.writes["count"] > 0).all() and len(self.rows) > 0
        except (FileNotFoundError, IndexError, ValueError, OverflowError) as error:
            raise DamagedError(str(error)) from error
        if not is_whole or any(
            zlib.crc32(rows.data) != write["crc"] for write, rows in self.entries(self.settled)
        ):
            raise DamagedError("its rows are not those that were written")
        # A write that was cut off may have left rows behind, which nothing would ever erase.
        if self._rows_file.stat().st_size > (size := self.rows.nbytes):
            self._rows = None
            os.truncate(self._rows_file, size)

    def entries(self, from_row: int = 0) -> Iterator[tuple[np.void, Array]]:
        """Each write with its rows."""
        ends = self.writes["count"].cumsum()
        for write, end in zip(self.writes[ends > from_row], ends[ends > from_row], strict=True):
            yield write, self.rows[end - write["count"] : end]

    def append(self, item: int, bank: int, first_row: int, rows: Array) -> None:
        held, width, data = len(self), rows["vector"].shape[1], rows.tobytes()
        if held and width != self.writes["width"][0]:
            raise ValueError(f"its rows have {self.writes['width'][0]} columns, not {width}")
        write = np.array([(item, bank, first_row, len(rows), width, zlib.crc32(data))], _WRITE)
        settles = (held + len(rows)) // SETTLING_ROWS > held // SETTLING_ROWS
        _write_at(self._rows_file, held * rows.itemsize, data, settles)
        _write_at(self._writes_file, self.writes.nbytes, write.tobytes(), settles)
        self.writes, self._rows = np.concatenate([self.writes, write]), None

    def has_write(self, item: int, first_row: int) -> bool:
        return bool(((self.writes["item"] == item) & (self.writes["first"] == first_row)).any())

    def has_any(self, items: Collection[int]) -> bool:
        return bool(np.isin(self.writes["item"], list(items)).any())

    def chosen(self, banks: Array, skip: Array) -> Array:
        """For each row, whether it is in one of `banks` and of no item in `skip`."""
        is_chosen = np.isin(self.writes["bank"], banks) & ~np.isin(self.writes["item"], skip)
        return np.repeat(is_chosen, self.writes["count"])

    def rows_at(self, rows: Array) -> Array:
        """Read scattered rows. Through the map, each would bring in many of its neighbours."""
        size, pieces = self.rows.itemsize, []
        with self._rows_file.open("rb", buffering=0) as file:
            for row in rows.tolist():
                file.seek(row * size)
                pieces.append(file.read(size))
        return np.frombuffer(b"".join(pieces), self.rows.dtype, len(rows))

    def items_at(self, rows: Array) -> Array:
        return self.writes["item"][self.writes["count"].cumsum().searchsorted(rows, "right")]

    def delete(self) -> None:
        """Delete all files of this name, whoever wrote them."""
        self._rows = None
        for file in self.path.parent.glob(f"{self.path.name}.*"):
            file.unlink()


def row_type(width: int, is_binary: bool) -> np.dtype[np.void]:
    """Floats have the precision that the catalog keeps."""
    return np.dtype([("seconds", "<f8"), ("vector", "u1" if is_binary else "<f2", (width,))])


def _write_at(path: Path, offset: int, data: bytes, must_last: bool) -> None:
    with path.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(data)
        if must_last:
            file.flush()
            os.fsync(file.fileno())
