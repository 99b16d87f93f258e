"""Fitting the second look's score to the evidence of self-made uploads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vidmod_core import Array, Trained, TrainingError, Workshop
from vidmod_plugins.kit.training.holdout import seeded
from vidmod_plugins.kit.weights import load_weights
from vidmod_plugins.secondlook import SecondLookSettings
from vidmod_plugins.secondlook.cells.network import Network
from vidmod_plugins.secondlook.examining import findings
from vidmod_plugins.secondlook.scoring import (
    CONVINCING_FRAMES,
    is_still,
    logits,
    signs_of_a_copy,
    terms,
)
from vidmod_plugins.secondlook.training.rehearsals import Rehearsal, Rehearsals, is_drawn

_MEMBERS, _WIDTH = 10, 8  # The score is the mean of so many networks, each so wide.
_STEPS, _LEARNING_RATE, _DECAY = 1500, 0.03, 2e-4
_HELD_OUT_EVERY = 5


@dataclass(frozen=True)
class Example:
    source: int
    evidence: Mapping[str, float]
    is_copy: bool
    is_same_scene: bool

    @property
    def weight(self) -> float:
        """How much a mistake counts. A real bank has far more unrelated items than a rehearsal."""
        if self.is_copy:
            return 1.0
        if not self.is_same_scene:
            return 12.0
        if is_drawn(self.source):
            return 1.5
        if not is_still(self.evidence):
            # In a long piece that still fits, the scene has hardly changed.
            return 0.6 if self.evidence["frames"] >= CONVINCING_FRAMES else 1.5
        # A video shows what moves in its scene. A photo does not, so whatever differs from it could
        # as well be an edit, and doubt would cost many true copies.
        return 1.3 if self.evidence["subject_cells"] else 0.35


def train(workshop: Workshop, settings: SecondLookSettings) -> Trained:
    network = Network(load_weights(workshop.options.cells, "cells"))
    rehearsals = Rehearsals(workshop, settings.uploads)
    return fitted([*examples(rehearsals, network, workshop.options.floor)], workshop.seed)


def examples(rehearsals: Iterable[Rehearsal], network: Network, floor: float) -> Iterator[Example]:
    for rehearsal in rehearsals:
        upload, pairs = rehearsal.upload, [*((i, True) for i in rehearsal.own), *rehearsal.rivals]
        pairs = [pair for pair in pairs if all(map(len, pair[0].inputs)) and len(upload.inputs[0])]
        found = findings(upload.inputs, [item.inputs for item, _ in pairs], network, floor)
        for (item, is_same_scene), segments in zip(pairs, found, strict=True):
            for segment in segments:
                if (is_copy := rehearsal.is_copy(item, segment)) is not None:
                    yield Example(upload.source, segment.evidence, is_copy, is_same_scene)


def fitted(examples: Sequence[Example], seed: int) -> Trained:
    """Measure on files that are held out, and then learn from all."""
    if len({example.is_copy for example in examples}) < 2:
        raise TrainingError("the uploads must hold both copies and near misses. Use more footage.")
    learned = [e for e in examples if e.source % _HELD_OUT_EVERY]
    held_out = [e for e in examples if not e.source % _HELD_OUT_EVERY]
    return Trained(_learn(examples, seed), _figures(_learn(learned, seed), held_out))


class _Members(nn.Module):
    """Small networks side by side, whose weights on the rising terms cannot be negative."""

    def __init__(self, terms: int) -> None:
        super().__init__()
        units = _MEMBERS * _WIDTH
        self.first, self.bias = (
            nn.Parameter(torch.randn(units, terms) / 5),
            nn.Parameter(torch.randn(units)),
        )
        self.second = nn.Parameter(torch.rand(_MEMBERS, _WIDTH))
        self.shift = nn.Parameter(torch.zeros(_MEMBERS))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = torch.tanh(inputs @ self.first.T + self.bias).view(-1, _MEMBERS, _WIDTH)
        return (hidden * self.second).sum(dim=2) + self.shift

    @torch.no_grad()
    def keep_rising(self, terms: int) -> None:
        self.first[:, :terms].clamp_(min=0)
        self.second.clamp_(min=0)


def _learn(examples: Sequence[Example], seed: int) -> dict[str, Array]:
    inputs = torch.tensor(np.array([terms(e.evidence) for e in examples]), dtype=torch.float32)
    truths = torch.tensor([[e.is_copy] * _MEMBERS for e in examples], dtype=torch.float32)
    weights = torch.tensor([[example.weight] for example in examples])
    mean, spread = inputs.mean(dim=0), inputs.std(dim=0) + 0.05
    with seeded(seed):
        model = _Members(inputs.shape[1])
    optimiser = torch.optim.Adam(model.parameters(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    for _ in range(_STEPS):
        loss = functional.binary_cross_entropy_with_logits(
            model((inputs - mean) / spread), truths, weights
        )
        sizes = 4 * model.first.square().sum() + model.second.square().sum()
        optimiser.zero_grad()
        (loss + _DECAY * sizes / _MEMBERS).backward()
        optimiser.step()
        schedule.step()
        model.keep_rising(len(signs_of_a_copy(examples[0].evidence)))
    first = model.first / spread
    tensors = {
        "hidden.weight": first,
        "hidden.bias": model.bias - first @ mean,
        "output.weight": model.second.ravel() / _MEMBERS,
        "output.bias": model.shift.mean(dim=0, keepdim=True),
    }
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def _figures(tensors: Mapping[str, Array], examples: Sequence[Example]) -> dict[str, float]:
    flags = np.array([logits(tensors, terms(e.evidence)).item() >= 0 for e in examples])
    is_copy = np.array([e.is_copy for e in examples], bool)
    return {
        "copies flagged": float(flags[is_copy].sum() / max(1, is_copy.sum())),
        "near misses flagged": float(flags[~is_copy].sum() / max(1, (~is_copy).sum())),
    }
