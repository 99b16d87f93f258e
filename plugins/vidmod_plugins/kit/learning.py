"""The training loop, and what else trainers share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import TypeVar

import torch
from sklearn.metrics import average_precision_score
from torch import Tensor, nn

from vidmod_core import Array, Workshop
from vidmod_plugins.kit.devices import Placement
from vidmod_plugins.kit.options import DeviceOptions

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


def optimise(
    workshop: Workshop,
    model: nn.Module,
    loss: Callable[[torch.device], Tensor],
    steps: int,
    learning_rate: float,
) -> None:
    """AdamW with warm-up and decay, on CUDA when present. `loss` draws its own batch."""
    placement = Placement.choose(DeviceOptions())
    device, is_mixed = placement.device, placement.dtype == torch.bfloat16
    learned = [p for p in model.to(device).train().parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(learned, learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, total_steps=max(steps, 20), pct_start=0.1
    )
    for _ in workshop.track(range(steps), "training", steps):
        with torch.autocast(device.type, torch.bfloat16, enabled=is_mixed):
            value = loss(device)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
    model.cpu().eval()


def half_tensors(model: nn.Module) -> dict[str, Array]:
    """A copy of a model's state as a weights file holds it."""
    return {
        name: (tensor.half() if tensor.is_floating_point() else tensor).numpy().copy()
        for name, tensor in model.state_dict().items()
    }


def average_precision(truths: Array, scores: Array) -> float:
    return float(average_precision_score(truths, scores)) if truths.any() else 0.0
