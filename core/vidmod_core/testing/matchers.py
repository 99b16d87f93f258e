"""The contract of a matcher. The query is 4 to 10 s of the second of two items."""

import math
from typing import Any

from vidmod_core.records import Segment
from vidmod_core.testing.trial import Trial, is_same


def answers_for_each_item(trial: Trial) -> None:
    _require_segments(trial, _matched(trial, 6))


def takes_a_still(trial: Trial) -> None:
    if len(trial.inputs(2, 0, 4, as_query=True)[0]):
        _require_segments(trial, _matched(trial, 0))


def ranks_the_copy_first(trial: Trial) -> None:
    other, copied = (max((s.score for s in of), default=-math.inf) for of in _matched(trial, 6))
    trial.require(copied > other, "scores an unrelated item as high as the one that is copied")


def keeps_to_both_videos(trial: Trial) -> None:
    for segment in (segment for of_item in _matched(trial, 6) for segment in of_item):
        in_query = 0 <= segment.query_start <= segment.query_end <= 6.001
        in_item = 0 <= segment.item_start <= segment.item_end <= 12.001
        trial.require(in_query and in_item, f"gives seconds that a video lacks: {segment}")
        if "check" in trial.component.answers:
            trial.require(0 <= segment.score <= 1, f"gives a score outside 0 to 1: {segment}")


def leaves_its_inputs_alone(trial: Trial) -> None:
    query, item = trial.inputs(2, 6, 4, as_query=True), trial.inputs(2, 12)
    trial.built.match(query, [item])
    fresh = [*trial.inputs(2, 6, 4, as_query=True), *trial.inputs(2, 12)]
    trial.require(all(map(is_same, [*query, *item], fresh)), "changes its inputs")


def _matched(trial: Trial, seconds: float) -> Any:
    query = trial.inputs(2, seconds, 4, as_query=True)
    return trial.built.match(query, [trial.inputs(1, 12), trial.inputs(2, 12)])


def _require_segments(trial: Trial, found: Any) -> None:
    trial.require(len(found) == 2, "does not give one list for each item")
    are_scored = (isinstance(s, Segment) and s.is_finite() for of in found for s in of)
    trial.require(all(are_scored), "gives something other than Segments of finite numbers")


CHECKS = [
    answers_for_each_item,
    takes_a_still,
    ranks_the_copy_first,
    keeps_to_both_videos,
    leaves_its_inputs_alone,
]
