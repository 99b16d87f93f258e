"""What is also asked of an encoder, an aggregator or a matcher whose rows come from sound."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vidmod_core.sound import Sound
from vidmod_core.testing.harness import CheckFunction, Harness
from vidmod_core.testing.music import RATE, tune

_GAP = 4.0, 1000.0
_REACH_SECONDS = 10  # by which a row may run on past the sound that it describes


def checks(harness: Harness) -> Iterator[CheckFunction]:
    if harness.medium != "sound":
        return
    if harness.part.kind in ("encoder", "aggregator"):
        yield takes_silence
        yield keeps_the_times_across_a_gap
    elif harness.part.kind == "matcher" and not harness.component.judges:
        yield matches_no_silence


def takes_silence(harness: Harness) -> None:
    """Many files hold some, and its logarithm or its unit vector is not a number."""
    _described(harness, _silence())


def keeps_the_times_across_a_gap(harness: Harness) -> None:
    """A piece need not start where the one before it ends, so counting samples tells no time."""
    made = _described(harness, Sound.of(tune(1, 8), RATE), later_by=_GAP[1] - _GAP[0])
    for name, rows in made.items():
        is_before = rows.starts < _GAP[0] + 1
        is_placed = np.where(
            is_before, rows.ends < _GAP[0] + _REACH_SECONDS, rows.starts > _GAP[1] - _REACH_SECONDS
        )
        harness.require(is_placed.all(), f'gives "{name}" rows in a gap that has no sound')


def matches_no_silence(harness: Harness) -> None:
    """Every recording's silence is the same, and copies nothing."""
    query, item = (harness.make_inputs(_silence(), as_query) for as_query in (True, False))
    if len(query[0]) and len(item[0]):
        (found,) = harness.built.match(query, [item])
        best = max((segment.score for segment in found), default=0)
        harness.require(best < 0.5, f"matches silence with silence, at {best:.2f}")


def _silence() -> Sound:
    return Sound.of(np.zeros(8 * RATE), RATE)


def _described(harness: Harness, sound: Sound, later_by: float = 0) -> Any:
    """Its outputs for one window, whose rows from the start of the gap on come later."""
    inputs, gives = [], harness.component.gives
    for rows in harness.make_inputs(sound, False):
        delays = later_by * (rows.starts >= _GAP[0])
        inputs.append(replace(rows, starts=rows.starts + delays, ends=rows.ends + delays))
    if not len(inputs[0]):
        return {}
    if harness.part.kind == "encoder":
        return harness.joined([harness.built.encode(inputs, set(gives))], gives)
    running = harness.built.begin()
    return harness.joined([running.push(inputs), running.finish()], gives)
