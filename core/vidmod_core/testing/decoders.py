"""The contract of a decoder."""

import io

import numpy as np

from vidmod_core.errors import MediaError
from vidmod_core.records import Frames, Window
from vidmod_core.sampling import Sampling
from vidmod_core.testing.trial import Trial

_SAMPLINGS = {"colour": Sampling(fps=1, size=64), "grey": Sampling(fps=2, size=32, grey=True)}


def gives_windows_in_order(trial: Trial) -> None:
    windows = _decoded(trial, _sample(trial))
    trial.require(len(windows) > 1, "does not cut five seconds into windows of two")
    ends = [window.end_seconds for window in windows]
    starts = Frames.join([window.frames["colour"] for window in windows]).starts
    is_ordered = ends == sorted(ends) and (np.diff(starts) > 0).all()
    trial.require(
        is_ordered and 0 <= starts[0] <= starts[-1] <= ends[-1], "gives times out of order"
    )


def follows_each_sampling(trial: Trial) -> None:
    windows = _decoded(trial, _sample(trial))
    for name, sampling in _SAMPLINGS.items():
        frames = Frames.join([window.frames[name] for window in windows])
        wanted = windows[-1].end_seconds * sampling.fps
        trial.require(
            abs(len(frames) - wanted) <= 1.5, f"gives {len(frames)} frames for {wanted:.0f}"
        )
        for image in frames.images:
            has_form = image.dtype == np.uint8 and image.shape[2:] == (
                () if sampling.grey else (3,)
            )
            fits = max(image.shape[:2]) <= sampling.size
            trial.require(has_form and fits, f"gives {image.dtype} {image.shape} for {sampling!r}")


def recognises_its_files_and_no_others(trial: Trial) -> None:
    recognises = trial.built.recognises
    trial.require(recognises(io.BytesIO(_sample(trial)), "renamed.txt"), "goes by the name alone")
    trial.require(not recognises(io.BytesIO(b"some notes"), "notes.txt"), "takes text for media")


def refuses_what_is_not_media(trial: Trial) -> None:
    for data in (b"", b"<html>Not found</html>"):
        trial.require(_is_refused(trial, data), f"raises no MediaError for {data!r}")


def refuses_a_file_that_is_cut_short(trial: Trial) -> None:
    data = _sample(trial)
    trial.require(_is_refused(trial, data[: len(data) // 2 | 1]), "takes half a file for a whole")


def _sample(trial: Trial) -> bytes:
    trial.require(trial.sample, "needs a file to read. Pass `sample` to `checks_for`.")
    return trial.sample.read_bytes() if trial.sample else b""


def _decoded(trial: Trial, data: bytes) -> list[Window]:
    return list(trial.built.decode(io.BytesIO(data), _SAMPLINGS, 2.0))


def _is_refused(trial: Trial, data: bytes) -> bool:
    try:
        _decoded(trial, data)
    except Exception as error:
        return isinstance(error, MediaError)
    return False


CHECKS = [
    gives_windows_in_order,
    follows_each_sampling,
    recognises_its_files_and_no_others,
    refuses_what_is_not_media,
    refuses_a_file_that_is_cut_short,
]
