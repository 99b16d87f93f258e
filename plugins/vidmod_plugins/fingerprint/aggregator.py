"""Turning a track's samples into landmarks and a sketch, a whole second at a time."""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Array, Embeddings, Inputs, Outputs
from vidmod_plugins.fingerprint import FingerprintOptions, landmarks, plain, sketch, spectrum
from vidmod_plugins.fingerprint.spectrum import BINS, FRAMES_PER_SECOND, SPECTRA_PER_SECOND

_OUTPUTS = ("landmarks", "probes", "sketch")
_CONTEXT_SECONDS = 3  # A second's rows depend on the sound up to this far from it.
_LOUDEST = 1e3  # Samples of a float file can be any number, and their squares must stay finite.


class Fingerprint:
    def __init__(self, options: FingerprintOptions) -> None:
        self._options = options

    def begin(self) -> "_Listening":
        return _Listening(self._options)


class _Listening:
    """One track. A short gap is heard as silence, and after a long one a new passage begins."""

    def __init__(self, options: FingerprintOptions) -> None:
        self._options = options
        self._passage: _Passage | None = None

    def push(self, inputs: Inputs) -> Outputs:
        (sound,), made = inputs, []
        for start_seconds, samples in sound.runs():
            passage = self._passage
            if not passage or start_seconds > passage.end_seconds + 2 * _CONTEXT_SECONDS:
                made.append(self.finish())
                passage = self._passage = _Passage(self._options, int(start_seconds), sound.rate_hz)
            made.append(passage.hear(start_seconds, samples))
        return _joined(made)

    def finish(self) -> Outputs:
        return self._passage.finish() if self._passage else _joined([])


class _Passage:
    def __init__(self, options: FingerprintOptions, second: int, rate_hz: int) -> None:
        self._options, self._rate_hz, self._window = options, rate_hz, spectrum.window_of(rate_hz)
        self._second = second  # the first that has no rows yet
        self._heard = second * rate_hz  # where the samples so far end
        self._samples = np.zeros(self._window // 2, np.float32)  # those that have no spectra yet
        self._spectra = np.zeros((_CONTEXT_SECONDS * SPECTRA_PER_SECOND, BINS), np.float32)

    @property
    def end_seconds(self) -> float:
        return self._heard / self._rate_hz

    def hear(self, start_seconds: float, samples: Array) -> Outputs:
        gap = round(start_seconds * self._rate_hz) - self._heard
        fresh = np.nan_to_num(samples[max(0, -gap) :].clip(-_LOUDEST, _LOUDEST), copy=False)
        self._heard += max(0, gap) + len(fresh)
        return self._take(max(0, gap), fresh)

    def finish(self) -> Outputs:
        missing = -self._heard % self._rate_hz + _CONTEXT_SECONDS * self._rate_hz
        return self._take(missing + self._window // 2, np.zeros(0, np.float32))

    def _take(self, silence: int, samples: Array) -> Outputs:
        """Append this many zeros and then the samples, and describe the seconds that are ready."""
        waiting = np.concatenate([self._samples, np.zeros(silence, np.float32), samples])
        used = max(0, len(waiting) - self._window) // self._rate_hz * self._rate_hz
        self._samples = waiting[used:]
        if used:
            fresh = spectrum.power(waiting[: used + self._window], self._rate_hz)
            self._spectra = np.vstack([self._spectra, fresh])
        seconds = len(self._spectra) // SPECTRA_PER_SECOND - 2 * _CONTEXT_SECONDS
        if seconds <= 0:
            return _joined([])
        made = self._described(seconds)
        self._spectra = self._spectra[seconds * SPECTRA_PER_SECOND :]
        self._second += seconds
        return made

    def _described(self, seconds: int) -> Outputs:
        spare = (_CONTEXT_SECONDS - plain.REACH_SECONDS) * SPECTRA_PER_SECOND
        is_plain = plain.are_plain(self._spectra[spare:-spare])
        relief, margin = spectrum.relief(self._spectra), _CONTEXT_SECONDS * FRAMES_PER_SECOND
        end_seconds, options = self.end_seconds, self._options
        frames = min(seconds, end_seconds - self._second) * FRAMES_PER_SECOND

        peaks = landmarks.peaks_of(relief)
        is_wanted = peaks.rates < max(options.landmarks_per_second, options.probes_per_second)
        peaks = peaks[is_wanted & (peaks.frames >= margin) & (peaks.frames < margin + frames)]
        offsets = (peaks.frames - margin) / FRAMES_PER_SECOND
        moments = self._second + offsets
        marks = Embeddings.spanning(landmarks.hashed(relief, peaks), moments, moments)
        is_kept = (peaks.rates < options.landmarks_per_second) & ~is_plain[offsets.astype(int)]

        starts = self._second + np.arange(seconds)
        data = sketch.packed(sketch.changes(relief)[margin:-margin], is_plain)
        return {
            "landmarks": marks[is_kept],
            "probes": marks[peaks.rates < options.probes_per_second],
            "sketch": Embeddings.spanning(data, starts, np.minimum(starts + 1, end_seconds)),
        }


def _joined(parts: Sequence[Outputs]) -> Outputs:
    nothing = Embeddings.spanning(np.zeros((0, landmarks.HASH_BYTES + 1), np.uint8), [], [])
    return {name: Embeddings.join([nothing, *(part[name] for part in parts)]) for name in _OUTPUTS}
