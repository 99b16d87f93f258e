"""Gathering the small frames of one sound stream into blocks, and placing those in time."""

import math
from typing import Any

import av
import numpy as np
from av.audio.plane import AudioPlane

from vidmod_core import Array, MediaError
from vidmod_plugins.pyav.sound.records import Block

GAP_FROM_SECONDS = 0.1  # The timestamps of ordinary files waver by less.
# Players that ignore timestamps join scraps of sound up, so gaps between them must not hide a song.
_SCRAP_SECONDS = 0.25
_MOST_BLOCK_SAMPLES = 1 << 22  # of all channels together
_MOST_RATE_HZ = 3_000_000  # The resampler's filter grows with the rate.
_LOUDEST = 4.0  # times full scale
_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class Blocks:
    """Sound never goes back in time: a frame that is stamped too early follows the one before."""

    def __init__(self, block_seconds: float) -> None:
        self._block_seconds = block_seconds
        self._queue = av.AudioFifo()
        self._block_samples = 0  # of each channel, and 0 until the queue has had a frame
        self._rate_hz = 1
        self._gap_ended_at = 0.0
        self.end_seconds = 0.0  # of the last frame
        self.total_seconds = 0.0  # of all frames

    def begin_at(self, seconds: float) -> None:
        self.end_seconds = self._gap_ended_at = seconds

    def skip_to(self, seconds: float) -> list[Block]:
        """Leave a gap. A scrap of sound before it is moved to its far side."""
        is_scrap = self.end_seconds - self._gap_ended_at < _SCRAP_SECONDS
        blocks = [] if is_scrap else self.flush()
        self.begin_at(seconds)
        return blocks

    def add(self, frame: av.AudioFrame) -> list[Block]:
        frame.pts, blocks = None, []
        try:
            self._queue.write(frame)
        except ValueError:  # Its rate, its channels or its kind of sample differ.
            blocks = self.flush()
            self._queue.write(frame)
        if not self._block_samples:
            self._fit_to(frame)
        seconds = frame.samples / self._rate_hz
        self.end_seconds += seconds
        self.total_seconds += seconds
        while self._queue.samples > self._block_samples:
            blocks.append(self._take(self._block_samples))
        return blocks

    def flush(self) -> list[Block]:
        blocks = [self._take(self._queue.samples)] if self._queue.samples else []
        self._queue, self._block_samples = av.AudioFifo(), 0
        return blocks

    def _fit_to(self, frame: av.AudioFrame) -> None:
        if not 0 < frame.sample_rate <= _MOST_RATE_HZ:
            self._queue = av.AudioFifo()
            raise MediaError(
                f"its sound has {frame.sample_rate:,} samples a second, which cannot be read. "
                "Encode it again as AAC."
            )
        self._rate_hz = frame.sample_rate
        most = _MOST_BLOCK_SAMPLES // frame.layout.nb_channels
        self._block_samples = min(math.ceil(self._block_seconds * self._rate_hz), most)

    def _take(self, count: int) -> Block:
        start = self.end_seconds - self._queue.samples / self._rate_hz
        frame = self._queue.read(count)
        assert frame is not None
        return Block(start, _channels(frame), self._rate_hz)


def _channels(frame: av.AudioFrame) -> Array:
    """PyAV's `to_ndarray` reads past the end of a frame that has eight planes or more."""
    kind, count = np.dtype(_TYPES[frame.format.packed.name]), frame.layout.nb_channels
    planes: list[Any] = [
        AudioPlane(frame, n) for n in range(count if frame.format.is_planar else 1)
    ]
    stored: list[Array] | Array
    if frame.format.is_planar:
        stored = [np.frombuffer(plane, kind, frame.samples) for plane in planes]
    else:
        stored = np.frombuffer(planes[0], kind, frame.samples * count).reshape(-1, count).T
    with np.errstate(all="ignore"):
        channels = np.array(stored, np.float32, order="C")
        if kind.kind != "f":
            channels *= 2.0 ** (1 - 8 * kind.itemsize)
            return channels - 1 if kind.kind == "u" else channels
        if np.vdot(channels, channels) < channels.size:  # which is false if any is not a number
            return channels
    return np.asarray(np.nan_to_num(channels).clip(-_LOUDEST, _LOUDEST))
