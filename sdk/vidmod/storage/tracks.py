"""How an item's tracks are stored: on one timeline, each far after the one before.

So a stored row, and an index's neighbour, needs only its seconds to say which track it is from.
Everything above the storage layer sees a track's own clock, which starts at 0.
"""

from dataclasses import replace

from vidmod_core import Embeddings, Span

_TRACK_SECONDS = 2.0**26  # over two years


def track_at(stored_seconds: float) -> tuple[int, float]:
    """The track that a stored moment lies in, and its seconds on that track's clock."""
    track = round(stored_seconds / _TRACK_SECONDS)
    return track, stored_seconds - track * _TRACK_SECONDS


def stored_span(track: int, span: Span) -> Span:
    """Where a span of a track is stored. An endless span stops short of the other tracks."""
    reach, offset = _TRACK_SECONDS / 2, track * _TRACK_SECONDS
    return offset + max(span[0], -reach), offset + min(span[1], reach)


def to_stored(track: int, rows: Embeddings) -> Embeddings:
    return _shifted(rows, track * _TRACK_SECONDS)


def from_stored(track: int, rows: Embeddings) -> Embeddings:
    return _shifted(rows, -track * _TRACK_SECONDS)


def _shifted(rows: Embeddings, seconds: float) -> Embeddings:
    return (
        replace(rows, starts=rows.starts + seconds, ends=rows.ends + seconds) if seconds else rows
    )
