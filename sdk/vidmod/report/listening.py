"""Reading the stretches of sound that a page plays, in one pass over each file."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from vidmod.media.sources import Source, open_source
from vidmod.pipeline.stages import Pipeline
from vidmod.report.sides import Side
from vidmod_core import Array, MediaError, Sound, SoundSampling, Span

RATE_HZ = 16_000
_SOUNDS = {"sound": SoundSampling(rate_hz=RATE_HZ)}


class Stretch(NamedTuple):
    """Seconds of a sound track, whose number need not be that of the side's picture track."""

    side: Side
    track: int
    span: Span


def listen(pipeline: Pipeline, stretches: Sequence[Stretch]) -> list[Array | str]:
    """The samples of each stretch, or the reason why there are none."""
    heard: dict[Stretch, Array | str] = {}
    by_file: dict[int, tuple[Source, list[Stretch]]] = {}
    for stretch in stretches:
        try:
            source = stretch.side.file()
        except MediaError as error:
            heard[stretch] = str(error)
        else:
            by_file.setdefault(id(source), (source, []))[1].append(stretch)
    for source, wanted in by_file.values():
        heard |= _from_file(pipeline, source, wanted)
    return [heard[stretch] for stretch in stretches]


def _from_file(
    pipeline: Pipeline, source: Source, wanted: list[Stretch]
) -> dict[Stretch, Array | str]:
    """A file that breaks later still gives what it can."""
    if not pipeline.plan.decoder.component.reads_sound:
        return dict.fromkeys(wanted, "the deployment's decoder reads no sound.")
    deployment, reason = pipeline.plan.deployment, "it has no sound there."
    parts: dict[Stretch, list[Sound]] = defaultdict(list)
    waiting, start = set(wanted), min(stretch.span[0] for stretch in wanted)
    try:
        with open_source(source, deployment.limits) as file:
            # The windows are those of a check, so that the tracks are too.
            seconds = deployment.window_seconds
            windows = pipeline.decoder.decode(
                file, {}, seconds, start, reads_ahead=False, sounds=_SOUNDS
            )
            with closing(windows):
                for window in (window for window in windows if window.sounds):
                    for stretch in [s for s in waiting if s.track == window.track]:
                        parts[stretch].append(window.sounds["sound"].between(*stretch.span))
                        waiting -= {stretch} if window.end_seconds >= stretch.span[1] else set()
                    if not waiting:
                        break
    except MediaError as error:
        reason = str(error)
    return {
        one: _samples(Sound.join(parts[one]), one.span) if any(map(len, parts[one])) else reason
        for one in wanted
    }


def _samples(sound: Sound, span: Span) -> Array:
    """Exactly this stretch, with silence where the file has no sound."""
    samples = np.zeros(max(1, round((span[1] - span[0]) * RATE_HZ)), np.float32)
    sound.lay_into(samples, span[0])
    return samples
