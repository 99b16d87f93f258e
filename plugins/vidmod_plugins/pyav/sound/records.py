"""What the readers of sound give one another."""

from dataclasses import dataclass, field

import numpy as np

from vidmod_core import Array


@dataclass(frozen=True)
class Block:
    """A few unbroken seconds of one stream, at its own rate."""

    seconds: float
    channels: Array  # (C, N) float32, finite
    rate_hz: int

    @property
    def end_seconds(self) -> float:
        return self.seconds + int(self.channels.shape[1]) / self.rate_hz

    def split(self, seconds: float) -> tuple["Block", "Block"]:
        """The parts before and after this moment. Either may be empty."""
        count = round(
            (min(max(seconds, self.seconds), self.end_seconds) - self.seconds) * self.rate_hz
        )
        before = Block(self.seconds, self.channels[:, :count], self.rate_hz)
        return before, Block(before.end_seconds, self.channels[:, count:], self.rate_hz)


@dataclass(frozen=True)
class Heard:
    """A block as one channel. Without `samples`, a moment up to which its track is silent."""

    seconds: float
    track: int
    samples: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    rate_hz: int = 1
    is_incidental: bool = False  # see Window
    is_last: bool = False  # No more of its track will come.

    @property
    def end_seconds(self) -> float:
        return self.seconds + len(self.samples) / self.rate_hz
