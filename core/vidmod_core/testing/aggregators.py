"""The contract of an aggregator."""

from collections.abc import Sequence

from vidmod_core.protocols import Inputs, Outputs
from vidmod_core.records import Embeddings
from vidmod_core.testing.trial import Trial


def gives_what_it_declares(trial: Trial) -> None:
    trial.require(
        any(map(len, _run(trial, [trial.inputs(1, 10)]).values())), "gives no rows at all"
    )


def takes_a_still(trial: Trial) -> None:
    _run(trial, [trial.inputs(1, 0)])


def ignores_the_windows(trial: Trial) -> None:
    """`watch` cuts a video into shorter windows than `add` does."""
    inputs = trial.inputs(1, 10)
    whole, cut = _run(trial, [inputs]), _run(trial, _windows(inputs))
    trial.require_same(whole, cut, "for other windows")


def keeps_videos_apart(trial: Trial) -> None:
    """Threads share one aggregator, and each has an aggregation of its own."""
    mine, other = _windows(trial.inputs(1, 10)), trial.inputs(2, 10)
    alone, running, made = _run(trial, mine), trial.built.begin(), []
    for window in mine:
        made.append(running.push(window))
        trial.built.begin().push(other)
    trial.require_same(alone, _joined(trial, [*made, running.finish()]), "beside another video")


def _windows(inputs: Inputs) -> list[Inputs]:
    return [[r[(r.starts >= at) & (r.starts < at + 3)] for r in inputs] for at in range(0, 10, 3)]


def _run(trial: Trial, windows: Sequence[Inputs]) -> Outputs:
    running = trial.built.begin()
    pushed = [running.push(window) for window in windows if len(window[0])]
    return _joined(trial, [*pushed, running.finish()])


def _joined(trial: Trial, parts: Sequence[Outputs]) -> Outputs:
    for part in parts:
        trial.require_outputs(part)
    return {name: Embeddings.join([part[name] for part in parts]) for name in trial.component.gives}


CHECKS = [gives_what_it_declares, takes_a_still, ignores_the_windows, keeps_videos_apart]
