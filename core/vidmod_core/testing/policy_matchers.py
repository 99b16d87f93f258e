"""The contract of a matcher that judges policies. Each policy is about one of the scenes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vidmod_core.labels import PolicyInputs, PolicyPart, Sighting
from vidmod_core.protocols import Inputs
from vidmod_core.records import Embeddings
from vidmod_core.testing.harness import CheckFunction, Harness, in_windows, is_same
from vidmod_core.testing.threads import alone_and_together

Found = Sequence[Sequence[Sighting]]
_THRESHOLD = 0.5
_SECONDS = 10


def checks(harness: Harness) -> Iterator[CheckFunction]:
    yield answers_for_each_policy
    yield takes_a_still
    yield scores_what_breaks_a_policy_higher
    yield keeps_to_the_threshold
    yield ignores_the_windows
    yield judges_each_policy_alone
    yield keeps_uploads_apart
    yield leaves_its_inputs_alone
    if harness.has_method("reads"):
        yield needs_only_the_inputs_that_it_reads
    if harness.component.thread_safe:
        yield is_safe_for_threads


def answers_for_each_policy(harness: Harness) -> None:
    policies = _prepared(harness, harness.built)
    _require_sightings(harness, _judged(harness.built, policies, []), policies, 0)
    found = _judged(harness.built, policies, [harness.inputs(2, _SECONDS)])
    _require_sightings(harness, found, policies, _SECONDS)


def takes_a_still(harness: Harness) -> None:
    policies = _prepared(harness, harness.built)
    found = _judged(harness.built, policies, [harness.inputs(2, 0)])
    _require_sightings(harness, found, policies, 1)


def scores_what_breaks_a_policy_higher(harness: Harness) -> None:
    """No sentence describes a drawn scene to a real model, so only made-up rows test sentences."""
    for part in harness.component.judges:
        if part != "sentences" or harness.has_made_up_inputs:
            policy = harness.built.prepare(_policy(harness, part, 2))
            other, breaking = (
                _best(_judged(harness.built, [policy], [harness.inputs(seed, _SECONDS)])[0])
                for seed in (1, 2)
            )
            harness.require(breaking > other, f"scores another upload as high for its {part}")


def keeps_to_the_threshold(harness: Harness) -> None:
    """A stretch below the threshold is given only as the best of an upload that has no other."""
    policies = _prepared(harness, harness.built)
    for seed in (1, 2):
        for sightings in _judged(harness.built, policies, [harness.inputs(seed, _SECONDS)]):
            is_kept = len(sightings) < 2 or all(s.score >= _THRESHOLD for s in sightings)
            harness.require(is_kept, "gives several stretches, and not all reach the threshold")


def ignores_the_windows(harness: Harness) -> None:
    """`watch` cuts an upload into short windows, and asks for the sightings after each."""
    policies, inputs = _prepared(harness, harness.built), harness.inputs(2, _SECONDS)
    whole = _judged(harness.built, policies, [inputs])
    cut = _judged(harness.built, policies, in_windows(inputs))
    _require_same(harness, whole, cut, "when the windows are cut elsewhere")


def judges_each_policy_alone(harness: Harness) -> None:
    policies, windows = _prepared(harness, harness.built), [harness.inputs(2, _SECONDS)]
    alone = [_judged(harness.built, [policy], windows)[0] for policy in policies]
    _require_same(
        harness, alone, _judged(harness.built, policies, windows), "beside other policies"
    )


def keeps_uploads_apart(harness: Harness) -> None:
    policies, windows = _prepared(harness, harness.built), in_windows(harness.inputs(2, _SECONDS))
    alone, labelling = _judged(harness.built, policies, windows), harness.built.begin(policies)
    for window in windows:
        labelling.push(window)
        harness.built.begin(policies).push(harness.inputs(1, _SECONDS))
    _require_same(harness, alone, labelling.sightings(), "beside another upload")


def leaves_its_inputs_alone(harness: Harness) -> None:
    inputs = harness.inputs(2, _SECONDS)
    _judged(harness.built, _prepared(harness, harness.built), [inputs])
    harness.require(all(map(is_same, inputs, harness.inputs(2, _SECONDS))), "changes its inputs")


def needs_only_the_inputs_that_it_reads(harness: Harness) -> None:
    inputs = harness.inputs(2, _SECONDS)
    for policy in _prepared(harness, harness.built):
        places = {0, *harness.built.reads(policy)}
        fewer = [rows if place in places else rows[:0] for place, rows in enumerate(inputs)]
        whole, without = (_judged(harness.built, [policy], [some]) for some in (inputs, fewer))
        _require_same(harness, whole, without, "without the inputs that `reads` leaves out")


def is_safe_for_threads(harness: Harness) -> None:
    def job(matcher: Any, seed: int) -> Found:
        windows = in_windows(harness.inputs(seed, _SECONDS))
        return _judged(matcher, _prepared(harness, matcher), windows)

    for alone, together in alone_and_together(harness, job):
        _require_same(harness, alone, together, "when several threads call it at once")


def _policy(harness: Harness, part: PolicyPart, seed: int) -> PolicyInputs:
    inputs = harness.inputs(seed, _SECONDS)
    if part == "examples":
        return PolicyInputs(threshold=_THRESHOLD, examples=[inputs], unlike=[harness.inputs(3, 4)])
    if part == "sentences":  # The scene's own vector stands for a sentence that describes it.
        sentence = Embeddings.spanning(inputs[0].vectors[:1], [0], [0])
        return PolicyInputs(threshold=_THRESHOLD, sentences=[sentence])
    texts = [inputs[0].texts[len(inputs[0]) // 2]]
    words, classes = (texts, []) if part == "words" else ([], texts)
    return PolicyInputs(threshold=_THRESHOLD, words=words, classes=classes)


def _prepared(harness: Harness, matcher: Any) -> list[Any]:
    parts = harness.component.judges
    return [matcher.prepare(_policy(harness, part, seed)) for seed in (1, 2) for part in parts]


def _judged(matcher: Any, policies: Sequence[Any], windows: Sequence[Inputs]) -> Found:
    labelling = matcher.begin(policies)
    for window in windows:
        if len(window[0]):
            labelling.sightings()
            labelling.push(window)
    found: Found = labelling.sightings()
    return found


def _best(sightings: Sequence[Sighting]) -> float:
    return max((sighting.score for sighting in sightings), default=-math.inf)


def _require_sightings(harness: Harness, found: Found, policies: list[Any], end: float) -> None:
    harness.require(len(found) == len(policies), "does not give one list for each policy")
    for sighting in (sighting for of_policy in found for sighting in of_policy):
        harness.require(isinstance(sighting, Sighting), "gives something other than Sightings")
        harness.require(0 <= sighting.score <= 1, f"gives a score outside 0 to 1: {sighting}")
        is_inside = 0 <= sighting.start <= sighting.end <= end + 1e-3
        harness.require(is_inside, f"gives seconds outside the upload: {sighting}")


def _require_same(harness: Harness, one: Found, other: Found, when: str) -> None:
    first, second = (
        [[number, s.score, s.start, s.end] for number, some in enumerate(found) for s in some]
        for found in (one, other)
    )
    is_equal = len(first) == len(second) and np.allclose(first, second, atol=0.01)
    harness.require(is_equal, f"gives other sightings {when}")
