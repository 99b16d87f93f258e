"""From the sound of one track to its windows, at each rate that is asked for."""

import math
from collections.abc import Iterator, Mapping

import av
import numpy as np

from vidmod_core import Array, Sound, SoundSampling, Window
from vidmod_plugins.pyav.sound.records import Heard

_LONGEST_BLOCK_SECONDS = 4
_ROUNDING_SECONDS = 0.005


def block_seconds(window_seconds: float) -> float:
    """Blocks fill a window exactly, so that a live source's window is given once it is full."""
    if math.isinf(window_seconds):
        return _LONGEST_BLOCK_SECONDS
    return window_seconds / math.ceil(window_seconds / _LONGEST_BLOCK_SECONDS)


class SoundSampler:
    """A window runs from its first sample. It is given when sound is known to go on past it."""

    def __init__(
        self, samplings: Mapping[str, SoundSampling], window_seconds: float, track: int
    ) -> None:
        self._samplings, self._window_seconds, self._track = samplings, window_seconds, track
        self._resamplers = {s.rate_hz: _Resampler(s.rate_hz) for s in samplings.values()}
        self._is_incidental = False
        self._rate_hz = 0  # of the unbroken run that is under way, if there is one
        self._end_seconds = 0.0
        self._closes_at: float | None = None  # while there is sound that no window has held

    def take(self, heard: Heard) -> Iterator[Window]:
        if heard.is_last or self._is_full_at(heard.seconds):
            yield from self.finish()
        if not len(heard.samples):
            return
        follows_gap = heard.seconds > self._end_seconds + _ROUNDING_SECONDS
        if follows_gap or heard.rate_hz != self._rate_hz:
            self._end_seconds = heard.seconds if follows_gap else self._end_seconds
            for resampler in self._resamplers.values():
                resampler.begin_run(self._end_seconds)
        if self._closes_at is None:
            self._closes_at = self._end_seconds + self._window_seconds
        for resampler in self._resamplers.values():
            resampler.add(heard.samples, heard.rate_hz)
        self._rate_hz, self._is_incidental = heard.rate_hz, heard.is_incidental
        self._end_seconds += len(heard.samples) / heard.rate_hz
        if self._is_full_at(self._end_seconds):
            yield from self._window()

    def finish(self) -> Iterator[Window]:
        for resampler in self._resamplers.values():
            resampler.begin_run(self._end_seconds)
        self._rate_hz = 0
        if self._closes_at is not None:
            yield from self._window()

    def _is_full_at(self, seconds: float) -> bool:
        return self._closes_at is not None and seconds >= self._closes_at - _ROUNDING_SECONDS

    def _window(self) -> Iterator[Window]:
        self._closes_at = None
        by_rate = {rate: resampler.collect() for rate, resampler in self._resamplers.items()}
        sounds = {name: by_rate[sampling.rate_hz] for name, sampling in self._samplings.items()}
        end = max(sound.ends.max(initial=self._end_seconds) for sound in sounds.values())
        yield Window({}, float(end), self._track, self._is_incidental, sounds)


class _Resampler:
    """All times are whole numbers of samples, so that pieces meet exactly."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._filter: av.AudioResampler | None = None
        self._first = 0  # the number of the first sample in `_parts`
        self._parts: list[Array] = []
        self._runs: list[Sound] = []

    def begin_run(self, seconds: float) -> None:
        if self._filter:
            self._keep(self._filter.resample(None))
        self._filter = None
        self._close_parts()
        if (
            first := round(seconds * self._rate_hz)
        ) > self._first + _ROUNDING_SECONDS * self._rate_hz:
            self._first = first

    def add(self, samples: Array, rate_hz: int) -> None:
        self._filter = self._filter or av.AudioResampler("flt", "mono", self._rate_hz)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
        frame.sample_rate = rate_hz
        self._keep(self._filter.resample(frame))

    def collect(self) -> Sound:
        self._close_parts()
        runs, self._runs = self._runs, []
        return Sound.join(runs or [Sound.of(np.zeros(0), self._rate_hz)])

    def _keep(self, frames: list[av.AudioFrame]) -> None:
        self._parts += [frame.to_ndarray()[0] for frame in frames]

    def _close_parts(self) -> None:
        if self._parts:
            samples, self._parts = np.concatenate(self._parts), []
            samples.clip(-1, 1, out=samples)
            self._runs.append(Sound.of(samples, self._rate_hz, self._first / self._rate_hz))
            self._first += len(samples)
