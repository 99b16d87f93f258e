"""The contract of an encoder."""

from typing import Any

from vidmod_core.protocols import Inputs
from vidmod_core.records import Embeddings
from vidmod_core.testing.trial import Trial, is_same


def gives_what_it_declares(trial: Trial) -> None:
    trial.require_outputs(made := _encoded(trial, trial.inputs(1, 4)))
    trial.require(any(map(len, made.values())), "gives no rows at all")


def takes_a_still(trial: Trial) -> None:
    if len((inputs := trial.inputs(1, 0))[0]):
        trial.require_outputs(_encoded(trial, inputs))


def keeps_the_times(trial: Trial) -> None:
    later = [rows[rows.starts >= 2] for rows in trial.inputs(1, 4)]
    for name, rows in _encoded(trial, later).items():
        is_inside = ((rows.starts >= 2) & (rows.ends <= 4.001)).all()
        trial.require(is_inside, f'gives "{name}" rows outside the seconds that it was given')


def leaves_its_inputs_alone(trial: Trial) -> None:
    _encoded(trial, inputs := trial.inputs(1, 4))
    trial.require(all(map(is_same, inputs, trial.inputs(1, 4))), "changes its inputs")


def remembers_nothing(trial: Trial) -> None:
    """One encoder serves every video, and several at a time."""
    first = _encoded(trial, trial.inputs(1, 4))
    _encoded(trial, trial.inputs(2, 3))
    trial.require_same(first, _encoded(trial, trial.inputs(1, 4)), "after another video")


def ignores_the_batch(trial: Trial) -> None:
    """Windows are cut at other places in a query than in an item."""
    inputs = trial.inputs(1, 4)
    is_early = [rows.starts < 1 for rows in inputs]
    early = _encoded(trial, [rows[part] for rows, part in zip(inputs, is_early, strict=True)])
    late = _encoded(trial, [rows[~part] for rows, part in zip(inputs, is_early, strict=True)])
    kinds = trial.component.gives
    compared = [name for name in kinds if kinds[name] in ("float", "binary", "tokens")]
    apart = {name: Embeddings.join([early[name], late[name]]) for name in compared}
    trial.require_same(_encoded(trial, inputs), apart, "in another batch")


def _encoded(trial: Trial, inputs: Inputs) -> Any:
    return trial.built.encode(inputs, set(trial.component.gives))


CHECKS = [
    gives_what_it_declares,
    takes_a_still,
    keeps_the_times,
    leaves_its_inputs_alone,
    remembers_nothing,
    ignores_the_batch,
]
