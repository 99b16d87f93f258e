"""What trainers share, besides the loop: seeds, held-out parts, and the choice of what to keep."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from random import Random
from typing import TypeVar

import torch
from sklearn.metrics import average_precision_score
from torch import nn

from vidmod_core import Array, Workshop

T = TypeVar("T")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def hold_out(things: Sequence[T], share: float, rng: Random) -> tuple[list[T], list[T]]:
    """A shuffled part to learn from, and a part of two or more to measure on."""
    shuffled = rng.sample(things, len(things))
    count = max(2, round(share * len(things)))
    return shuffled[count:], shuffled[:count]


def is_no_worse(
    workshop: Workshop, before: Mapping[str, float], after: Mapping[str, float]
) -> bool:
    """Whether training kept up the held-out figures. If not, the user is told."""
    if sum(after.values()) >= sum(before.values()):
        return True
    workshop.tell("training did worse on the held-out part, so the untrained weights are kept")
    return False


def half_tensors(model: nn.Module) -> dict[str, Array]:
    """A copy of a model's state as a weights file holds it."""
    return {
        name: (tensor.half() if tensor.is_floating_point() else tensor).numpy().copy()
        for name, tensor in model.state_dict().items()
    }


def average_precision(truths: Array, scores: Array) -> float:
    return float(average_precision_score(truths, scores)) if truths.any() else 0.0
