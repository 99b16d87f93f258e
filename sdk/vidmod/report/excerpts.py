"""What the page plays and draws of a stretch of sound, and how it words a change of speed."""

import io
import math
from dataclasses import dataclass

import numpy as np

from vidmod.banks.thumbnails import jpeg
from vidmod.report.evidence import segment_of, shaded
from vidmod.report.listening import RATE_HZ
from vidmod.results import Label, Match
from vidmod_core import Array, Span

_MOST_SECONDS = 20  # of the upload
_LABEL_MARGIN_SECONDS = 1.5
_BITS_A_SECOND = 24_000
_LEVEL, _MOST_GAIN = 0.08, 30  # Both sides are played equally loud.

_COLUMNS, _ROWS = 640, 120
_LOWEST_HZ, _HIGHEST_HZ = 150, 3600  # of the item
_FRAME = 1536
_RANGE_DB = 42
_NOTICED = 0.01  # the least change of tempo or pitch that is told


@dataclass(frozen=True)
class Excerpt:
    span: Span
    mp3: bytes
    spectrogram: bytes  # a JPEG


def spans_of_match(match: Match) -> tuple[Span, Span]:
    """The same sound in the upload and in the item. Of a long match, the middle is taken."""
    spare = max(0, match.query_end - match.query_start - _MOST_SECONDS) / 2
    part = segment_of(match).part((match.query_start + spare, match.query_end - spare))
    return part.query_span, (
        part.item_start,
        min(part.item_end, part.item_start + 2 * _MOST_SECONDS),
    )


def span_of_label(label: Label) -> Span:
    start = max(0, label.start - _LABEL_MARGIN_SECONDS)
    return start, min(label.end + _LABEL_MARGIN_SECONDS, start + _MOST_SECONDS)


def excerpt(samples: Array, span: Span, pitch: float = 1) -> Excerpt:
    """Its spectrogram is drawn `pitch` times as low, so that it lines up with the item's."""
    loudness, peak = max(float(samples.std()), 1e-9), max(float(np.abs(samples).max()), 1e-9)
    levelled = samples * min(_LEVEL / loudness, 0.9 / peak, _MOST_GAIN)
    return Excerpt(span, _mp3(levelled), _spectrogram(levelled, pitch if pitch > 0 else 1))


def change_in_words(match: Match) -> str | None:
    """None if the matcher measured neither tempo nor pitch."""
    tempo, pitch = match.evidence.get("tempo", 0), match.evidence.get("pitch", 0)
    ways = []
    if tempo > 0:
        change = f"{abs(tempo - 1):.0%} {'faster' if tempo > 1 else 'slower'}"
        ways.append(change if abs(tempo - 1) >= _NOTICED else "at the same tempo")
    if pitch > 0:
        change = f"{abs(12 * math.log2(pitch)):.1f} semitones {'higher' if pitch > 1 else 'lower'}"
        ways.append(change if abs(pitch - 1) >= _NOTICED else "at the same pitch")
    return f"The upload plays the item's sound {' and '.join(ways)}." if ways else None


def _mp3(samples: Array) -> bytes:
    """Every browser plays MP3."""
    import av

    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = RATE_HZ, 0
    with av.open(file := io.BytesIO(), "w", format="mp3") as container:
        stream = container.add_stream("libmp3lame", RATE_HZ, layout="mono", bit_rate=_BITS_A_SECOND)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def _spectrogram(samples: Array, pitch: float) -> bytes:
    """All are equally wide, which takes out a change of tempo, and rise by equal steps of pitch."""
    middles = ((np.arange(_COLUMNS) + 0.5) / _COLUMNS * len(samples)).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _FRAME // 2), _FRAME)[middles]
    powers = np.abs(np.fft.rfft(frames * np.hanning(_FRAME))) ** 2
    edges = np.geomspace(_LOWEST_HZ, _HIGHEST_HZ, _ROWS + 1) * pitch * _FRAME / RATE_HZ
    bins = np.arange(powers.shape[1])[:, None]
    shares = (np.minimum(bins + 0.5, edges[1:]) - np.maximum(bins - 0.5, edges[:-1])).clip(0)
    levels = 10 * np.log10(powers @ shares + 1e-6).T[::-1]
    top = max(float(np.percentile(levels, 99.5)), 0)  # Silence stays dark.
    return jpeg(shaded(1 + (levels - top) / _RANGE_DB), quality=55)
