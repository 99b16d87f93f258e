"""Training the descriptor: whitening, then InfoNCE with the entropy term, then PCA."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor

from vidmod_core import Array, Trained, TrainingError, Workshop
from vidmod_core.errors import suggest
from vidmod_plugins.descriptor import DescriptorSettings
from vidmod_plugins.descriptor.loss import entropy, info_nce
from vidmod_plugins.descriptor.model import Ensemble, Head, normalised
from vidmod_plugins.descriptor.views import Moment, read_moments, view_tokens
from vidmod_plugins.kit.edits import EDITS
from vidmod_plugins.kit.optimising import Step, optimise
from vidmod_plugins.kit.training.holdout import (
    average_precision,
    half_tensors,
    hold_out,
    is_no_worse,
    seeded,
)
from vidmod_plugins.kit.training.whitening import whitening

_FEWEST_FILES = 8


def train(workshop: Workshop, settings: DescriptorSettings) -> Trained:
    unseen = settings.held_out_edits
    for name in set(unseen) - EDITS.keys():
        raise TrainingError(f'held_out_edits: no edit named "{name}" ({suggest(name, EDITS)}).')
    rng = Random(workshop.seed)
    files, spare_files = hold_out(workshop.files, 0.08, rng)
    moments = read_moments(workshop, files, settings.pictures, rng)
    spare = read_moments(workshop, spare_files, 256, rng)
    if len({moment.file_number for moment in moments}) + len(spare) < _FEWEST_FILES or not spare:
        raise TrainingError(f"too little footage. Name {_FEWEST_FILES} or more readable files.")
    tokens = view_tokens(workshop, moments, settings.views, rng, unseen)
    tests = {"uAP on trained edits": view_tokens(workshop, spare, 3, rng, unseen)}
    if unseen:
        tests["uAP on held-out edits"] = view_tokens(workshop, spare, 3, rng, unseen, always=unseen)

    with seeded(workshop.seed):
        heads = [_whitened_head(own, settings.dimension) for own in tokens]
        model, background = _with_pca(heads, tokens)
        untrained = half_tensors(model) | {"background": background}
        before = {name: _pair_uap(model, test, spare) for name, test in tests.items()}
        for number, (head, own) in enumerate(zip(heads, tokens, strict=True), 1):
            _fit(workshop, head, own, moments, settings, f"training head {number}")
        model, background = _with_pca(heads, tokens)
    after = {name: _pair_uap(model, test, spare) for name, test in tests.items()}

    trained = half_tensors(model) | {"background": background}
    tensors = trained if is_no_worse(workshop, before, after) else untrained
    tensors["background"] = tensors["background"][: settings.background_rows]
    return Trained(tensors, after, before)


def _whitened_head(tokens: Tensor, dimension: int) -> Head:
    means = torch.cat([normalised(part).mean(dim=2) for part in tokens.split(64)]).double()
    centre, changes = means.mean(dim=(0, 1)), (means[:, 1:] - means[:, :1]).flatten(0, 1)
    projection = whitening(means[:, 0] - centre, changes, dimension)
    head = Head(*projection.shape)
    head.centre.copy_(centre)
    head.spread.copy_((normalised(tokens[:128]) - head.centre).std(dim=(0, 1, 2)) + 1e-3)
    head.whitening.copy_(projection)
    return head


def _fit(
    workshop: Workshop,
    head: Head,
    tokens: Tensor,
    moments: Sequence[Moment],
    settings: DescriptorSettings,
    phase: str,
) -> None:
    def loss(step: Step) -> Tensor:
        # One moment from each file, since two from one shot are not negatives of each other.
        drawn = step.rng.sample(range(len(moments)), min(settings.batch_size, len(moments)))
        batch = torch.tensor(list({moments[n].file_number: n for n in drawn}.values()))
        views = torch.rand(len(batch), tokens.shape[1]).argsort(dim=1)[:, :2]
        vectors = head(tokens[batch.repeat(2), views.T.flatten()].to(step.device))
        with torch.autocast(step.device.type, enabled=False):
            spread = settings.entropy_weight * entropy(vectors)
            return info_nce(vectors, settings.temperature) + spread

    steps = settings.epochs * max(1, len(moments) // settings.batch_size)
    optimise(workshop, head, loss, steps, settings.learning_rate, phase=phase, mixed_precision=True)


@torch.no_grad()
def _with_pca(heads: list[Head], tokens: list[Tensor]) -> tuple[Ensemble, Array]:
    """The joined model, and its vectors of the plain frames, which serve as the background."""
    model = Ensemble(heads).eval()
    batches = list(zip(*(own[:, 0].split(64) for own in tokens), strict=True))
    if len(heads) > 1:
        joined = torch.cat([model.joined(batch) for batch in batches])
        model.mean.copy_(joined.mean(dim=0))
        model.axes.copy_(torch.linalg.eigh(joined.T.cov())[1][:, -model.axes.shape[1] :])
    return model, torch.cat([model(batch) for batch in batches]).half().numpy()


@torch.no_grad()
def _pair_uap(model: Ensemble, tokens: list[Tensor], moments: Sequence[Moment]) -> float:
    """Edited frames against plain ones, ranked in one list; other frames of a file are left out."""
    plain, *edited = (model([own[:, view] for own in tokens]) for view in range(3))
    files = np.array([moment.file_number for moment in moments])
    is_copy = np.eye(len(files), dtype=bool)
    counts = is_copy | (files[:, None] != files)
    scores = [(vectors @ plain.T).numpy()[counts] for vectors in edited]
    return average_precision(np.tile(is_copy[counts], len(edited)), np.concatenate(scores))
