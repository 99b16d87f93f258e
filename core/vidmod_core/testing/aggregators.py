"""The contract of an aggregator."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from vidmod_core.protocols import Aggregation, Inputs, Outputs
from vidmod_core.testing.harness import CheckFunction, Harness, in_windows
from vidmod_core.testing.threads import alone_and_together


def checks(harness: Harness) -> Iterator[CheckFunction]:
    yield gives_what_it_declares
    yield takes_a_still
    yield ignores_the_windows
    yield keeps_videos_apart
    if harness.has_method("begin_for"):
        yield gives_each_output_alone
    if harness.component.thread_safe:
        yield is_safe_for_threads


def gives_what_it_declares(harness: Harness) -> None:
    made = _run(harness, harness.built.begin(), [harness.inputs(1, 10)])
    harness.require_rows(made)


def takes_a_still(harness: Harness) -> None:
    _run(harness, harness.built.begin(), [harness.inputs(1, 0)])


def ignores_the_windows(harness: Harness) -> None:
    """`watch` cuts a video into shorter windows than `add` does."""
    inputs = harness.inputs(1, 10)
    whole = _run(harness, harness.built.begin(), [inputs])
    cut = _run(harness, harness.built.begin(), in_windows(inputs))
    harness.require_same(whole, cut, "when the windows are cut elsewhere")


def keeps_videos_apart(harness: Harness) -> None:
    """One aggregator serves several videos at a time, each through an aggregation of its own."""
    mine, other = in_windows(harness.inputs(1, 10)), harness.inputs(2, 10)
    alone = _run(harness, harness.built.begin(), mine)
    running, made = harness.built.begin(), []
    for window in mine:
        made.append(running.push(window))
        harness.built.begin().push(other)
    beside = harness.joined([*made, running.finish()], harness.component.gives)
    harness.require_same(alone, beside, "beside another video")


def gives_each_output_alone(harness: Harness) -> None:
    """`begin_for` may save work, but the rows of an output must not depend on the others."""
    for seconds in (10, 0):
        everything = _run(harness, harness.built.begin(), in_windows(harness.inputs(1, seconds)))
        for name in harness.component.gives:
            windows = in_windows(harness.inputs(1, seconds))
            alone = _run(harness, harness.built.begin_for({name}), windows, [name])
            harness.require_same(everything, alone, "when `begin_for` asks for them alone")


def is_safe_for_threads(harness: Harness) -> None:
    def job(aggregator: Any, seed: int) -> Outputs:
        return _run(harness, aggregator.begin(), in_windows(harness.inputs(seed, 10)))

    for alone, together in alone_and_together(harness, job):
        harness.require_same(alone, together, "when several threads call it at once")


def _run(
    harness: Harness, running: Aggregation, windows: Sequence[Inputs], names: Collection[str] = ()
) -> Outputs:
    """Push the windows and finish. Return the named outputs, or all of them if none is named."""
    pushed = [running.push(window) for window in windows if len(window[0])]
    return harness.joined([*pushed, running.finish()], names or harness.component.gives)
