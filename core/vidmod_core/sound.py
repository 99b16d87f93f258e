"""Sound as an input: how a deployment asks for it, and the rows that carry it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vidmod_core.records import WHOLE, Array, Rows

Medium = Literal["picture", "sound"]
"""What a stream is made from. No stage or matcher reads both, since they have separate tracks."""


class SoundSampling(BaseModel):
    """A stream of sound that the decoder produces."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rate_hz: int = Field(default=16_000, ge=4000, le=48_000, description="Samples a second.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Sound(Rows):
    """One channel of sound, in pieces of up to a second.

    A piece starts where the one before it ends, unless the file has no sound between them.
    """

    samples: Array  # (N,) objects, each (M,) float32, with full scale at -1 and 1
    rate_hz: int

    @classmethod
    def of(cls, samples: Array, rate_hz: int, start_seconds: float = 0.0) -> Self:
        """The rows of one unbroken run of samples."""
        firsts = np.arange(0, len(samples), rate_hz)
        samples = np.asarray(samples, np.float32)
        pieces = (samples[first : first + rate_hz] for first in firsts)
        return cls(
            samples=np.fromiter(pieces, object, len(firsts)),
            rate_hz=rate_hz,
            starts=start_seconds + firsts / rate_hz,
            ends=start_seconds + np.minimum(firsts + rate_hz, len(samples)) / rate_hz,
            regions=np.full((len(firsts), 4), WHOLE, np.float32),
        )

    def lay_into(self, samples: Array, start_seconds: float) -> None:
        """Write the sound into an array that starts at this moment. Gaps are left as they are."""
        for seconds, run in self.runs():
            first = round((seconds - start_seconds) * self.rate_hz)
            inside = run[max(0, -first) : max(0, len(samples) - first)]
            samples[max(0, first) :][: len(inside)] = inside

    def fault(self, kind: str = "sound") -> str | None:
        """Return why these rows are not valid, worded to follow "rows that"."""
        for piece in self.samples:
            if not isinstance(piece, np.ndarray) or piece.dtype != np.float32 or piece.ndim != 1:
                return "are not (M,) float32"
            if not np.isfinite(piece).all():
                return "hold samples that are not finite"
        lengths = np.array([len(piece) for piece in self.samples]) / self.rate_hz
        if not (np.abs(self.ends - self.starts - lengths) < 1e-3).all():
            return "do not last as long as their samples"
        is_in_order = (self.starts[1:] > self.ends[:-1] - 1e-3).all()
        return None if is_in_order else "overlap or are not in order of time"

    def runs(self) -> Iterator[tuple[float, Array]]:
        """Each unbroken run of samples, with the moment at which it starts."""
        breaks = 1 + np.flatnonzero(self.starts[1:] - self.ends[:-1] > 0.5 / self.rate_hz)
        for rows in np.split(np.arange(len(self)), breaks) if len(self) else []:
            yield float(self.starts[rows[0]]), np.concatenate(list(self.samples[rows]))
