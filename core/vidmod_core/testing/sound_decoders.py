"""The contract of a decoder that reads sound. Its sample must have sound as well as pictures."""

import io
from collections.abc import Iterable, Iterator

import numpy as np

from vidmod_core.records import Array, Window
from vidmod_core.sound import Sound, SoundSampling
from vidmod_core.testing import decoders
from vidmod_core.testing.decoders import SAMPLINGS, WINDOW_SECONDS, Tracks, by_track
from vidmod_core.testing.harness import CheckFunction, Harness

_SOUNDS = {"usual": SoundSampling(), "low": SoundSampling(rate_hz=8000)}
_SLACK_SECONDS = 0.1


def checks(harness: Harness) -> Iterator[CheckFunction]:
    if not harness.component.reads_sound:
        return
    yield gives_sound_in_windows_of_its_own
    yield follows_each_rate
    yield gives_the_same_pictures_with_sound_or_without
    yield gives_the_same_sound_without_pictures
    yield refuses_sound_that_is_cut_short
    if harness.has_method("decode_from"):
        yield gives_the_same_sound_from_a_later_start
    if harness.has_method("follow"):
        yield follows_sound_that_cannot_seek


def gives_sound_in_windows_of_its_own(harness: Harness) -> None:
    tracks = _heard(harness)
    harness.require(0 in tracks, "gives no sound track 0. Pass a `sample` that has sound.")
    harness.require(len(tracks[0]) > 1, "does not cut five seconds of sound into windows of two")
    for track, windows in tracks.items():
        harness.require(not any(w.frames for w in windows), "gives frames in a window of sound")
        sound, ends = _sound(windows, "usual"), [window.end_seconds for window in windows]
        harness.require(not sound.fault(), f"gives pieces of sound that {sound.fault()}")
        is_inside = ((sound.starts >= 0) & (sound.ends <= ends[-1] + 1e-3)).all()
        harness.require(
            ends == sorted(ends) and is_inside, f"gives times out of order in sound track {track}"
        )


def follows_each_rate(harness: Harness) -> None:
    for windows in _heard(harness).values():
        lengths = []
        for name, sampling in _SOUNDS.items():
            sound = _sound(windows, name)
            harness.require(
                sound.rate_hz == sampling.rate_hz, f"gives {sound.rate_hz} Hz for {sampling!r}"
            )
            sizes = [len(piece) for piece in sound.samples]
            harness.require(
                all(0 < size <= sound.rate_hz for size in sizes),
                "gives a piece of sound that is empty or longer than a second",
            )
            is_to_scale = all(np.abs(piece).max() < 2 for piece in sound.samples)
            harness.require(is_to_scale, "gives samples whose full scale is not at -1 and 1")
            lengths.append(sum(sizes) / sound.rate_hz)
        harness.require(np.ptp(lengths) < _SLACK_SECONDS, "gives more seconds at one rate")


def gives_the_same_pictures_with_sound_or_without(harness: Harness) -> None:
    sample = decoders.sample_of(harness)
    unasked = harness.built.decode(io.BytesIO(sample), SAMPLINGS, WINDOW_SECONDS)
    harness.require(not _of_sound(unasked), "gives sound that was not asked for")
    pictures = by_track(window for window in _decode(harness, sample) if not window.sounds)
    decoders.require_as_decoded(harness, pictures, 0.0, "decode(sounds=...)")


def gives_the_same_sound_without_pictures(harness: Harness) -> None:
    """Stored sound must line up with an upload's, whatever else was read with either."""
    windows = _decode(harness, decoders.sample_of(harness), has_pictures=False)
    _require_as_heard(harness, _of_sound(windows), 0.0, "when no pictures are asked for")


def refuses_sound_that_is_cut_short(harness: Harness) -> None:
    def read(harness: Harness, data: bytes) -> Tracks:
        return _of_sound(_decode(harness, data, has_pictures=False))

    half = decoders.first_half(decoders.sample_of(harness))
    harness.require(
        decoders.is_refused(read, harness, half),
        "raises no MediaError for half of a file when no pictures are asked for",
    )


def gives_the_same_sound_from_a_later_start(harness: Harness) -> None:
    file = io.BytesIO(decoders.sample_of(harness))
    windows = harness.built.decode_from(file, {}, WINDOW_SECONDS, 3.0, sounds=_SOUNDS)
    _require_as_heard(harness, _of_sound(windows), 3.0, "in `decode_from`")


def follows_sound_that_cannot_seek(harness: Harness) -> None:
    windows = decoders.follow(harness, decoders.sample_of(harness), sounds=_SOUNDS)
    _require_as_heard(harness, _of_sound(windows), 0.0, "in `follow`")


def _decode(harness: Harness, data: bytes, *, has_pictures: bool = True) -> list[Window]:
    samplings = SAMPLINGS if has_pictures else {}
    return list(harness.built.decode(io.BytesIO(data), samplings, WINDOW_SECONDS, sounds=_SOUNDS))


def _of_sound(windows: Iterable[Window]) -> Tracks:
    return by_track(window for window in windows if window.sounds)


def _heard(harness: Harness) -> Tracks:
    return _of_sound(_decode(harness, decoders.sample_of(harness)))


def _sound(windows: Iterable[Window], name: str) -> Sound:
    return Sound.join([window.sounds[name] for window in windows])


def _require_as_heard(harness: Harness, found: Tracks, start: float, when: str) -> None:
    """A codec may need a moment to settle after a seek, so the first tenth of a second is free."""
    for track, windows in _heard(harness).items():
        span = start + _SLACK_SECONDS, windows[-1].end_seconds - _SLACK_SECONDS
        wanted, given = (_between(some, *span) for some in (windows, found.get(track, [])))
        is_alike = np.linalg.norm(wanted - given) <= 0.05 * np.linalg.norm(wanted)
        harness.require(is_alike, f"gives other sound in track {track} {when}")


def _between(windows: list[Window], start: float, end: float) -> Array:
    """The samples of this stretch, with silence where there are none."""
    rate_hz = _SOUNDS["usual"].rate_hz
    samples = np.zeros(max(0, round(end * rate_hz)))
    if windows:
        _sound(windows, "usual").lay_into(samples, 0)
    return samples[round(start * rate_hz) :]
