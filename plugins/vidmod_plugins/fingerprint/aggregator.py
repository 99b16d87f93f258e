"""Turning a track's samples into landmarks and a sketch, a whole second at a time."""

from collections.abc import Sequence

import numpy as np

from vidmod_core import Array, DeploymentError, Embeddings, Inputs, Outputs
from vidmod_plugins.fingerprint import FingerprintOptions, landmarks, plain, sketch, spectrum
from vidmod_plugins.fingerprint.spectrum import (
    BINS,
    FRAMES_PER_SECOND,
    RATE_HZ,
    SPECTRA_PER_SECOND,
    WINDOW,
)

_OUTPUTS = ("landmarks", "probes", "sketch")
_CONTEXT_SECONDS = 3  # A second's rows depend on the sound up to this far from it.
_LOUDEST = 1e3  # Samples of a float file can be any number, and their squares must stay finite.


class Fingerprint:
    def __init__(self, options: FingerprintOptions) -> None:
        self._options = options

    def begin(self) -> "_Listening":
        return _Listening(self._options)


class _Listening:
    """One track. A short gap is heard as silence, and after a long one it starts afresh."""

    def __init__(self, options: FingerprintOptions) -> None:
        self._options = options
        self._restart(0)

    def push(self, inputs: Inputs) -> Outputs:
        (sound,) = inputs
        if sound.rate_hz != RATE_HZ:
            raise DeploymentError(
                f"the fingerprint needs sound with rate_hz = {RATE_HZ}, not {sound.rate_hz}"
            )
        made = []
        for start_seconds, samples in sound.runs():
            first = round(start_seconds * RATE_HZ)
            if first - self._heard > 2 * _CONTEXT_SECONDS * RATE_HZ:
                made.append(self.finish())
                self._restart(first // RATE_HZ)
            gap = first - self._heard
            fresh = np.nan_to_num(samples[max(0, -gap) :].clip(-_LOUDEST, _LOUDEST), copy=False)
            self._heard += max(0, gap) + len(fresh)
            made.append(self._take(max(0, gap), fresh))
        return _joined(made)

    def finish(self) -> Outputs:
        missing = -self._heard % RATE_HZ + _CONTEXT_SECONDS * RATE_HZ + WINDOW // 2
        return self._take(missing, np.zeros(0, np.float32))

    def _restart(self, second: int) -> None:
        self._second = second  # the first that has no rows yet
        self._heard = second * RATE_HZ  # where the samples so far end
        self._samples = np.zeros(WINDOW // 2, np.float32)  # those that have no spectra yet
        self._spectra = np.zeros((_CONTEXT_SECONDS * SPECTRA_PER_SECOND, BINS), np.float32)

    def _take(self, silence: int, samples: Array) -> Outputs:
        """Append this many zeros and then the samples, and describe the seconds that are ready."""
        waiting = np.concatenate([self._samples, np.zeros(silence, np.float32), samples])
        used = max(0, len(waiting) - WINDOW) // RATE_HZ * RATE_HZ
        self._samples = waiting[used:]
        if used:
            self._spectra = np.vstack([self._spectra, spectrum.power(waiting[: used + WINDOW])])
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
        end_seconds, options = self._heard / RATE_HZ, self._options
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
