"""An upload's two readings: a pass through all of it, and a closer one where a matcher asks."""

from collections.abc import Collection, Generator
from functools import partial
from typing import BinaryIO

from vidmod.media.cursors import SharedFile
from vidmod.pipeline.late_frames import LateFrames
from vidmod.pipeline.stages import Pipeline
from vidmod_core import Window
from vidmod_core.plan import Stream

_LATE_WINDOW_SECONDS = 1.0  # A late reading can stop after each.
_MOST_READINGS = 3  # Each holds a decoder's process.


class Upload:
    """An open file, and the seed that places its samples. It must be closed after use."""

    def __init__(self, pipeline: Pipeline, file: BinaryIO, seed: int) -> None:
        self._pipeline, self._file, self._seed = pipeline, SharedFile(file), seed
        self._late: list[LateFrames] = []

    def windows(self, wanted: Collection[Stream]) -> Generator[Window, None, None]:
        return self._pipeline.decode(self._file.cursor(), wanted, self._seed)

    def late_frames(self, sampling: Stream, track: int) -> LateFrames:
        fps = self._pipeline.plan.deployment.samplings[sampling.source].fps
        self._late.append(LateFrames(partial(self._decode_from, sampling), track, fps))
        return self._late[-1]

    def raise_failure(self) -> None:
        """Raise whatever kept a matcher from frames that it asked for."""
        for late in self._late:
            if late.failure:
                raise late.failure

    def close(self) -> None:
        for late in self._late:
            late.close()

    def _decode_from(self, sampling: Stream, seconds: float) -> Generator[Window, None, None]:
        for late in [late for late in self._late if late.is_reading][_MOST_READINGS - 1 :]:
            late.close()
        samplings = self._pipeline.samplings([sampling], self._seed)
        return self._pipeline.decoder.decode(
            self._file.cursor(), samplings, _LATE_WINDOW_SECONDS, seconds, reads_ahead=False
        )
