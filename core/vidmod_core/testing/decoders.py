"""The contract of a decoder. What is required of windows is required of each track's windows."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from vidmod_core.errors import MediaError
from vidmod_core.records import Frames, Window
from vidmod_core.sampling import Sampling
from vidmod_core.testing.harness import CheckFunction, Harness

SAMPLINGS = {"colour": Sampling(fps=1, size=64), "grey": Sampling(fps=2, size=32, grey=True)}
WINDOW_SECONDS = 2.0
_IDLE_SECONDS = 10.0
_MOST_DIFFERENCE = 8  # Two decodes of one frame may differ by this many levels on average.

Tracks = dict[int, list[Window]]


def checks(harness: Harness) -> Iterator[CheckFunction]:
    yield gives_windows_in_order
    yield follows_each_sampling
    yield recognises_its_files_and_no_others
    yield refuses_what_is_not_media
    yield refuses_a_file_that_is_cut_short
    if harness.has_method("decode_from"):
        yield gives_the_same_frames_from_a_later_start
    if harness.has_method("follow"):
        yield follows_a_source_that_cannot_seek
        yield reports_a_source_that_drops


def gives_windows_in_order(harness: Harness) -> None:
    tracks = _decoded(harness, sample_of(harness))
    are_numbers = all(isinstance(track, Integral) and track >= 0 for track in tracks)
    harness.require(are_numbers and 0 in tracks, f"gives tracks {list(tracks)}, not 0 and upwards")
    is_cut = any(len(windows) > 1 for windows in tracks.values())
    harness.require(is_cut, "does not cut five seconds into windows of two")
    for track, windows in tracks.items():
        ends, starts = [window.end_seconds for window in windows], _frames(windows, "colour").starts
        is_ordered = ends == sorted(ends) and (np.diff(starts) > 0).all()
        is_inside = ((starts >= 0) & (starts <= ends[-1])).all()
        harness.require(is_ordered and is_inside, f"gives times out of order in track {track}")


def follows_each_sampling(harness: Harness) -> None:
    """Each track's clock starts at 0, so its length says how many frames it must have."""
    for track, windows in _decoded(harness, sample_of(harness)).items():
        for name, sampling in SAMPLINGS.items():
            frames, wanted = _frames(windows, name), windows[-1].end_seconds * sampling.fps
            harness.require(
                abs(len(frames) - wanted) <= 1.5,
                f"gives {len(frames)} frames of track {track}, where {wanted:.0f} are due",
            )
            channels = () if sampling.grey else (3,)
            for image in frames.images:
                has_form = image.dtype == np.uint8 and image.shape[2:] == channels
                harness.require(
                    has_form and max(image.shape[:2]) <= sampling.size,
                    f"gives {image.dtype} {image.shape} for {sampling!r}",
                )


def recognises_its_files_and_no_others(harness: Harness) -> None:
    recognises = harness.built.recognises
    is_known = recognises(io.BytesIO(sample_of(harness)), "renamed.txt")
    harness.require(is_known, "does not recognise its file under another name")
    harness.require(not recognises(io.BytesIO(b"some notes"), "notes.txt"), "takes text for media")


def refuses_what_is_not_media(harness: Harness) -> None:
    for data in (b"", b"<html>Not found</html>"):
        harness.require(is_refused(_decoded, harness, data), f"raises no MediaError for {data!r}")


def refuses_a_file_that_is_cut_short(harness: Harness) -> None:
    is_reported = is_refused(_decoded, harness, first_half(sample_of(harness)))
    harness.require(is_reported, "raises no MediaError for half of a file")


def gives_the_same_frames_from_a_later_start(harness: Harness) -> None:
    """`decode_from` may leave out earlier frames, but later ones keep their times and tracks."""
    windows = harness.built.decode_from(
        io.BytesIO(sample_of(harness)), SAMPLINGS, WINDOW_SECONDS, 3.0
    )
    require_as_decoded(harness, by_track(windows), 3.0, "decode_from")


def follows_a_source_that_cannot_seek(harness: Harness) -> None:
    require_as_decoded(harness, _followed(harness, sample_of(harness)), 0.0, "follow")


def reports_a_source_that_drops(harness: Harness) -> None:
    is_reported = is_refused(_followed, harness, first_half(sample_of(harness)))
    harness.require(is_reported, "raises no MediaError when a live source stops midway")


class _Pipe(io.RawIOBase):
    """Bytes that can be read only once, from start to end."""

    def __init__(self, data: bytes) -> None:
        self._data = io.BytesIO(data)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._data.readinto(buffer)


def sample_of(harness: Harness) -> bytes:
    harness.require(harness.sample, "needs a file to read. Pass `sample` to `checks_for`.")
    return harness.sample.read_bytes() if harness.sample else b""


def first_half(data: bytes) -> bytes:
    """The length is odd, so that the cut is unlikely to fall between two packets."""
    return data[: len(data) // 2 | 1]


def _decoded(harness: Harness, data: bytes) -> Tracks:
    return by_track(harness.built.decode(io.BytesIO(data), SAMPLINGS, WINDOW_SECONDS))


def follow(harness: Harness, data: bytes, **more: Any) -> list[Window]:
    source = io.BufferedReader(_Pipe(data))
    return list(harness.built.follow(source, SAMPLINGS, WINDOW_SECONDS, _IDLE_SECONDS, **more))


def _followed(harness: Harness, data: bytes) -> Tracks:
    return by_track(follow(harness, data))


def by_track(windows: Iterable[Window]) -> Tracks:
    tracks = defaultdict(list)
    for window in windows:
        tracks[window.track].append(window)
    return dict(tracks)


def _frames(windows: Iterable[Window], sampling: str) -> Frames:
    return Frames.join([Frames.of([], [], []), *(window.frames[sampling] for window in windows)])


def is_refused(read: Callable[[Harness, bytes], Tracks], harness: Harness, data: bytes) -> bool:
    try:
        read(harness, data)
    except Exception as error:
        return isinstance(error, MediaError)
    return False


def require_as_decoded(harness: Harness, found: Tracks, start: float, method: str) -> None:
    """Require a frame for each sample that `decode` gives from `start` on.

    A decoder that skips frames may choose another one for a sample, so pictures are compared only
    where their times agree.
    """
    for track, windows in _decoded(harness, sample_of(harness)).items():
        for name, sampling in SAMPLINGS.items():
            wanted, given = _frames(windows, name), _frames(found.get(track, []), name)
            ticks, wanted = set(map(sampling.tick, given.starts)), wanted[wanted.starts >= start]
            for seconds, image in zip(wanted.starts, wanted.images, strict=True):
                place = f"at {seconds:.1f} s of track {track} in `{method}`"
                harness.require(sampling.tick(seconds) in ticks, f"gives no frame {place}")
                for other in given.images[np.abs(given.starts - seconds) < 1e-3]:
                    is_alike = image.shape == other.shape and (
                        np.abs(image.astype(int) - other).mean() <= _MOST_DIFFERENCE
                    )
                    harness.require(is_alike, f"gives another picture {place} than in `decode`")
